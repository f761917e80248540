package page

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
)

// A cursor is the index key at which the next page starts, in BSON, behind a
// checksum that ties it to its list. It is no secret: it can only move the
// start within the list that the request itself names.
type cursor struct {
	Key bson.A `bson:"k"`
}

const (
	checksumBytes  = 4
	maxCursorBytes = 2 << 10
)

// keyTypes are the types that an index key of ours, or another program's _id,
// can sensibly have.
var keyTypes = []bson.Type{
	bson.TypeObjectID, bson.TypeDateTime, bson.TypeString, bson.TypeNull, bson.TypeBoolean, bson.TypeBinary,
	bson.TypeInt32, bson.TypeInt64, bson.TypeDouble, bson.TypeDecimal128, bson.TypeTimestamp, bson.TypeEmbeddedDocument,
}

func (s Scan) encodeCursor(key bson.A) (string, error) {
	body, err := bson.Marshal(cursor{key})
	if err != nil {
		return "", err
	}
	return base64.RawURLEncoding.EncodeToString(append(s.checksum(body), body...)), nil
}

func (s Scan) decodeCursor(text string) (bson.A, error) {
	invalid := api.Invalidf("cursor is not a next_cursor of this list with these filters")

	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(data) < checksumBytes || len(data) > maxCursorBytes {
		return nil, invalid
	}
	sum, body := data[:checksumBytes], bson.Raw(data[checksumBytes:])
	var c cursor
	if !bytes.Equal(sum, s.checksum(body)) || bson.Unmarshal(body, &c) != nil || len(c.Key) != len(s.Index)-len(s.Prefix) {
		return nil, invalid
	}
	for i := range c.Key {
		if !slices.Contains(keyTypes, body.Lookup("k", fmt.Sprint(i)).Type) {
			return nil, invalid
		}
	}
	return c.Key, nil
}

func (s Scan) checksum(body []byte) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %v %v %s", s.Collection.Name(), s.Index, s.Prefix, body))
	return sum[:checksumBytes]
}
