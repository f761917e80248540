package mongodb

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// Index describes an index. It gets MongoDB's default name, and queries hint it
// by its Keys, so an equal index of another program's serves just as well.
type Index struct {
	Keys    bson.D
	Unique  bool
	Partial bson.M        // the documents it holds; nil for all
	TTL     time.Duration // how long after its key's date a document is deleted
}

// Keys returns an index's keys, or a sort. A leading - makes a field descend.
func Keys(fields ...string) bson.D {
	keys := make(bson.D, len(fields))
	for i, field := range fields {
		keys[i] = bson.E{Key: field, Value: 1}
		if name, descends := strings.CutPrefix(field, "-"); descends {
			keys[i] = bson.E{Key: name, Value: -1}
		}
	}
	return keys
}

// EnsureIndexes creates those of the indexes that are missing, and with them
// the collection.
func EnsureIndexes(ctx context.Context, c *mongo.Collection, indexes ...Index) error {
	ctx, cancel := Slow(ctx)
	defer cancel()

	models := make([]mongo.IndexModel, len(indexes))
	for i, index := range indexes {
		models[i] = index.model()
	}
	_, err := c.Indexes().CreateMany(ctx, models)
	switch conflict := hasCode(err, codeIndexOptionsConflict, codeIndexKeyConflict); {
	case err == nil, conflict && len(indexes) == 1 && !indexes[0].Unique:
		return nil
	case !conflict || len(indexes) == 1:
		return fmt.Errorf("index %s: %w", c.Name(), err)
	}
	// Another program has one of them under its own name. Create the rest.
	for _, index := range indexes {
		if err := EnsureIndexes(ctx, c, index); err != nil {
			return err
		}
	}
	return nil
}

func (i Index) model() mongo.IndexModel {
	opts := options.Index()
	if i.Unique {
		opts.SetUnique(true)
	}
	if i.Partial != nil {
		opts.SetPartialFilterExpression(i.Partial)
	}
	if i.TTL > 0 {
		opts.SetExpireAfterSeconds(int32(i.TTL.Seconds()))
	}
	return mongo.IndexModel{Keys: i.Keys, Options: opts}
}
