package findings

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
)

// Close marks as fixed the target's open findings from these scanners that no
// attempt as late as scan has seen, and returns how many scan has closed, in
// this call or another. Call it only once all of scan's findings are stored.
func (s *Store) Close(ctx context.Context, scan Scan, scanners []string, now time.Time) (int, error) {
	ctx, cancel := mongodb.Slow(ctx)
	defer cancel()
	missed := bson.M{
		"target_id":      scan.TargetID,
		"scanner":        bson.M{"$in": scanners},
		"tracking.state": api.StateOpen,
		"tracking.stamp": bson.M{"$lt": scan.stamp()},
	}
	fix := bson.M{"$set": bson.M{
		"tracking.state":      api.StateFixed,
		"tracking.fixed_at":   scan.EndedAt,
		"tracking.changed_at": now,
		"tracking.stamp":      scan.stamp(),
		"tracking.outcome":    fixed,
	}}
	if err := mongodb.Indexed(ctx, s.create, func() error {
		_, err := s.findings.UpdateMany(ctx, missed, fix, options.UpdateMany().SetHint(byTarget.Keys))
		return err
	}); err != nil {
		return 0, err
	}
	closed, err := s.findings.CountDocuments(ctx,
		bson.M{"target_id": scan.TargetID, "tracking.stamp": scan.stamp(), "tracking.outcome": fixed},
		options.Count().SetHint(byTarget.Keys))
	return int(closed), err
}
