package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/client"
	"github.com/werkbank-dev/werkbank/shared/internal/mask"
	"github.com/werkbank-dev/werkbank/shared/internal/retry"
)

// defaultPollInterval is the wait after an empty poll whose reply has no Retry-After.
const defaultPollInterval = 5 * time.Second

// nextLeases polls until it has jobs, no more than most, and takes a slot for each. It returns none
// once the runner drains or has been idle long enough, or with an error if the service refused to be polled.
func (r *Runner) nextLeases(ctx context.Context, slots slots, most int) ([]*lease, error) {
	var notice string
	for {
		free := slots.take(r.draining, r.results.awaitAnswers)
		if r.draining.Err() != nil {
			return nil, nil //nolint:nilerr // a drain is no error
		}
		// Count a lease's time from before the first try. If the poll is retried, the
		// reply may repeat leases that the service granted to that first try.
		asked := time.Now()
		poll, err := r.poll(ctx, min(free, most))
		slots.free(free - len(poll.Leases))
		switch {
		case len(poll.Leases) > 0:
			held := make([]*lease, len(poll.Leases))
			for i, granted := range poll.Leases {
				held[i] = r.newLease(granted, asked)
			}
			return held, nil
		case err != nil && r.draining.Err() == nil:
			return nil, fmt.Errorf("asking for a job: %w", err)
		case err == nil && r.idleLeft(asked) <= 0:
			r.log.Info("no job came, so the runner ends", "idle_exit", r.config.IdleExit)
			return nil, nil
		case err == nil:
			if poll.Notice != notice && poll.Notice != "" {
				r.log.Warn("no jobs", "tenant", r.request.Tenant, "notice", poll.Notice)
			}
			notice = poll.Notice
			interval := cmp.Or(r.config.PollInterval, poll.RetryAfter, defaultPollInterval)
			slots.idle(r.draining, min(retry.Jitter(interval), r.idleLeft(time.Now())))
			if r.host.lastFault() != nil {
				_ = r.host.runCheck(r.draining)
			}
		}
	}
}

// poll asks for up to free jobs, and retries with the same request id until the
// service gives a definite answer. A call that seemed to fail may have leased jobs,
// and only a request with the same id gets those leases back.
//
// For the same reason a drain does not interrupt a call. It only ends the wait
// between tries, after which poll tries one last time.
//
// A runner on a sick host polls too. It gets no job, but the service can then show
// operators why.
func (r *Runner) poll(ctx context.Context, free int) (client.BatchPoll, error) {
	req := r.request
	req.RequestID = rand.Text()
	if fault := r.host.lastFault(); fault != nil {
		req.Sick = r.sickReason(fault)
	}
	var wait retry.Backoff
	for {
		last := r.draining.Err() != nil
		poll, err := r.ask(ctx, req, free)
		if last || !client.Temporary(err) {
			return poll, err
		}
		delay := wait.Next(err)
		r.log.Warn("poll failed", "error", err, "retry_in", delay.Round(time.Millisecond))
		retry.Sleep(r.draining, delay)
	}
}

// goodbyeTimeout is the longest that saying goodbye may delay a runner's exit.
const goodbyeTimeout = 2 * time.Second

// sayGoodbye tells the service that the runner takes no more jobs. It tries only once: without
// it, the service stops counting on the runner a few minutes later.
func (r *Runner) sayGoodbye(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, goodbyeTimeout)
	defer cancel()
	goodbye := api.Goodbye{RunnerID: r.request.RunnerID, Instance: r.request.Instance}
	if err := r.client.Goodbye(ctx, goodbye); err != nil {
		r.log.Warn("the service was not told of the stop", "error", err)
	}
}

// ask asks once for up to free jobs.
func (r *Runner) ask(ctx context.Context, req api.LeaseRequest, free int) (client.BatchPoll, error) {
	if free > 1 {
		return r.client.LeaseBatch(ctx, api.LeaseBatchRequest{LeaseRequest: req, Max: free})
	}
	one, err := r.client.Lease(ctx, req)
	poll := client.BatchPoll{RetryAfter: one.RetryAfter, Notice: one.Notice}
	if one.Lease != nil {
		poll.Leases = []api.Lease{*one.Lease}
	}
	return poll, err
}

// sickReason turns the error of a failed check into one short line without secrets, for [api.LeaseRequest.Sick].
func (r *Runner) sickReason(fault error) string {
	secrets := mask.Stream{Secrets: r.secrets.With(r.client.Token())}
	line := strings.Join(strings.Fields(secrets.Text(fault.Error())), " ")
	return fmt.Sprintf("%.500s", cmp.Or(line, "its check failed"))
}

// slots limits how many jobs a runner holds. The runner takes a slot before it asks
// for a job, and frees it once the service has answered the job's result.
type slots struct {
	taken chan struct{} // has one value for each slot in use
	ended chan struct{} // has a value if a job has ended since the last take
}

func newSlots(n int) slots {
	return slots{taken: make(chan struct{}, n), ended: make(chan struct{}, 1)}
}

// take waits for a free slot, and then takes all that are free, up to the size of a
// batch. It returns how many it took, which is zero if ctx ended first.
//
// Results that are being sent are about to free more slots, so take calls
// awaitResults and looks again. Without that, the runner's jobs would stay split into
// small groups, each with its own polls and its own batches of results.
func (s slots) take(ctx context.Context, awaitResults func() bool) int {
	select {
	case s.taken <- struct{}{}:
	case <-ctx.Done():
		return 0
	}
	most := min(api.MaxRunnerBatch, cap(s.taken))
	n := 1 + s.gather(most-1)
	if n < most && awaitResults() {
		n += s.gather(most - n)
	}
	// The coming poll makes up for jobs that have ended so far, so they need not wake idle.
	select {
	case <-s.ended:
	default:
	}
	return n
}

// gather takes up to most slots, and returns how many. It stops early when no slot
// comes free within gatherTime.
func (s slots) gather(most int) int {
	for n := range most {
		select {
		case s.taken <- struct{}{}:
		case <-time.After(gatherTime):
			return n
		}
	}
	return most
}

// free frees n slots for which the poll brought no job.
func (s slots) free(n int) {
	for range n {
		<-s.taken
	}
}

// jobEnded frees the slot of a job that has ended, and wakes [slots.idle].
func (s slots) jobEnded() {
	select {
	case s.ended <- struct{}{}:
	default:
	}
	<-s.taken
}

// idle waits for d after an empty poll. It returns early when one of the runner's jobs
// ends, since a queued job may have been waiting for that job's concurrency key, or
// for room under its tenant's cap.
func (s slots) idle(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.ended:
	case <-ctx.Done():
	}
}
