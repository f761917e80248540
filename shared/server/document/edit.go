package document

import (
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// WithString returns a copy of doc in which key holds text: in its old place if
// it had one, else last.
func WithString(doc bson.Raw, key, text string) bson.Raw {
	start, out := bsoncore.AppendDocumentStart(make([]byte, 0, len(doc)+len(key)+len(text)+8))
	found := false
	for element := range elements(doc) {
		if string(element.KeyBytes()) == key {
			out, found = bsoncore.AppendStringElement(out, key, text), true
		} else {
			out = append(out, element...)
		}
	}
	if !found {
		out = bsoncore.AppendStringElement(out, key, text)
	}
	return finish(out, start)
}

// Without returns a copy of doc that lacks the keys.
func Without(doc bson.Raw, keys ...string) bson.Raw {
	start, out := bsoncore.AppendDocumentStart(make([]byte, 0, len(doc)))
	for element := range elements(doc) {
		if !slices.Contains(keys, string(element.KeyBytes())) {
			out = append(out, element...)
		}
	}
	return finish(out, start)
}

// EditItems returns a copy of doc in which edit has replaced each object in the arrays under the keys.
func EditItems(doc bson.Raw, edit func(bson.Raw) bson.Raw, keys ...string) bson.Raw {
	start, out := bsoncore.AppendDocumentStart(make([]byte, 0, len(doc)))
	for element := range elements(doc) {
		items, isArray := element.Value().ArrayOK()
		if !isArray || !slices.Contains(keys, element.Key()) {
			out = append(out, element...)
			continue
		}
		var arrayStart int32
		arrayStart, out = bsoncore.AppendArrayElementStart(out, element.Key())
		for item := range elements(items) {
			if object, ok := item.Value().DocumentOK(); ok {
				out = bsoncore.AppendDocumentElement(out, item.Key(), edit(bson.Raw(object)))
			} else {
				out = append(out, item...)
			}
		}
		out, _ = bsoncore.AppendArrayEnd(out, arrayStart) // It fails only for a start that is out of range.
	}
	return finish(out, start)
}

func finish(out []byte, start int32) bson.Raw {
	out = append(out, 0)
	return bsoncore.UpdateLength(out, start, int32(len(out)))
}

// Canonical returns doc as JSON with every object's keys sorted. Two documents
// have the same canonical form when they differ by key order at most.
func Canonical(doc bson.Raw) []byte { return ToJSON(sorted(doc, true)) }

func sorted(doc []byte, isObject bool) bson.Raw {
	all := slices.Collect(elements(doc))
	if isObject {
		slices.SortFunc(all, func(a, b bsoncore.Element) int { return slices.Compare(a.KeyBytes(), b.KeyBytes()) })
	}
	start, out := bsoncore.AppendDocumentStart(make([]byte, 0, len(doc)))
	for _, element := range all {
		v := element.Value()
		if v.Type == bsoncore.TypeEmbeddedDocument || v.Type == bsoncore.TypeArray {
			v.Data = sorted(v.Data, v.Type == bsoncore.TypeEmbeddedDocument)
		}
		out = bsoncore.AppendValueElement(out, element.Key(), v)
	}
	return finish(out, start)
}

func valueOf(element bsoncore.Element) bson.RawValue {
	v := element.Value()
	return bson.RawValue{Type: bson.Type(v.Type), Value: v.Data}
}
