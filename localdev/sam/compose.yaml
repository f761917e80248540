# What SAM's functions need beside them: MongoDB and a bucket. `make sam` starts it.
name: werkbank

include:
  - ../compose.yaml

services:
  # The local stack's own S3, which checks signatures and sums as the real one
  # does. The image only gives the static binary somewhere to run.
  s3:
    image: busybox:1.37
    command:
      - /usr/local/bin/werkbank-dev
      - s3
      - --listen=0.0.0.0:9000
      - --data-dir=/data
      - --bucket=werkbank-blobs
      - --access-key-id=local
      - --secret-access-key=local
    ports:
      - 127.0.0.1:9000:9000
    volumes:
      - ../../.build/sam/werkbank-dev:/usr/local/bin/werkbank-dev:ro
      - blob-data:/data

volumes:
  blob-data:
