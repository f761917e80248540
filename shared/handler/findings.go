package handler

import (
	"context"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/findings"
	"github.com/werkbank-dev/werkbank/shared/tenant"
)

// kind picks one of a tenant's two collections of findings.
type kind func(*tenant.Tenant) *findings.Store

var (
	general kind = func(t *tenant.Tenant) *findings.Store { return t.Findings }
	dast    kind = func(t *tenant.Tenant) *findings.Store { return t.DAST }
)

func (of kind) list(ctx context.Context, c *call, q api.FindingQuery) (api.Page[api.Finding], error) {
	t, err := c.open(ctx)
	if err != nil {
		return api.Page[api.Finding]{}, err
	}
	return of(t).List(ctx, q)
}

func (of kind) get(ctx context.Context, c *call) (api.Finding, error) {
	t, err := c.open(ctx)
	if err != nil {
		return api.Finding{}, err
	}
	return of(t).Get(ctx, c.param("id"))
}

func (of kind) triage(ctx context.Context, c *call, r api.TriageRequest) (api.Finding, error) {
	if err := r.Validate(); err != nil {
		return api.Finding{}, err
	}
	t, err := c.open(ctx)
	if err != nil {
		return api.Finding{}, err
	}
	return of(t).Triage(ctx, c.param("id"), r, c.now)
}
