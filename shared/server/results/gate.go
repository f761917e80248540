package results

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/findings"
	"github.com/werkbank-dev/werkbank/shared/server/jobs"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
	"github.com/werkbank-dev/werkbank/shared/server/spec"
)

// Gate answers a query. It gathers the evidence, and [judge] has the rule. Retention
// is how long ended jobs are kept, or zero for ever.
func (t *Targets) Gate(ctx context.Context, q api.GateQuery, retention time.Duration, now time.Time) (api.Gate, error) {
	g := inquiry{Targets: t, q: q, now: now}
	if retention > 0 {
		g.keptSince = now.Add(-retention)
	}
	if q.Baseline != "" {
		if _, err := t.existing(ctx, q.Baseline, now); err != nil {
			return api.Gate{}, err
		}
	}
	var found dossier
	var err error
	switch {
	case q.JobID != "":
		found, err = g.job(ctx)
	case q.Proposal != "":
		if _, err = t.existingProposal(ctx, q.TargetID, q.Proposal); err == nil {
			found, err = g.proposal(ctx)
		}
	case q.TargetID != "":
		found, err = g.target(ctx, q.TargetID)
	default:
		found, err = g.everyTarget(ctx)
	}
	if err != nil {
		return api.Gate{}, err
	}
	if q.Scanner != "" && !found.scannerRan {
		return api.Gate{}, api.Invalidf("scanner names %q, which has never run here; the name must match exactly",
			q.Scanner)
	}

	gate := judge(found.evidence, found.obstacles, found.blockers.Count)
	gate.Scans = append([]api.GateScan{}, gate.Scans[:min(len(gate.Scans), api.MaxGateItems)]...)
	gate.Reasons = append([]api.GateReason{}, gate.Reasons[:min(len(gate.Reasons), api.MaxGateItems)]...)
	gate.Notes = found.notes[:min(len(found.notes), api.MaxGateItems)]
	if gate.Blocking, err = found.blockers.Worst(ctx, t.Pasts, now); err != nil || len(found.notes) == 0 {
		return gate, err
	}
	if gate.Inherited, err = found.inherited.Worst(ctx, t.Pasts, now); err == nil {
		gate.Suppressed, err = found.suppressed.Worst(ctx, t.Pasts, now)
	}
	return gate, err
}

// inquiry is the gathering of evidence for one query.
type inquiry struct {
	*Targets
	q              api.GateQuery
	now, keptSince time.Time
}

// dossier is what an inquiry has gathered.
type dossier struct {
	evidence   []evidence
	blockers   findings.Blockers
	obstacles  []api.GateReason // that kept it from gathering everything
	scannerRan bool             // the one that the query names

	// For a proposal. See [api.Gate].
	origin                api.Origin // of its last job
	notes                 []string
	inherited, suppressed findings.Blockers
	counted               []findings.Found // in blockers; one test can fail in several jobs
}

func (d *dossier) obstruct(target string, r *api.GateReason) {
	r.TargetID = target
	d.obstacles = append(d.obstacles, *r)
}

// job gathers the evidence of one job's own result.
func (g inquiry) job(ctx context.Context) (d dossier, _ error) {
	job, err := g.jobs.Scan(ctx, g.q.JobID)
	if err != nil {
		return d, err
	}
	if g.q.TargetID != "" && g.q.TargetID != job.TargetID || g.q.Baseline == job.TargetID {
		return d, api.Invalidf("the job is of the target %q: target_id must be that, and baseline another",
			job.TargetID)
	}
	if job.Proposal != "" {
		return g.proposedJob(ctx, job)
	}
	if d.blockers, err = g.findings.Of(g.q.Kind).FoundBlockers(ctx, g.q, job.Found, g.now); err != nil {
		return d, err
	}
	r, err := g.read(ctx, job.TargetID)
	if err != nil {
		return d, err
	}
	s := job.Summary
	unlisted := s != nil && !job.Pending && len(job.Found) == 0 && s.New+s.Seen+s.Reopened > 0
	dropped := job.Status.Final() && r.disowns(job)
	d.evidence = []evidence{{
		target: job.TargetID, jobType: job.Type, job: job, scopes: r.scopesOf(job.Type), outdated: dropped || unlisted,
	}}
	// A category that an earlier job left incomplete says nothing of this job.
	for i, s := range d.evidence[0].scopes {
		if s.Broken.JobID != job.JobID {
			d.evidence[0].scopes[i].Broken = findings.Sighting{}
		}
	}
	if d.blockers.Partial && !dropped {
		d.obstruct(job.TargetID, reason(api.GateTooLarge, job, "not all that the job found is on record",
			"Judge its target instead."))
	}
	if g.q.Scanner != "" {
		d.scannerRan, err = g.hasRun(ctx, &r, g.q.Scanner)
	}
	return d, err
}

// target gathers the evidence of a target. Its jobs and its findings cannot be read at
// one moment, so if a result was stored in between, it starts again.
func (g inquiry) target(ctx context.Context, id string) (d dossier, _ error) {
	r, err := g.read(ctx, id)
	for range 3 {
		before := r
		if err == nil {
			d, err = g.targetAt(ctx, &before)
		}
		if err == nil {
			r, err = g.read(ctx, id)
		}
		if err != nil || r.Turn.Fence == before.Turn.Fence && r.DeletedAt.Equal(before.DeletedAt) {
			return d, err
		}
	}
	d.obstruct(id, reason(api.GatePending, nil, "results of the target keep being stored", "Ask again in a moment."))
	return d, nil
}

func (g inquiry) targetAt(ctx context.Context, r *row) (d dossier, _ error) {
	types, err := g.typesOf(ctx, r)
	if err != nil {
		return d, err
	}
	if len(types) > api.MaxScopes || len(r.Scopes) >= api.MaxScopes {
		d.obstruct(r.TargetID, reason(api.GateTooLarge, nil,
			fmt.Sprintf("the target has reached the limit of %d types of job, or of scanners and categories",
				api.MaxScopes),
			"End some with `werkbank targets retire`, or split the target."))
	}
	for _, jobType := range types {
		e, counts, err := g.evidenceOf(ctx, r, jobType, nil)
		if err != nil {
			return d, err
		} else if !counts {
			continue
		}
		d.evidence = append(d.evidence, e)
		// A job on one bench says nothing of another, so the last job of each must be complete.
		for _, s := range e.scopes {
			bench := record.Bench(s.Scope.Category)
			if e.job == nil || s.Scope.Scanner != api.TestScanner || !s.Scope.HasCategory || bench == e.job.Bench {
				continue
			}
			other, _, err := g.evidenceOf(ctx, r, jobType, &bench)
			if err != nil {
				return d, err
			}
			other.scopes = findings.Past{s}
			d.evidence = append(d.evidence, other)
		}
	}
	if r.Deleting {
		return d, nil
	}
	q := g.q
	q.TargetID = r.TargetID
	if d.blockers, err = g.findings.Of(q.Kind).OpenBlockers(ctx, q, g.now); err == nil && q.Scanner != "" {
		d.scannerRan, err = g.hasRun(ctx, r, q.Scanner)
	}
	return d, err
}

// evidenceOf returns the evidence of a type of job, on one bench or on any, and whether the type counts as a scan.
func (g inquiry) evidenceOf(
	ctx context.Context, r *row, jobType string, bench *record.Bench,
) (e evidence, counts bool, err error) {
	latest := func(c jobs.Condition) (*jobs.Scan, error) {
		if bench != nil {
			c = c.OnBench(*bench, jobType)
		}
		return g.jobs.Latest(ctx, r.TargetID, jobType, c, g.now)
	}
	e = evidence{target: r.TargetID, jobType: jobType, scopes: r.scopesOf(jobType)}
	uses := func(s findings.ScopeState) bool { return s.Scope.Scanner == g.q.Scanner }
	if g.q.Scanner != "" && len(e.scopes) > 0 && !slices.ContainsFunc(e.scopes, uses) {
		return e, false, nil
	}
	if e.job, err = latest(jobs.AnyState); e.job == nil {
		return e, len(e.scopes) > 0, err
	}
	ended := e.job
	if !e.job.Status.Final() {
		if e.before, err = latest(jobs.Ended); err != nil {
			return e, false, err
		}
		ended = e.before
	}
	// Retention deletes a job some time after it ended, which was after it became due. So
	// if this one was last in line only before that time, a later one may be gone.
	deleted := ended != nil && r.disowns(ended)
	if gone := deleted || ended != nil && ended.LastInLineAt().Before(g.keptSince); gone && ended == e.job {
		e.outdated = true
	} else if gone {
		e.before = nil
	}

	switch {
	case len(e.scopes) > 0:
		return e, true, nil
	case deleted && ended == e.job, !e.job.Order.CreatedAt.After(r.retiredAt(jobType)) && !e.job.Pending:
		return e, false, nil
	case e.job.Pending || e.job.Summary != nil:
		return e, true, nil
	}
	// It has never given a report. If it has also succeeded without one, it is other work.
	other, err := latest(jobs.SucceededWithoutReport)
	return e, other == nil || !other.EndedAt.After(r.DeletedAt), err
}

// everyTarget gathers the evidence of all of the tenant's targets.
func (g inquiry) everyTarget(ctx context.Context) (all dossier, _ error) {
	ids, err := g.jobs.Targets(ctx, "", api.MaxGateTargets+1)
	if err != nil {
		return all, err
	}
	rows, err := mongodb.Collect[row](ctx)(g.rows.Find(ctx, bson.M{"tenant": g.tenant, "listed": true},
		options.Find().SetHint(byTenant.Keys).SetProjection(mongodb.Keys("target_id")).SetLimit(api.MaxGateTargets+1)))
	if err != nil {
		return all, err
	}
	for _, r := range rows {
		ids = append(ids, r.TargetID)
	}
	if ids = slices.Compact(slices.Sorted(slices.Values(ids))); len(ids) > api.MaxGateTargets {
		return all, api.Errorf(api.CodeTooLarge,
			"the tenant has more than %d targets, too many to judge at once; name one with target_id",
			api.MaxGateTargets)
	}

	each := make([]dossier, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(spec.MongoPoolSize)
	for i, id := range ids {
		group.Go(func() (err error) {
			each[i], err = g.target(ctx, id)
			return err
		})
	}
	err = group.Wait()
	for _, d := range each {
		all.evidence, all.obstacles = append(all.evidence, d.evidence...), append(all.obstacles, d.obstacles...)
		all.scannerRan = all.scannerRan || d.scannerRan
		all.blockers.Add(d.blockers)
	}
	return all, err
}
