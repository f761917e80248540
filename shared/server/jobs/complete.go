package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/internal/clip"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// maxBackoff is the longest that a retryable failure delays a job.
const maxBackoff = 15 * time.Minute

// Completion is the outcome of reporting a result, with what the caller still has to do.
type Completion struct {
	Ack      api.CompleteAck
	RunnerID string
	Ready    *Ready         // where the job waits for its next attempt
	Delivery *Scan          // findings that are still to be stored
	Failure  *FailedAttempt // if this call recorded a failure
}

// CompleteRequest is a runner's report that an attempt has ended.
type CompleteRequest struct {
	Lease    api.LeaseRef
	Result   Result
	Progress json.RawMessage
}

// verdict is what a result asks for its job: a final status, or another attempt. Results with
// the same verdict share one update.
type verdict struct {
	status api.Status
	again  bool
}

// Complete ends the attempts that the tokens hold. A final result is stored in the same write
// that ends the job. If it affects findings, the record is marked as pending, so that any
// process can finish storing them if this one dies.
//
// A token that does not hold its job changes nothing, and the ack says why. If the request is
// a duplicate and the original's findings are still pending, the caller gets them to finish
// storing.
func (q *Queue) Complete(ctx context.Context, reports []CompleteRequest, now time.Time) Batch[Completion] {
	places, subjects := map[verdict][]int{}, map[verdict][]subject{}
	for i, r := range reports {
		v := verdict{r.Result.Status, r.Result.Status == api.StatusFailed && r.Result.Retryable}
		places[v], subjects[v] = append(places[v], i), append(subjects[v], r.subject())
	}
	b := Batch[Completion]{Items: make([]Item[Completion], len(reports))}
	changed := make([]record.Record, len(reports))
	for v, at := range places {
		e := q.completing(v, now)
		touchesFindings := slices.ContainsFunc(at, func(i int) bool { return reports[i].Result.touchesFindings() })
		if v.status != api.StatusFailed && !touchesFindings {
			e.projection = ackFields
		}
		for n, r := range q.edit(ctx, subjects[v], e) {
			i := at[n]
			b.Items[i].Value, changed[i], b.Items[i].Err = q.completion(ctx, reports[i], r, now)
		}
	}
	b.conclude(ctx, q, changed, now)
	return b
}

func (r CompleteRequest) subject() subject {
	own := with(lastProgress(r.Progress), bson.M{
		record.AttemptID:       record.Digest(r.Lease.LeaseToken),
		record.Result:          r.Result.Doc,
		record.FindingsPending: r.Result.touchesFindings(),
	})
	if shown := r.Result.shown(); len(shown) > 0 {
		own[record.Warnings] = shown
	}
	if r.Result.Error != "" {
		own[record.EntryError] = clip.To(r.Result.Error, maxErrorBytes)
	}
	return subject{r.Lease.JobID, r.Lease.LeaseToken, own}
}

// completing returns the edit that ends an attempt with this verdict.
func (q *Queue) completing(v verdict, now time.Time) edit {
	fields := func(own valueOf) bson.M {
		pending := own(record.FindingsPending)
		if v.status == api.StatusSucceeded { // The job may say what it scans, in place of its result.
			pending = bson.M{"$or": bson.A{pending, namesScanners}}
		}
		stored := with(keep(own, record.Warnings), bson.M{
			record.Result:          own(record.Result),
			record.FindingsPending: pending,
		})
		fate := with(end(v.status, now), stored)
		if v.again {
			fate = either(bson.M{"$and": bson.A{q.attemptsRemain(), bson.M{"$not": cancelPending}}},
				with(requeue(now), bson.M{record.RunAt: q.afterBackoff(now)}),
				with(either(cancelPending, end(api.StatusCancelled, now), end(api.StatusFailed, now)), stored))
		}
		return with(fate, keep(own, record.Progress), bson.M{record.AttemptID: own(record.AttemptID)},
			logAttempt(own(record.AttemptID), api.Outcome(v.status), own(record.EntryError), now))
	}
	return edit{forHolder: true, filter: bson.M{record.Status: inFlight}, fields: fields, projection: completionFields}
}

// completion returns the outcome of one report. It also returns the job's record, unless the
// lease was lost.
func (q *Queue) completion(
	ctx context.Context, report CompleteRequest, r edited, now time.Time,
) (Completion, record.Record, error) {
	// A batch reads its jobs back in a second command, and by then a job may have changed again.
	// Its record would show a later attempt's status and findings, so the report is answered as a
	// duplicate.
	attemptID := record.Digest(report.Lease.LeaseToken)
	changedSince := r.err == nil && (r.AttemptID != attemptID || r.UpdatedAt.UnixMilli() != now.UnixMilli())
	switch {
	case mongodb.IsAbsent(r.err) || changedSince:
		return q.notRecorded(ctx, report.Lease.JobID, attemptID)
	case mongodb.IsTooLarge(r.err):
		return Completion{}, r.Record,
			api.Errorf(api.CodeTooLarge, "with its result the record would pass MongoDB's limit of %d bytes", 16<<20)
	case r.err != nil:
		return Completion{}, r.Record, r.err
	}
	done := Completion{
		Ack:      api.CompleteAck{Recorded: true, Status: r.Status},
		RunnerID: cmp.Or(r.LastRunner(), r.LeasedBy),
		Ready:    readyOf(r.Record),
	}
	if report.Result.Status == api.StatusFailed {
		done.Failure = new(failedAttemptOf(r.Record))
	}
	if r.FindingsPending && r.Job.TargetID != "" {
		done.Delivery = scanOf(r.Record, report.Result)
	} else if r.FindingsPending {
		// Only [ackFields] were read. If this read fails, the sweep stores the findings.
		done.Delivery, _ = q.Delivery(ctx, report.Lease.JobID)
	}
	done.Ack.FindingsPending = r.FindingsPending
	return done, r.Record, nil
}

// namesScanners is an expression for whether the job has a list in `scanned` that is not empty.
var namesScanners = bson.M{"$and": bson.A{
	bson.M{"$isArray": of(record.Scanned)}, bson.M{"$ne": bson.A{of(record.Scanned), bson.A{}}},
}}

var (
	completionFields = with(failedAttemptFields, readyFields, deliveryFields)

	// ackFields are enough when no attempt failed and there are no findings. They cost less to
	// read.
	ackFields = only(record.Status, record.AttemptID, record.UpdatedAt, record.LeasedBy, record.ConcurrencyKey,
		record.FindingsPending)
)

// afterBackoff is an expression for when a job that has just failed is due
// again: the base, doubled for each earlier attempt, give or take a fifth.
func (q *Queue) afterBackoff(now time.Time) bson.M {
	jitter := 0.8 + 0.4*rand.Float64() //nolint:gosec // Jitter is no secret.
	base := float64(q.policy.RetryBase.Milliseconds()) * jitter
	doubling := bson.M{"$pow": bson.A{2.0, bson.M{"$add": bson.A{number(record.Attempts, 1), -1}}}}
	delay := bson.M{"$min": bson.A{bson.M{"$multiply": bson.A{base, doubling}}, maxBackoff.Milliseconds()}}
	return bson.M{"$add": bson.A{now, delay}}
}

// notRecorded answers a report that changed nothing: either it is a duplicate of one that was
// recorded, or its lease was lost.
//
// The update before it waited for a majority even though it matched nothing, so a failover
// cannot undo what is read here.
func (q *Queue) notRecorded(ctx context.Context, jobID, attemptID string) (Completion, record.Record, error) {
	reported := bson.M{"$elemMatch": bson.M{
		record.AttemptID:    attemptID,
		record.EntryOutcome: bson.M{"$nin": bson.A{api.OutcomeReleased, api.OutcomeLapsed}},
	}}
	r, err := one(q.jobs.FindOne(ctx, bson.M{record.JobID: jobID, record.History: reported},
		options.FindOne().SetHint(byID.Keys).SetProjection(completionFields)))
	if mongodb.IsAbsent(err) {
		return Completion{Ack: api.CompleteAck{Reason: api.ReasonLeaseLost}}, r, nil
	} else if err != nil {
		return Completion{}, r, err
	}

	repeat := Completion{Ack: api.CompleteAck{Reason: api.ReasonAlreadyRecorded}, Ready: readyOf(r)}
	if r.FindingsPending && r.AttemptID == attemptID {
		repeat.Delivery, err = q.Delivery(ctx, jobID)
	}
	return repeat, r, err
}

// FailedAttempt is an attempt that failed or lapsed.
type FailedAttempt struct {
	JobID                string
	Credential, RunnerID string
	Outcome              api.Outcome
	Error                string
	Status               api.Status // what became of the job
}

// failedAttemptOf describes the last attempt in the record's history.
func failedAttemptOf(r record.Record) FailedAttempt {
	last := r.History[len(r.History)-1]
	return FailedAttempt{
		JobID: r.Job.ID, Credential: r.Credential, Status: r.Status,
		RunnerID: last.RunnerID, Outcome: last.Outcome, Error: last.Error,
	}
}

var failedAttemptFields = with(lastAttempt, only(record.JobID, record.Credential, record.Status))
