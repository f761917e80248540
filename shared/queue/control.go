package queue

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
)

// Cancel ends a queued job at once. A job in flight is flagged, and has the
// grace from now to stop. It reports false if the job had already ended.
func (q *Queue) Cancel(ctx context.Context, id string, now time.Time) (bool, error) {
	waiting := bson.M{"$eq": bson.A{"$status", api.StatusQueued}}
	deadline := q.cancelDeadline(now)
	result, err := q.jobs.UpdateOne(ctx, bson.M{"job.id": id, "status": bson.M{"$not": ended}}, set(bson.M{
		"cancel_requested": true,
		"status":           cond(waiting, api.StatusCancelled, "$status"),
		"deadline_at":      cond(waiting, bson.Null{}, deadline),
		"lease_expires_at": cond(waiting, bson.Null{}, bson.M{"$min": bson.A{"$lease_expires_at", deadline}}),
		"updated_at":       now,
	}), options.UpdateOne().SetHint(byID.Keys))
	if err != nil || result.MatchedCount == 1 {
		return err == nil, err
	}
	current, err := q.get(ctx, id, withoutResult)
	if err == nil && current.Status != "" && !current.Status.Final() {
		return q.Cancel(ctx, id, now) // It has been enqueued or retried just now.
	}
	return false, err
}

// Retry puts a job that ended without success at the back of the line, with
// fresh attempts. It keeps its history and progress, and loses its result,
// which is why it is refused with [api.ErrConflict] while findings are pending.
func (q *Queue) Retry(ctx context.Context, id string, now time.Time) (api.Record, *Ready, error) {
	filter := bson.M{
		"job.id":           id,
		"status":           bson.M{"$in": bson.A{api.StatusFailed, api.StatusExpired, api.StatusCancelled}},
		"findings_pending": bson.M{"$ne": true},
	}
	record, err := q.change(ctx, filter, set(bson.M{
		"status":           api.StatusQueued,
		"attempts":         int64(0),
		"cancel_requested": false,
		"leased_by":        nil,
		"run_at":           now,
		"updated_at":       now,
		"result":           "$$REMOVE",
		"findings_summary": "$$REMOVE",
	}), withoutResult)
	if !mongodb.IsAbsent(err) {
		return recordOf(record), readyOf(record), err
	}

	current, err := q.get(ctx, id, withoutResult)
	switch {
	case err != nil:
	case current.FindingsPending:
		err = api.Errorf(api.CodeConflict, "the job's findings are still being stored; try again after the next sweep")
	default:
		err = api.Errorf(api.CodeConflict, "the job is %s; only a failed, expired or cancelled job can be retried", current.Status)
	}
	return api.Record{}, nil, err
}
