package queue

import (
	"cmp"
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/document"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
	"github.com/werkbank-dev/werkbank/shared/page"
)

var withoutResult = bson.M{"result": 0}

// Get returns a job's record, or [api.ErrNotFound]. Of its open documents only
// the Raw fields are set.
func (q *Queue) Get(ctx context.Context, id string) (api.Record, error) {
	return q.get(ctx, id, bson.M{})
}

func (q *Queue) get(ctx context.Context, id string, projection bson.M) (api.Record, error) {
	record, err := q.jobs.FindOne(ctx, bson.M{"job.id": id}, options.FindOne().SetProjection(projection)).Raw()
	if mongodb.IsAbsent(err) {
		err = q.notFound(id)
	}
	return recordOf(record), err
}

// List returns a page of records, newest first and without their results.
func (q *Queue) List(ctx context.Context, query api.JobQuery) (api.Page[api.Record], error) {
	scan := page.Scan{Collection: q.jobs, Index: newest.Keys, Omit: withoutResult}
	switch {
	case query.TargetID != "":
		scan.Index, scan.Prefix = newestByTarget.Keys, bson.A{query.TargetID}
		if query.Status != "" {
			scan.Filter = bson.M{"status": query.Status}
		}
	case query.Status != "":
		scan.Index, scan.Prefix = newestByStatus.Keys, bson.A{query.Status}
	}
	return page.Read(ctx, scan, query.PageQuery, func(record bson.Raw) (api.Record, error) {
		return recordOf(record), nil
	})
}

// recordOf shows what it can of a record, even of one that cannot be decoded:
// its history is where an operator reads why.
func recordOf(record bson.Raw) api.Record {
	fields := document.Read("", record)
	r := api.Record{
		Job:             api.Job{Raw: document.ToJSON(fields.Document("job"))},
		Status:          api.Status(fields.String("status")),
		LeasedBy:        fields.String("leased_by"),
		LeaseExpiresAt:  fields.OptionalTime("lease_expires_at"),
		HeartbeatAt:     fields.OptionalTime("heartbeat_at"),
		DeadlineAt:      fields.OptionalTime("deadline_at"),
		Attempts:        int(fields.Int("attempts")),
		MaxAttempts:     int(fields.Int("max_attempts")),
		CancelRequested: fields.Bool("cancel_requested"),
		Priority:        int(fields.Int("priority")),
		RunAt:           cmp.Or(fields.Time("run_at"), fields.Time("created_at")),
		CreatedAt:       fields.Time("created_at"),
		UpdatedAt:       fields.Time("updated_at"),
		Progress:        document.ToJSON(fields.Document("progress")),
		History:         []api.Attempt{},
		FindingsPending: fields.Bool("findings_pending"),
	}
	for _, value := range fields.Values("history") {
		if entry, ok := value.DocumentOK(); ok {
			r.History = append(r.History, attemptOf(entry))
		}
	}
	if result := fields.Document("result"); result != nil {
		r.Result = &api.Result{Raw: document.ToJSON(result)}
	}
	if summary := fields.Document("findings_summary"); summary != nil {
		r.FindingsSummary = new(readSummary(summary))
	}
	return r
}

func attemptOf(entry bson.Raw) api.Attempt {
	fields := document.Read("", entry)
	return api.Attempt{
		Attempt:   int(fields.Int("attempt")),
		RunnerID:  fields.String("runner_id"),
		StartedAt: fields.Time("started_at"),
		EndedAt:   fields.Time("ended_at"),
		Outcome:   api.Outcome(fields.String("outcome")),
		Error:     fields.String("error"),
	}
}
