package queue

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/document"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
)

// newRecord is a record as it is inserted. Up to UpdatedAt it has the
// original's names and types, so that the original can read it.
type newRecord struct {
	Job             bson.Raw   `bson:"job"`
	Status          api.Status `bson:"status"`
	LeaseExpiresAt  bson.Null  `bson:"lease_expires_at"`
	HeartbeatAt     bson.Null  `bson:"heartbeat_at"`
	Attempts        int64      `bson:"attempts"`
	CancelRequested bool       `bson:"cancel_requested"`
	CreatedAt       time.Time  `bson:"created_at"`
	UpdatedAt       time.Time  `bson:"updated_at"`

	Place       place `bson:",inline"`
	MaxAttempts int   `bson:"max_attempts,omitempty"`
}

// Enqueue adds a job, and reports whether it was new. If its id is taken by a
// job that differs by more than key order, the error is [api.ErrConflict].
//
// It also returns where the job waits, if it still does, even when it was not
// new: the caller of the first try may have died before passing that on.
func (q *Queue) Enqueue(ctx context.Context, s Submission, now time.Time) (bool, *Ready, error) {
	job := s.request.Job
	record := newRecord{
		Job:         s.doc,
		Status:      api.StatusQueued,
		CreatedAt:   now,
		UpdatedAt:   now,
		Place:       placeOf(job, s.request.Priority, cmp.Or(s.request.RunAt, now)),
		MaxAttempts: s.request.MaxAttempts,
	}
	for {
		if inserted, err := q.insert(ctx, job.ID, record); err != nil {
			return false, nil, err
		} else if inserted {
			return true, &Ready{Executor: job.Executor, Lane: record.Place.Lane, RunAt: record.Place.RunAt}, nil
		}

		stored, err := q.jobs.FindOne(ctx, bson.M{"job.id": job.ID},
			options.FindOne().SetProjection(bson.M{"job": 1, "status": 1, "run_at": 1})).Raw()
		switch {
		case mongodb.IsAbsent(err):
			continue // Retention has just deleted it.
		case err != nil:
			return false, nil, err
		case !q.sameJob(document.Read("", stored).Document("job"), s.doc):
			return false, nil, api.Errorf(api.CodeConflict, "a different job with the id %s exists", job.ID)
		}
		return false, readyOf(stored), nil
	}
}

// insert reports false if the id is taken. It is an upsert for the sake of the
// hint: a plain insert would not notice that the unique index has gone.
func (q *Queue) insert(ctx context.Context, id string, record newRecord) (inserted bool, err error) {
	err = mongodb.Indexed(ctx, q.EnsureIndexes, func() error {
		result, err := q.jobs.UpdateOne(ctx, bson.M{"job.id": id}, bson.M{"$setOnInsert": record},
			options.UpdateOne().SetUpsert(true).SetHint(byID.Keys))
		if mongodb.IsDuplicate(err) {
			return nil
		}
		inserted = err == nil && result.UpsertedCount == 1
		return err
	})
	return inserted, err
}

func (q *Queue) sameJob(stored, submitted bson.Raw) bool {
	stored = document.WithString(stored, "tenant", q.tenant)
	return bytes.Equal(document.Canonical(stored), document.Canonical(submitted))
}
