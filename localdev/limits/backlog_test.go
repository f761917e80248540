package limits

import (
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	st "github.com/werkbank-dev/werkbank/localdev/servicetest"
	"github.com/werkbank-dev/werkbank/shared/api"
)

// A runner with few labels names its lanes, and one with many asks which exist.
var polls = []api.LeaseRequest{
	st.Poll("kvm", "linux"),
	st.Poll("kvm", "linux", "amd64", "docker", "gpu", "eu"),
}

func emptyPollCost(t *testing.T, s *st.Service, poll api.LeaseRequest) st.Cost {
	t.Helper()
	return s.Examined(s.DB(st.Tenant), func() { assert.Nil(t, s.TryLease(poll)) })
}

func TestAnEmptyPollDoesNotReadTheBacklog(t *testing.T) {
	t.Parallel()
	const labelSets = 40
	s, n := st.Start(t), size(2000, 100_000)
	for site := range labelSets {
		enqueueCopies(t, s, st.Job(rand.Text(), "kvm", fmt.Sprint("site=", site)), n/labelSets)
	}

	for _, poll := range polls {
		cost := emptyPollCost(t, s, poll)
		t.Logf("%d jobs it cannot take, a runner with %d labels: %+v", n, len(poll.Labels), cost)
		assert.LessOrEqual(t, cost.Keys, 50)
		assert.Zero(t, cost.Documents)
	}
}

func TestJobsThatAreNotDueAreNotExamined(t *testing.T) {
	t.Parallel()
	type costs struct{ EmptyPoll, Lease st.Cost }
	// Half of them would go before the job that is due, if they were due too.
	behind := func(n int) (all []costs) {
		s := st.Start(t)
		for _, priority := range []int{0, 9} {
			later := st.Job(rand.Text())
			later.Priority, later.RunAt = priority, s.Now().Add(time.Hour)
			enqueueCopies(t, s, later, n/2)
		}
		for _, poll := range polls {
			empty := emptyPollCost(t, s, poll)
			s.Enqueue(st.Job(rand.Text()))
			all = append(all, costs{empty, s.Examined(s.DB(st.Tenant), func() { s.Lease(poll) })})
		}
		t.Logf("%d jobs not due, runners with 2 and 6 labels: %+v", n, all)
		return all
	}
	assert.Equal(t, behind(2), behind(size(1000, 50_000)))
}
