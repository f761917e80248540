package record

import (
	"bytes"
	"cmp"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/document"
)

// Submission is a request to enqueue a job that has passed every check.
type Submission struct {
	Request api.EnqueueRequest // its job has Raw, and the named fields that the queue needs
	JobDoc  bson.Raw           // the job as it is stored
	By      api.Actor          // the token that sent it
	Trust   Trust

	Proposal string  // see [api.Record.Proposal]
	Rescan   *Rescan // only the service sets it
}

// Trust is how far the service believes what a job says of where it came from.
type Trust int

// The degrees of trust.
const (
	TrustAll          Trust = iota
	TrustBranch             // a pipeline's issuer vouches for its branch, but nobody for its default branch
	TrustChosenBranch       // the same, and its trust rule names that very branch
	TrustNothing            // it is a proposal, even if it names the branch that its target follows
	TrustWithheld           // the same, but only because of a trust rule: its run could have had more
)

// JobID returns the id of the submitted job.
func (s Submission) JobID() string { return s.Request.Job.ID }

// HasKey reports whether the job has a concurrency key.
func (s Submission) HasKey() bool { return s.Request.ConcurrencyKey != "" }

// ParseSubmission checks the JSON of an enqueue request as the service would, for a
// caller that does not know the tenant yet.
func ParseSubmission(body []byte) (Submission, error) {
	var request api.EnqueueRequest
	if err := document.Unmarshal(body, &request, document.RefuseUnknown); err != nil {
		return Submission{}, err
	}
	return Submit("", request)
}

// Submit checks a request that [document.Unmarshal] has decoded. It reads the job from
// its Raw field alone. An empty tenant lets the job name any.
func Submit(tenant string, request api.EnqueueRequest) (Submission, error) {
	raw := request.Job.Raw
	doc, err := document.FromJSON("job", raw)
	if err != nil {
		return Submission{}, err
	}
	if size, over := document.CheckSize(doc, api.MaxJobBytes); over {
		return Submission{}, api.TooLarge("job", int64(size), api.MaxJobBytes)
	}

	fields := document.Read("job", doc)
	request.Job = readJob(fields)
	request.Job.Raw, request.Job.TimeoutSecs = raw, fields.Int("timeout_secs")
	// A job may have members of its own by these names, so another type is no fault.
	lenient := document.Read("", doc)
	request.Job.Scanned, request.Job.Excluded = lenient.Strings("scanned"), lenient.Strings("excluded")
	request.Job.Type = lenient.String("type")
	if _, err := doc.LookupErr("params"); err == nil {
		var whole api.Job            // read as a runner will read it
		_ = whole.UnmarshalJSON(raw) // FromJSON has found raw to be an object
		request.Job.Params = whole.Params
	}
	if request.Job.ScannedFrom, err = readOrigin(doc); err != nil {
		return Submission{}, err
	}

	switch named := fields.String("tenant"); {
	case !fields.Has("tenant"):
	case tenant != "" && named != tenant:
		return Submission{}, api.Invalidf("job.tenant must be %q, as in the path, or absent", tenant)
	case named == "":
		return Submission{}, cmp.Or(fields.Err(), api.Invalidf("job.tenant must not be empty"))
	}
	if err := cmp.Or(fields.Err(), request.Validate()); err != nil {
		return Submission{}, err
	}
	if tenant != "" {
		doc = document.WithString(doc, "tenant", tenant)
	}
	return Submission{Request: request, JobDoc: doc}, nil
}

// SameJob reports whether two jobs of one tenant differ by no more than the order of
// their keys. Enqueueing such a job a second time is a harmless duplicate, not a conflict.
func SameJob(a, b bson.Raw) bool {
	canonical := func(job bson.Raw) []byte { return document.Canonical(document.Without(job, "tenant")) }
	return bytes.Equal(canonical(a), canonical(b))
}
