package results

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/findings"
	"github.com/werkbank-dev/werkbank/shared/server/jobs"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
)

// maxProposalJobs is how many of a proposal's last jobs the gate reads.
const maxProposalJobs = 100

// proposal gathers the evidence of the proposal that the query names, from the jobs for the commit
// that was scanned last. If that commit lacks a scan which the target has, an earlier commit's is
// judged in its place. What an earlier commit added blocks too, until a scan has closed it.
func (g inquiry) proposal(ctx context.Context) (d dossier, _ error) {
	recent, err := g.jobs.OfProposal(ctx, g.q.TargetID, g.q.Proposal, maxProposalJobs)
	if err != nil || len(recent) == 0 {
		return d, err
	}
	target, err := g.read(ctx, g.q.TargetID)
	if err != nil {
		return d, err
	}
	own, err := g.read(ctx, g.proposalID(g.q.TargetID, g.q.Proposal))
	if err != nil {
		return d, err
	}
	d.origin = recent[0].Origin
	isEarlier := func(job *jobs.Scan) bool { return job.Origin.Commit != d.origin.Commit }
	head := slices.DeleteFunc(slices.Clone(recent), isEarlier)
	if len(head) == maxProposalJobs && d.origin.Commit != "" {
		d.obstruct(target.TargetID, reason(api.GateTooLarge, nil,
			fmt.Sprintf("the proposal has reached the limit of %d jobs for one commit", maxProposalJobs),
			"Ask about each job instead."))
	}
	judged := slices.DeleteFunc(lastOfEach(head, slices.Concat(target.Scopes, own.Scopes)), func(job *jobs.Scan) bool {
		silent := job.Status == api.StatusSucceeded && !job.Pending && job.Summary == nil
		return silent && len(target.scopesOf(job.Type)) == 0 // It is other work, such as a build.
	})
	if len(judged) > 0 {
		for _, job := range lastOfEach(recent, target.Scopes) {
			if isEarlier(job) && target.expects(job) {
				judged = append(judged, job)
			}
		}
		for i, job := range judged {
			if judged[i], err = g.jobs.Scan(ctx, job.JobID); err != nil {
				return d, err
			}
		}
		if err := g.addProposed(ctx, &d, &target, &own, judged, recent); err != nil {
			return d, err
		}
	}
	q := g.q
	q.TargetID = own.TargetID
	earlier, err := g.proposed.Of(q.Kind).OpenBlockers(ctx, q, g.now, d.counted...)
	d.blockers.Add(earlier)
	return d, err
}

// lastOfEach returns the last job of each type, the last to cover each of a type's categories, and the
// last on each bench on which its tests are known to run. The jobs are given newest first.
func lastOfEach(all []*jobs.Scan, known findings.Past) (last []*jobs.Scan) {
	types, categories := map[string]bool{}, map[[2]string]bool{}
	for _, job := range all {
		isLast := !types[job.Type]
		types[job.Type] = true
		covered := job.Result.Coverage
		if hasBench(known, job) {
			covered = append(slices.Clip(covered), api.Coverage{Category: string(job.Bench)})
		}
		for _, c := range covered {
			category := [2]string{job.Type, c.Category}
			isLast, categories[category] = isLast || !categories[category], true
		}
		if isLast {
			last = append(last, job)
		}
	}
	return last
}

// hasBench reports whether tests of the job's type are known to run on its bench.
func hasBench(known findings.Past, job *jobs.Scan) bool {
	bench := scanOf(job).BenchScope()
	return slices.ContainsFunc(known, func(s findings.ScopeState) bool { return s.Scope == bench })
}

// expects reports whether a target has scans of the job's type, and on its bench if it has tests.
func (r *row) expects(job *jobs.Scan) bool {
	return hasBench(r.Scopes, job) || !job.Result.HasTests && len(r.scopesOf(job.Type)) > 0
}

// proposedJob gathers the evidence of one job of a proposal.
func (g inquiry) proposedJob(ctx context.Context, job *jobs.Scan) (d dossier, _ error) {
	if g.q.Baseline != "" {
		return d, api.Invalidf("the job is of the proposal %s, which is compared with its target: leave out baseline",
			job.Proposal)
	}
	recent, err := g.jobs.OfProposal(ctx, job.TargetID, job.Proposal, maxProposalJobs)
	if err != nil {
		return d, err
	}
	target, err := g.read(ctx, job.TargetID)
	if err != nil {
		return d, err
	}
	own, err := g.read(ctx, g.proposalID(job.TargetID, job.Proposal))
	if err == nil {
		err = g.addProposed(ctx, &d, &target, &own, []*jobs.Scan{job}, recent)
	}
	return d, err
}

// addProposed adds the evidence of a proposal's jobs, of which the first has the commit to judge.
// Own is that proposal's row, and recent its last jobs.
func (g inquiry) addProposed(
	ctx context.Context, d *dossier, target, own *row, judged, recent []*jobs.Scan,
) (err error) {
	for _, job := range judged {
		e := evidence{target: job.TargetID, jobType: job.Type, job: job}
		expired := own.Proposal == nil || job.EndedAt.Before(own.Proposal.Since)
		if job.Status.Final() && !job.Pending {
			e.outdated = expired || target.disowns(job) || job.Summary != nil && job.Comparison == nil
		}
		if job.Comparison != nil && !e.outdated {
			e.missing = stillExpected(job.Comparison.Missing, target.scopesOf(job.Type))
			if err := g.addComparison(ctx, d, job); err != nil {
				return err
			}
		}
		d.evidence = append(d.evidence, e)
		d.scannerRan = d.scannerRan || slices.Contains(scannersOf(job), g.q.Scanner)
	}
	d.notes = append(d.notes, unscanned(target, judged[0], recent)...)
	if g.q.Scanner != "" && !d.scannerRan {
		d.scannerRan, err = g.hasRun(ctx, target, g.q.Scanner)
	}
	return err
}

func (g inquiry) addComparison(ctx context.Context, d *dossier, job *jobs.Scan) error {
	c, proposed := job.Comparison, g.proposed.Of(g.q.Kind)
	added, err := proposed.FoundBlockers(ctx, g.q, job.Found, g.now, d.counted...)
	if err != nil {
		return err
	}
	shared, err := g.findings.Of(g.q.Kind).FoundBlockers(ctx, g.q, c.Shared, g.now, d.counted...)
	d.counted = append(d.counted, job.Found, c.Shared)
	if added.Partial || shared.Partial {
		d.obstruct(job.TargetID, reason(api.GateTooLarge, job, "not all that the job found is on record",
			"Scan again, or leave some paths out."))
	}
	d.blockers.Add(added)
	d.blockers.Add(shared)
	d.inherited.Add(proposed.Listed(c.Inherited, false))
	d.suppressed.Add(proposed.Listed(job.Found, true))
	if note := comparedWith(job); !slices.Contains(d.notes, note) {
		d.notes = append(d.notes, note)
	}
	return err
}

// stillExpected leaves out the runs that have been retired from the target.
func stillExpected(runs []record.Run, scopes findings.Past) []record.Run {
	return slices.DeleteFunc(slices.Clone(runs), func(run record.Run) bool {
		return !slices.ContainsFunc(scopes, func(s findings.ScopeState) bool {
			return s.Scope.Scanner == run.Scanner && (s.Scope.Category == run.Category || run.Category == "")
		})
	})
}

// comparedWith says what a job's result was compared with.
func comparedWith(job *jobs.Scan) string {
	scan := fmt.Sprintf("The %s scan of %s", cmp.Or(job.Type, "untyped"), job.Proposal)
	switch c := job.Comparison; c.Basis {
	case record.BasisAncestor:
		return fmt.Sprintf("%s was compared with the target at the commit %.12s.", scan, c.Commit)
	case record.BasisLatest:
		return scan + " was compared with the target's latest scan, since no complete scan of an ancestor is known."
	case record.BasisUnscanned:
		return scan + " is judged on all that it found, since the target has no scan of that type."
	default:
		return scan + " is judged on all that it found, and changes nothing in the target."
	}
}

// unscanned names the types and benches that scan a target, and have had no job for this job's commit.
func unscanned(target *row, job *jobs.Scan, recent []*jobs.Scan) (notes []string) {
	for _, s := range target.Scopes {
		scanned := func(other *jobs.Scan) bool {
			return other.Type == s.Scope.Type && other.Origin.Commit == job.Origin.Commit
		}
		tested := func(other *jobs.Scan) bool { return scanned(other) && string(other.Bench) == s.Scope.Category }
		switch {
		case s.Since.IsZero():
		case !scanned(job) && !slices.ContainsFunc(recent, scanned):
			notes = append(notes, fmt.Sprintf("The type %q scans the target, but has not scanned %s.",
				s.Scope.Type, job.Proposal))
		case s.Scope.Scanner == api.TestScanner && !tested(job) && !slices.ContainsFunc(recent, tested):
			notes = append(notes, fmt.Sprintf(
				"The type %q tests the target on the bench %q, but has not tested %s there.",
				s.Scope.Type, s.Scope.Category, job.Proposal))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(notes)))
}
