// Package route is the table of Werkbank's routes and functions, as plain data.
// It drives the handlers, the client, the CDK stack, the SAM template, the
// local gateway and the OpenAPI check, so that no list is kept twice.
package route

import (
	"net/url"
	"slices"
	"strings"
)

// Prefix starts the path of every route but the public ones.
const Prefix = "/api/v1/werkbank"

// Access says whose token a route takes.
type Access string

// The kinds of access.
const (
	Anyone    Access = "anyone"   // no token, and no authorizer
	Runners   Access = "runner"   // runners only
	Viewers   Access = "viewer"   // viewers, producers and admins
	Producers Access = "producer" // producers and admins
	Admins    Access = "admin"    // admins only
)

// Route is one method on one path.
type Route struct {
	Name     string // the operationId in the OpenAPI document
	Method   string
	Path     string // with {parameters}, as API Gateway writes a resource
	Function string // the Name of the Function that serves it
	Access   Access
}

const tenant = Prefix + "/tenants/{tenant}"

// The routes.
var (
	Health = Route{"health", "GET", "/api/v1/health", Public, Anyone}

	Lease     = Route{"lease", "POST", Prefix + "/jobs/lease", Leaser, Runners}
	Heartbeat = Route{"heartbeat", "POST", Prefix + "/jobs/heartbeat", Heartbeater, Runners}
	Complete  = Route{"complete", "POST", Prefix + "/jobs/complete", Completer, Runners}
	Release   = Route{"release", "POST", Prefix + "/jobs/release", Completer, Runners}
	Download  = Route{"download", "POST", Prefix + "/jobs/download", Transfer, Runners}
	Upload    = Route{"upload", "POST", Prefix + "/jobs/upload", Transfer, Runners}

	Enqueue   = Route{"enqueue", "POST", tenant + "/jobs", Control, Producers}
	ListJobs  = Route{"listJobs", "GET", tenant + "/jobs", Control, Viewers}
	GetJob    = Route{"getJob", "GET", tenant + "/jobs/{id}", Control, Viewers}
	CancelJob = Route{"cancelJob", "POST", tenant + "/jobs/{id}/cancel", Control, Producers}
	RetryJob  = Route{"retryJob", "POST", tenant + "/jobs/{id}/retry", Control, Producers}

	ListFindings      = Route{"listFindings", "GET", tenant + "/findings", Control, Viewers}
	GetFinding        = Route{"getFinding", "GET", tenant + "/findings/{id}", Control, Viewers}
	TriageFinding     = Route{"triageFinding", "PATCH", tenant + "/findings/{id}", Control, Producers}
	ListDASTFindings  = Route{"listDASTFindings", "GET", tenant + "/dast-findings", Control, Viewers}
	GetDASTFinding    = Route{"getDASTFinding", "GET", tenant + "/dast-findings/{id}", Control, Viewers}
	TriageDASTFinding = Route{"triageDASTFinding", "PATCH", tenant + "/dast-findings/{id}", Control, Producers}

	PutBlob = Route{"putBlob", "POST", tenant + "/blobs", Control, Producers}
	GetBlob = Route{"getBlob", "GET", tenant + "/blobs/{blob}", Control, Viewers}

	ListTenants = Route{"listTenants", "GET", Prefix + "/tenants", Control, Viewers}
	GetTenant   = Route{"getTenant", "GET", tenant, Control, Viewers}
	PatchTenant = Route{"patchTenant", "PATCH", tenant, Control, Admins}
	ListRunners = Route{"listRunners", "GET", Prefix + "/runners", Control, Admins}
	Sweep       = Route{"sweep", "POST", Prefix + "/sweep", Control, Admins}

	CreateToken = Route{"createToken", "POST", Prefix + "/tokens", Control, Admins}
	ListTokens  = Route{"listTokens", "GET", Prefix + "/tokens", Control, Admins}
	RevokeToken = Route{"revokeToken", "DELETE", Prefix + "/tokens/{id}", Control, Admins}
)

// These answer 404 to whatever no other route takes. Without them API Gateway
// reads the bearer token of such a request as a broken AWS signature. They are
// not part of [All].
var (
	CatchAll  = Route{"catchAll", "ANY", "/{proxy+}", Public, Anyone}
	CatchRoot = Route{"catchRoot", "ANY", "/", Public, Anyone} // {proxy+} needs a segment
)

// All returns every route of the API.
func All() []Route {
	return []Route{
		Health,
		Lease, Heartbeat, Complete, Release, Download, Upload,
		Enqueue, ListJobs, GetJob, CancelJob, RetryJob,
		ListFindings, GetFinding, TriageFinding, ListDASTFindings, GetDASTFinding, TriageDASTFinding,
		PutBlob, GetBlob,
		ListTenants, GetTenant, PatchTenant, ListRunners, Sweep,
		CreateToken, ListTokens, RevokeToken,
	}
}

// Mounted returns the routes that a gateway serves, [CatchAll] last. With the
// runner API off, the runners' routes do not exist.
func Mounted(runnerAPI bool) []Route {
	routes := slices.DeleteFunc(All(), func(r Route) bool { return r.Access == Runners && !runnerAPI })
	return append(routes, CatchRoot, CatchAll)
}

// Expand returns the route's path with its parameters replaced, in order, by
// the escaped args. It panics if there are too few.
func (r Route) Expand(args ...string) string {
	segments := strings.Split(r.Path, "/")
	for i, segment := range segments {
		if strings.HasPrefix(segment, "{") {
			segments[i], args = url.PathEscape(args[0]), args[1:]
		}
	}
	return strings.Join(segments, "/")
}
