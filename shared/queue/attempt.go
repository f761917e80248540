package queue

import (
	"context"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/document"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
)

const (
	historyLength = 20
	maxErrorBytes = 1 << 10
)

// held matches the record of the job that ref's token holds.
func held(ref api.LeaseRef) bson.M {
	return bson.M{"job.id": ref.JobID, "lease_token": ref.LeaseToken, "status": inFlight}
}

// change applies an update to the job that filter names by its id, and returns
// the projected fields as they then are.
func (q *Queue) change(ctx context.Context, filter bson.M, update bson.A, projection bson.M) (record bson.Raw, err error) {
	opts := options.FindOneAndUpdate().SetHint(byID.Keys).SetReturnDocument(options.After).SetProjection(projection)
	err = mongodb.Indexed(ctx, q.EnsureIndexes, func() (err error) {
		record, err = q.jobs.FindOneAndUpdate(ctx, filter, update, opts).Raw()
		return err
	})
	return record, err
}

// orLeaseLost turns a filter on [held] that matched nothing into its meaning.
func orLeaseLost(err error) error {
	if mongodb.IsAbsent(err) {
		return api.ErrLeaseLost
	}
	return err
}

// Heartbeat marks the job running, stores any progress, and moves its lease to
// now+TTL or its deadline, whichever is first. It also returns the runner's id.
// It returns [api.ErrLeaseLost] unless the token holds the job and the deadline
// has not passed.
//
// A lapsed lease can be renewed until a sweep takes it: nobody else has the job
// yet, so refusing would only discard work.
func (q *Queue) Heartbeat(ctx context.Context, r api.HeartbeatRequest, now time.Time) (ack api.HeartbeatAck, runnerID string, err error) {
	// Another program's cancel sets no deadline, so it is timed from here.
	deadline := cond(cancelPending, q.cancelDeadline(now), "$deadline_at")
	update := bson.M{
		"status":           api.StatusRunning,
		"deadline_at":      deadline,
		"lease_expires_at": bson.M{"$min": bson.A{now.Add(r.TTL.Duration()), deadline}},
		"heartbeat_at":     now,
		"updated_at":       now,
	}
	if len(r.Progress) > 0 && string(r.Progress) != "null" {
		progress, err := document.FromJSON("progress", r.Progress)
		if err != nil {
			return ack, "", err
		}
		if size, over := document.CheckSize(progress, api.MaxProgressBytes); over {
			return ack, "", api.TooLarge("progress", int64(size), api.MaxProgressBytes)
		}
		update["progress"] = mongodb.Literal(progress)
	}

	filter := with(held(r.LeaseRef), bson.M{"deadline_at": bson.M{"$not": bson.M{"$lt": now}}})
	record, err := q.change(ctx, filter, set(update), heartbeatFields)
	fields := document.Read("", record)
	ack = api.HeartbeatAck{Cancelled: fields.Bool("cancel_requested"), LeaseExpiresAt: fields.Time("lease_expires_at")}
	return ack, fields.String("leased_by"), orLeaseLost(err)
}

var heartbeatFields = bson.M{"cancel_requested": 1, "lease_expires_at": 1, "leased_by": 1}

// cancelDeadline is an expression for the deadline of an attempt whose cancel
// is seen now. Seeing it again later does not move it.
func (q *Queue) cancelDeadline(now time.Time) bson.M {
	return bson.M{"$min": bson.A{"$deadline_at", now.Add(q.policy.DeadlineGrace)}}
}

// Release gives a job back, to its old place and with the attempt refunded, and
// returns where it now waits. With a cancel pending it ends instead.
func (q *Queue) Release(ctx context.Context, ref api.LeaseRef, now time.Time) (ready *Ready, runnerID string, err error) {
	update := with(endAttempt(api.OutcomeReleased, "", now), bson.M{
		"status":    cond(cancelPending, api.StatusCancelled, api.StatusQueued),
		"attempts":  bson.M{"$max": bson.A{int64(0), bson.M{"$add": bson.A{number("$attempts", 0), -1}}}},
		"leased_by": nil,
	})
	record, err := q.change(ctx, held(ref), set(update), with(bson.M{"history": lastAttempt}, readyFields))
	return readyOf(record), lastRunner(record), orLeaseLost(err)
}

// lastAttempt is the projection of the history that [lastRunner] needs.
var lastAttempt = bson.M{"$slice": -1}

func lastRunner(record bson.Raw) string {
	id, _ := record.Lookup("history", "0", "runner_id").StringValueOK()
	return id
}

// Held returns the job that ref's token holds, or [api.ErrLeaseLost].
func (q *Queue) Held(ctx context.Context, ref api.LeaseRef) (job api.Job, runnerID string, err error) {
	record, err := q.jobs.FindOne(ctx, held(ref),
		options.FindOne().SetHint(byID.Keys).SetProjection(bson.M{"job": 1, "leased_by": 1})).Raw()
	if err != nil {
		return job, "", orLeaseLost(err)
	}
	fields := document.Read("", record)
	err = job.UnmarshalJSON(document.ToJSON(fields.Document("job")))
	return job, fields.String("leased_by"), err
}

// endAttempt returns the fields that close a lease and add it to the history.
// The caller adds the new status.
func endAttempt(outcome api.Outcome, errorText string, now time.Time) bson.M {
	return endAttemptAs("$attempt_id", outcome, errorText, now)
}

// endAttemptAs is [endAttempt] with the attempt's id given: a lease that the
// original handed out has none stored.
func endAttemptAs(attemptID string, outcome api.Outcome, errorText string, now time.Time) bson.M {
	entry := bson.D{
		{Key: "attempt", Value: number("$attempts", 0)},
		{Key: "attempt_id", Value: attemptID},
		{Key: "runner_id", Value: "$leased_by"},
		{Key: "started_at", Value: bson.M{"$ifNull": bson.A{"$started_at", "$heartbeat_at", now}}},
		{Key: "ended_at", Value: now},
		{Key: "outcome", Value: outcome},
	}
	if errorText != "" {
		entry = append(entry, bson.E{Key: "error", Value: mongodb.Literal(cut(errorText, maxErrorBytes))})
	}
	history := cond(bson.M{"$isArray": "$history"}, "$history", bson.A{})
	return bson.M{
		"history":          bson.M{"$slice": bson.A{bson.M{"$concatArrays": bson.A{history, bson.A{entry}}}, -historyLength}},
		"lease_token":      nil,
		"lease_expires_at": nil,
		"lease_key":        nil,
		"deadline_at":      nil,
		"updated_at":       now,
	}
}

// cut shortens text to at most limit bytes, between characters.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "")
}
