package handler

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/queue"
)

// leaseRequest tells an empty field from an absent one. An empty tenant is most
// likely an unset variable, and must not open the poll to every tenant.
type leaseRequest struct {
	api.LeaseRequest
	Tenant    *string `json:"tenant"`
	RequestID *string `json:"request_id"`
}

func lease(ctx context.Context, c *call, r leaseRequest) (*api.Lease, error) {
	c.runner = r.RunnerID
	if r.RequestID != nil {
		if r.LeaseRequest.RequestID = *r.RequestID; *r.RequestID == "" {
			return nil, api.Invalidf("request_id must not be empty; leave it out instead")
		}
	}
	if r.Tenant != nil {
		if err := c.enter(*r.Tenant); err != nil {
			return nil, err
		}
	}
	if err := r.Validate(); err != nil {
		return nil, err
	}

	claim := queue.NewClaim(c.caller.Credential, r.LeaseRequest)
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	if err := c.store.Runners.Polled(ctx, claim, c.caller.Tenants, c.now); err != nil {
		return nil, err
	}

	var leased *api.Lease
	var err error
	if r.Tenant != nil {
		leased, err = leaseFromTenant(ctx, c, claim)
	} else {
		leased, err = c.store.Dispatch.Lease(ctx, claim, c.caller.Only(), c.now)
	}
	if leased != nil {
		c.tenant, c.job, c.fault = leased.Tenant, leased.Job.ID, err
		leased.Job = api.Job{Raw: leased.Job.Raw} // Sent as it is, without a second look.
		return leased, nil
	}
	c.status = http.StatusNoContent
	c.headers["Retry-After"] = strconv.Itoa(int(math.Ceil(c.env.Settings.PollInterval.Seconds())))
	return nil, err
}

func leaseFromTenant(ctx context.Context, c *call, claim queue.Claim) (*api.Lease, error) {
	t, err := c.open(ctx)
	if errors.Is(err, api.ErrNotFound) {
		c.headers[api.NoticeHeader] = api.NoticeUnknownTenant
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	paused, err := c.store.Tenants.IsPaused(ctx, t.ID, c.now)
	if err != nil {
		return nil, err
	}
	if !paused {
		return t.Jobs.Lease(ctx, claim, c.now)
	}

	// Work in flight goes on, also if the reply that began it was lost.
	leased, err := t.Jobs.Replay(ctx, claim)
	if leased == nil {
		c.headers[api.NoticeHeader] = api.NoticePaused
	}
	return leased, err
}
