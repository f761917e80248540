package record

import (
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/document"
)

// Rescan marks a job to which a schedule has given the source of an earlier scan. Such a job
// must not overrule a scan of newer source, whenever either is enqueued or runs. So it stands
// in line right behind the scan that it repeats, and counts as begun when its source was chosen.
// A slow bench's job for a commit that other benches have passed gets this mark too.
type Rescan struct {
	DueAt    time.Time `bson:"due_at"` // of the scan that it repeats
	ChosenAt time.Time `bson:"chosen_at"`
	// Behind says that a scan of newer source had ended by then, without being complete.
	Behind bool `bson:"behind,omitempty"`
}

// SubmitScheduled checks what a schedule is to enqueue. It returns the job as it is stored,
// without an id, and its input that is [api.FromLatestScan], if it has one.
func SubmitScheduled(tenant string, r api.ScheduleRequest) (bson.Raw, *api.Rescan, error) {
	doc, err := document.FromJSON("job", r.Job.Raw)
	if err != nil {
		return nil, nil, err
	}
	if size, over := document.CheckSize(doc, api.MaxScheduledJobBytes); over {
		return nil, nil, api.TooLarge("a schedule's job", int64(size), api.MaxScheduledJobBytes)
	}
	rescan, err := r.Job.CheckScheduled()
	if err != nil {
		return nil, nil, err
	}
	_, err = Submit(tenant, api.EnqueueRequest{
		Job:      api.Job{Raw: document.ToJSON(document.WithString(doc, "id", "any"))},
		Priority: r.Priority, MaxAttempts: r.MaxAttempts, ConcurrencyKey: r.ConcurrencyKey,
	})
	return doc, rescan, err
}
