package document

import (
	"math"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/werkbank-dev/werkbank/shared/api"
)

// Fields reads the known fields of an open document. A field that is absent or
// null reads as zero. So does one of the wrong type, which also sets [Fields.Err]:
// a caller that must refuse such a document checks it, and one that must show
// the document anyway does not.
type Fields struct {
	prefix string
	doc    bson.Raw
	index  []int // where in doc each field starts; nil unless it is [Fields.Indexed]
	err    error
}

// Read returns a reader for doc. Errors call it name, which may be empty.
func Read(name string, doc bson.Raw) *Fields {
	if name != "" {
		name += "."
	}
	return &Fields{prefix: name, doc: doc}
}

// Indexed returns f, prepared for many reads. Without that, each read parses the document
// from its start.
func (f *Fields) Indexed() *Fields {
	f.index = make([]int, 0, min(len(f.doc)/24, 32)) // A field takes about that many bytes.
	start := 4                                       // after the document's length
	for element := range elements(f.doc) {
		f.index, start = append(f.index, start), start+len(element)
	}
	return f
}

func (f *Fields) lookup(key string) bson.RawValue {
	if f.index == nil {
		return f.doc.Lookup(key)
	}
	for _, start := range f.index {
		// A field is a byte for its type, its key, a zero byte, and its value.
		if rest := f.doc[start+1:]; len(rest) > len(key) && rest[len(key)] == 0 && string(rest[:len(key)]) == key {
			element, _, _ := bsoncore.ReadElement(f.doc[start:])
			return valueOf(element)
		}
	}
	return bson.RawValue{}
}

// Err returns the first fault among the fields read so far.
func (f *Fields) Err() error { return f.err }

// Has reports whether the field is there and not null.
func (f *Fields) Has(key string) bool { return !absent(f.lookup(key)) }

// String reads a string.
func (f *Fields) String(key string) string {
	return read(f, key, "a string", bson.RawValue.StringValueOK)
}

// Bool reads a boolean.
func (f *Fields) Bool(key string) bool {
	return read(f, key, "true or false", bson.RawValue.BooleanOK)
}

// Document reads an object.
func (f *Fields) Document(key string) bson.Raw {
	return read(f, key, "an object", bson.RawValue.DocumentOK)
}

// Int reads a whole number, as [AsInt] does.
func (f *Fields) Int(key string) int64 { return read(f, key, "a whole number", AsInt) }

// AsInt returns a value as a whole number, whichever type holds it.
func AsInt(v bson.RawValue) (int64, bool) {
	if d, ok := v.DoubleOK(); ok {
		const limit = 1 << 62
		return int64(max(-limit, min(d, limit))), d == math.Trunc(d)
	}
	return v.AsInt64OK()
}

// Number reads any number. Unlike the other readers it takes another type for no fault.
func (f *Fields) Number(key string) (float64, bool) { return f.lookup(key).AsFloat64OK() }

// Time reads a date, as [AsTime] does.
func (f *Fields) Time(key string) time.Time { return read(f, key, "a date", AsTime) }

// AsTime returns a value as a date in UTC, if the API can show it: RFC 3339 has four digits for the year.
func AsTime(v bson.RawValue) (time.Time, bool) {
	ms, ok := v.DateTimeOK()
	t := time.UnixMilli(ms).UTC()
	return t, ok && t.Year() >= 0 && t.Year() <= 9999
}

// OptionalTime is [Fields.Time] with nil for zero.
func (f *Fields) OptionalTime(key string) *time.Time {
	if t := f.Time(key); !t.IsZero() {
		return &t
	}
	return nil
}

// Values reads an array. It yields each index and value.
func (f *Fields) Values(key string) func(yield func(int, bson.RawValue) bool) {
	array := read(f, key, "an array", bson.RawValue.ArrayOK)
	return func(yield func(int, bson.RawValue) bool) {
		i := 0
		for element := range elements(array) {
			if !yield(i, valueOf(element)) {
				return
			}
			i++
		}
	}
}

// Strings reads an array of strings.
func (f *Fields) Strings(key string) []string {
	var all []string
	for i, v := range f.Values(key) {
		s, ok := v.StringValueOK()
		if !ok {
			f.fail(api.Invalidf("%s%s[%d] must be a string", f.prefix, key, i))
			return nil
		}
		all = append(all, s)
	}
	return all
}

func read[T any](f *Fields, key, want string, as func(bson.RawValue) (T, bool)) (zero T) {
	v := f.lookup(key)
	if absent(v) {
		return zero
	}
	value, ok := as(v)
	if !ok {
		f.fail(api.Invalidf("%s%s must be %s", f.prefix, key, want))
		return zero
	}
	return value
}

func (f *Fields) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

func absent(v bson.RawValue) bool { return v.Type == 0 || v.Type == bson.TypeNull }
