package results

import (
	"context"
	"slices"
	"time"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/internal/clip"
	"github.com/werkbank-dev/werkbank/shared/server/jobs"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
)

// placeIfLate sees to it that a late or repeated pipeline undoes nothing. If the job's proposal, or
// without one its target, has gone on from the job's commit, the job becomes a proposal of its own.
// The exception is a slow bench's: see [classifier.placeInLine].
func (c *classifier) placeIfLate(ctx context.Context, s *record.Submission) error {
	job, origin := s.Request.Job, s.Request.Job.ScannedFrom
	if origin.Commit == "" || s.Proposal == "" && origin.Branch == "" {
		return nil
	}
	head, err := c.passedBy(ctx, job, s.Proposal)
	if head == nil || err != nil {
		return err
	}
	if s.Proposal != "" {
		at := "@" + origin.Commit // A long branch's name gives way, so that a query can still name the proposal.
		s.Proposal = clip.To(s.Proposal, api.MaxNameBytes-len(at)) + at
	} else if s.Rescan, err = c.placeInLine(ctx, s.Request, head); s.Rescan == nil {
		s.Proposal = api.OfCommit + origin.Commit
	}
	return err
}

// passedBy returns the latest of a proposal's jobs, or without one of the target's of this type, if those have
// gone on from the job's commit to a later one. A shallow clone knows few ancestors, so a commit that had
// a job before counts too.
func (c *classifier) passedBy(ctx context.Context, job api.Job, proposal string) (head *jobs.Scan, err error) {
	origin, deletedAt := job.ScannedFrom, c.known[job.TargetID].DeletedAt
	// A pull request's jobs need not agree on its branch: one on a detached head names none.
	onBranch := func(other api.Origin) bool { return proposal != "" || other.Branch == origin.Branch }
	inBatch := false
	for i := range c.earlier {
		s := &c.earlier[i]
		other := &s.Request.Job
		if other.ScannedFrom != nil && other.TargetID == job.TargetID && s.Proposal == proposal && s.Rescan == nil &&
			(proposal != "" || other.Type == job.Type) {
			head = &jobs.Scan{Origin: *other.ScannedFrom, Order: record.Order{DueAt: c.now}}
			inBatch = inBatch || head.Origin.Commit == origin.Commit && onBranch(head.Origin)
		}
	}
	if head == nil {
		if head, err = c.latest(ctx, job, proposal); head == nil || !head.Order.CreatedAt.After(deletedAt) {
			return nil, err
		}
	}
	switch at := head.Origin; {
	case !onBranch(at), at.Commit == "", at.Commit == origin.Commit, slices.Contains(origin.Ancestors, at.Commit):
		return nil, nil
	case inBatch, slices.Contains(at.Ancestors, origin.Commit):
		return head, nil
	}
	if due, err := c.jobs.LastDueFor(ctx, job, proposal, []string{origin.Commit}, deletedAt); due.IsZero() {
		return nil, err
	}
	return head, nil
}

func (c *classifier) latest(ctx context.Context, job api.Job, proposal string) (*jobs.Scan, error) {
	if proposal != "" {
		return c.jobs.LastOfProposal(ctx, job.TargetID, proposal)
	}
	return c.jobs.Latest(ctx, job.TargetID, job.Type, jobs.AnyState, c.now)
}

// placeInLine returns a place among the target's own jobs for one whose commit the target has passed, or nil.
//
// A slow bench may report every commit only after a quick one has reported the next, and its job is still
// the latest word on that bench. So unless the bench has passed the commit too, the job stands where
// it would have if it had come in time: right after the last job for that commit or an ancestor.
func (c *classifier) placeInLine(ctx context.Context, r api.EnqueueRequest, head *jobs.Scan) (*record.Rescan, error) {
	job, origin, target := r.Job, r.Job.ScannedFrom, c.known[r.Job.TargetID]
	if len(target.benchesOf(job.Type)) == 0 || r.RunAt.After(c.now) {
		return nil, nil
	}
	commits := slices.Concat([]string{origin.Commit}, origin.Ancestors)
	after, err := c.jobs.LastDueFor(ctx, job, "", commits, target.DeletedAt)
	due := after.Add(time.Millisecond)
	if err != nil || after.IsZero() || !due.Before(head.Order.DueAt) {
		return nil, err
	}
	onBench := jobs.AnyState.OnBench(record.BenchOf(job.Labels), job.Type)
	last, err := c.jobs.Latest(ctx, job.TargetID, job.Type, onBench, c.now)
	if last != nil && (last.Order.DueAt.After(after) || slices.Contains(last.Origin.Ancestors, origin.Commit)) {
		return nil, err
	}
	place := &record.Rescan{DueAt: due, ChosenAt: due, Behind: true}
	if last != nil && last.Order.StartedAt.After(due) {
		place.ChosenAt = last.Order.StartedAt // It must follow the bench's last job, to close that one's failures.
	}
	return place, err
}
