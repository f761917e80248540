package jobs

import (
	"maps"
	"reflect"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// maxErrorBytes is how much of an attempt's error the history keeps.
const maxErrorBytes = 1 << 10

// Every update is an aggregation pipeline, so that one atomic write can depend on what the
// record holds. This file has the parts that updates share. Each returns fields for [set], or
// an expression for a field's value.

// end ends a job. Every write that ends one uses it, so anything that must accompany an ending
// belongs here.
func end(status api.Status, now time.Time) bson.M {
	return with(noLease(now), bson.M{record.Status: status, record.EventPending: bson.NewObjectID()})
}

// requeue puts a job in flight back in the queue.
func requeue(now time.Time) bson.M {
	return with(noLease(now), bson.M{record.Status: api.StatusQueued, record.LeasedBy: nil})
}

// noLease clears everything that belongs to the lease of a job in flight.
func noLease(now time.Time) bson.M {
	return bson.M{
		record.LeaseToken:     nil,
		record.LeaseExpiresAt: nil,
		record.LeaseKey:       nil,
		record.Holds:          absent,
		record.DeadlineAt:     nil,
		record.UpdatedAt:      now,
	}
}

// logAttempt adds the attempt in flight to the history. The id and the error are expressions.
// The id is a parameter because a lease from the original Rust service has none stored.
func logAttempt[ID, Error any](id ID, outcome api.Outcome, errorText Error, now time.Time) bson.M {
	nowMS := now.UnixMilli()
	ranUntil := mongodb.Literal(nowMS)
	if outcome == api.OutcomeLapsed {
		ranUntil = number(record.HeartbeatAt, 0)
	}
	entry := bson.D{
		{Key: record.EntryAttempt, Value: number(record.Attempts, 0)},
		{Key: record.AttemptID, Value: id},
		{Key: record.EntryRunnerID, Value: of(record.LeasedBy)},
		{Key: record.StartedAt, Value: bson.M{"$ifNull": bson.A{of(record.StartedAt), of(record.HeartbeatAt), now}}},
		{Key: record.EntryEndedAt, Value: now},
		{Key: record.EntryOutcome, Value: outcome},
		{Key: record.EntryError, Value: errorText},
		{Key: record.RunAt, Value: of(record.RunAt)},
		{Key: record.AttemptFiles, Value: of(record.AttemptFiles)},
	}
	history := array(record.History)
	extended := bson.M{"$concatArrays": bson.A{history, bson.A{entry}}}
	endedBefore := bson.M{"$max": bson.A{number(record.EndedLeases, 0), bson.M{"$size": history}}}
	return bson.M{
		record.History:      bson.M{"$slice": bson.A{extended, -record.HistoryLength}},
		record.Earlier:      cond(historyFull, withOldestAttempt, of(record.Earlier)),
		record.EndedLeases:  bson.M{"$add": bson.A{endedBefore, 1}},
		record.RanMS:        addTime(record.RanMS, number(record.StartedAt, nowMS), ranUntil),
		record.AttemptFiles: absent,
	}
}

// historyFull is an expression for whether the history must drop its oldest attempt to take another.
var historyFull = bson.M{"$gte": bson.A{bson.M{"$size": array(record.History)}, record.HistoryLength}}

// withOldestAttempt is an expression for the earlier attempts, followed by the one that the history drops.
var withOldestAttempt = func() bson.M {
	dropped := bson.M{"$map": bson.M{
		"input": bson.M{"$slice": bson.A{of(record.History), 1}},
		"in": bson.M{
			record.AttemptID: "$$this." + record.AttemptID, record.AttemptFiles: "$$this." + record.AttemptFiles,
		},
	}}
	extended := bson.M{"$concatArrays": bson.A{array(record.Earlier), dropped}}
	return bson.M{"$slice": bson.A{extended, -record.EarlierLength}}
}()

// stopBy sets the deadline of an attempt in flight, and keeps its lease from outlasting that.
func stopBy(deadline bson.M) bson.M {
	return bson.M{
		record.DeadlineAt:     deadline,
		record.LeaseExpiresAt: bson.M{"$min": bson.A{of(record.LeaseExpiresAt), deadline}},
	}
}

// either sets the fields of then if test is true, and those of otherwise if not. A field that
// only the branch not taken has keeps its value.
func either(test, then, otherwise bson.M) bson.M {
	fields := bson.M{}
	for name := range with(then, otherwise) {
		unchanged := bson.M{name: of(name)}
		a, b := with(unchanged, then)[name], with(unchanged, otherwise)[name]
		if fields[name] = a; !reflect.DeepEqual(a, b) {
			fields[name] = cond(test, a, b)
		}
	}
	return fields
}

// with returns one map with the fields of all. The last to have a field wins.
func with(all ...bson.M) bson.M {
	joined := bson.M{}
	for _, m := range all {
		maps.Copy(joined, m)
	}
	return joined
}

// only returns a projection of these fields.
func only(fields ...string) bson.M {
	projection := make(bson.M, len(fields))
	for _, field := range fields {
		projection[field] = 1
	}
	return projection
}

// set returns an update pipeline that sets fields, whose values are expressions.
func set(fields ...bson.M) bson.A { return bson.A{bson.M{"$set": with(fields...)}} }

// of is an expression for a field's value before the update.
func of(field string) string { return "$" + field }

// absent is an expression that removes the field it is given to.
const absent = "$$REMOVE"

func cond[T, E any](test bson.M, then T, otherwise E) bson.M {
	return bson.M{"$cond": bson.A{test, then, otherwise}}
}

// number is an expression for a field as an integer, whatever another program left in it. An
// update that failed on one odd record would block the jobs behind it.
func number(field string, otherwise int64) bson.M {
	return bson.M{"$convert": bson.M{"input": of(field), "to": "long", "onError": otherwise, "onNull": otherwise}}
}

// array is an expression for a field as an array, which is empty if the field is anything else.
func array(field string) bson.M { return cond(bson.M{"$isArray": of(field)}, of(field), bson.A{}) }

// addTime is an expression for the field sum plus the milliseconds between from and until, if
// those are positive.
func addTime[From, Until any](sum string, from From, until Until) bson.M {
	elapsed := bson.M{"$max": bson.A{0, bson.M{"$subtract": bson.A{until, from}}}}
	return bson.M{"$add": bson.A{number(sum, 0), elapsed}}
}

// cancelPending is an expression for whether the job was asked to stop.
var cancelPending = bson.M{"$eq": bson.A{of(record.CancelRequested), true}}

// attemptsRemain is an expression for whether the job may be tried again.
func (q *Queue) attemptsRemain() bson.M {
	return bson.M{"$lt": bson.A{number(record.Attempts, 0), number(record.MaxAttempts, int64(q.policy.MaxAttempts))}}
}

// cancelDeadline is an expression for the deadline of a cancelled attempt: the grace from now,
// unless it already has an earlier deadline.
func (q *Queue) cancelDeadline(now time.Time) bson.M {
	return bson.M{"$min": bson.A{of(record.DeadlineAt), now.Add(q.policy.DeadlineGrace)}}
}
