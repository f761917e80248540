package jobs

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/internal/clip"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// This file finds the jobs that an operator must look at: those that are stuck, and those that failed.

// StuckLane is the due jobs of a lane that no runner can take.
type StuckLane struct {
	Executor string `bson:"executor"`
	Lane     Lane   `bson:"lane"`
	Count    int    `bson:"count"`
}

// dueIn matches the jobs of a lane that [Backlog.Due] counts.
func dueIn(executor string, lane Lane, now time.Time) bson.M {
	return with(queued(executor), bson.M{record.Lane: lane, record.RunAt: bson.M{"$lte": now}})
}

// FirstDue returns the ids of the first n due jobs in a lane.
func (q *Queue) FirstDue(ctx context.Context, executor string, lane Lane, n int, now time.Time) ([]string, error) {
	records, err := all(ctx)(q.jobs.Find(ctx, dueIn(executor, lane, now),
		options.Find().SetHint(byLane.Keys).SetProjection(only(record.JobID)).SetLimit(int64(n))))
	ids := make([]string, len(records))
	for i, r := range records {
		ids[i] = clip.To(r.Job.ID, api.MaxNameBytes)
	}
	return ids, err
}

// Failures sums up the jobs that ended as failed or expired in some span of time.
type Failures struct {
	Count   int       `bson:"count"`
	FirstAt time.Time `bson:"first_at"`
	LastAt  time.Time `bson:"last_at"`
}

func failedSince(t time.Time) bson.M {
	return with(byFailure.Partial, bson.M{record.UpdatedAt: bson.M{"$gte": t}})
}

// CountFailures sums up the failures since a time. It reads an index key for each, and no record.
func (q *Queue) CountFailures(ctx context.Context, since time.Time) (Failures, error) {
	sums, err := mongodb.Collect[Failures](ctx)(q.jobs.Aggregate(ctx, bson.A{
		bson.M{"$match": failedSince(since)},
		bson.M{"$group": bson.M{
			"_id":      nil,
			"count":    bson.M{"$sum": 1},
			"first_at": bson.M{"$min": of(record.UpdatedAt)},
			"last_at":  bson.M{"$max": of(record.UpdatedAt)},
		}},
	}, options.Aggregate().SetHint(byFailure.Keys)))
	if len(sums) == 0 {
		return Failures{}, err
	}
	return sums[0], err
}

// LatestFailures returns the last n jobs that ended as failed or expired since a time, latest first.
func (q *Queue) LatestFailures(ctx context.Context, since time.Time, n int) ([]api.FailedJob, error) {
	records, err := all(ctx)(q.jobs.Find(ctx, failedSince(since), options.Find().
		SetHint(byFailure.Keys).SetSort(byFailure.Keys).SetLimit(int64(n)).
		SetProjection(with(lastAttempt, only(record.JobID, record.Status, record.UpdatedAt)))))
	failures := make([]api.FailedJob, len(records))
	for i, r := range records {
		failures[i] = api.FailedJob{
			Tenant: q.tenant, JobID: clip.To(r.Job.ID, api.MaxNameBytes), Status: r.Status, EndedAt: r.UpdatedAt,
		}
		if len(r.History) > 0 {
			failures[i].Error = clip.To(r.History[0].Error, maxErrorBytes)
		}
	}
	return failures, err
}
