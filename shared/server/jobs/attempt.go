package jobs

import (
	"context"
	"encoding/json"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/document"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// held matches the record of the job that ref's token holds.
func held(ref api.LeaseRef) bson.M {
	return bson.M{record.JobID: ref.JobID, record.LeaseToken: ref.LeaseToken, record.Status: inFlight}
}

// orLeaseLost turns the error of a [held] filter that matched nothing into [api.ErrLeaseLost].
func orLeaseLost(err error) error {
	if mongodb.IsAbsent(err) {
		return api.ErrLeaseLost
	}
	return err
}

// Held returns the job that ref's token holds, or [api.ErrLeaseLost].
func (q *Queue) Held(ctx context.Context, ref api.LeaseRef) (job api.Job, runnerID string, err error) {
	r, err := one(q.jobs.FindOne(ctx, held(ref),
		options.FindOne().SetHint(byID.Keys).SetProjection(only(record.Job, record.LeasedBy))))
	if err != nil {
		return job, "", orLeaseLost(err)
	}
	err = job.UnmarshalJSON(document.ToJSON(r.JobDoc))
	return job, r.LeasedBy, err
}

// Heartbeat marks each job running, stores any progress, and moves its lease to
// now+TTL or its deadline, whichever is first. An item is [api.ErrLeaseLost] unless
// the token holds the job and the deadline has not passed. A beat without a TTL
// renews the lease for as long as it was last granted.
//
// A lapsed lease can be renewed until a sweep takes it: nobody else has the job
// yet, so refusing would only discard work.
func (q *Queue) Heartbeat(ctx context.Context, beats []Beat, now time.Time) []Item[api.HeartbeatAck] {
	subjects := make([]subject, len(beats))
	for i, b := range beats {
		subjects[i] = subject{b.lease.JobID, b.lease.LeaseToken, with(b.progress)}
		if b.ttl != 0 {
			subjects[i].values[record.LeaseExpiresAt] = now.Add(b.ttl.Duration())
		}
	}
	// Another program cancels a job by setting the flag alone, so the grace to stop starts when a
	// heartbeat first sees it.
	deadline := cond(cancelPending, q.cancelDeadline(now), of(record.DeadlineAt))
	renew := edit{
		forHolder: true,
		filter:    bson.M{record.Status: inFlight, record.DeadlineAt: bson.M{"$not": bson.M{"$lt": now}}},
		fields: func(own valueOf) bson.M {
			until := bson.M{"$ifNull": bson.A{own(record.LeaseExpiresAt), bson.M{"$add": bson.A{now, leaseLength}}}}
			return with(keep(own, record.Progress), bson.M{
				record.Status:         api.StatusRunning,
				record.DeadlineAt:     deadline,
				record.LeaseExpiresAt: bson.M{"$min": bson.A{until, deadline}},
				record.HeartbeatAt:    now,
				record.UpdatedAt:      now,
			})
		},
		projection: heartbeatFields,
	}
	items := make([]Item[api.HeartbeatAck], len(beats))
	for i, r := range q.edit(ctx, subjects, renew) {
		ack := api.HeartbeatAck{Cancelled: r.CancelRequested, LeaseExpiresAt: r.LeaseExpiresAt}
		if !r.DeadlineAt.IsZero() {
			left := r.DeadlineAt.Sub(now.Truncate(time.Millisecond)) // MongoDB keeps whole milliseconds
			ack.DeadlineInSecs = max(int64(left/time.Second), 1)
		}
		if r.WatchedUntil.After(now) {
			ack.NextInSecs = watchedHeartbeatSecs
		}
		items[i] = Item[api.HeartbeatAck]{Value: ack, Err: orLeaseLost(r.err), RunnerID: r.LeasedBy}
	}
	return items
}

// leaseLength is an expression for the milliseconds that a lease was last granted or renewed for.
// If the deadline cut that short, it cuts the next renewal at the same time, so nothing is lost.
var leaseLength = func() bson.M {
	const ms = "$$ms"
	length := bson.M{"$subtract": bson.A{number(record.LeaseExpiresAt, 0), number(record.HeartbeatAt, 0)}}
	// Another program may have left any times.
	possible := bson.M{"$and": bson.A{
		bson.M{"$gt": bson.A{ms, 0}}, bson.M{"$lte": bson.A{ms, api.MaxLeaseTTL.Milliseconds()}},
	}}
	return bson.M{"$let": bson.M{
		"vars": bson.M{"ms": length}, "in": cond(possible, ms, api.DefaultLeaseTTL.Milliseconds()),
	}}
}()

// Beat is a checked heartbeat.
type Beat struct {
	lease    api.LeaseRef
	ttl      api.TTL
	progress bson.M
}

// CheckBeat checks the progress of a heartbeat whose lease is valid.
func CheckBeat(r api.HeartbeatRequest) (Beat, error) {
	progress, err := checkProgress(r.Progress)
	return Beat{r.LeaseRef, r.TTL, progress}, err
}

// watchedHeartbeatSecs is how often a runner is asked for a heartbeat while someone reads its
// log.
const watchedHeartbeatSecs = 2

var heartbeatFields = only(
	record.WatchedUntil, record.CancelRequested, record.LeaseExpiresAt, record.DeadlineAt, record.LeasedBy)

// checkProgress checks a runner's progress, and returns it as the values of a [subject]. They
// are nil if the runner sent none.
func checkProgress(object json.RawMessage) (bson.M, error) {
	if len(object) == 0 || string(object) == "null" {
		return nil, nil
	}
	progress, err := document.FromJSON("progress", object)
	if err != nil {
		return nil, err
	}
	if size, over := document.CheckSize(progress, api.MaxProgressBytes); over {
		return nil, api.TooLarge("progress", int64(size), api.MaxProgressBytes)
	}
	return bson.M{record.Progress: progress}, nil
}

// lastProgress is [checkProgress] for a call that ends an attempt. Bad progress is dropped,
// because it must not keep the attempt from ending.
func lastProgress(object json.RawMessage) bson.M {
	progress, _ := checkProgress(object)
	return progress
}

// Release puts a job back where it stood in the queue, and does not count the attempt. If a
// cancel is pending, the job ends as cancelled instead.
func (q *Queue) Release(ctx context.Context, release api.ReleaseRequest, now time.Time) (b Batch[bool]) {
	r := q.edit(ctx, []subject{{release.JobID, release.LeaseToken, lastProgress(release.Progress)}}, edit{
		forHolder:  true,
		filter:     bson.M{record.Status: inFlight},
		fields:     func(own valueOf) bson.M { return with(keep(own, record.Progress), releasing(now)) },
		projection: with(lastAttempt, readyFields),
	})[0]
	b.Items = []Item[bool]{{Value: r.err == nil, Err: orLeaseLost(r.err), RunnerID: r.LastRunner()}}
	b.conclude(ctx, q, []record.Record{r.Record}, now)
	return b
}

// releasing returns the fields that end the attempt in flight without counting it.
func releasing(now time.Time) bson.M {
	return with(
		logAttempt(of(record.AttemptID), api.OutcomeReleased, absent, now),
		either(cancelPending, end(api.StatusCancelled, now), requeue(now)),
		bson.M{
			record.Attempts: bson.M{"$max": bson.A{int64(0), bson.M{"$add": bson.A{number(record.Attempts, 0), -1}}}},
			record.LeasedBy: nil,
		},
	)
}

// lastAttempt is the projection that [record.Record.LastRunner] needs.
var lastAttempt = bson.M{record.History: bson.M{"$slice": -1}}

// Watch makes the replies to the job's heartbeats say that someone is reading its log, until
// the given time.
func (q *Queue) Watch(ctx context.Context, id string, until time.Time) error {
	_, err := q.jobs.WithoutMajority().UpdateOne(ctx, bson.M{record.JobID: id},
		bson.M{"$set": bson.M{record.WatchedUntil: until}})
	return err
}

// Attach notes the files of the attempt that ref's token holds, or returns
// [api.ErrLeaseLost]. They go into the history when the attempt ends.
func (q *Queue) Attach(ctx context.Context, ref api.LeaseRef, files record.Files) error {
	_, err := q.change(ctx, held(ref), set(bson.M{record.AttemptFiles: mongodb.Literal(files), record.HasFiles: true}),
		only(record.ID))
	return orLeaseLost(err)
}

// SetLog gives an attempt that has ended a log.
func (q *Queue) SetLog(ctx context.Context, jobID, attemptID string, log record.LogFile) error {
	_, err := q.jobs.UpdateOne(ctx, bson.M{record.JobID: jobID, record.History + "." + record.AttemptID: attemptID},
		bson.M{"$set": bson.M{record.History + ".$." + record.AttemptFiles + ".log": log, record.HasFiles: true}})
	return err
}
