package queue

import (
	"cmp"
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/document"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
)

// Delivery is a recorded final result whose findings are not all stored yet.
type Delivery struct {
	JobID     string
	TargetID  string
	AttemptID string
	StartedAt time.Time
	EndedAt   time.Time
	Result    Result
	Done      Checkpoint
}

// Checkpoint is how far a delivery has got.
type Checkpoint struct {
	Items   int   // findings and blob lines dealt with
	Offset  int64 // bytes of the blob dealt with
	Summary api.FindingsSummary
}

var deliveryFields = bson.M{
	"job.id": 1, "job.target_id": 1, "attempt_id": 1, "started_at": 1, "heartbeat_at": 1, "updated_at": 1,
	"findings_pending": 1, "findings_checkpoint": 1, "findings_summary": 1,
}

func deliveryOf(record bson.Raw, r Result) *Delivery {
	fields := document.Read("", record)
	job := readJob(document.Read("", fields.Document("job")))
	checkpoint := document.Read("", fields.Document("findings_checkpoint"))
	return &Delivery{
		JobID:     job.ID,
		TargetID:  job.TargetID,
		AttemptID: fields.String("attempt_id"),
		StartedAt: cmp.Or(fields.Time("started_at"), fields.Time("heartbeat_at"), fields.Time("updated_at")),
		EndedAt:   fields.Time("updated_at"),
		Result:    r,
		Done: Checkpoint{
			Items:   int(checkpoint.Int("items")),
			Offset:  checkpoint.Int("offset"),
			Summary: readSummary(fields.Document("findings_summary")),
		},
	}
}

// Pending returns the ids of the jobs whose findings are pending.
func (q *Queue) Pending(ctx context.Context) ([]string, error) {
	records, err := mongodb.Collect[bson.Raw](ctx)(q.jobs.Find(ctx, bson.M{"findings_pending": true},
		options.Find().SetHint(byPending.Keys).SetProjection(bson.M{"job.id": 1})))
	ids := make([]string, len(records))
	for i, record := range records {
		ids[i], _ = record.Lookup("job", "id").StringValueOK()
	}
	return ids, err
}

// Delivery returns a job's pending findings, or nil. It sees only what a
// majority has: the findings of a result that is then rolled back would
// otherwise outlive it.
func (q *Queue) Delivery(ctx context.Context, jobID string) (*Delivery, error) {
	record, err := mongodb.Committed(q.jobs).FindOne(ctx, bson.M{"job.id": jobID, "findings_pending": true},
		options.FindOne().SetHint(byID.Keys).SetProjection(with(bson.M{"result": 1}, deliveryFields))).Raw()
	if mongodb.IsAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	result := document.Read("", record).Document("result")
	return deliveryOf(record, readResult(result, document.Read("", result))), nil
}

// SaveCheckpoint records how far d has got, unless another worker is further.
func (q *Queue) SaveCheckpoint(ctx context.Context, d *Delivery) error {
	filter := with(pending(d), bson.M{"findings_checkpoint.items": bson.M{"$not": bson.M{"$gte": d.Done.Items}}})
	_, err := q.jobs.UpdateOne(ctx, filter, bson.M{"$set": bson.M{
		"findings_checkpoint": bson.M{"items": d.Done.Items, "offset": d.Done.Offset},
		"findings_summary":    storedSummary(d.Done.Summary),
	}}, options.UpdateOne().SetHint(byID.Keys))
	return err
}

// Delivered clears the pending mark, once all of d's findings are stored.
func (q *Queue) Delivered(ctx context.Context, d *Delivery) error {
	_, err := q.jobs.UpdateOne(ctx, pending(d), bson.M{
		"$set":   bson.M{"findings_pending": false, "findings_summary": storedSummary(d.Done.Summary)},
		"$unset": bson.M{"findings_checkpoint": ""},
	}, options.UpdateOne().SetHint(byID.Keys))
	return err
}

func pending(d *Delivery) bson.M {
	return bson.M{"job.id": d.JobID, "attempt_id": d.AttemptID, "findings_pending": true}
}

type storedSummary struct {
	New            int    `bson:"new"`
	Seen           int    `bson:"seen"`
	Reopened       int    `bson:"reopened"`
	Fixed          int    `bson:"fixed"`
	Rejected       int    `bson:"rejected"`
	FirstRejection string `bson:"first_rejection,omitempty"`
}

func readSummary(doc bson.Raw) api.FindingsSummary {
	var s storedSummary
	if doc != nil {
		_ = bson.Unmarshal(doc, &s) // Counts that cannot be read may fall short.
	}
	return api.FindingsSummary(s)
}
