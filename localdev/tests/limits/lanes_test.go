package limits

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/localdev/mongotest"
	st "github.com/werkbank-dev/werkbank/localdev/servicetest"
	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/route"
)

func TestASweepOfManyLanesTakesLittleMemory(t *testing.T) {
	t.Parallel()
	d, jobs := deploy(t), make([]api.EnqueueRequest, size(12_000, 100_000))
	for i := range jobs {
		jobs[i] = st.Job(fmt.Sprint(i), fmt.Sprint(i, strings.Repeat("x", 100)))
	}
	for some := range slices.Chunk(jobs, api.MaxControlBatch) {
		_, err := d.admin.EnqueueBatch(t.Context(), tenant, some)
		require.NoError(t, err)
	}
	hints := mongotest.Client(t).Database(route.ControlDatabaseName(d.Prefix)).Collection(route.HintsCollection)
	lost, err := hints.DeleteMany(t.Context(), bson.M{"lane": bson.M{"$gt": `["5`}})
	require.NoError(t, err)
	require.Greater(t, int(lost.DeletedCount), len(jobs)/3)

	require.NoError(t, d.Sweep(t.Context()))

	left, err := hints.CountDocuments(t.Context(), bson.M{})
	require.NoError(t, err)
	assert.EqualValues(t, len(jobs), left)
	d.within(t, route.Sweeper, 48)
}
