package jobs

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// withOrigin matches, along [byOrigin], a proposal's jobs. Without a proposal it matches
// those of the target's own jobs that say where they came from.
func withOrigin(target, proposal string) bson.M {
	filter := with(byOrigin.Partial, bson.M{record.TargetID: target, record.Proposal: nil})
	if proposal != "" {
		filter[record.Proposal] = proposal
	}
	return filter
}

// LastDueFor returns the latest time at which a job for one of the commits became due, or zero. It looks at the
// jobs enqueued after since: a proposal's or, without one, the target's own with the type and branch of job.
func (q *Queue) LastDueFor(
	ctx context.Context, job api.Job, proposal string, commits []string, since time.Time,
) (last time.Time, _ error) {
	filter := with(withOrigin(job.TargetID, proposal), bson.M{
		record.Commit: bson.M{"$in": commits}, record.CreatedAt: bson.M{"$gt": since},
	})
	if proposal == "" {
		filter[record.Type], filter[record.Branch] = typeIs(job.Type), job.ScannedFrom.Branch
	}
	records, err := all(ctx)(q.jobs.Find(ctx, filter,
		options.Find().SetHint(byOrigin.Keys).SetProjection(only(record.DueAt, record.CreatedAt))))
	for _, r := range records {
		if r.DueAt.After(last) {
			last = r.DueAt
		}
	}
	return last, err
}

// AtCommits returns the ids of the target's own jobs of a type that have succeeded on one of the
// commits, with no dirty tree. They are in the order of the commits, and then newest first.
func (q *Queue) AtCommits(ctx context.Context, target, jobType string, commits []string) ([]string, error) {
	if len(commits) == 0 {
		return nil, nil
	}
	filter := with(withOrigin(target, ""), bson.M{
		record.Type: typeIs(jobType), record.Commit: bson.M{"$in": commits},
		record.Dirty: bson.M{"$ne": true}, record.Status: api.StatusSucceeded,
	})
	records, err := all(ctx)(q.jobs.Find(ctx, filter,
		options.Find().SetHint(byOrigin.Keys).SetProjection(only(record.JobID, record.Commit, record.CreatedAt))))
	distance := func(r record.Record) int { return slices.Index(commits, record.OriginOf(r.JobDoc).Commit) }
	slices.SortFunc(records, func(a, b record.Record) int {
		return cmp.Or(cmp.Compare(distance(a), distance(b)), b.CreatedAt.Compare(a.CreatedAt))
	})
	ids := make([]string, len(records))
	for i, r := range records {
		ids[i] = r.Job.ID
	}
	return ids, err
}

// WithResult returns a job with its whole result, or nil.
func (q *Queue) WithResult(ctx context.Context, id string) (*Scan, error) {
	r, err := one(q.jobs.Committed().FindOne(ctx, bson.M{record.JobID: id},
		options.FindOne().SetHint(byID.Keys).SetProjection(with(only(record.Result), deliveryFields))))
	if mongodb.IsAbsent(err) {
		return nil, nil
	}
	return storedScan(r), err
}

// OfProposal returns the last n jobs of a proposal, newest first and without what they found.
func (q *Queue) OfProposal(ctx context.Context, target, proposal string, n int) ([]*Scan, error) {
	fields := with(gateFields, only(record.Commit, record.Branch))
	delete(fields, record.ScannedFrom) // Its lists are long.
	return q.ofProposal(ctx, target, proposal, n, fields)
}

// LastOfProposal returns a proposal's newest job, with all of its origin, or nil.
func (q *Queue) LastOfProposal(ctx context.Context, target, proposal string) (*Scan, error) {
	last, err := q.ofProposal(ctx, target, proposal, 1, gateFields)
	if len(last) == 0 {
		return nil, err
	}
	return last[0], err
}

func (q *Queue) ofProposal(ctx context.Context, target, proposal string, n int, fields bson.M) ([]*Scan, error) {
	newestFirst := mongodb.Keys("-"+record.CreatedAt, "-"+record.BatchPlace)
	records, err := all(ctx)(q.jobs.Find(ctx, withOrigin(target, proposal),
		options.Find().SetHint(byOrigin.Keys).SetSort(newestFirst).SetLimit(int64(n)).SetProjection(fields)))
	scans := make([]*Scan, len(records))
	for i, r := range records {
		scans[i] = storedScan(r)
	}
	return scans, err
}

// typeIs matches a job's type. The empty type is that of the jobs which have none.
func typeIs(jobType string) bson.M {
	if jobType == "" {
		return bson.M{"$in": bson.A{"", nil}}
	}
	return bson.M{"$eq": jobType}
}
