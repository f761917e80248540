package service

import (
	"context"
	"errors"
	"slices"

	"github.com/werkbank-dev/werkbank/shared/server/jobs"
)

// Item is the answer to one request of a batch.
type Item[Ack any] struct {
	Ack Ack
	Err error

	JobID, RunnerID string // for the log, as far as they are known
}

// BatchUseCase answers several requests, each with its own item, in their order.
type BatchUseCase[Request, Ack any] func(context.Context, *Call, []Request) []Item[Ack]

// Single answers one request as a batch of one.
func Single[Request, Ack any](use BatchUseCase[Request, Ack]) UseCase[Request, Ack] {
	return func(ctx context.Context, c *Call, r Request) (Ack, error) {
		item := use(ctx, c, []Request{r})[0]
		c.Trace.Job, c.Trace.Runner = item.JobID, item.RunnerID
		if held, ok := any(r).(aboutLease); ok {
			c.Trace.Tenant, c.Trace.Job = held.Ref().Tenant, held.Ref().JobID
		}
		return item.Ack, item.Err
	}
}

// Sift converts each input, and calls answer once with those that it could convert.
// It returns an item for each input, in order; the others have their error.
func Sift[In, Out, Ack any](inputs []In, convert func(In) (Out, error), answer func([]Out) []Item[Ack]) []Item[Ack] {
	items := make([]Item[Ack], len(inputs))
	good, places := make([]Out, 0, len(inputs)), make([]int, 0, len(inputs))
	for i, input := range inputs {
		var out Out
		if out, items[i].Err = convert(input); items[i].Err == nil {
			good, places = append(good, out), append(places, i)
		}
	}
	if len(good) > 0 {
		for n, item := range answer(good) {
			items[places[n]] = item
		}
	}
	return items
}

// failAll answers n requests with the same error.
func failAll[Ack any](n int, err error) []Item[Ack] { return slices.Repeat([]Item[Ack]{{Err: err}}, n) }

// byTenant answers requests about leases, which may be of several tenants. It calls
// check for each, and then do once for each tenant, with the requests that passed.
func byTenant[Request aboutLease, Checked, Ack any](ctx context.Context, c *Call, requests []Request,
	check func(Request) (Checked, error),
	do func(Tenant, []Checked) []Item[Ack],
) []Item[Ack] {
	items := make([]Item[Ack], len(requests))
	places, passed := map[string][]int{}, map[string][]Checked{}
	for i, r := range requests {
		var checked Checked
		if items[i].Err = c.admitLease(r.Ref()); items[i].Err == nil {
			checked, items[i].Err = check(r)
		}
		if id := r.Ref().Tenant; items[i].Err == nil {
			places[id], passed[id] = append(places[id], i), append(passed[id], checked)
		}
	}
	for id, at := range places {
		t, err := c.openLease(ctx, requests[at[0]].Ref())
		done := failAll[Ack](len(at), err)
		if err == nil {
			done = do(t, passed[id])
		}
		for n, i := range at {
			items[i] = done[n]
		}
	}
	return items
}

// announce updates the dispatcher's hints for the jobs that a write has queued. It must follow
// every such write: until then, a poll across tenants may not see those jobs. If it fails, the
// sweep repairs the hints.
func announce[T any](ctx context.Context, t Tenant, b jobs.Batch[T]) error {
	return errors.Join(b.Leftover, t.data.Dispatch.Raise(ctx, t.ID, b.Ready, t.Now))
}
