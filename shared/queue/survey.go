package queue

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/document"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
)

// Survey is a look at the jobs that have not ended.
type Survey struct {
	Flights []Flight
	Lanes   []Backlog
}

// Flight is a job that a runner holds.
type Flight struct {
	Status      api.Status
	Credential  string
	RunnerID    string
	LeaseKey    string
	HeartbeatAt time.Time

	expiresAt, deadlineAt time.Time
	cancelRequested       bool
}

// Backlog is the queued jobs of one lane. Its RunAt is the earliest among them.
type Backlog struct {
	Ready
	Count        int
	OldestAt     time.Time // when the oldest was created
	WaitingSince time.Time // when the first became runnable, or will

	cancelRequested bool
}

// Survey looks at the queue without changing it. Unstamped records are counted
// in the lanes that they will have.
func (q *Queue) Survey(ctx context.Context) (Survey, error) {
	var s Survey
	var err error
	if s.Flights, err = q.flights(ctx); err != nil {
		return s, err
	}
	if s.Lanes, err = q.backlog(ctx, stampedLanes); err != nil {
		return s, err
	}
	others, err := q.backlog(ctx, unstampedLabels)
	s.Lanes = append(s.Lanes, others...)
	return s, err
}

func (q *Queue) flights(ctx context.Context) ([]Flight, error) {
	records, err := mongodb.Collect[bson.Raw](ctx)(q.jobs.Find(ctx, bson.M{"status": inFlight},
		options.Find().SetHint(byExpiry.Keys).SetBatchSize(10_000).SetProjection(mongodb.Keys(
			"status", "credential", "leased_by", "lease_key", "heartbeat_at", "lease_expires_at", "deadline_at", "cancel_requested"))))
	flights := make([]Flight, len(records))
	for i, record := range records {
		fields := document.Read("", record)
		flights[i] = Flight{
			Status:          api.Status(fields.String("status")),
			Credential:      fields.String("credential"),
			RunnerID:        fields.String("leased_by"),
			LeaseKey:        fields.String("lease_key"),
			HeartbeatAt:     fields.Time("heartbeat_at"),
			expiresAt:       fields.Time("lease_expires_at"),
			deadlineAt:      fields.Time("deadline_at"),
			cancelRequested: fields.Bool("cancel_requested"),
		}
	}
	return flights, err
}

// grouping says which queued records to count, and by what beside their executor.
type grouping struct{ filter, by bson.M }

// Grouping by lane reads only the index.
var (
	allLanes        = grouping{nil, bson.M{"lane": "$lane"}}
	stampedLanes    = grouping{bson.M{"lane": bson.M{"$gt": ""}}, allLanes.by}
	unstampedLabels = grouping{bson.M{"lane": nil}, bson.M{"labels": bson.M{"$ifNull": bson.A{"$job.labels", bson.A{}}}}}
)

func (q *Queue) backlog(ctx context.Context, g grouping) ([]Backlog, error) {
	ctx, cancel := mongodb.Slow(ctx)
	defer cancel()
	groups, err := mongodb.Collect[bson.Raw](ctx)(q.jobs.Aggregate(ctx, bson.A{
		bson.M{"$match": with(g.filter, bson.M{"status": api.StatusQueued})},
		bson.M{"$group": bson.M{
			"_id":     with(g.by, bson.M{"executor": "$job.executor"}),
			"count":   bson.M{"$sum": 1},
			"run_at":  bson.M{"$min": "$run_at"},
			"oldest":  bson.M{"$min": "$created_at"},
			"waiting": bson.M{"$min": bson.M{"$max": bson.A{"$run_at", "$created_at"}}},
			"cancel":  bson.M{"$max": cancelPending},
		}},
	}, options.Aggregate().SetHint(byLane.Keys).SetBatchSize(10_000)))

	lanes := make([]Backlog, len(groups))
	for i, group := range groups {
		fields := document.Read("", group)
		key := document.Read("", fields.Document("_id"))
		lane := Lane(key.String("lane"))
		if key.Has("labels") {
			lane = LaneOf(key.Strings("labels"))
		}
		lanes[i] = Backlog{
			Ready:           Ready{Executor: key.String("executor"), Lane: lane, RunAt: fields.Time("run_at")},
			Count:           int(fields.Int("count")),
			OldestAt:        fields.Time("oldest"),
			WaitingSince:    fields.Time("waiting"),
			cancelRequested: fields.Bool("cancel"),
		}
	}
	return lanes, err
}
