package jobs

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// Batch is the outcome of one operation on several jobs.
type Batch[T any] struct {
	Items []Item[T] // in the order in which they were given

	Ready    []Ready // lanes that now hold jobs, which the caller must announce to polls
	Leftover error   // why parked jobs could not be woken; the next sweep wakes them
}

// Item is the outcome for one job of a [Batch].
type Item[T any] struct {
	Value    T
	Err      error
	RunnerID string // the runner of the lease, if the operation was on one
}

// subject is a job that an [edit] is applied to.
type subject struct {
	id     string
	token  string // the lease token that must hold the job, if the edit is forHolder
	values bson.M // the values that are this job's own, such as its result
}

// edit describes a change of state. [Queue.edit] applies the same description to one job or to
// many.
type edit struct {
	forHolder  bool                     // only the holder of the job's lease may make it
	filter     bson.M                   // the state that the job must be in
	fields     func(own valueOf) bson.M // what to set, as expressions
	projection bson.M                   // what to read back
}

// valueOf returns an expression for one of a subject's own values.
type valueOf func(name string) any

// edited is a job after an edit. Its error is [mongo.ErrNoDocuments] if the filter missed.
type edited struct {
	record.Record
	err error
}

// edit applies e to each subject. One subject takes one command, and several take two in all.
// A subject whose outcome those two leave unknown is then tried alone, so one bad job fails no
// other.
func (q *Queue) edit(ctx context.Context, subjects []subject, e edit) []edited {
	var together map[string]edited
	var outage error
	if len(subjects) > 1 {
		together, outage = q.editTogether(ctx, subjects, e)
	}
	results := make([]edited, len(subjects))
	for i, s := range subjects {
		if r, done := together[s.id]; done {
			results[i] = r
			delete(together, s.id) // If the id comes again, it is tried alone, like a second request.
			continue
		} else if outage != nil {
			results[i].err = outage
			continue
		}
		filter := with(e.filter, bson.M{record.JobID: s.id})
		if e.forHolder {
			filter[record.LeaseToken] = s.token
		}
		results[i].Record, results[i].err = q.change(ctx, filter, set(e.fields(s.literal)), e.projection)
		if mongodb.IsUnavailable(results[i].err) {
			outage = results[i].err
		}
	}
	return results
}

// literal is the [valueOf] for a subject that is edited alone.
func (s subject) literal(name string) any {
	if value, has := s.values[name]; has {
		return mongodb.Literal(value)
	}
	return absent
}

// keep sets a field to a subject's own value, if it has one.
func keep(own valueOf, field string) bson.M {
	if own(field) == absent {
		return nil
	}
	return bson.M{field: bson.M{"$ifNull": bson.A{own(field), of(field)}}}
}

// change applies an update to the job that filter names by its id, and returns
// the projected fields as they then are.
func (q *Queue) change(ctx context.Context, filter bson.M, update bson.A, projection bson.M) (record.Record, error) {
	opts := options.FindOneAndUpdate().SetHint(byID.Keys).SetReturnDocument(options.After).SetProjection(projection)
	return one(q.jobs.FindOneAndUpdate(ctx, filter, update, opts))
}

// editTogether applies e to all the subjects at once, and returns the outcomes that it is sure
// of, by job id. It returns an error only if the database is unavailable.
//
// MongoDB's updateMany does not say which records it changed. So the update leaves a unique
// mark on them, and a second command reads the records with that mark.
func (q *Queue) editTogether(ctx context.Context, subjects []subject, e edit) (map[string]edited, error) {
	ids, values, holders := make([]string, len(subjects)), make([]bson.M, len(subjects)), make([]bson.M, len(subjects))
	for i, s := range subjects {
		ids[i], values[i], holders[i] = s.id, with(s.values), bson.M{record.LeaseToken: s.token}
	}
	mark, named := bson.NewObjectID(), bson.M{record.JobID: bson.M{"$in": ids}}
	filter := with(e.filter, named)
	if e.forHolder {
		holder := bson.M{"$getField": bson.M{"field": record.LeaseToken, "input": pick(holders, ids, record.JobID)}}
		filter["$expr"] = bson.M{"$eq": bson.A{of(record.LeaseToken), holder}}
	}
	update := setEach(pick(values, ids, record.JobID), func(own valueOf) bson.M {
		return with(e.fields(own), bson.M{record.Batch: mark})
	})

	result, refused := q.jobs.UpdateMany(ctx, filter, update, options.UpdateMany().SetHint(byID.Keys))
	if mongodb.IsUnavailable(refused) {
		return nil, refused
	}
	records, err := all(ctx)(q.jobs.Find(ctx, with(named, bson.M{record.Batch: mark}),
		options.Find().SetHint(byID.Keys).SetBatchSize(int32(len(ids)+1)).
			SetProjection(with(e.projection, only(record.JobID)))))
	if err != nil {
		return nil, err
	}
	settled := make(map[string]edited, len(ids))
	// If the update succeeded and all of its marks were found, the other jobs did not match the
	// filter. Otherwise they stay unknown: another batch may have overwritten a mark.
	if refused == nil && int(result.MatchedCount) == len(records) {
		for _, id := range ids {
			settled[id] = edited{err: mongo.ErrNoDocuments}
		}
	}
	for _, r := range records {
		settled[r.Job.ID] = edited{Record: r}
	}
	return settled, nil
}

// pick is an expression for values[i], where keys[i] equals the record's field.
func pick[V, K any](values []V, keys []K, field string) bson.M {
	i := bson.M{"$indexOfArray": bson.A{mongodb.Literal(keys), of(field)}}
	return bson.M{"$arrayElemAt": bson.A{mongodb.Literal(values), i}}
}

// setEach is [set] for many records, each with its own document of values. The first stage
// puts that document into a scratch field, and the second uses it and removes it.
func setEach(values bson.M, fields func(own valueOf) bson.M) bson.A {
	const scratch = "_own"
	own := func(name string) any { return of(scratch + "." + name) }
	return append(set(bson.M{scratch: values}), set(fields(own), bson.M{scratch: absent})...)
}

// conclude must follow every write that may have queued jobs or freed their concurrency keys.
// It wakes the jobs that waited for those keys, and fills in Ready and Leftover.
func (b *Batch[T]) conclude(ctx context.Context, q *Queue, changed []record.Record, now time.Time) {
	var keys []string
	for _, r := range changed {
		if ready := readyOf(r); ready != nil {
			b.Ready = append(b.Ready, *ready)
		}
		if r.ConcurrencyKey != "" && !r.InFlight() {
			keys = append(keys, r.ConcurrencyKey)
		}
	}
	if len(keys) > 0 {
		var woken []Ready
		woken, b.Leftover = q.wake(ctx, keys, now)
		b.Ready = append(b.Ready, woken...)
	}
}
