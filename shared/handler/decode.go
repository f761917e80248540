package handler

import (
	"bytes"
	"context"
	"encoding/base64"
	"net/url"
	"strings"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/document"
	"github.com/werkbank-dev/werkbank/shared/route"
)

// withBody makes an endpoint of a function of a request's body.
func withBody[Request, Reply any](answer func(context.Context, *call, Request) (Reply, error)) endpoint {
	return func(ctx context.Context, c *call) ([]byte, error) {
		var request Request
		body, err := c.body()
		if err != nil {
			return nil, err
		}
		if err := c.refuseQuery(); err != nil {
			return nil, err
		}
		if err := document.Unmarshal(body, &request, c.unknown()); err != nil {
			return nil, err
		}
		return encode(answer(ctx, c, request))
	}
}

// withQuery makes an endpoint of a function of a request's URL parameters.
func withQuery[Query, Reply any, P interface {
	*Query
	Parse(url.Values) error
}](answer func(context.Context, *call, Query) (Reply, error)) endpoint {
	return func(ctx context.Context, c *call) ([]byte, error) {
		var query Query
		if err := P(&query).Parse(c.query()); err != nil {
			return nil, err
		}
		return encode(answer(ctx, c, query))
	}
}

// bare makes an endpoint of a function that needs only the path. The body may be
// absent or an empty object.
func bare[Reply any](answer func(context.Context, *call) (Reply, error)) endpoint {
	return func(ctx context.Context, c *call) ([]byte, error) {
		body, err := c.body()
		if err == nil && len(bytes.TrimSpace(body)) > 0 {
			err = document.Unmarshal(body, &struct{}{}, c.unknown())
		}
		if err == nil {
			err = c.refuseQuery()
		}
		if err != nil {
			return nil, err
		}
		return encode(answer(ctx, c))
	}
}

func encode[Reply any](reply Reply, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return api.Marshal(reply)
}

// unknown says what to do with a field or parameter that the route does not
// have. Runners are upgraded on their own time, so theirs are ignored; on a
// control route it is a typo, which must not be silent.
func (c *call) unknown() document.Unknown {
	return c.route.Access != route.Runners && c.route.Access != route.Anyone
}

func (c *call) body() ([]byte, error) {
	text, size := c.event.Body, len(c.event.Body)
	if c.event.IsBase64Encoded {
		size = base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(text, "=")))
	}
	if size > api.MaxBodyBytes {
		return nil, api.TooLarge("the body", int64(size), api.MaxBodyBytes)
	}
	if !c.event.IsBase64Encoded {
		return []byte(text), nil
	}
	body, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, api.Errorf(api.CodeMalformed, "the body did not arrive as valid base64")
	}
	return body, nil
}

func (c *call) query() url.Values {
	if len(c.event.MultiValueQueryStringParameters) > 0 {
		return c.event.MultiValueQueryStringParameters
	}
	query := url.Values{}
	for name, value := range c.event.QueryStringParameters {
		query.Set(name, value)
	}
	return query
}

func (c *call) refuseQuery() error {
	if c.unknown() == document.RefuseUnknown {
		for name := range c.query() {
			return api.Invalidf("unknown parameter %.64q; this route takes none", name)
		}
	}
	return nil
}
