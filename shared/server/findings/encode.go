package findings

import (
	"reflect"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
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
	idValue := bsoncore.Value{Type: bsoncore.Type(id[0]), Data: []byte(id[1:])}
	start, doc := bsoncore.AppendDocumentStart(make([]byte, 0, len(fields)+len(e.encoded)+len(content)+128))
	doc = append(bsoncore.AppendValueElement(doc, "_id", idValue), membersOf(fields)...)
	doc = bsoncore.BuildDocumentElement(doc, "tracking",
		bsoncore.AppendStringElement(nil, "id", t.ID), membersOf(e.encoded), membersOf(content))
	return bsoncore.AppendDocumentEnd(doc, start)
}

// membersOf returns a document without its length and its closing byte.
func membersOf(doc []byte) []byte { return doc[4 : len(doc)-1] }
