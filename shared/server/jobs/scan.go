package jobs

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/internal/clip"
	"github.com/werkbank-dev/werkbank/shared/server/document"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// Scan is a job as the source of its target's findings.
type Scan struct {
	JobID, TargetID, Type, AttemptID string

	Status  api.Status
	Order   record.Order
	EndedAt time.Time // if it has

	Excluded api.Paths
	Inputs   map[string]api.Input
	Rescan   *record.Rescan // nil unless it stands in line by the age of its source
	// Source is the same for two jobs only if they scan the same files. It is empty if that is not known.
	Source string
	// InputsDigest is a digest of the job's inputs, whatever they are. It is empty if there are none.
	InputsDigest string
	Bench        record.Bench

	// Result has its findings only if it comes from [Queue.Complete], [Queue.Import] or [Queue.Delivery].
	Result  Result
	Pending bool                 // its findings are not all stored yet
	Summary *api.FindingsSummary // nil if it gave no report
	Found   []byte               // what it found, as package findings lists it
	New     *api.NewFindings     // for its event; a delivery sets it

	Tests       *api.TestsSummary // nil if it reports none
	FailedTests []api.FailedTest  // a delivery sets it

	Origin   api.Origin
	Proposal string // empty if it is the target's own
	// Comparison is for a proposal whose findings are stored. Like Found, it comes only from [Queue.Scan].
	Comparison *record.Comparison
}

var (
	// deliveryFields is what a scan needs beside its result.
	deliveryFields = only(record.JobID, record.TargetID, record.Type, record.Scanned, record.Excluded, record.AttemptID,
		record.Status, record.CreatedAt, record.DueAt, record.BatchPlace, record.StartedAt, record.HeartbeatAt,
		record.UpdatedAt, record.FindingsPending, record.FindingsSummary, record.ScannedFrom, record.Proposal,
		record.Rescanned, record.Inputs, record.Labels, record.Tests)

	// gateFields is a scan without its findings.
	gateFields = with(deliveryFields, only(record.Result+".status", record.Result+".error",
		record.Result+".scanned", record.Result+".coverage", record.Result+".warnings", record.Result+".unread"))
)

func scanOf(r record.Record, result Result) *Scan {
	job := document.Read("", r.JobDoc)
	s := &Scan{
		JobID: r.Job.ID, TargetID: r.Job.TargetID, Type: clip.To(r.Job.Type, api.MaxNameBytes), AttemptID: r.AttemptID,
		Status: r.Status, EndedAt: r.UpdatedAt, Excluded: job.Strings("excluded"),
		Order:  record.Order{DueAt: r.DueAt, CreatedAt: r.CreatedAt, Place: r.BatchPlace},
		Result: result, Pending: r.FindingsPending, Summary: (*api.FindingsSummary)(r.Summary), Found: r.Found,
		Origin: record.OriginOf(r.JobDoc), Proposal: r.Proposal, Comparison: r.Comparison, Rescan: r.Rescan,
		Bench: record.BenchOf(r.Job.Labels), Tests: (*api.TestsSummary)(r.Tests),
	}
	if r.Status.Final() {
		s.Order.StartedAt = cmp.Or(r.StartedAt, r.HeartbeatAt, r.UpdatedAt)
		if r.Rescan != nil {
			s.Order.CreatedAt, s.Order.StartedAt = r.Rescan.ChosenAt, r.Rescan.ChosenAt
		}
		s.Order = s.Order.Clamped()
	}
	// The original's runner never says what it has scanned, so its job may.
	// An empty list is a runner's word that nothing was.
	if !document.Read("", result.Doc).Has("scanned") && len(result.Coverage)+len(result.Warnings) == 0 {
		s.Result.cover(job.Strings("scanned"), nil)
	}
	if s.Result.HasTests = result.HasTests || r.Tests != nil; s.Result.HasTests {
		tests := api.Coverage{Scanner: api.TestScanner, Category: string(s.Bench)}
		s.Result.Coverage = append(slices.Clip(s.Result.Coverage), tests)
	}
	if len(s.Excluded) > api.MaxPaths { // Only another program can store such a job.
		s.Excluded = api.Paths{"*"}
	}
	var inputs api.Job
	_ = inputs.UnmarshalJSON(document.ToJSON(r.JobDoc)) // Without inputs the source is not known.
	s.Inputs = inputs.Inputs
	if members, _ := job.Document("inputs").Elements(); len(members) > 0 {
		s.InputsDigest = record.Digest(string(document.Canonical(job.Document("inputs"))))
	}
	isBlob := func(in api.Input) bool { return in.Blob != "" }
	if slices.ContainsFunc(slices.Collect(maps.Values(inputs.Inputs)), isBlob) {
		s.Source = record.Digest(fmt.Sprintf("%s %q", document.Canonical(job.Document("inputs")), s.Excluded))
	}
	return s
}

// LastInLineAt returns a time at which no job of its target and type stood in line after s.
func (s *Scan) LastInLineAt() time.Time {
	if s.Rescan != nil && !s.Rescan.Behind {
		return s.Rescan.ChosenAt
	}
	return s.Order.DueAt
}

// storedScan is [scanOf] for a record that has been read with its result.
func storedScan(r record.Record) *Scan {
	return scanOf(r, readResult(r.Result, document.Read("", r.Result)))
}

// Pending returns the ids of the jobs whose findings are pending.
func (q *Queue) Pending(ctx context.Context) ([]string, error) {
	records, err := all(ctx)(q.jobs.Find(ctx, byPending.Partial,
		options.Find().SetHint(byPending.Keys).SetProjection(only(record.JobID))))
	ids := make([]string, len(records))
	for i, r := range records {
		ids[i] = r.Job.ID
	}
	return ids, err
}

// Delivery returns a job whose findings are pending, or nil. It sees only what a
// majority has: the findings of a result that is then rolled back would
// otherwise outlive it.
func (q *Queue) Delivery(ctx context.Context, jobID string) (*Scan, error) {
	r, err := one(q.jobs.Committed().FindOne(ctx, bson.M{record.JobID: jobID, record.FindingsPending: true},
		options.FindOne().SetHint(byID.Keys).SetProjection(with(only(record.Result), deliveryFields))))
	if mongodb.IsAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return storedScan(r), nil
}

// IsDelivered reports whether another process has stored s's findings by now. If so,
// it sets s.Summary to what that process counted.
func (q *Queue) IsDelivered(ctx context.Context, s *Scan) (bool, error) {
	r, err := one(q.jobs.FindOne(ctx, bson.M{record.JobID: s.JobID, record.AttemptID: s.AttemptID},
		options.FindOne().SetHint(byID.Keys).SetProjection(only(record.FindingsPending, record.FindingsSummary))))
	if r.FindingsPending || err != nil && !mongodb.IsAbsent(err) {
		return false, err
	}
	s.Summary = (*api.FindingsSummary)(r.Summary)
	return true, nil
}

// Delivered clears the pending mark, once all of s's findings are stored.
func (q *Queue) Delivered(ctx context.Context, s *Scan) error {
	pending := bson.M{record.JobID: s.JobID, record.AttemptID: s.AttemptID, record.FindingsPending: true}
	delivered := bson.M{
		record.FindingsPending: false, record.FindingsSummary: (*record.Summary)(s.Summary), record.Found: s.Found,
	}
	if s.Tests != nil {
		failed := make([]record.FailedTest, len(s.FailedTests))
		for i, t := range s.FailedTests {
			failed[i] = record.FailedTest(t)
		}
		delivered[record.Tests], delivered[record.FailedTests] = (*record.TestsSummary)(s.Tests), failed
	}
	if s.Comparison != nil {
		delivered[record.Compared] = s.Comparison
	}
	if s.New != nil {
		text, _ := api.Marshal(s.New) // It has only numbers and short texts, so neither step can fail.
		delivered[record.NewFindings], _ = document.FromJSON(record.NewFindings, text)
	}
	_, err := q.jobs.UpdateOne(ctx, pending, bson.M{"$set": delivered}, options.UpdateOne().SetHint(byID.Keys))
	return err
}

// Import stores a job that has already succeeded with this result, and reports whether
// it was new. If its findings are pending, it returns it for their delivery.
func (q *Queue) Import(ctx context.Context, s record.Submission, result Result, now time.Time) (bool, *Scan, error) {
	r, mark := newRecord(s, now), bson.NewObjectID()
	r.Status, r.Result, r.Warnings, r.FindingsPending = api.StatusSucceeded, result.Doc, result.shown(), true
	r.AttemptID, r.StartedAt = record.Digest(rand.Text()), now
	r.EventPending = bson.RawValue{Type: bson.TypeObjectID, Value: mark[:]}
	doc, err := bson.Marshal(record.Encode(&r))
	if err != nil {
		return false, nil, err
	}
	inserted, err := q.insertOne(ctx, s.JobID(), record.Encode(&r))
	if err != nil {
		return false, nil, err
	} else if inserted {
		return true, scanOf(record.Decode(doc), result), nil
	}
	existing, err := one(q.jobs.Committed().FindOne(ctx, bson.M{record.JobID: s.JobID()}))
	if err != nil {
		return false, nil, err
	} else if !record.SameJob(existing.JobDoc, s.JobDoc) || !bytes.Equal(existing.Result, result.Doc) {
		return false, nil, api.Errorf(api.CodeConflict, "a different job with the id %s exists", s.JobID())
	}
	return false, storedScan(existing), nil
}

// Scan returns a job with what it found, or [api.ErrNotFound].
func (q *Queue) Scan(ctx context.Context, id string) (*Scan, error) {
	r, err := one(q.jobs.FindOne(ctx, bson.M{record.JobID: id},
		options.FindOne().SetHint(byID.Keys).SetProjection(with(gateFields, only(record.Found, record.Compared)))))
	if mongodb.IsAbsent(err) {
		err = q.notFound(id)
	}
	return storedScan(r), err
}

// Scans returns jobs without their findings: at most n that match filter, newest first
// if it names a target. It is for package migrate.
func (q *Queue) Scans(ctx context.Context, filter bson.M, n int) ([]*Scan, error) {
	index := byID
	if _, ofTarget := filter[record.TargetID]; ofTarget {
		index = newestByTarget
	}
	records, err := all(ctx)(q.jobs.Find(ctx, filter,
		options.Find().SetHint(index.Keys).SetLimit(int64(n)).SetProjection(gateFields)))
	scans := make([]*Scan, len(records))
	for i, r := range records {
		scans[i] = storedScan(r)
	}
	return scans, err
}

// Collection is for package migrate, which rewrites what earlier releases stored.
func (q *Queue) Collection() *mongodb.Collection { return q.jobs }
