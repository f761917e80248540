package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/werkbank-dev/werkbank/localdev/rig/servicetest"
	"github.com/werkbank-dev/werkbank/shared/api"
)

const (
	raceCap  = 4
	raceKeys = 3
)

// move is a job that is leased or, if it lands, completed. Job n has the key n % (raceKeys+1),
// where zero is none.
type move struct {
	job   int
	lands bool
}

func keyOf(job int) int { return job % (raceKeys + 1) }

// airspace is the state of a tenant under a cap.
type airspace struct {
	flights int
	held    [raceKeys + 1]bool
	last    [raceKeys + 1]int // the job that had each key last
}

var underLimits = porcupine.Model{
	Init: func() any { return airspace{} },
	Step: func(state, input, _ any) (bool, any) {
		a, m := state.(airspace), input.(move)
		key := keyOf(m.job)
		if m.lands {
			a.flights, a.held[key] = a.flights-1, false
			return true, a
		}
		fits := a.flights < raceCap && (key == 0 || !a.held[key] && a.last[key] < m.job)
		if a.flights++; key != 0 {
			a.held[key], a.last[key] = true, m.job
		}
		return fits, a
	},
}

// There is no sweep, so a key or a slot that a race leaked would leave jobs behind.
func TestRacingPollsKeepToKeysAndTheCap(t *testing.T) {
	t.Parallel()
	s, jobs := start(t, 0), *roundsFlag
	for batch := range slices.Chunk(numberedJobs(jobs), api.MaxControlBatch) {
		_, err := s.Admin.EnqueueBatch(t.Context(), tenant, batch)
		require.NoError(t, err)
	}
	_, err := s.Admin.PatchTenant(t.Context(), tenant, api.TenantPatch{MaxRunning: new(raceCap)})
	require.NoError(t, err)

	r := &race{t: t}
	var moves []porcupine.Operation
	note := func(began int64, leases []api.Lease, lands bool) {
		ended := r.ticks.Add(1)
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, lease := range leases {
			m := move{lands: lands}
			_, err := fmt.Sscan(lease.Job.ID, &m.job)
			assert.NoError(t, err)
			moves = append(moves, porcupine.Operation{Input: m, Call: began, Return: ended})
		}
	}
	work := func(c caller) {
		poll := api.LeaseBatchRequest{LeaseRequest: servicetest.Poll(), Max: c.dice.IntN(4)}
		poll.Tenant = pick(c.dice, tenant, "")
		began := r.ticks.Add(1)
		leases, err := leasesOf(t.Context(), c.Runner, poll)
		assert.NoError(t, err)
		if note(began, leases, false); len(leases) > 0 {
			began = r.ticks.Add(1)
			_, err = c.Runner.CompleteBatch(t.Context(), each(leases, func(l api.Lease) api.CompleteRequest {
				return api.CompleteRequest{LeaseRef: l.Ref()}
			}))
			assert.NoError(t, err)
			note(began, leases, true)
		}
	}
	all := r.callers(s)
	for done := -1; done < len(moves); {
		done = len(moves)
		var round sync.WaitGroup
		for _, c := range all {
			round.Go(func() { work(c); work(c) })
		}
		round.Wait()
	}
	assert.Len(t, moves, 2*jobs)
	assert.True(t, porcupine.CheckOperations(underLimits, moves), "with seed %d: %v", *seedFlag, moves)
}

func numberedJobs(n int) []api.EnqueueRequest {
	jobs := make([]api.EnqueueRequest, n)
	for i := range jobs {
		if jobs[i] = servicetest.Job(fmt.Sprint(i + 1)); keyOf(i+1) != 0 {
			jobs[i].ConcurrencyKey = fmt.Sprint("key-", keyOf(i+1))
		}
	}
	return jobs
}

func (r *race) callers(s *servicetest.Service) (all []caller) {
	for i := range callers {
		all = append(all, caller{r, s.NewProcess(), s.Records(tenant),
			rand.New(rand.NewPCG(*seedFlag, uint64(i)))}) //nolint:gosec // It must repeat.
	}
	return all
}

func TestCheckRejectsWrongFlights(t *testing.T) {
	t.Parallel()
	inTurn := func(moves []move) (history []porcupine.Operation) {
		for i, m := range moves {
			history = append(history, porcupine.Operation{Input: m, Call: int64(2 * i), Return: int64(2*i + 1)})
		}
		return history
	}
	full := []move{{job: 4}, {job: 8}, {job: 12}, {job: 16}}
	for name, c := range map[string]struct{ right, wrong []move }{
		"a key held twice":   {[]move{{job: 1}, {1, true}, {job: 5}}, []move{{job: 1}, {job: 5}, {1, true}}},
		"a key out of order": {[]move{{job: 1}, {1, true}, {job: 5}}, []move{{job: 5}, {5, true}, {job: 1}}},
		"the cap passed":     {append(full, move{4, true}, move{job: 20}), append(full, move{job: 20}, move{4, true})},
	} {
		assert.True(t, porcupine.CheckOperations(underLimits, inTurn(c.right)), name)
		assert.False(t, porcupine.CheckOperations(underLimits, inTurn(c.wrong)), name)
	}
}
