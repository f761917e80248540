package handler

import (
	"context"
	"errors"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/ingest"
	"github.com/werkbank-dev/werkbank/shared/queue"
	"github.com/werkbank-dev/werkbank/shared/tenant"
)

// enterLease checks a request about a lease, and makes its tenant the call's.
func (c *call) enterLease(ref api.LeaseRef) error {
	c.job = ref.JobID
	if err := ref.Validate(); err != nil {
		return err
	}
	return c.enter(ref.Tenant)
}

// openLease enters and opens a lease's tenant. Nobody holds a job of a tenant
// that does not exist, so that is [api.ErrLeaseLost].
func (c *call) openLease(ctx context.Context, ref api.LeaseRef) (*tenant.Tenant, error) {
	if err := c.enterLease(ref); err != nil {
		return nil, err
	}
	t, err := c.open(ctx)
	if errors.Is(err, api.ErrNotFound) {
		err = api.ErrLeaseLost
	}
	return t, err
}

func heartbeat(ctx context.Context, c *call, r api.HeartbeatRequest) (ack api.HeartbeatAck, err error) {
	t, err := c.openLease(ctx, r.LeaseRef)
	if err == nil {
		ack, c.runner, err = t.Jobs.Heartbeat(ctx, r, c.now)
	}
	return ack, err
}

func release(ctx context.Context, c *call, ref api.LeaseRef) (api.ReleaseAck, error) {
	t, err := c.openLease(ctx, ref)
	if err != nil {
		return api.ReleaseAck{}, err
	}
	var ready *queue.Ready
	if ready, c.runner, err = t.Jobs.Release(ctx, ref, c.now); err != nil {
		return api.ReleaseAck{}, err
	}
	c.fault = c.store.Dispatch.Raise(ctx, t.ID, ready, c.now)
	return api.ReleaseAck{Released: true}, nil
}

// complete records a result. Once that is done nothing can fail the call: what
// it does not manage after that, the sweep does.
func complete(ctx context.Context, c *call, r api.CompleteRequest) (api.CompleteAck, error) {
	if err := c.enterLease(r.LeaseRef); err != nil {
		return api.CompleteAck{}, err
	}
	result, err := queue.ParseResult(r.JobID, r.Result.Raw)
	if err != nil {
		return api.CompleteAck{}, err
	}
	t, err := c.open(ctx)
	if errors.Is(err, api.ErrNotFound) {
		return api.CompleteAck{Reason: api.ReasonLeaseLost}, nil
	} else if err != nil {
		return api.CompleteAck{}, err
	}
	if err := checkFindingsBlob(ctx, c, result.FindingsBlob); err != nil {
		// A caller that no longer holds the job is told that, whatever its blob.
		if _, _, lost := t.Jobs.Held(ctx, r.LeaseRef); !errors.Is(lost, api.ErrLeaseLost) {
			return api.CompleteAck{}, err
		}
	}

	done, err := t.Jobs.Complete(ctx, r.LeaseRef, result, c.now)
	if err != nil {
		return api.CompleteAck{}, err
	}
	c.runner = done.RunnerID
	if done.Delivery == nil {
		c.fault = c.store.Dispatch.Raise(ctx, t.ID, done.Ready, c.now)
		return done.Ack, nil
	}
	if c.fault = ingest.Deliver(ctx, t, c.env.Blobs, done.Delivery, c.env.Now); c.fault != nil {
		done.Ack.FindingsPending = true
	} else if done.Ack.Recorded {
		done.Ack.FindingsSummary = &done.Delivery.Done.Summary
	}
	return done.Ack, nil
}

// checkFindingsBlob refuses a result whose findings could never be read.
func checkFindingsBlob(ctx context.Context, c *call, blob string) error {
	if blob == "" {
		return nil
	}
	size, err := c.env.Blobs.Size(ctx, c.tenant, blob)
	switch {
	case errors.Is(err, api.ErrNotFound):
		return api.Invalidf("result.findings_blob names %s, which has not been uploaded", blob)
	case size > api.MaxFindingsBlobBytes:
		return api.TooLarge("result.findings_blob", size, api.MaxFindingsBlobBytes)
	}
	return err
}
