package findings

import (
	"reflect"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/werkbank-dev/werkbank/shared/server/document"
)

// encoder makes the documents of new findings. Their [Standing] is the slowest part to encode, and
// is the same for most of a scan's. So it is encoded again only when it differs from the last.
type encoder struct {
	last    Standing
	encoded bson.Raw
}

// encode returns the document of a new finding with these fields of its own.
func (e *encoder) encode(id key, fields bson.Raw, t tracking) (_ bson.Raw, err error) {
	if !reflect.DeepEqual(&t.Standing, &e.last) {
		if e.encoded, err = bson.Marshal(t.Standing); err != nil {
			return nil, err
		}
		e.last = t.Standing
	}
	content, err := bson.Marshal(t.Content)
	if err != nil {
		return nil, err
	}
	own := bsoncore.NewDocumentBuilder().AppendString("id", t.ID).Build()
	head := bsoncore.NewDocumentBuilder().
		AppendValue("_id", bsoncore.Value{Type: bsoncore.Type(id[0]), Data: []byte(id[1:])}).Build()
	tail := bsoncore.NewDocumentBuilder().
		AppendDocument("tracking", document.Join(bson.Raw(own), e.encoded, content)).Build()
	return document.Join(bson.Raw(head), fields, bson.Raw(tail)), nil
}
