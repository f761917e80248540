package findings

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
)

func TestANewFindingGetsNothingOfTheOneBefore(t *testing.T) {
	at := time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)
	plain := Standing{State: api.StateOpen, ChangedAt: at, History: []change{{Change: api.ChangeOpened, At: at}}}
	noted, elsewhere := plain, plain
	noted.History = []change{{Change: api.ChangeOpened, At: at, Note: "known"}}
	elsewhere.Seen.Scope.Scanner = "ruff"
	fields, err := bson.Marshal(bson.M{"title": "A flaw"})
	require.NoError(t, err)

	var e encoder
	for place, standing := range []Standing{plain, plain, noted, plain, elsewhere} {
		id := hashKey(string(rune('a' + place)))
		want := tracking{ID: id.String(), Content: contentMark{Place: place}, Standing: standing}
		doc, err := e.encode(id, fields, want)
		require.NoError(t, err)

		var got tracking
		require.NoError(t, doc.Lookup("tracking").Unmarshal(&got))
		assert.Equal(t, want, got)
		assert.Equal(t, id, keyOf(doc.Lookup("_id")))
		assert.Equal(t, "A flaw", doc.Lookup("title").StringValue())
	}
}
