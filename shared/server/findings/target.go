package findings

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// ClearLapsed removes the lapsed verdicts of a target's open findings. They have
// stopped counting already; this shows it to those who look for changes.
func (s *Store) ClearLapsed(ctx context.Context, target string, now time.Time) error {
	return s.updateMany(ctx, worstInTarget,
		bson.M{"target_id": target, "tracking.state": api.StateOpen, "tracking.timed.until": bson.M{"$lte": now}},
		bson.M{
			"$set": bson.M{"tracking.timed": nil, "tracking.changed_at": now},
			"$inc": bson.M{"tracking.triage_version": 1},
		})
}

// Delete removes a target's findings, but for those that a later turn than fence has written.
func (s *Store) Delete(ctx context.Context, target string, fence int64) error {
	filter := tracked()
	filter["target_id"], filter["tracking.fence"] = target, bson.M{"$not": bson.M{"$gt": fence}}
	return s.findings.DeleteAll(ctx, filter, options.Find().SetHint(byTarget.Keys))
}

// Retire closes the open findings of a target whose scopes are retired, and returns how
// many. Of scan it needs the target, the past and the fence, and takes its JobID for who did it.
func (s *Store) Retire(ctx context.Context, scan *Scan, retired func(Scope) bool, keep func() error) (int, error) {
	open, err := s.load(ctx, worstInTarget, openIn(scan.TargetID))
	if err != nil {
		return 0, err
	}
	closed, fixed := 0, map[seenMark][]key{}
	for _, f := range open {
		if f.catchUp(scan.Past); retired(f.scope.Value()) {
			mark := scan.mark(f.scope.Value(), false, f.seen.Value())
			fixed[mark], closed = append(fixed[mark], f.id), closed+1
		}
	}
	return closed, s.Intake(scan, keep, nil).setMarks(ctx, fixed, bson.M{
		"state": api.StateFixed, "fixed_at": scan.EndedAt, "changed_at": scan.EndedAt,
		"history": remember(change{Change: api.ChangeRetired, At: scan.EndedAt, By: scan.JobID}),
	})
}

// HasScanner reports whether a target has a finding of this scanner.
func (s *Store) HasScanner(ctx context.Context, target, scanner string) (bool, error) {
	n, err := s.findings.CountDocuments(ctx, bson.M{"target_id": target, "scanner": scanner},
		options.Count().SetHint(byTarget.Keys).SetLimit(1))
	return n > 0, err
}

// Targets returns the first n targets after this one that have a finding.
func (s *Store) Targets(ctx context.Context, after string, n int) ([]string, error) {
	return s.findings.Values(ctx, byTarget, bson.M{}, after, n)
}

// Collection is for package migrate, which rewrites what earlier releases stored.
func (s *Store) Collection() *mongodb.Collection { return s.findings }
