// Package findings is one tenant's findings: one document for each flaw in a
// target, which follows it from scan to scan. When in doubt, a finding is open
// and untriaged: a wrong "new" costs a minute, and a wrong verdict hides a flaw.
//
// An [Intake] stores a result. It pairs the whole result with what is stored, and
// writes only the differences. Package results sees to it that a target has one
// intake at a time.
package findings

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/document"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
	"github.com/werkbank-dev/werkbank/shared/server/spec"
)

// Store is one collection of findings.
type Store struct {
	findings *mongodb.Collection
	kind     api.Kind
	// onLoad, if set, is given each finding that [Store.load] reads, with its storedFields.
	onLoad func(*stored, bson.Raw)

	// For what proposals add: the findings of their targets, and what their ids start with.
	target *Store
	prefix string
}

// Stores is collections of findings that are read as one.
type Stores []*Store

// New returns the findings in a tenant's database: a store for each of [api.Kinds].
func New(db *mongo.Database) Stores { return open(db, spec.FindingsCollections) }

func open(db *mongo.Database, collections []string) (all Stores) {
	for i, kind := range api.Kinds() {
		all = append(all, &Store{findings: mongodb.Open(db, schema(collections[i])), kind: kind})
	}
	return all
}

// Of returns the stores of a kind. Any other word gives all.
func (all Stores) Of(kind api.Kind) Stores {
	if i := slices.IndexFunc(all, func(s *Store) bool { return s.kind == kind }); i >= 0 {
		return all[i : i+1]
	}
	return all
}

var (
	byID          = mongodb.Index{Keys: mongodb.Keys("_id")}
	byFingerprint = mongodb.Index{Keys: mongodb.Keys("fingerprint", "target_id")}
	byTarget      = mongodb.Index{Keys: mongodb.Keys("target_id", "_id")}
	byChange      = mongodb.Index{Keys: mongodb.Keys("tracking.changed_at", "_id")}
	// worstInTarget also finds a target's open findings without passing its fixed ones.
	worstInTarget = mongodb.Index{Keys: mongodb.Keys("target_id", "tracking.rank", "tracking.state", "_id")}
	worst         = mongodb.Index{Keys: mongodb.Keys("tracking.rank", "_id")}
	bySubject     = mongodb.Index{Keys: mongodb.Keys("target_id", "tracking.match.subject")}
)

// schema declares a collection of findings. It is created with its first finding:
// a cluster holds only so many collections, and many tenants never have one.
func schema(name string) mongodb.Schema {
	return mongodb.Schema{
		Name:     name,
		Indexes:  []mongodb.Index{byFingerprint, byTarget, byChange, worstInTarget},
		OnDemand: [][]mongodb.Index{{worst}, {bySubject}},
	}
}

// chunk is how many findings one command names or writes.
const chunk = 1000

// tracked matches the findings that the service knows. Another program's are
// left out until a scan reports them too.
func tracked() bson.M { return bson.M{"tracking.stamp": bson.M{"$type": "string"}} }

// openIn matches a target's open findings.
func openIn(target string) bson.M {
	return bson.M{"target_id": target, "tracking.state": api.StateOpen}
}

// load reads the findings that match filter, along an index.
func (s *Store) load(ctx context.Context, index mongodb.Index, filter bson.M) (found []*stored, _ error) {
	ctx, cancel := mongodb.Slow(ctx)
	defer cancel()
	fields := storedFields
	if s.kind == api.KindTest && s.onLoad != nil {
		fields = slices.Concat(fields, mongodb.Keys("tracking.test"))
	}
	// Only what a majority has: a finding that is found here is taken to be safe.
	cursor, err := s.findings.Committed().Find(ctx, filter,
		options.Find().SetHint(index.Keys).SetProjection(fields).SetBatchSize(2*chunk))
	if err != nil {
		return nil, err
	}
	defer cursor.Close(ctx)
	for cursor.Next(ctx) {
		f := readStored(cursor.Current)
		if f == nil {
			continue
		}
		if found = append(found, f); s.onLoad != nil {
			s.onLoad(f, cursor.Current)
		}
	}
	return found, cursor.Err()
}

// loadBy is [Store.load] for the findings whose field has one of any number of values.
func loadBy[T any](
	ctx context.Context, s *Store, index mongodb.Index, filter bson.M, field string, values []T,
) (found []*stored, _ error) {
	for some := range slices.Chunk(values, chunk) {
		narrowed := maps.Clone(filter)
		narrowed[field] = bson.M{"$in": some}
		more, err := s.load(ctx, index, narrowed)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// key is a finding's _id as its BSON type followed by its bytes. Ours are ObjectIds,
// but a finding that was adopted from another program keeps an _id of any type.
type key string

func keyOf(id bson.RawValue) key { return key(append([]byte{byte(id.Type)}, id.Value...)) }

// hashKey makes an _id from what identifies a finding. Each part follows its length,
// so no two lists of parts read the same.
func hashKey(parts ...string) key {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = append(strconv.AppendInt(text, int64(len(part)), 10), ':')
		text = append(text, part...)
	}
	sum := sha256.Sum256(text)
	return keyOf(bson.RawValue{Type: bson.TypeObjectID, Value: sum[:len(bson.ObjectID{})]})
}

// MarshalBSONValue implements [bson.ValueMarshaler].
func (k key) MarshalBSONValue() (byte, []byte, error) { return k[0], []byte(k[1:]), nil }

// otherIDPrefix starts the tracking id of a finding whose _id is no ObjectId.
const otherIDPrefix = "x-"

// String returns the finding's tracking id.
func (k key) String() string {
	if bson.Type(k[0]) == bson.TypeObjectID {
		return hex.EncodeToString([]byte(k[1:]))
	}
	return otherIDPrefix + base64.RawURLEncoding.EncodeToString([]byte(k))
}

func parseKey(id string) (key, bool) {
	encoded, other := strings.CutPrefix(id, otherIDPrefix)
	if !other {
		oid, err := bson.ObjectIDFromHex(id)
		return keyOf(bson.RawValue{Type: bson.TypeObjectID, Value: oid[:]}), err == nil
	}
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || len(data) == 0 {
		return "", false
	}
	return key(data), document.IsKey(bson.RawValue{Type: bson.Type(data[0]), Value: data[1:]})
}
