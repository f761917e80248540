package results

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/findings"
	"github.com/werkbank-dev/werkbank/shared/server/jobs"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
)

// deliverProposal compares a proposal's result with its target, and stores what it adds. It only
// reads the target's findings, so it takes no turn but the proposal's own.
func (t *Targets) deliverProposal(ctx context.Context, d *delivery, p Patience) (done bool, _ error) {
	job := d.job
	id := t.proposalID(job.TargetID, job.Proposal)
	target, err := t.read(ctx, job.TargetID)
	if err != nil {
		return false, err
	}
	if job.EndedAt.After(target.DeletedAt) {
		if err := t.compare(ctx, d, &target, p); err != nil {
			return false, err
		}
		if err := t.listProposal(ctx, target, job.Proposal, job.EndedAt); err != nil {
			return false, err
		}
		if done, err = t.deliverTo(ctx, id, d, p); err != nil {
			return false, err
		}
		job.Found = findings.FoundInherited(false, d.intakes...)
		job.Comparison.Inherited = findings.FoundInherited(true, d.intakes...)
		if target, err = t.read(ctx, job.TargetID); err != nil || job.EndedAt.After(target.DeletedAt) {
			return done, err
		}
	}

	// The target has been deleted since the job ended, and that may have missed what this
	// delivery, or an interrupted one, has stored.
	r, err := t.read(ctx, id)
	if err == nil && !r.Proposal.scannedAt().After(target.DeletedAt) {
		err = t.deleteProposal(ctx, r)
	}
	return done, err
}

// compare sets the job's Comparison, and narrows the delivery to what the proposal adds.
func (t *Targets) compare(ctx context.Context, d *delivery, target *row, p Patience) error {
	job := d.job
	ancestor, err := t.nearestAncestor(ctx, job, target, scanOf(job).Coverage, isComplete)
	if err != nil {
		return err
	}
	c := &record.Comparison{Basis: record.BasisLatest, Missing: missing(job, ancestor, target)}
	var then *delivery // of the ancestor's result
	switch {
	case strings.HasPrefix(job.Proposal, api.OfTag), strings.HasPrefix(job.Proposal, api.OfCommit):
		c.Basis = record.BasisWhole
	case ancestor != nil:
		d.untouched = untouched(job.Origin.LockFiles, ancestor.Origin.LockFiles)
		// The stored findings have moved on with the target. Only its result shows what the ancestor had.
		then = t.deliveryOf(d.source.bucket, ancestor)
		if err := then.read(ctx, t.findings, p.Clock); err != nil {
			return err
		} else if ancestor.Summary.Rejected == 0 { // Otherwise its blob has gone.
			c.Basis, c.Commit = record.BasisAncestor, ancestor.Origin.Commit
		}
	case len(target.scopesOf(job.Type)) == 0:
		c.Basis = record.BasisUnscanned
	}

	if err := d.read(ctx, t.findings, p.Clock); err != nil {
		return err
	}
	d.scan.Past = target.Scopes
	adds := &findings.Additions{Proposal: findings.Proposal{TargetID: job.TargetID, Name: job.Proposal}}
	shared := make([]*findings.Intake, len(d.intakes))
	var testedAt string
	for i, in := range d.intakes {
		// A branch may lack a finding of the target only because it is behind. So that does not show
		// that the finding has moved, and its verdict must not pass to the same code elsewhere.
		if err := in.Plan(ctx, target.Scopes, false); err != nil {
			return err
		}
		var baseline findings.Baseline
		switch {
		case c.Basis != record.BasisWhole && in == d.intakeOf(api.KindTest) && d.scan.HasTests:
			if baseline, testedAt, err = t.knownFailures(ctx, d, then, target, p); err != nil {
				return err
			}
		case c.Basis == record.BasisAncestor:
			baseline = in.FoundThen(then.intakes[i])
		case c.Basis == record.BasisLatest:
			baseline = in.StillOpen()
		default: // Nothing is excused.
		}
		if shared[i], err = in.Compare(ctx, baseline, c.Basis == record.BasisWhole, adds, p.Clock()); err != nil {
			return err
		}
	}
	if testedAt != "" && slices.Equal(scannersOf(job), []string{api.TestScanner}) {
		c.Basis, c.Commit = record.BasisAncestor, testedAt // The gate's note names it.
	}
	c.Shared = findings.FoundBy(shared...)
	job.Comparison, d.additions, d.proposalID = c, adds, t.proposalID(job.TargetID, job.Proposal)
	return nil
}

// knownFailures returns the baseline for a proposal's tests, and the commit that it is from, if any. Their ancestor
// need not be that of the job's scanners, which has been read as then. It is the nearest run on the same bench or,
// if the target does not use that, on each bench. It may have a gap, such as a file that did not load.
func (t *Targets) knownFailures(
	ctx context.Context, d, then *delivery, target *row, p Patience,
) (known findings.Baseline, commit string, _ error) {
	in := d.intakeOf(api.KindTest)
	for _, bench := range target.benchesOf(d.job.Type) {
		if bench.Since.IsZero() || d.scan.BenchIsKnown() && bench.Scope != d.scan.BenchScope() {
			continue
		}
		ancestor, err := t.nearestAncestor(ctx, d.job, target, []findings.Coverage{{Scope: bench.Scope}}, mayClose)
		if ancestor != nil && (then == nil || then.job.JobID != ancestor.JobID) {
			then = t.deliveryOf(d.source.bucket, ancestor)
			err = then.read(ctx, t.findings, p.Clock)
		}
		if err != nil {
			return nil, "", err
		} else if ancestor != nil && then.job.Summary.Rejected == 0 { // Otherwise its blob has gone.
			known, commit = append(known, in.FoundThen(then.intakeOf(api.KindTest))...), ancestor.Origin.Commit
		}
	}
	if commit == "" {
		known = in.StillOpen()
	}
	return known, commit, nil
}

// maxAncestorsTried bounds the jobs that one delivery reads in search of an ancestor.
const maxAncestorsTried = 50

// nearestAncestor returns the target's usable scan that is nearest to a proposal's job in the
// history, or nil. It passes over scans that have none of the scanners and categories that are covered.
func (t *Targets) nearestAncestor(
	ctx context.Context, job *jobs.Scan, target *row, covered []findings.Coverage, usable func(*jobs.Scan) bool,
) (*jobs.Scan, error) {
	commits := job.Origin.Ancestors
	if job.Origin.Commit != "" {
		commits = slices.Concat([]string{job.Origin.Commit}, commits)
	}
	ids, err := t.jobs.AtCommits(ctx, job.TargetID, job.Type, commits)
	if err != nil {
		return nil, err
	}
	for _, id := range ids[:min(len(ids), maxAncestorsTried)] {
		scan, err := t.jobs.WithResult(ctx, id)
		if err != nil {
			return nil, err
		}
		if scan == nil || scan.Pending || scan.Summary == nil || target.disowns(scan) || !usable(scan) {
			continue
		}
		alike := func(c findings.Coverage) bool { return len(covered) == 0 || covers(covered, c.Scope) }
		if slices.ContainsFunc(scanOf(scan).Coverage, alike) {
			return scan, nil
		}
	}
	return nil, nil
}

func covers(coverage []findings.Coverage, scope findings.Scope) bool {
	return slices.ContainsFunc(coverage, func(c findings.Coverage) bool { return c.Scope.Fits(scope) })
}

// missing returns what a proposal's job should have covered, and has not: all that its ancestor
// did or, without one, what the target would expect of its own next job.
func missing(job, ancestor *jobs.Scan, target *row) (runs []record.Run) {
	covered := scanOf(job).Coverage
	var expected []findings.Scope
	if ancestor != nil {
		for _, c := range scanOf(ancestor).Coverage {
			expected = append(expected, c.Scope)
		}
	} else {
		for _, s := range target.scopesOf(job.Type) {
			cameWith := func(c findings.Coverage) bool { return target.Scopes.Last(c.Scope).JobID == s.Last.JobID }
			ran := slices.Contains(scannersOf(job), s.Scope.Scanner)
			if !s.Since.IsZero() && (!ran || slices.ContainsFunc(covered, cameWith)) {
				expected = append(expected, s.Scope)
			}
		}
	}
	for _, scope := range expected {
		if scope.Scanner == api.TestScanner { // A proposal's tests may run on a bench of their own.
			scope.Category, scope.HasCategory = "", false
		}
		if !covers(covered, scope) {
			runs = append(runs, record.Run{Scanner: scope.Scanner, Category: scope.Category})
		}
	}
	return runs
}

// untouched returns the lock files that have the same sum as in the ancestor.
func untouched(now, then map[string]string) map[string]bool {
	same := map[string]bool{}
	for name, sum := range now {
		same[path.Clean(name)] = sum == then[name]
	}
	return same
}

// carryVerdicts gives the findings that arrive in a target, or in its merge queue, the verdicts
// that they got in its proposals.
func (d *delivery) carryVerdicts(ctx context.Context, held *turn, kind int) error {
	if !held.row.HasProposals && !strings.HasPrefix(d.job.Proposal, api.OfMergeQueue) {
		return nil
	}
	carried, err := d.intakes[kind].Carry(ctx, held.proposed[kind], held.proposalsOf(d.job.TargetID))
	held.stale = held.stale || carried // The counts must take the verdicts in.
	return err
}
