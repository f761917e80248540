package queue

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/document"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
)

// stampBatch is how many of another program's records are stamped at a time.
const stampBatch = 500

// stampFor stamps enough records that the claim's next job, if it is one of
// another program's, is in its lane. The sweep stamps the rest.
func (q *Queue) stampFor(ctx context.Context, c Claim, now time.Time) error {
	oldest := options.Find().SetSort(leaseOrder)
	found, _, err := q.stamp(ctx, queued(c.Executor), oldest, now)

	// More may lie behind those, so fall back on reading records for their labels.
	suitable := with(queued(c.Executor), bson.M{
		"job.labels": bson.M{"$not": bson.M{"$elemMatch": bson.M{"$not": anyOf(c.Labels)}}},
	})
	for placed := 0; err == nil && found == stampBatch && placed == 0; {
		found, placed, err = q.stamp(ctx, suitable, oldest, now)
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

// StampAll gives every queued record of another program's its place in line.
func (q *Queue) StampAll(ctx context.Context, now time.Time) error {
	for {
		found, _, err := q.stamp(ctx, bson.M{"status": api.StatusQueued}, options.Find(), now)
		if err != nil || found < stampBatch {
			return err
		}
	}
}

// stamp finds a batch of unstamped records that match filter. It places each in
// line, or ends it if it cannot be decoded or has a cancel pending.
func (q *Queue) stamp(ctx context.Context, filter bson.M, find *options.FindOptionsBuilder, now time.Time) (found, placed int, err error) {
	cursor, err := q.jobs.Find(ctx, with(filter, bson.M{"lane": nil}),
		find.SetHint(byLane.Keys).SetLimit(stampBatch).SetBatchSize(stampBatch))
	if err != nil {
		return 0, 0, err
	}
	defer cursor.Close(ctx)

	var writes []mongo.WriteModel
	for cursor.Next(ctx) {
		record := bson.Raw(append([]byte(nil), cursor.Current...))
		write := mongo.NewUpdateOneModel().SetHint(mongodb.Keys("_id")).
			SetFilter(bson.M{"_id": bson.M{"$eq": record.Lookup("_id")}, "status": api.StatusQueued, "lane": nil})
		switch job, problem := decodeJob(record); {
		case problem != nil:
			write.SetUpdate(failUndecodable(problem, now))
		case document.Read("", record).Bool("cancel_requested"):
			write.SetUpdate(cancelQueued(now))
		default:
			write.SetUpdate(bson.M{"$set": placeOfForeign(job, record, now)})
			placed++
		}
		writes = append(writes, write)
	}
	if err := cursor.Err(); err != nil || len(writes) == 0 {
		return 0, 0, err
	}
	ctx, cancel := mongodb.Slow(ctx)
	defer cancel()
	_, err = q.jobs.BulkWrite(ctx, writes, options.BulkWrite().SetOrdered(false))
	return len(writes), placed, err
}

func placeOfForeign(job api.Job, record bson.Raw, now time.Time) place {
	fields := document.Read("", record)
	job.TimeoutSecs = document.Read("", fields.Document("job")).Int("timeout_secs")
	priority := max(api.MinPriority, min(fields.Int("priority"), api.MaxPriority))

	// A writer whose clock runs ahead does not mean to delay its job.
	runAt := fields.Time("created_at")
	if runAt.After(now) {
		runAt = now
	}
	return placeOf(job, int(priority), cmp.Or(fields.Time("run_at"), runAt))
}

// decodeJob returns a record's job, or why the record cannot be handed out. It
// asks only for what the original asks: our limits bind only our enqueue.
func decodeJob(record bson.Raw) (api.Job, error) {
	fields := document.Read("", record)
	doc := fields.Document("job")
	fields.Int("attempts")
	fields.Bool("cancel_requested")
	created := fields.Time("created_at")

	jobFields := document.Read("job", doc)
	job := readJob(jobFields)
	if wrongType, ok := errors.AsType[*api.Error](cmp.Or(fields.Err(), jobFields.Err())); ok {
		return job, errors.New(wrongType.Message)
	}
	if job.ID == "" || job.TargetID == "" || job.Executor == "" || created.IsZero() {
		return job, errors.New("job.id, job.target_id, job.executor and created_at are required")
	}
	if _, over := document.CheckSize(doc, api.MaxBodyBytes); over {
		return job, errors.New("the job is too large for a reply")
	}
	return job, nil
}

// failUndecodable is the update that takes a broken record out of the way.
func failUndecodable(problem error, now time.Time) bson.A {
	fields := endAttempt(api.Outcome(api.StatusFailed), "the record cannot be decoded: "+problem.Error(), now)
	return set(with(fields, bson.M{"status": api.StatusFailed}))
}
