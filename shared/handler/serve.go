package handler

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
	"github.com/werkbank-dev/werkbank/shared/route"
)

// endpoint answers an authorised call with the JSON of its reply.
type endpoint func(context.Context, *call) ([]byte, error)

type endpoints map[route.Route]endpoint

// serve returns the function that answers the endpoints' routes. It never
// fails: every fault becomes a reply in the API's own format.
func (e *Env) serve(all endpoints) Proxy {
	routes := map[string]route.Route{}
	for r := range all {
		routes[r.Method+" "+r.Path] = r
	}
	return func(ctx context.Context, event events.APIGatewayProxyRequest) (events.APIGatewayProxyResponse, error) {
		began := time.Now()
		ctx, budget, done := invocation(ctx)
		defer done()

		c := &call{
			env:     e,
			event:   &event,
			route:   routes[event.HTTPMethod+" "+event.Resource],
			id:      cmp.Or(event.RequestContext.RequestID, invocationID(ctx)),
			now:     e.Now(),
			budget:  budget,
			status:  http.StatusOK,
			headers: map[string]string{},
		}
		body, err := c.run(ctx, all[c.route])
		if err != nil {
			body = c.fail(err)
		}
		c.log(ctx, time.Since(began))
		return c.response(body), nil
	}
}

// maxReplyBytes is what fits, in base64, in the 6 MiB that a function may return.
const maxReplyBytes = (6<<20 - 8<<10) / 4 * 3

func (c *call) run(ctx context.Context, answer endpoint) (body []byte, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	if answer == nil {
		return nil, api.Errorf(api.CodeNotFound, "no such route")
	}
	if err := c.authorize(); err != nil {
		return nil, err
	}
	body, err = answer(ctx, c)
	if err == nil && len(body) > maxReplyBytes {
		err = api.TooLarge("the reply", int64(len(body)), maxReplyBytes)
	}
	return body, err
}

// fail turns the call into an error reply. Only an [api.Error] is worded for the
// caller; the text of any other goes to the log alone.
func (c *call) fail(err error) []byte {
	worded, ok := errors.AsType[*api.Error](err)
	switch {
	case ok:
	case mongodb.IsUnavailable(err):
		worded = &api.Error{Code: api.CodeUnavailable, Message: "the database is unavailable or too slow; try again"}
	default:
		worded = &api.Error{Code: api.CodeInternal, Message: "internal error; the log has it under this request_id"}
	}
	c.status, c.fault, c.headers = worded.Code.Status(), err, map[string]string{}
	switch worded.Code {
	case api.CodeUnavailable:
		c.headers["Retry-After"] = strconv.Itoa(route.RetryAfterSeconds)
	case api.CodeUnauthorized:
		c.headers["WWW-Authenticate"] = "Bearer"
	default:
	}
	body, _ := api.Marshal(api.ErrorReply{Error: api.Error{Code: worded.Code, Message: worded.Message, RequestID: c.id}}) // Strings always encode.
	return body
}

// plainReplyBytes is the most that is sure to fit as a JSON string, in which a
// byte can take six.
const plainReplyBytes = 1 << 20 * 9 / 10

func (c *call) response(body []byte) events.APIGatewayProxyResponse {
	response := events.APIGatewayProxyResponse{StatusCode: c.status, Headers: c.headers}
	if c.status == http.StatusNoContent {
		return response
	}
	c.headers["Content-Type"] = "application/json"
	if len(body) > plainReplyBytes {
		response.Body, response.IsBase64Encoded = base64.StdEncoding.EncodeToString(body), true
	} else {
		response.Body = string(body)
	}
	return response
}
