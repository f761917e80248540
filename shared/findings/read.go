package findings

import (
	"context"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/document"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
	"github.com/werkbank-dev/werkbank/shared/page"
)

// tracked matches the findings that the service knows. Another program's are
// left out until a scan reports them too.
func tracked() bson.M { return bson.M{"tracking.stamp": bson.M{"$type": "string"}} }

// List returns a page of findings, of which only the Raw fields are set. They
// come in the order of their ids or, with ChangedSince and no target, of change.
func (s *Store) List(ctx context.Context, q api.FindingQuery) (found api.Page[api.Finding], err error) {
	scan := page.Scan{Collection: s.findings, Index: byID.Keys, Filter: tracked()}
	switch changed := !q.ChangedSince.IsZero(); {
	case q.TargetID != "":
		scan.Index, scan.Prefix = byTarget.Keys, bson.A{q.TargetID}
		if changed {
			scan.Filter["tracking.changed_at"] = bson.M{"$gte": q.ChangedSince}
		}
	case changed:
		scan.Index, scan.From = byChange.Keys, bson.A{q.ChangedSince}
	}

	for field, value := range map[string]string{
		"scanner": q.Scanner, "tracking.state": string(q.State), "tracking.triage": string(q.Triage),
	} {
		if value != "" {
			scan.Filter[field] = value
		}
	}
	if q.MinSeverity != "" {
		var words []string
		for _, severity := range q.MinSeverity.AndWorse() {
			words = append(words, string(severity))
		}
		scan.Filter["severity"] = bson.Regex{Pattern: "^(?:" + strings.Join(words, "|") + ")$", Options: "i"}
	}
	err = mongodb.Indexed(ctx, s.create, func() (err error) {
		found, err = page.Read(ctx, scan, q.PageQuery, findingOf)
		return err
	})
	return found, err
}

// Get returns a finding by its tracking id, or [api.ErrNotFound].
func (s *Store) Get(ctx context.Context, id string) (api.Finding, error) {
	return one(id, func(filter bson.M) *mongo.SingleResult { return s.findings.FindOne(ctx, filter) })
}

// Triage records a verdict or a note, and returns the finding.
func (s *Store) Triage(ctx context.Context, id string, r api.TriageRequest, now time.Time) (api.Finding, error) {
	fields := bson.M{"tracking.changed_at": now}
	if r.Triage != "" {
		fields["tracking.triage"] = r.Triage
	}
	if r.Note != nil {
		fields["tracking.note"] = *r.Note
	}
	return one(id, func(filter bson.M) *mongo.SingleResult {
		return s.findings.FindOneAndUpdate(ctx, filter, bson.M{"$set": fields},
			options.FindOneAndUpdate().SetReturnDocument(options.After))
	})
}

// one runs a command on the finding with this tracking id.
func one(id string, command func(filter bson.M) *mongo.SingleResult) (api.Finding, error) {
	notFound := api.Errorf(api.CodeNotFound, "no finding has the id %.64q", id)
	key, ok := parseID(id)
	if !ok {
		return api.Finding{}, notFound
	}
	filter := tracked()
	filter["_id"] = bson.M{"$eq": key}
	doc, err := command(filter).Raw()
	if mongodb.IsAbsent(err) {
		return api.Finding{}, notFound
	} else if err != nil {
		return api.Finding{}, err
	}
	return findingOf(doc)
}

// findingOf returns a finding's own fields followed by its tracking.
func findingOf(doc bson.Raw) (api.Finding, error) {
	var t tracking
	if err := doc.Lookup("tracking").Unmarshal(&t); err != nil {
		return api.Finding{}, err
	}
	own := api.Finding{Raw: document.ToJSON(document.Without(doc, "_id", "tracking")), Tracking: api.Tracking(t.Public)}
	whole, err := own.MarshalJSON()
	return api.Finding{Raw: whole}, err
}
