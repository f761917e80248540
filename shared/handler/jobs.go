package handler

import (
	"context"
	"net/http"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/queue"
	"github.com/werkbank-dev/werkbank/shared/tenant"
)

// enqueueRequest tells a max_attempts of 0, which is wrong, from an absent one.
type enqueueRequest struct {
	api.EnqueueRequest
	MaxAttempts *int `json:"max_attempts"`
}

func enqueue(ctx context.Context, c *call, r enqueueRequest) (api.EnqueueAck, error) {
	if r.MaxAttempts != nil {
		if r.EnqueueRequest.MaxAttempts = *r.MaxAttempts; *r.MaxAttempts == 0 {
			return api.EnqueueAck{}, api.Invalidf("max_attempts must be from 1 to %d", api.MaxAttempts)
		}
	}
	submission, err := queue.Submit(c.tenant, r.EnqueueRequest)
	if err != nil {
		return api.EnqueueAck{}, err
	}
	c.job = submission.JobID()

	if err := c.connect(ctx); err != nil {
		return api.EnqueueAck{}, err
	}
	t, err := c.store.Tenants.Create(ctx, c.tenant, c.now)
	if err != nil {
		return api.EnqueueAck{}, err
	}
	enqueued, ready, err := t.Jobs.Enqueue(ctx, submission, c.now)
	if err != nil {
		return api.EnqueueAck{}, err
	}
	if enqueued {
		c.status = http.StatusCreated
	}
	// The reply promises that the next poll sees the job, and a repeat is safe.
	return api.EnqueueAck{Enqueued: enqueued}, c.store.Dispatch.Raise(ctx, t.ID, ready, c.now)
}

func listJobs(ctx context.Context, c *call, q api.JobQuery) (api.Page[api.Record], error) {
	t, err := c.open(ctx)
	if err != nil {
		return api.Page[api.Record]{}, err
	}
	return t.Jobs.List(ctx, q)
}

// openJob opens the call's tenant, and sets c.job to the job in the path.
func (c *call) openJob(ctx context.Context) (*tenant.Tenant, error) {
	c.job = c.param("id")
	return c.open(ctx)
}

func getJob(ctx context.Context, c *call) (api.Record, error) {
	t, err := c.openJob(ctx)
	if err != nil {
		return api.Record{}, err
	}
	return t.Jobs.Get(ctx, c.job)
}

func cancelJob(ctx context.Context, c *call) (api.CancelAck, error) {
	t, err := c.openJob(ctx)
	if err != nil {
		return api.CancelAck{}, err
	}
	cancelled, err := t.Jobs.Cancel(ctx, c.job, c.now)
	return api.CancelAck{Cancelled: cancelled}, err
}

func retryJob(ctx context.Context, c *call) (api.Record, error) {
	t, err := c.openJob(ctx)
	if err != nil {
		return api.Record{}, err
	}
	record, ready, err := t.Jobs.Retry(ctx, c.job, c.now)
	if err == nil {
		c.fault = c.store.Dispatch.Raise(ctx, t.ID, ready, c.now)
	}
	return record, err
}
