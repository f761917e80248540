package queue

import (
	"cmp"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/document"
)

// Submission is a checked request to enqueue a job.
type Submission struct {
	request api.EnqueueRequest
	doc     bson.Raw
}

// JobID returns the id of the submitted job.
func (s Submission) JobID() string { return s.request.Job.ID }

// Submit checks a request to enqueue for tenant. It reads the job from its Raw
// field alone.
func Submit(tenant string, request api.EnqueueRequest) (Submission, error) {
	doc, err := document.FromJSON("job", request.Job.Raw)
	if err != nil {
		return Submission{}, err
	}
	if size, over := document.CheckSize(doc, api.MaxJobBytes); over {
		return Submission{}, api.TooLarge("job", int64(size), api.MaxJobBytes)
	}

	fields := document.Read("job", doc)
	request.Job = readJob(fields)
	request.Job.TimeoutSecs = fields.Int("timeout_secs")
	if fields.String("tenant") != tenant && fields.Has("tenant") {
		return Submission{}, api.Invalidf("job.tenant must be %q, as in the path, or absent", tenant)
	}
	if err := cmp.Or(fields.Err(), request.Validate()); err != nil {
		return Submission{}, err
	}
	return Submission{request, document.WithString(doc, "tenant", tenant)}, nil
}

// readJob reads the fields without which a job cannot be leased.
func readJob(fields *document.Fields) api.Job {
	return api.Job{
		ID:       fields.String("id"),
		TargetID: fields.String("target_id"),
		Executor: fields.String("executor"),
		Labels:   fields.Strings("labels"),
	}
}

// place is the fields, beyond the original's, that put a record in line.
type place struct {
	Lane      Lane      `bson:"lane"`
	Priority  int       `bson:"priority"`
	Rank      int       `bson:"rank"` // ascends as priority descends, like the rest of the order
	RunAt     time.Time `bson:"run_at"`
	TimeoutMS *int64    `bson:"timeout_ms"`
}

// longestTimeout keeps a deadline within what a date can hold.
const longestTimeout = 100 * 365 * 24 * time.Hour

func placeOf(job api.Job, priority int, runAt time.Time) place {
	p := place{Lane: LaneOf(job.Labels), Priority: priority, Rank: api.MaxPriority - priority, RunAt: runAt}
	if job.TimeoutSecs > 0 {
		p.TimeoutMS = new(min(job.TimeoutSecs, int64(longestTimeout.Seconds())) * 1000)
	}
	return p
}

// readyOf returns where a record waits, or nil if it is not queued.
func readyOf(record bson.Raw) *Ready {
	fields := document.Read("", record)
	if api.Status(fields.String("status")) != api.StatusQueued {
		return nil
	}
	job := readJob(document.Read("", fields.Document("job")))
	return &Ready{Executor: job.Executor, Lane: LaneOf(job.Labels), RunAt: fields.Time("run_at")}
}

// readyFields is the projection that [readyOf] needs.
var readyFields = bson.M{"status": 1, "job.executor": 1, "job.labels": 1, "run_at": 1}
