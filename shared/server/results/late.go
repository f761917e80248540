package results

import (
	"context"
	"slices"
	"time"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/internal/clip"
	"github.com/werkbank-dev/werkbank/shared/server/findings"
	"github.com/werkbank-dev/werkbank/shared/server/jobs"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
)

// placeIfLate sees to it that a late or repeated pipeline undoes nothing. If the job's proposal, or
// without one its target, has gone on from the job's commit, the job becomes a proposal of its own.
//
// But a slow bench may report every commit only after a quick one has reported the next. Its job is still
// the latest word on that bench. So it stays the target's, and stands in line as a rescan of older source does.
func (c *classifier) placeIfLate(ctx context.Context, s *record.Submission) error {
	job, origin := s.Request.Job, s.Request.Job.ScannedFrom
	if origin.Commit == "" || s.Proposal == "" && origin.Branch == "" {
		return nil
	}
	head, err := c.passedBy(ctx, job, jobs.Lineage{Proposal: s.Proposal})
	if head == nil || err != nil {
		return err
	}
	if s.Proposal != "" {
		at := "@" + origin.Commit // A long branch's name gives way, so that a query can still name the proposal.
		s.Proposal = clip.To(s.Proposal, api.MaxNameBytes-len(at)) + at
		return nil
	}
	target := c.known[job.TargetID]
	isBench := func(s findings.ScopeState) bool { return s.Scope.Scanner == api.TestScanner }
	if slices.ContainsFunc(target.scopesOf(job.Type), isBench) {
		if own, err := c.passedBy(ctx, job, jobs.Lineage{OnBench: true}); own == nil || err != nil {
			s.Rescan = &record.Rescan{DueAt: head.Order.DueAt.Add(-time.Millisecond), ChosenAt: c.now, Behind: true}
			return err
		}
	}
	s.Proposal = api.OfCommit + origin.Commit
	return nil
}

// passedBy returns the latest job of a lineage, if that has gone on from the job's commit to a later
// one. A shallow clone knows few ancestors, so a commit that had a job before counts too.
func (c *classifier) passedBy(ctx context.Context, job api.Job, line jobs.Lineage) (head *jobs.Scan, err error) {
	origin, deletedAt := job.ScannedFrom, c.known[job.TargetID].DeletedAt
	// A pull request's jobs need not agree on its branch: one on a detached head names none.
	onBranch := func(other api.Origin) bool { return line.Proposal != "" || other.Branch == origin.Branch }
	hadJob := false
	for i := range c.earlier {
		s := &c.earlier[i]
		if other := s.Request.Job.ScannedFrom; other != nil && line.Has(job, s) {
			hadJob = hadJob || other.Commit == origin.Commit && onBranch(*other)
			if s.Rescan == nil || line.OnBench {
				head = &jobs.Scan{Origin: *other, Order: record.Order{DueAt: c.now}}
			}
		}
	}
	if head == nil {
		head, err = c.jobs.LatestOf(ctx, job, line, c.now)
		if head == nil || !head.Order.CreatedAt.After(deletedAt) {
			return nil, err
		}
	}
	switch at := head.Origin; {
	case !onBranch(at), at.Commit == "", at.Commit == origin.Commit, slices.Contains(origin.Ancestors, at.Commit):
		return nil, nil
	case hadJob, slices.Contains(at.Ancestors, origin.Commit):
		return head, nil
	}
	if hadJob, err = c.jobs.HasCommit(ctx, job, line, deletedAt); !hadJob {
		return nil, err
	}
	return head, nil
}
