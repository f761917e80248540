package limits

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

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

// sweepWhole sweeps again, as the schedule would, while a busy machine makes MongoDB too slow for it.
// A sweep that runs out of time either fails, or logs that it has left the tenant unfinished.
func (d deployment) sweepWhole(t *testing.T) {
	t.Helper()
	for range 6 {
		before := len(d.Logs(route.Sweeper))
		if err := d.Sweep(t.Context()); err != nil {
			require.ErrorContains(t, err, context.DeadlineExceeded.Error())
			continue
		}
		var logged string
		require.Eventually(t, func() bool { // The line may arrive a moment after the reply.
			logged = strings.Join(d.Logs(route.Sweeper)[before:], "\n")
			return strings.Contains(logged, `"unfinished":`)
		}, time.Minute, 10*time.Millisecond)
		if strings.Contains(logged, `"unfinished":0`) {
			return
		}
	}
	require.FailNow(t, "no sweep has finished")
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

	d.sweepWhole(t)

	left, err := hints.CountDocuments(t.Context(), bson.M{})
	require.NoError(t, err)
	assert.EqualValues(t, len(jobs), left)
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

	d.sweepWhole(t)

	inLine, err := records.CountDocuments(t.Context(), bson.M{"parked": false})
	require.NoError(t, err)
	assert.EqualValues(t, keys, inLine)
	d.within(t, route.Sweeper, sweepMiB)
}
