package jobs

import (
	"bytes"
	"cmp"
	"context"
	"regexp"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/internal/clip"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// Another program, such as the original Rust service, inserts jobs without a [record.Schedule].
// This file gives them one, which is called assigning their lanes. A lease does so for the jobs
// that it might take next, and the sweep for all the rest.

// assignBatch is how many of another program's records get their lanes at a time.
const assignBatch = 500

// assignLanesFor assigns lanes to the oldest records without one. It goes on until it has
// assigned one that the claim's runner can take, or none is left.
func (q *Queue) assignLanesFor(ctx context.Context, c Claim, now time.Time) error {
	oldest := options.Find().SetSort(leaseOrder)
	found, _, err := q.assign(ctx, queued(c.Executor), oldest, now)

	// If that batch was full, a job for this runner may lie behind it. Look for one by its labels
	// and type, which no index covers.
	suitable := with(queued(c.Executor), c.typeFilter(), bson.M{
		record.Labels: bson.M{"$not": bson.M{"$elemMatch": bson.M{"$not": anyOf(c.Labels)}}},
	})
	for assigned := 0; err == nil && found == assignBatch && assigned == 0; {
		found, assigned, err = q.assign(ctx, suitable, oldest, now)
	}
	return err
}

// anyOf matches a label that is blank, or folds to one of these.
func anyOf(labels []string) bson.Regex {
	choices := []string{""}
	for _, label := range labels {
		choices = append(choices, strings.ReplaceAll(regexp.QuoteMeta(label), "\x00", `\x00`))
	}
	return bson.Regex{Pattern: `^\s*(?:` + strings.Join(choices, "|") + `)\s*$`, Options: "i"}
}

// AssignLanes assigns a lane to every queued record that lacks a valid one, or has an untyped one.
func (q *Queue) AssignLanes(ctx context.Context, now time.Time) error {
	if err := q.unassignOdd(ctx); err != nil {
		return err
	}
	if err := q.moveUntyped(ctx); err != nil {
		return err
	}
	for {
		found, _, err := q.assign(ctx, bson.M{record.Status: api.StatusQueued}, options.Find(), now)
		if err != nil || found < assignBatch {
			return err
		}
	}
}

// moveUntyped moves the queued records in untyped lanes to the lanes of their types. Nothing
// else about them changes, so each keeps its place in line.
func (q *Queue) moveUntyped(ctx context.Context) error {
	ctx, cancel := mongodb.Slow(ctx)
	defer cancel()
	untyped := bson.M{"$gt": "", "$not": bson.Regex{Pattern: `"` + typeMark}}
	cursor, err := q.jobs.Find(ctx, bson.M{record.Status: api.StatusQueued, record.Lane: untyped},
		options.Find().SetHint(byLane.Keys).SetProjection(only(record.Lane, record.Type)).SetBatchSize(assignBatch))
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)

	var writes []mongo.WriteModel
	for cursor.Next(ctx) {
		r := record.Decode(bytes.Clone(cursor.Current))
		labels, _, _ := Lane(r.Lane).Needs()
		writes = append(writes, mongo.NewUpdateOneModel().SetHint(byRecordID.Keys).
			SetFilter(bson.M{record.ID: bson.M{"$eq": r.ID}, record.Lane: r.Lane}).
			SetUpdate(bson.M{"$set": bson.M{record.Lane: LaneOf(labels, r.Job.Type)}}))
		if cursor.RemainingBatchLength() > 0 {
			continue
		}
		if _, err := q.jobs.BulkWrite(ctx, writes, options.BulkWrite().SetOrdered(false)); err != nil {
			return err
		}
		writes = nil
	}
	return cursor.Err()
}

// isOdd is an expression for whether a record's lane, run_at or rank has the wrong type.
var isOdd = bson.M{"$or": bson.A{
	bson.M{"$ne": bson.A{bson.M{"$type": of(record.Lane)}, "string"}},
	bson.M{"$ne": bson.A{bson.M{"$type": of(record.RunAt)}, "date"}},
	bson.M{"$not": bson.M{"$isNumber": of(record.Rank)}},
}}

// unassignOdd removes the lane of each record that [isOdd], or whose lane is not valid.
// Such a record is then assigned a new one, as if another program had just inserted it.
func (q *Queue) unassignOdd(ctx context.Context) error {
	var wrong bson.A
	if err := q.backlog(ctx, assignedLanes, time.Time{}, func(b Backlog) error {
		if !b.Lane.valid() {
			wrong = append(wrong, b.Lane)
		}
		return nil
	}); err != nil {
		return err
	}
	ctx, cancel := mongodb.Slow(ctx)
	defer cancel()
	_, err := q.jobs.UpdateMany(ctx, bson.M{
		record.Status: api.StatusQueued, record.Lane: bson.M{"$exists": true},
		"$or": bson.A{bson.M{"$expr": isOdd}, bson.M{record.Lane: bson.M{"$in": append(wrong, laneless)}}},
	}, bson.M{"$unset": bson.M{record.Lane: "", record.Parked: ""}}, options.UpdateMany().SetHint(byLane.Keys))
	return err
}

// assign finds a batch of records that match filter and have no lane, and gives each its
// schedule. A record that is broken or has a cancel pending is ended instead.
func (q *Queue) assign(
	ctx context.Context, filter bson.M, find *options.FindOptionsBuilder, now time.Time,
) (found, assigned int, err error) {
	cursor, err := q.jobs.Find(ctx, with(filter, bson.M{record.Lane: nil}),
		find.SetHint(byLane.Keys).SetLimit(assignBatch).SetBatchSize(assignBatch))
	if err != nil {
		return 0, 0, err
	}
	defer cursor.Close(ctx)

	var writes []mongo.WriteModel
	for cursor.Next(ctx) {
		r := record.Decode(cursor.Current)
		id := bson.RawValue{Type: r.ID.Type, Value: bytes.Clone(r.ID.Value)} // The cursor reuses its bytes.
		write := mongo.NewUpdateOneModel().SetHint(byRecordID.Keys).
			SetFilter(bson.M{record.ID: bson.M{"$eq": id}, record.Status: api.StatusQueued, record.Lane: nil})
		switch problem := r.Check(); {
		case problem != nil:
			write.SetUpdate(failUndecodable(problem, now))
		case r.CancelRequested:
			write.SetUpdate(set(end(api.StatusCancelled, now)))
		default:
			write.SetUpdate(bson.M{"$set": record.EncodeSchedule(foreignSchedule(r, now))})
			assigned++
		}
		writes = append(writes, write)
	}
	if err := cursor.Err(); err != nil || len(writes) == 0 {
		return 0, 0, err
	}
	ctx, cancel := mongodb.Slow(ctx)
	defer cancel()
	_, err = q.jobs.BulkWrite(ctx, writes, options.BulkWrite().SetOrdered(false))
	return len(writes), assigned, err
}

func foreignSchedule(r record.Record, now time.Time) record.Schedule {
	// A writer whose clock runs ahead does not mean to delay its job.
	created := r.CreatedAt
	if created.After(now) {
		created = now
	}
	return scheduleOf(r.Job, max(api.MinPriority, min(r.Priority, api.MaxPriority)), cmp.Or(r.RunAt, created))
}

// failUndecodable is the update that ends a broken record as failed, with the problem in its
// history.
func failUndecodable(problem error, now time.Time) bson.A {
	why := mongodb.Literal(clip.To("the record cannot be decoded: "+problem.Error(), maxErrorBytes))
	return set(logAttempt(of(record.AttemptID), api.Outcome(api.StatusFailed), why, now), end(api.StatusFailed, now))
}
