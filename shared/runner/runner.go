// Package runner turns a function into a Werkbank runner. It polls for jobs,
// keeps their leases alive, tells the function when to stop, and reports what
// the function returns until the service has recorded it or will not.
//
// It measures time only on its own monotonic clock, so a wrong date on the
// runner's machine does no harm.
//
// A job may run more than once, since a runner can die between doing the work
// and reporting it. Its result is recorded once.
package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/client"
	"github.com/werkbank-dev/werkbank/shared/internal/mask"
	"github.com/werkbank-dev/werkbank/shared/internal/retry"
)

// Func does one attempt at a job.
//
// With a nil error, a result that has no Status has succeeded. An error or a
// panic fails the job, for good unless the error is [Retryable]; findings are
// reported all the same.
//
// It must return soon after ctx ends. [context.Cause] then gives the reason,
// which decides the outcome, whatever Func returns: [ErrCancelled],
// [ErrTimeout], [ErrLeaseLost] or [ErrStopped].
type Func func(ctx context.Context, task *Task) (api.Result, error)

// Config describes a runner. Only Executor is required.
type Config struct {
	Executor string
	Labels   []string
	Types    []string // of the jobs that it takes; default: any
	Tenant   string   // default: every tenant that the token covers
	Version  string   // shown in the list of runners
	Sandbox  string   // what confines the jobs, shown there too
	ID       string   // default: the host's name and the process id

	// Concurrency is how many jobs run at once. The default is 1. With more, their
	// calls of the service go in batches.
	Concurrency int

	// LeaseTTL is how long the runner may be silent before its job goes to
	// another. It is rounded up to whole seconds. The default is a minute.
	LeaseTTL time.Duration

	// PollInterval is the wait after a poll that found nothing. By default it is
	// what the service asks for.
	PollInterval time.Duration

	// StopGrace is how long a Func may take to return once its context has
	// ended, before the outcome is reported without it. The default is 10 seconds.
	StopGrace time.Duration

	// Timeout limits each attempt at a job that has no timeout_secs. By default there is no limit.
	Timeout time.Duration

	// MaxJobs, if set, ends the runner once it has started that many jobs, and they have ended.
	MaxJobs int

	// IdleExit, if set, ends the runner when it has had no job for that long, and one more
	// poll finds none.
	IdleExit time.Duration

	// Check, if set, says whether this host is fit for jobs. It runs at the start
	// and after each failed job, and must return when its context ends, which is
	// within a minute. If it fails, that job is released without using up an
	// attempt, and the runner takes no other until Check passes.
	Check func(ctx context.Context) error

	// Mask holds secrets to keep out of a task's Output, progress, findings, artifacts and
	// result. The token is masked without it, as are the values of variables named like
	// *TOKEN, *SECRET, *PASSWORD and *_KEY, and the passwords in those that hold a URL.
	Mask []string

	// Environ is the variables that tasks can see, and so those that are searched for
	// secrets to mask. Nil means all of the process's.
	Environ []string

	Logger *slog.Logger // default: [slog.Default]
}

// shutdownTimeout is how long a stopped runner goes on trying to send its last results
// and releases, once its jobs have had their StopGrace.
const shutdownTimeout = 10 * time.Second

// Runner leases jobs and runs a [Func] on each.
type Runner struct {
	client  *client.Client
	config  Config
	work    Func
	request api.LeaseRequest // what every poll sends, but for its RequestID and Sick
	log     *slog.Logger
	host    host
	secrets mask.Secrets // those of every job

	jobsHeld   atomic.Int64
	lastBusy   atomic.Pointer[time.Time] // when a job last ended, or the runner began to poll
	heartbeats *batcher[api.HeartbeatRequest, api.HeartbeatAck]
	results    *batcher[api.CompleteRequest, api.CompleteAck]

	stopping context.Context // ends when the runner's owner asks it to drain or to stop
	stop     context.CancelFunc
	draining context.Context // ends when the runner is to take no more jobs, for that reason or its own
	drain    context.CancelFunc
}

// New returns a runner that does work, or an error that says what is wrong
// with config.
func New(c *client.Client, config Config, work Func) (*Runner, error) {
	if min(config.Concurrency, config.MaxJobs) < 0 ||
		min(config.LeaseTTL, config.PollInterval, config.StopGrace, config.Timeout, config.IdleExit) < 0 {
		return nil, errors.New("a runner's numbers of jobs and its durations must not be negative")
	}
	config.Concurrency = cmp.Or(config.Concurrency, 1)
	config.Concurrency = min(config.Concurrency, cmp.Or(config.MaxJobs, math.MaxInt))
	config.StopGrace = cmp.Or(config.StopGrace, 10*time.Second)
	if config.Environ == nil {
		config.Environ = os.Environ()
	}
	secrets := mask.Secrets{}.With(mask.InEnviron(config.Environ)...).With(config.Mask...)
	ttl := min(cmp.Or(config.LeaseTTL, api.DefaultLeaseTTL), api.MaxLeaseTTL)

	r := &Runner{client: c, config: config, work: work, secrets: secrets, request: api.LeaseRequest{
		Tenant:   config.Tenant,
		RunnerID: cmp.Or(config.ID, defaultID()),
		Executor: config.Executor,
		Labels:   config.Labels,
		Types:    config.Types,
		Slots:    min(config.Concurrency, api.MaxSlots),
		Instance: rand.Text(),
		Version:  config.Version,
		Sandbox:  config.Sandbox,
		TTL:      api.TTL((ttl + time.Second - 1) / time.Second),
	}}
	if err := r.request.Validate(); err != nil {
		return nil, err
	}
	r.log = cmp.Or(config.Logger, slog.Default())
	r.host.check, r.host.log = config.Check, r.log
	r.heartbeats = &batcher[api.HeartbeatRequest, api.HeartbeatAck]{
		jobsHeld: &r.jobsHeld, one: c.Heartbeat, many: c.HeartbeatBatch,
	}
	r.results = &batcher[api.CompleteRequest, api.CompleteAck]{
		jobsHeld: &r.jobsHeld, one: c.Complete, many: c.CompleteBatch,
	}
	r.stopping, r.stop = context.WithCancel(context.Background())
	r.draining, r.drain = context.WithCancel(r.stopping)
	return r, nil
}

func defaultID() string {
	host, _ := os.Hostname() // any name will do
	return fmt.Sprintf("%s-%d", cmp.Or(host, "runner"), os.Getpid())
}

// Drain makes [Runner.Run] take no more jobs, and return once those that it has
// are reported. It does not wait, and may be called at any time.
func (r *Runner) Drain() { r.stop() }

// Run works until the runner is stopped, and then returns nil. [Runner.Drain] is
// the gentle way to stop it. Ending ctx is the quick one: jobs in flight are
// stopped and released, so that they keep their attempt. With [Config.MaxJobs] or
// [Config.IdleExit] the runner also ends by itself, and returns an error if its host is then sick.
//
// Run outlasts any outage. But if the service refuses a poll, as it does a
// revoked token, Run drains and returns that error.
func (r *Runner) Run(ctx context.Context) (err error) {
	defer context.AfterFunc(ctx, r.stop)()
	if ctx.Err() != nil {
		return nil
	}
	// Results and releases must still go out after ctx has ended, so calls of the
	// service get a context that lasts a little longer.
	calls, cancel := outlive(ctx, r.config.StopGrace+shutdownTimeout)
	defer cancel()
	r.secrets.Add(r.client.Token())

	var attempts sync.WaitGroup
	slots := newSlots(r.config.Concurrency)
	defer func() {
		r.drain()
		// The goodbye keeps the service from counting on free slots. Until one is free,
		// the runner is better shown as busy than as stopped.
		for r.jobsHeld.Load() >= int64(r.config.Concurrency) {
			<-slots.ended
		}
		r.sayGoodbye(calls)
		attempts.Wait()
		if fault := r.host.lastFault(); err == nil && fault != nil && r.stopping.Err() == nil {
			err = fmt.Errorf("the runner ended while its host was sick: %s", r.sickReason(fault))
		}
	}()

	r.log.Info("polling", "runner", r.request.RunnerID, "executor", r.request.Executor, "labels", r.request.Labels)
	_ = r.host.runCheck(r.draining) // the host remembers a fault, and the first poll reports it
	r.lastBusy.Store(new(time.Now()))
	for left := cmp.Or(r.config.MaxJobs, math.MaxInt); left > 0; {
		leases, err := r.nextLeases(calls, slots, left)
		if len(leases) == 0 {
			return err
		}
		// If a drain began or the host fell sick during the poll, the jobs go straight back.
		wanted := r.draining.Err() == nil && r.host.lastFault() == nil
		if wanted && r.config.MaxJobs > 0 {
			left -= len(leases)
		}
		r.jobsHeld.Add(int64(len(leases)))
		for _, held := range leases {
			attempts.Go(func() {
				if wanted {
					r.attempt(ctx, calls, held)
				} else {
					held.release(calls)
				}
				r.lastBusy.Store(new(time.Now()))
				r.jobsHeld.Add(-1)
				slots.jobEnded()
			})
		}
	}
	r.log.Info("taking no more jobs", "max_jobs", r.config.MaxJobs)
	return nil
}

// idleLeft returns how much longer than until the given time the runner must go without a
// job before it ends. That is practically for ever while it holds one, or has no IdleExit.
func (r *Runner) idleLeft(at time.Time) time.Duration {
	if r.config.IdleExit == 0 || r.jobsHeld.Load() > 0 {
		return math.MaxInt64
	}
	return r.config.IdleExit - max(at.Sub(*r.lastBusy.Load()), 0)
}

// outlive returns a context that ends a given time after ctx does.
func outlive(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		retry.Sleep(later, by)
		cancel()
	})
	return later, func() {
		stop()
		cancel()
	}
}

// forever, as a number of tries, means that there is no limit.
const forever = 0

// loggedRetries returns a retry policy that makes up to tries tries, and logs each
// failure under the name what.
func loggedRetries(log *slog.Logger, what string, tries int) retry.Policy {
	return retry.Policy{Tries: tries, Failed: func(err error, wait time.Duration) {
		log.Warn(what+" failed", "error", err, "retry_in", wait.Round(time.Millisecond))
	}}
}
