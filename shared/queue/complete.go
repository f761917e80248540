package queue

import (
	"context"
	"math/rand/v2"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/document"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
)

// maxBackoff is the longest that a retryable failure delays a job.
const maxBackoff = 15 * time.Minute

// Completion is what came of reporting a result, and what is left to do.
type Completion struct {
	Ack      api.CompleteAck
	RunnerID string
	Ready    *Ready    // where the job waits for its next attempt
	Delivery *Delivery // findings that are still to be stored
}

// Complete ends the attempt that ref's token holds. A final result is stored in
// the same write that ends the job, marked as pending if it touches findings, so
// from then on they can be stored from the record whoever dies.
//
// A token that holds nothing changes nothing, and the ack says why. If it had
// recorded a result whose findings are still pending, it gets them to finish.
func (q *Queue) Complete(ctx context.Context, ref api.LeaseRef, r Result, now time.Time) (Completion, error) {
	attemptID := digest(ref.LeaseToken)
	update := endAttemptAs(attemptID, api.Outcome(r.Status), r.Error, now)
	update["attempt_id"] = attemptID
	update["status"] = r.Status
	final := bson.M{"result": mongodb.Literal(r.Doc), "findings_pending": r.touchesFindings()}

	if r.Status == api.StatusFailed && r.Retryable {
		again := bson.M{"$and": bson.A{q.attemptsRemain(), bson.M{"$not": cancelPending}}}
		update["status"] = cond(again, api.StatusQueued, cond(cancelPending, api.StatusCancelled, api.StatusFailed))
		update["run_at"] = cond(again, q.afterBackoff(now), "$run_at")
		update["leased_by"] = cond(again, bson.Null{}, "$leased_by")
		for field, value := range final {
			final[field] = cond(again, "$$REMOVE", value)
		}
	}

	record, err := q.change(ctx, held(ref), set(with(update, final)), completionFields)
	switch {
	case mongodb.IsAbsent(err):
		return q.notRecorded(ctx, ref.JobID, attemptID)
	case mongodb.IsTooLarge(err):
		return Completion{}, api.Errorf(api.CodeTooLarge, "with its result the record would pass MongoDB's limit of %d bytes", 16<<20)
	case err != nil:
		return Completion{}, err
	}

	fields := document.Read("", record)
	done := Completion{
		Ack:      api.CompleteAck{Recorded: true, Status: api.Status(fields.String("status"))},
		RunnerID: lastRunner(record),
		Ready:    readyOf(record),
	}
	if fields.Bool("findings_pending") {
		done.Delivery = deliveryOf(record, r)
	}
	return done, nil
}

var completionFields = with(bson.M{"history": lastAttempt}, readyFields, deliveryFields)

// afterBackoff is an expression for when a job that has just failed is due
// again: the base, doubled for each earlier attempt, give or take a fifth.
func (q *Queue) afterBackoff(now time.Time) bson.M {
	base := float64(q.policy.RetryBase.Milliseconds()) * (0.8 + 0.4*rand.Float64()) //nolint:gosec // Jitter is no secret.
	doubling := bson.M{"$pow": bson.A{2.0, bson.M{"$add": bson.A{number("$attempts", 1), -1}}}}
	delay := bson.M{"$min": bson.A{bson.M{"$multiply": bson.A{base, doubling}}, maxBackoff.Milliseconds()}}
	return bson.M{"$add": bson.A{now, delay}}
}

// notRecorded tells a repeated completion from one whose lease was lost. The
// update that matched nothing has waited for a majority, so what it reads here
// is safe from a rollback.
func (q *Queue) notRecorded(ctx context.Context, jobID, attemptID string) (Completion, error) {
	reported := bson.M{"$elemMatch": bson.M{
		"attempt_id": attemptID,
		"outcome":    bson.M{"$nin": bson.A{api.OutcomeReleased, api.OutcomeLapsed}},
	}}
	record, err := q.jobs.FindOne(ctx, bson.M{"job.id": jobID, "history": reported},
		options.FindOne().SetHint(byID.Keys).SetProjection(completionFields)).Raw()
	if mongodb.IsAbsent(err) {
		return Completion{Ack: api.CompleteAck{Reason: api.ReasonLeaseLost}}, nil
	} else if err != nil {
		return Completion{}, err
	}

	repeat := Completion{Ack: api.CompleteAck{Reason: api.ReasonAlreadyRecorded}, Ready: readyOf(record)}
	if fields := document.Read("", record); fields.Bool("findings_pending") && fields.String("attempt_id") == attemptID {
		repeat.Delivery, err = q.Delivery(ctx, jobID)
	}
	return repeat, err
}
