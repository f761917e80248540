# MongoDB for local work: a one-node replica set, published on loopback only.
# `make sam` uses it, and so does werkbank-dev when it finds no mongod.
name: werkbank

services:
  mongo:
    image: mongo:8.0
    command: [--replSet, rs0, --bind_ip_all]
    ports:
      - 127.0.0.1:${WERKBANK_MONGO_PORT:-27017}:27017
    volumes:
      - mongo-data:/data/db
    # The check starts the replica set if nobody has. Its one member goes by an
    # address that is right only inside the container, so clients connect with
    # directConnection=true.
    healthcheck:
      test:
        - CMD
        - mongosh
        - --quiet
        - --eval
        - >-
          if (!db.hello().setName) rs.initiate({_id: "rs0", members: [{_id: 0, host: "127.0.0.1:27017"}]});
          quit(db.hello().isWritablePrimary ? 0 : 1)
      interval: 5s
      timeout: 10s
      retries: 24

volumes:
  mongo-data:

# SAM joins the functions' containers to this network by its name.
networks:
  default:
    name: werkbank
