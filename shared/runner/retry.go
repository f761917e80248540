package runner

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"math/rand/v2"
	"time"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/client"
)

const (
	firstBackoff  = 250 * time.Millisecond
	maxBackoff    = 30 * time.Second
	maxRetryAfter = 5 * time.Minute // no reply silences a runner for longer

	forever = math.MaxInt
)

// backoff spaces out the tries of one call. The zero value is ready.
type backoff struct{ last time.Duration }

// next returns the wait after a try that failed with err: twice the last, or
// what the service asked for if that is more.
func (b *backoff) next(err error) time.Duration {
	b.last = min(max(2*b.last, firstBackoff), maxBackoff)
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return jitter(max(b.last, min(refusal.RetryAfter, maxRetryAfter)))
	}
	return jitter(b.last)
}

// jitter adds up to a quarter to d, so that a fleet does not move in step.
func jitter(d time.Duration) time.Duration {
	return d + rand.N(d/4+1) //nolint:gosec // not a secret
}

// sleep waits for d, and reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// retry calls try until it succeeds or is refused, ctx ends, or it has had its
// tries. It returns the last answer.
func retry[T any](ctx context.Context, log *slog.Logger, what string, tries int, try func() (T, error)) (T, error) {
	var wait backoff
	for n := 1; ; n++ {
		v, err := try()
		if n == tries || !client.Temporary(err) || ctx.Err() != nil {
			return v, err
		}
		delay := wait.next(err)
		log.Warn(what+" failed", "error", err, "retry_in", delay.Round(time.Millisecond))
		if !sleep(ctx, delay) {
			return v, err
		}
	}
}
