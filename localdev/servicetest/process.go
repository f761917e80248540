package servicetest

import (
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/werkbank-dev/werkbank/localdev/mongotest"
	"github.com/werkbank-dev/werkbank/shared/client"
	"github.com/werkbank-dev/werkbank/shared/handler"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
	"github.com/werkbank-dev/werkbank/shared/route"
	"github.com/werkbank-dev/werkbank/shared/store"
)

// host is the name under which clients reach a process. It is never looked up.
const host = "werkbank.invalid"

// Process is every function with one MongoDB client and one set of caches. It
// takes concurrent calls, which a Lambda process does not.
type Process struct {
	Env           *handler.Env
	Admin, Runner *client.Client // with the static tokens

	service *Service
	mux     *http.ServeMux
	watcher watcher
}

// NewProcess starts another process, cold.
func (s *Service) NewProcess() *Process {
	s.t.Helper()
	p := &Process{service: s, mux: http.NewServeMux()}
	db, err := mongo.Connect(mongodb.Options(mongotest.URI(s.t)).SetMonitor(p.watcher.monitor()))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = db.Disconnect(context.Background()) })

	data := store.New(db, s.Settings)
	p.Env = &handler.Env{
		Settings:    s.Settings,
		Log:         slog.New(slog.NewJSONHandler(output{s}, nil)),
		Metrics:     output{s},
		Now:         s.tick,
		Store:       func(context.Context) (*store.Store, error) { return data, nil },
		Blobs:       s.blobs,
		RunnerToken: func(context.Context) (string, error) { return RunnerToken, nil },
		AdminToken:  func(context.Context) (string, error) { return AdminToken, nil },
	}
	for _, r := range route.All() {
		p.mux.Handle(r.Method+" "+r.Path, p.integration(r, p.Function(r.Function)))
	}
	p.Admin, p.Runner = p.Client(AdminToken), p.Client(RunnerToken)
	return p
}

// Function returns the named function of those behind the gateway.
func (p *Process) Function(name string) handler.Proxy {
	return map[string]func(*handler.Env) handler.Proxy{
		route.Leaser: handler.Lease, route.Heartbeater: handler.Heartbeat, route.Completer: handler.Complete,
		route.Transfer: handler.Transfer, route.Control: handler.Control, route.Public: handler.Public,
	}[name](p.Env)
}

// Client returns a client of the process that uses token.
func (p *Process) Client(token string) *client.Client {
	c, err := client.New("https://"+host, token, client.WithHTTPClient(&http.Client{Transport: p}))
	require.NoError(p.service.t, err)
	return c
}

// RoundTrip answers requests for the API itself, and passes on those for blobs.
func (p *Process) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Host != host {
		return http.DefaultTransport.RoundTrip(r)
	}
	recorder := httptest.NewRecorder()
	p.mux.ServeHTTP(recorder, r.Clone(r.Context()))
	return recorder.Result(), nil
}

// integration is the least of a gateway: the authorizer, uncached, then the function.
func (p *Process) integration(r route.Route, function handler.Proxy) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		event := eventOf(r, request)
		if r.Access != route.Anyone {
			verdict, err := handler.Authorizer(p.Env)(request.Context(),
				events.APIGatewayCustomAuthorizerRequest{AuthorizationToken: request.Header.Get("Authorization")})
			if err != nil {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			event.RequestContext.Authorizer = verdict.Context // A denial has none, and so gets the function's 401.
		}

		response, _ := function(request.Context(), event) // These functions never fail.
		for name, value := range response.Headers {
			w.Header().Set(name, value)
		}
		w.WriteHeader(response.StatusCode)
		var body io.Reader = strings.NewReader(response.Body)
		if response.IsBase64Encoded {
			body = base64.NewDecoder(base64.StdEncoding, body)
		}
		_, _ = io.Copy(w, body) // From memory to memory.
	}
}

func eventOf(r route.Route, request *http.Request) events.APIGatewayProxyRequest {
	var body bytes.Buffer
	if request.Body != nil {
		_, _ = body.ReadFrom(request.Body) // From memory to memory.
	}
	event := events.APIGatewayProxyRequest{
		HTTPMethod:                      r.Method,
		Resource:                        r.Path,
		PathParameters:                  map[string]string{},
		MultiValueQueryStringParameters: request.URL.Query(),
		Body:                            base64.StdEncoding.EncodeToString(body.Bytes()),
		IsBase64Encoded:                 true,
		RequestContext:                  events.APIGatewayProxyRequestContext{RequestID: "request-1"},
	}
	for segment := range strings.SplitSeq(r.Path, "/") {
		if name, ok := strings.CutPrefix(strings.TrimSuffix(segment, "}"), "{"); ok {
			event.PathParameters[name] = url.PathEscape(request.PathValue(name))
		}
	}
	return event
}
