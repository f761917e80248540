package jobs

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// Enqueue adds jobs. An item says whether its job was new. If the id belongs to a job that
// differs by more than the order of its keys, the item is [api.ErrConflict].
//
// The batch's Ready also covers jobs that were there already, because the caller that first
// enqueued them may have died before it announced them.
func (q *Queue) Enqueue(ctx context.Context, submissions []record.Submission, now time.Time) Batch[bool] {
	arrivals := make([]*arrival, len(submissions))
	for i, s := range submissions {
		arrivals[i] = &arrival{job: newRecord(s, now)}
		arrivals[i].job.BatchPlace = i
	}

	var fatal error // fails every job that is not settled yet
	if slices.ContainsFunc(submissions, record.Submission.HasKey) {
		fatal = q.jobs.Require(ctx, byHold)
	}
	// A batch looks for its ids and then inserts the new jobs: two commands, whatever its size.
	if fatal == nil && len(arrivals) > 1 {
		if fatal = q.findExisting(ctx, arrivals); fatal == nil {
			fatal = q.insertNew(ctx, arrivals)
		}
	}

	b := Batch[bool]{Items: make([]Item[bool], len(arrivals))}
	stored := make([]record.Record, 0, len(arrivals))
	for i, a := range arrivals {
		// A single job, or one that the batch could not insert, takes the same steps the other
		// way round, so that a new job costs one command. The loop runs again only if retention
		// deletes the existing job between the two steps.
		for alone := arrivals[i : i+1]; !a.settled; {
			err := fatal
			if err == nil {
				err = q.insertNew(ctx, alone)
			}
			if err == nil {
				err = q.findExisting(ctx, alone)
			}
			if err != nil {
				a.settled, a.Err = true, err
			}
			if mongodb.IsUnavailable(err) {
				fatal = err
			}
		}
		if b.Items[i] = a.Item; a.Err == nil {
			stored = append(stored, a.job)
		}
	}
	b.conclude(ctx, q, stored, now)
	return b
}

// arrival is one job on its way through [Queue.Enqueue].
type arrival struct {
	Item[bool] // the answer, once it is settled
	settled    bool
	job        record.Record // the new record, or the existing one that it turned out to duplicate
}

// findExisting settles the arrivals whose id is taken: each is a duplicate of the stored job,
// or in conflict with it.
func (q *Queue) findExisting(ctx context.Context, arrivals []*arrival) error {
	open := map[string][]*arrival{}
	for _, a := range arrivals {
		if !a.settled {
			open[a.job.Job.ID] = append(open[a.job.Job.ID], a)
		}
	}
	if len(open) == 0 {
		return nil
	}
	// A job counts as enqueued only if a majority has it, since a failover could still undo it.
	ids := slices.Collect(maps.Keys(open))
	cursor, err := q.jobs.Committed().Find(ctx, bson.M{record.JobID: bson.M{"$in": ids}},
		options.Find().SetHint(byID.Keys).SetProjection(existingFields))
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)
	for cursor.Next(ctx) {
		existing := record.Decode(cursor.Current)
		id := existing.Job.ID
		if len(ids) == 1 {
			id = ids[0] // Another program may have stored the id in a list, which matches but reads as empty.
		}
		for _, a := range open[id] {
			if a.settled = true; record.SameJob(existing.JobDoc, a.job.JobDoc) {
				a.job = existing
				a.job.ID, a.job.JobDoc = bson.RawValue{}, nil // Those bytes are the cursor's.
			} else {
				a.Err = api.Errorf(api.CodeConflict, "a different job with the id %s exists", id)
			}
		}
	}
	return cursor.Err()
}

var existingFields = only(record.Job, record.Status, record.Lane, record.RunAt, record.ConcurrencyKey, record.Parked)

// insertNew stores the arrivals that are not settled, and settles those that MongoDB accepts.
// Of several with one id it tries only the first.
func (q *Queue) insertNew(ctx context.Context, arrivals []*arrival) error {
	var tried []*arrival
	var docs []bson.D
	seen := map[string]bool{}
	for _, a := range arrivals {
		if !a.settled && !seen[a.job.Job.ID] {
			tried, docs = append(tried, a), append(docs, record.Encode(&a.job))
		}
		seen[a.job.Job.ID] = true
	}

	var inserted []bool
	var err error
	if len(arrivals) > 1 {
		inserted, err = q.insertMany(ctx, docs)
	} else {
		inserted = make([]bool, 1)
		inserted[0], err = q.insertOne(ctx, tried[0].job.Job.ID, docs[0])
	}
	for i, ok := range inserted {
		tried[i].settled, tried[i].Value = ok, ok
	}
	return err
}

// insertOne reports false if the id is taken. It is an upsert because that can hint the unique
// index on ids. A plain insert would not notice if the index had been dropped.
func (q *Queue) insertOne(ctx context.Context, id string, doc bson.D) (inserted bool, err error) {
	result, err := q.jobs.UpdateOne(ctx, bson.M{record.JobID: id}, bson.M{"$setOnInsert": doc},
		options.UpdateOne().SetUpsert(true).SetHint(byID.Keys))
	if mongodb.IsDuplicateOn(err, byID) {
		return false, nil
	} else if mongodb.IsDuplicate(err) {
		return false, api.Errorf(api.CodeConflict, "the job is a duplicate on another program's unique index")
	}
	return err == nil && result.UpsertedCount == 1, err
}

// insertMany reports which documents MongoDB accepted. It is much faster than as many upserts,
// but relies on [Queue.findExisting] having just hinted the unique index on ids.
func (q *Queue) insertMany(ctx context.Context, docs []bson.D) (inserted []bool, err error) {
	if len(docs) == 0 {
		return nil, nil
	}
	ctx, cancel := mongodb.Slow(ctx)
	defer cancel()
	_, err = q.jobs.InsertMany(ctx, docs, options.InsertMany().SetOrdered(false))
	refusals, err := mongodb.Refusals(err)
	if err != nil {
		return nil, err
	}
	inserted = slices.Repeat([]bool{true}, len(docs))
	for _, refusal := range refusals {
		inserted[refusal.Index] = false
	}
	return inserted, nil
}

// newRecord returns the record of a job that is enqueued now.
func newRecord(s record.Submission, now time.Time) record.Record {
	r := record.Record{
		Job:            s.Request.Job,
		JobDoc:         s.JobDoc,
		Status:         api.StatusQueued,
		EnqueuedBy:     record.Actor(s.By),
		CreatedAt:      now,
		UpdatedAt:      now,
		Schedule:       scheduleOf(s.Request.Job, s.Request.Priority, cmp.Or(s.Request.RunAt, now)),
		MaxAttempts:    s.Request.MaxAttempts,
		ConcurrencyKey: s.Request.ConcurrencyKey,
		Proposal:       s.Proposal,
		Rescan:         s.Rescan,
	}
	if s.Rescan != nil {
		r.DueAt = s.Rescan.DueAt
	}
	if r.RunAt.After(now) {
		r.DueAt = r.RunAt
	} else if s.HasKey() {
		// A due job with a concurrency key starts parked. [Batch.conclude] wakes it if it is next.
		r.Parked, r.Rank = true, r.Rank+parkedRank
	}
	return r
}

// longestTimeout keeps a deadline within what a date can hold.
const longestTimeout = 100 * 365 * 24 * time.Hour

// scheduleOf returns the fields that give a job its place in the order of leasing.
func scheduleOf(job api.Job, priority int, runAt time.Time) record.Schedule {
	return record.Schedule{
		Lane:     string(LaneOf(job.Labels, job.Type)),
		Priority: priority,
		Rank:     api.MaxPriority - priority,
		RunAt:    runAt,
		Timeout:  time.Duration(min(max(job.TimeoutSecs, 0), int64(longestTimeout.Seconds()))) * time.Second,
	}
}
