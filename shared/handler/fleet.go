package handler

import (
	"context"
	"net/http"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/tenant"
)

func listTenants(ctx context.Context, c *call, q api.PageQuery) (api.Page[api.Tenant], error) {
	if err := c.connect(ctx); err != nil {
		return api.Page[api.Tenant]{}, err
	}
	return c.store.Tenants.List(ctx, c.caller.Only(), q)
}

func getTenant(ctx context.Context, c *call) (api.Tenant, error) {
	t, err := c.open(ctx)
	if err != nil {
		return api.Tenant{}, err
	}
	entry, err := c.store.Tenants.Entry(ctx, t.ID)
	if err != nil {
		return api.Tenant{}, err
	}
	survey, err := t.Jobs.Survey(ctx)
	if err != nil {
		return api.Tenant{}, err
	}
	entry.Stats = tenant.StatsOf(survey)
	view := entry.View()
	view.Unmatched, err = c.store.Runners.Unmatched(ctx, t.ID, survey.Lanes, c.now)
	return view, err
}

// tenantPatch tells false from absent.
type tenantPatch struct {
	Paused *bool `json:"paused"`
}

func patchTenant(ctx context.Context, c *call, r tenantPatch) (api.Tenant, error) {
	if r.Paused == nil {
		return api.Tenant{}, api.Invalidf("paused is required")
	}
	if _, err := c.open(ctx); err != nil {
		return api.Tenant{}, err
	}
	if err := c.store.Tenants.SetPaused(ctx, c.tenant, *r.Paused); err != nil {
		return api.Tenant{}, err
	}
	return getTenant(ctx, c)
}

func listRunners(ctx context.Context, c *call, q api.PageQuery) (api.Page[api.Runner], error) {
	if err := c.connect(ctx); err != nil {
		return api.Page[api.Runner]{}, err
	}
	return c.store.Runners.List(ctx, q)
}

func createToken(ctx context.Context, c *call, r api.TokenRequest) (api.Token, error) {
	if err := r.Validate(); err != nil {
		return api.Token{}, err
	}
	if err := c.connect(ctx); err != nil {
		return api.Token{}, err
	}
	c.status, c.headers["Cache-Control"] = http.StatusCreated, "no-store"
	return c.store.Tokens.Create(ctx, r, c.now)
}

func listTokens(ctx context.Context, c *call, q api.PageQuery) (api.Page[api.Token], error) {
	if err := c.connect(ctx); err != nil {
		return api.Page[api.Token]{}, err
	}
	return c.store.Tokens.List(ctx, q)
}

func revokeToken(ctx context.Context, c *call) (struct{}, error) {
	if err := c.connect(ctx); err != nil {
		return struct{}{}, err
	}
	c.status = http.StatusNoContent
	return struct{}{}, c.store.Tokens.Revoke(ctx, c.param("id"))
}
