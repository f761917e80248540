package model

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/werkbank-dev/werkbank/localdev/rig/servicetest"
	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

var (
	seedFlag   = flag.Uint64("seed", 1, "decides what the concurrent callers do")
	roundsFlag = flag.Int("rounds", 100, "how many rounds of calls they make")
)

// Many callers and few jobs, so that calls collide.
const (
	callers      = 8
	callsInRound = 3
	jobsInPlay   = 3
)

func TestConcurrentCallsAreLinearizable(t *testing.T) {
	t.Parallel()
	s := start(t, 0)
	r := &race{t: t}
	all, reader := r.callers(s), follower{endings: map[string][]ending{}}
	s.Enqueue(api.EnqueueRequest{Job: api.Job{ID: "creates-the-tenant", TargetID: "web", Executor: "none"}})

	// The clock moves only between rounds, so each call's time is known exactly.
	for r.round = range *roundsFlag {
		r.now = s.Now()
		var round sync.WaitGroup
		for _, c := range all {
			round.Go(func() {
				for range callsInRound {
					c.act()
				}
			})
		}
		assert.NoError(t, reader.read(t.Context(), s.Admin))
		round.Wait()
		s.Advance(pick(all[0].dice, time.Second, 6*time.Second, grace+time.Second))
	}

	require.NoError(t, reader.read(t.Context(), s.Admin))
	jobs := r.history.jobs()
	for _, id := range jobs {
		r.record(func() observation { return sawEndings(id, reader.endings[id]) })
		r.record(func() observation { return sawGet(id, viewOf(s.Admin.GetJob(t.Context(), tenant, id))) })
		calls := r.history.of(id)
		if verdict := calls.check(); verdict != porcupine.Ok {
			t.Fatalf("the calls on %s are %s, with seed %d:\n%s", id, verdict, *seedFlag, calls.blame())
		}
	}
	t.Logf("%d calls on %d jobs, with %d leases", len(r.history), len(jobs), len(r.leases))
	require.NotEmpty(t, r.leases)

	t.Run("but not with a result recorded twice", func(t *testing.T) {
		ref := r.leases[len(r.leases)/2]
		forged := sawComplete(api.CompleteRequest{LeaseRef: ref}, r.now,
			ok(api.CompleteAck{Recorded: true, Status: api.StatusFailed}))
		whenever := timed{forged, 0, r.ticks.Load()}
		assert.Equal(t, porcupine.Illegal, append(r.history.of(ref.JobID), whenever, whenever).check())
	})
}

// race is what the callers share.
type race struct {
	t     *testing.T
	round int
	now   time.Time
	ticks atomic.Int64

	batching sync.Mutex

	mu      sync.Mutex
	history history
	leases  []api.LeaseRef
}

// record makes a call and adds what it showed to the history.
func (r *race) record(call func() observation) {
	r.recordAll(func() []observation { return []observation{call()} })
}

func (r *race) recordAll(call func() []observation) {
	began := r.ticks.Add(1)
	seen := call()
	ended := r.ticks.Add(1)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, o := range seen {
		r.history = append(r.history, timed{o, began, ended})
	}
}

// caller has a process of its own, as each request in Lambda does.
type caller struct {
	*race
	*servicetest.Process
	records *mongo.Collection
	dice    *rand.Rand
}

func pick[T any](dice *rand.Rand, values ...T) T { return values[dice.IntN(len(values))] }

func (c caller) act() {
	ctx, now := c.t.Context(), c.now
	id, ref := c.anyID(), c.recentLease()
	enqueue := func() observation {
		r := c.request(id)
		return sawEnqueue(r, now, answerOf(c.Admin.Enqueue(ctx, tenant, r)))
	}
	heartbeat := func() observation {
		r := c.heartbeat(ref)
		return sawHeartbeat(r, now, answerOf(c.Runner.Heartbeat(ctx, r)))
	}
	complete := func() observation {
		r := c.completion(ref)
		return sawComplete(r, now, answerOf(c.Runner.Complete(ctx, r)))
	}
	release := func() observation {
		return sawRelease(ref, now, answerOf(c.Runner.Release(ctx, api.ReleaseRequest{LeaseRef: ref})))
	}
	cancel := func() observation { return sawCancel(id, now, answerOf(c.Admin.CancelJob(ctx, tenant, id))) }
	retry := func() observation { return sawRetry(id, now, viewOf(c.Admin.RetryJob(ctx, tenant, id))) }
	get := func() observation { return sawGet(id, viewOf(c.Admin.GetJob(ctx, tenant, id))) }
	sweep := func() observation {
		report, err := c.Admin.Sweep(ctx)
		assert.NoError(c.t, err)
		assert.Zero(c.t, report.Unfinished)
		return sawSweep(now)
	}

	switch c.dice.IntN(8) {
	case 0, 1:
		c.lease()
	case 2:
		c.batch()
	default:
		c.record(pick(c.dice, enqueue, enqueue, heartbeat, heartbeat, complete, complete, release, cancel, retry, retry,
			get, sweep))
	}
}

func (c caller) anyID() string { return fmt.Sprint("job-", c.round/2+c.dice.IntN(jobsInPlay)) }

func (c caller) request(id string) api.EnqueueRequest {
	return api.EnqueueRequest{
		Job: api.Job{ID: id, TargetID: "web", Executor: "docker", TimeoutSecs: 5}, MaxAttempts: pick(c.dice, 1, 2, 0),
	}
}

func (c caller) heartbeat(ref api.LeaseRef) api.HeartbeatRequest {
	return api.HeartbeatRequest{LeaseRef: ref, TTL: 5, Progress: fmt.Appendf(nil, `{"step":%d}`, c.dice.IntN(1000))}
}

func (c caller) completion(ref api.LeaseRef) api.CompleteRequest {
	return api.CompleteRequest{
		LeaseRef: ref, Result: pick(c.dice, api.Result{Status: api.StatusSucceeded}, api.Result{},
			api.Result{Retryable: true}),
	}
}

// recentLease returns one of the last few leases, whoever got it.
func (c caller) recentLease() api.LeaseRef {
	back := c.dice.IntN(jobsInPlay)
	c.mu.Lock()
	defer c.mu.Unlock()
	if back >= len(c.leases) {
		return api.LeaseRef{Tenant: tenant, JobID: "job-0", LeaseToken: "none"}
	}
	return c.leases[len(c.leases)-1-back]
}

// lease sends a poll. Half the time, duplicates with its request id go first and at once,
// and it must return all that they took. Nobody learns a token before it is
// answered, so the leases outlive all three.
func (c caller) lease() {
	poll := api.LeaseBatchRequest{
		LeaseRequest: api.LeaseRequest{Tenant: pick(c.dice, tenant, ""), RunnerID: "r1", Executor: "docker", TTL: 5},
		Max:          pick(c.dice, 0, jobsInPlay),
	}
	duplicates := make([]answer[[]api.Lease], pick(c.dice, 0, 2))
	if len(duplicates) > 0 {
		poll.RequestID = fmt.Sprintf("request-%020d", c.dice.Uint64())
		poll.RunnerID = "runner-of-" + poll.RequestID
	}
	var last answer[[]api.Lease]
	// A duplicate that got a 503 may have taken a job too, so the last poll counts from their start.
	c.recordAll(func() []observation {
		var all sync.WaitGroup
		for i := range duplicates {
			all.Go(func() { c.recordAll(func() []observation { return c.poll(poll, &duplicates[i]) }) })
		}
		all.Wait()
		return append(c.poll(poll, &last), c.leftOut(poll, last.Reply)...)
	})

	refs := each(last.Reply, api.Lease.Ref)
	assert.Empty(c.t, last.Code)
	assert.LessOrEqual(c.t, len(refs), max(poll.Max, 1))
	for _, duplicate := range duplicates {
		assert.Contains(c.t, []api.Code{"", api.CodeUnavailable}, duplicate.Code)
		assert.Subset(c.t, refs, each(duplicate.Reply, api.Lease.Ref),
			"the last poll lacks a lease that a duplicate got")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leases = append(c.leases, refs...)
}

// leftOut returns the leases that a batch and its duplicates took, but that their answer does not have.
// No call shows those, so it reads the records. Nobody has their tokens, so they last the round.
func (c caller) leftOut(poll api.LeaseBatchRequest, given []api.Lease) (seen []observation) {
	if poll.RequestID == "" || poll.Max == 0 {
		return nil
	}
	type leased struct {
		Job   struct{ ID string }
		Token string `bson:"lease_token"`
	}
	ctx := c.t.Context()
	taken, err := mongodb.Collect[leased](ctx)(c.records.Find(ctx, bson.M{record.LeasedBy: poll.RunnerID}))
	assert.NoError(c.t, err)
	for _, r := range taken {
		if !slices.ContainsFunc(given, func(l api.Lease) bool { return l.LeaseToken == r.Token }) {
			seen = append(seen, sawLeftOut(poll.LeaseRequest, c.now, r.Job.ID, r.Token))
		}
	}
	return seen
}

// poll keeps the answer in got, and returns what it showed.
func (c caller) poll(poll api.LeaseBatchRequest, got *answer[[]api.Lease]) []observation {
	*got = answerOf(leasesOf(c.t.Context(), c.Runner, poll))
	// One across tenants may miss a job until its enqueue is answered.
	if got.Code == "" && len(got.Reply) == 0 && poll.Tenant != "" {
		return []observation{sawNoJob(poll.LeaseRequest, c.now)}
	}
	saw := sawLease
	if poll.Max > 0 {
		saw = sawBatchedLease
	}
	return each(got.Reply, func(l api.Lease) observation { return saw(poll.LeaseRequest, c.now, offerOf(l)) })
}
