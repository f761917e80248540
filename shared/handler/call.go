package handler

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/auth"
	"github.com/werkbank-dev/werkbank/shared/route"
	"github.com/werkbank-dev/werkbank/shared/store"
	"github.com/werkbank-dev/werkbank/shared/tenant"
)

// call is one request on its way to a reply.
type call struct {
	env    *Env
	event  *events.APIGatewayProxyRequest
	route  route.Route
	id     string
	now    time.Time
	budget time.Duration
	caller auth.Caller

	// tenant is set only by [call.enter], so it is always one that the caller covers.
	tenant string
	store  *store.Store

	status  int
	headers map[string]string

	// For the log. A call that succeeds has a fault if it left work to the sweep.
	job, runner string
	fault       error
}

// authorize checks the caller's role, and the tenant in the path if there is one.
// The gateway caches its authorizer's answer across routes, so that only says
// who is calling; what they may do is decided here.
func (c *call) authorize() error {
	if c.route.Access == route.Anyone {
		return nil
	}
	var known bool
	if c.caller, known = auth.FromContext(c.event.RequestContext.Authorizer); !known {
		return api.ErrUnauthorized
	}
	if !c.caller.May(c.route.Access) {
		return api.Errorf(api.CodeForbidden, "a token with the role %s may not use this route", c.caller.Role)
	}
	if strings.Contains(c.route.Path, "{tenant}") {
		return c.enter(c.param("tenant"))
	}
	return nil
}

// enter makes id the call's tenant, if the caller covers it.
func (c *call) enter(id string) error {
	if err := api.ValidateTenant(id); err != nil {
		return err
	}
	if !c.caller.Covers(id) {
		return api.Errorf(api.CodeForbidden, "the token does not cover the tenant %s", id)
	}
	c.tenant = id
	return nil
}

// param returns a path parameter, which the gateway passes still escaped.
func (c *call) param(name string) string {
	escaped := c.event.PathParameters[name]
	text, err := url.PathUnescape(escaped)
	if err != nil {
		text = escaped
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// connect sets c.store, ready for use.
func (c *call) connect(ctx context.Context) (err error) {
	if c.store, err = c.env.Store(ctx); err != nil {
		return err
	}
	return c.store.Prepare(ctx)
}

// open connects and returns the call's tenant, or [api.ErrNotFound].
func (c *call) open(ctx context.Context) (*tenant.Tenant, error) {
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	return c.store.Tenants.Open(ctx, c.tenant, c.now)
}
