package runner

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/client"
	"github.com/werkbank-dev/werkbank/shared/internal/joblog"
	"github.com/werkbank-dev/werkbank/shared/internal/retry"
)

const (
	// firstHeartbeat is the wait before a job's first heartbeat. It is short, so that
	// the job soon shows as running. A job that ends sooner needs no heartbeat at all.
	firstHeartbeat = time.Second

	// maxHeartbeatInterval bounds how long a cancel goes unnoticed.
	maxHeartbeatInterval = 20 * time.Second

	releaseTries = 5
)

// lease is a job that this runner holds.
type lease struct {
	api.Lease
	client *client.Client
	log    *slog.Logger
	ttl    api.TTL
	output *joblog.Log

	heartbeats *batcher[api.HeartbeatRequest, api.HeartbeatAck]
	results    *batcher[api.CompleteRequest, api.CompleteAck]

	// pace is the time between heartbeats, which is shorter while someone reads the log.
	pace time.Duration

	// renewed is when the runner sent the last request that is known to have extended
	// the lease. The service handled that request later, so the lease lasts at least
	// ttl from this moment, even if the two clocks disagree.
	renewed atomic.Pointer[time.Time]

	// deadline is when the service ends the attempt, by the runner's clock. It is nil until a
	// heartbeat has said that there is one.
	deadline atomic.Pointer[time.Time]

	progress atomic.Pointer[json.RawMessage] // not yet delivered
	logKept  atomic.Int64                    // the offset in output up to which the service has the text

	// upSince is the time since which the service has answered every heartbeat. It is
	// nil if the last one failed. It tells an outage from trouble with a single request.
	upSince atomic.Pointer[time.Time]
}

func (r *Runner) newLease(granted api.Lease, asked time.Time) *lease {
	l := &lease{
		Lease:      granted,
		client:     r.client,
		log:        r.log.With("tenant", granted.Tenant, "job", granted.Job.ID, "attempt", granted.Attempt),
		ttl:        r.request.TTL,
		heartbeats: r.heartbeats,
		results:    r.results,
		output:     joblog.New(api.MaxLogBytes, r.secrets.With(granted.LeaseToken), r.client.Token),
	}
	l.renewed.Store(&asked)
	l.pace = l.interval()
	return l
}

// age is how long ago the lease was last renewed.
func (l *lease) age() time.Duration { return time.Since(*l.renewed.Load()) }

// ends returns the time until which the lease is certain to last.
func (l *lease) ends() time.Time { return l.renewed.Load().Add(l.ttl.Duration()) }

// interval is the usual time between heartbeats. It is short enough for the lease to
// survive two lost heartbeats in a row.
func (l *lease) interval() time.Duration { return min(l.ttl.Duration()/3, maxHeartbeatInterval) }

// confirm renews the lease before the work starts, if the poll took so long that the
// lease may be about to expire or have expired. An error is a reason not to start.
func (l *lease) confirm(ctx context.Context) error {
	if l.age() < l.interval() {
		return nil
	}
	return l.renew(ctx, time.Now().Add(l.ttl.Duration()))
}

// keepAlive sends heartbeats until ctx ends or the service says that the lease is lost.
// It calls stop whenever there is a reason to stop the work. After a cancel or an
// outage it goes on, because the runner still needs the lease to report the outcome.
func (l *lease) keepAlive(ctx context.Context, stop context.CancelCauseFunc) {
	wait := min(firstHeartbeat, l.interval()-l.age())
	for retry.Sleep(ctx, wait) {
		expiry := l.ends()
		if time.Until(expiry) <= 0 {
			stop(errLeaseUnconfirmed)
			expiry = time.Now().Add(l.ttl.Duration())
		}
		if err := l.renew(ctx, expiry); err != nil {
			stop(err)
			if errors.Is(err, ErrLeaseLost) && !errors.Is(err, errLeaseUnconfirmed) {
				return
			}
		}
		wait = l.pace - l.age()
	}
}

// renew retries a heartbeat until one gets through or the deadline passes. It returns
// nil, ErrCancelled, ErrLeaseLost or errLeaseUnconfirmed.
func (l *lease) renew(ctx context.Context, deadline time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	var wait retry.Backoff
	for first := true; ; first = false {
		ack, err := l.heartbeat(ctx, first)
		if l.pace = l.interval(); ack.NextInSecs > 0 {
			l.pace = min(l.pace, time.Duration(min(ack.NextInSecs, 60))*time.Second)
		}
		switch {
		case errors.Is(err, api.ErrLeaseLost):
			return ErrLeaseLost
		case err == nil && ack.Cancelled:
			return ErrCancelled
		case err == nil:
			return nil
		case ctx.Err() == nil:
			l.log.Warn("heartbeat failed", "error", err)
		}
		// Cap the wait, or obeying a long Retry-After would let the lease expire.
		if !retry.Sleep(ctx, min(wait.Next(err), l.interval()/2)) {
			return errLeaseUnconfirmed
		}
	}
}

// release returns the job to the queue without using up an attempt. If that fails, the
// service's sweep requeues the job once the lease expires, which costs it one attempt.
func (l *lease) release(ctx context.Context) {
	_, err := retry.Do(ctx, loggedRetries(l.log, "release", releaseTries), func() (api.ReleaseAck, error) {
		return withLastProgress(l, func(progress json.RawMessage) (api.ReleaseAck, error) {
			return l.client.Release(ctx, api.ReleaseRequest{LeaseRef: l.Ref(), Progress: progress})
		})
	})
	if err != nil {
		l.log.Warn("job not released", "error", err)
		return
	}
	l.log.Info("job released")
}

// heartbeat sends one heartbeat, with any new progress. Only the first try carries new
// log text or joins a batch. A retry does neither, in case that was why it failed.
func (l *lease) heartbeat(ctx context.Context, first bool) (api.HeartbeatAck, error) {
	// Time out early, so that a connection that hangs leaves time for another try.
	ctx, cancel := context.WithTimeout(ctx, l.interval())
	defer cancel()

	req := api.HeartbeatRequest{LeaseRef: l.Ref(), TTL: l.ttl}
	progress := l.progress.Load()
	if progress != nil {
		req.Progress = *progress
	}
	if first {
		if offset, text := l.output.Since(l.logKept.Load(), api.MaxLogChunkBytes); len(text) > 0 {
			req.Log = &api.LogChunk{Offset: offset, Data: text}
		}
	}

	sent := time.Now()
	ack, err := l.heartbeats.call(ctx, req, !first)
	if err == nil {
		l.renewed.Store(&sent)
	}
	if ack.DeadlineInSecs > 0 {
		const longest = 365 * 24 * 60 * 60 // so that the duration cannot overflow
		l.deadline.Store(new(sent.Add(time.Duration(min(ack.DeadlineInSecs, longest)) * time.Second)))
	}
	if ack.LogOffset > 0 {
		l.logKept.Store(ack.LogOffset)
	}
	if err == nil || errors.Is(err, api.ErrLeaseLost) {
		l.upSince.CompareAndSwap(nil, &sent)
	} else {
		l.upSince.Store(nil)
	}
	// Forget the progress once it is delivered. Also forget it if the service refused
	// it, or every later heartbeat would be refused too and the lease would expire.
	// A refusal is blamed on the progress only if the request carried no log text.
	if err == nil || badContent(err) && req.Log == nil {
		l.progress.CompareAndSwap(progress, nil)
	}
	return ack, err
}

// upFor reports whether the service has been answering heartbeats for d.
func (l *lease) upFor(d time.Duration) bool {
	since := l.upSince.Load()
	return since != nil && time.Since(*since) >= d
}

// withLastProgress calls end, which completes or releases the job, with any progress
// that no heartbeat has delivered. If the service refuses the request's content, it
// calls end again without the progress.
func withLastProgress[Ack any](l *lease, end func(json.RawMessage) (Ack, error)) (Ack, error) {
	if progress := l.progress.Load(); progress != nil {
		if ack, err := end(*progress); !badContent(err) {
			return ack, err
		}
	}
	return end(nil)
}

// badContent reports whether the service refused a request for what it held.
func badContent(err error) bool {
	return errors.Is(err, api.ErrInvalid) || errors.Is(err, api.ErrTooLarge) || errors.Is(err, api.ErrMalformed)
}
