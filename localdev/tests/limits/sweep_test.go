package limits

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/werkbank-dev/werkbank/localdev/rig/mongotest"
	st "github.com/werkbank-dev/werkbank/localdev/rig/servicetest"
	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/route"
	"github.com/werkbank-dev/werkbank/shared/server/spec"
)

// sweepMiB is the most that a sweep may have resident, whatever a tenant has queued.
const sweepMiB = 64

func (d deployment) enqueue(t *testing.T, jobs []api.EnqueueRequest) {
	t.Helper()
	for some := range slices.Chunk(jobs, api.MaxControlBatch) {
		batch := batchOf(route.EnqueueBatch.Route, len(some), func(i int) string {
			item, err := api.Marshal(some[i])
			require.NoError(t, err)
			return string(item)
		})
		require.Equal(t, map[api.Code]int{accepted: len(some)}, d.codes(t, batch))
	}
}

// sweepUntil sweeps until a collection has n documents that match a filter. On a busy machine
// a sweep may run out of time, with or without an error, and the next one continues.
func (d deployment) sweepUntil(t *testing.T, c *mongo.Collection, filter bson.M, n int) {
	t.Helper()
	var count int64
	for tries := 0; count != int64(n) && tries < 5; tries++ {
		err := d.Sweep(t.Context())
		if err != nil {
			require.ErrorContains(t, err, context.DeadlineExceeded.Error())
		}
		count, err = c.CountDocuments(t.Context(), filter)
		require.NoError(t, err)
	}
	assert.EqualValues(t, n, count)
}

func TestASweepOfManyLanesTakesLittleMemory(t *testing.T) {
	t.Parallel()
	d, jobs := deploy(t), make([]api.EnqueueRequest, size(12_000, 100_000))
	for i := range jobs {
		jobs[i] = st.Job(fmt.Sprint(i), fmt.Sprint(i, strings.Repeat("x", 100)))
	}
	d.enqueue(t, jobs)
	hints := mongotest.Client(t).Database(spec.ControlDatabaseName(d.Prefix)).Collection(spec.HintsCollection)
	lost, err := hints.DeleteMany(t.Context(), bson.M{"lane": bson.M{"$gt": `["5`}})
	require.NoError(t, err)
	require.Greater(t, int(lost.DeletedCount), len(jobs)/3)

	d.sweepUntil(t, hints, bson.M{}, len(jobs))

	d.within(t, route.Sweeper, sweepMiB)
}

// In full, the keys together are more than one command to MongoDB may hold.
func TestASweepOfManyKeysTakesLittleMemory(t *testing.T) {
	t.Parallel()
	keys := size(10_000, 50_000)
	d, jobs := deploy(t), make([]api.EnqueueRequest, 2*keys)
	for i := range jobs {
		jobs[i] = st.Job(fmt.Sprint(i))
		jobs[i].ConcurrencyKey = fmt.Sprintf("%0*d", api.MaxNameBytes, i/2)
	}
	d.enqueue(t, jobs)
	// Each tenth key loses its first job and nothing wakes the second, as after a crash.
	records := mongotest.Client(t).Database(d.Prefix + "_" + tenant).Collection(spec.JobsCollection)
	_, err := records.DeleteMany(t.Context(), bson.M{"parked": false, "concurrency_key": bson.Regex{Pattern: "9$"}})
	require.NoError(t, err)

	d.sweepUntil(t, records, bson.M{"parked": false}, keys)

	d.within(t, route.Sweeper, sweepMiB)
}
