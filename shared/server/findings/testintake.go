package findings

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
)

// A test's finding is written, triaged and judged like any other. What differs is the evidence.
// A scanner's finding closes when a scan lacks it. A test's closes only when the test has passed
// on every bench on which it failed.

// testIntake is the part of an [Intake] that only tests need.
type testIntake struct {
	outcomes outcomes
	summary  api.TestsSummary
	failed   []api.FailedTest
	flaky    map[string]*report // the tests that the result calls flaky

	// followed has the tests that have a finding or get one. Like the maps above, it is by fingerprint.
	followed map[string]*test
}

// test is what an intake knows of one test, and does to it.
type test struct {
	stored *stored // nil if it has no finding yet
	report *report // nil unless the result has a finding for it

	failure    *record.Order // of its failures on the scan's bench, if it is failing there
	elsewhere  bool          // it is failing on another bench
	flakyUntil time.Time
	// What it has done before on the scan's bench and source.
	passedBefore, failedBefore bool

	overruledBy *testRun // a pass on the scan's bench that follows the scan
	change      testChange
}

// Witnesses reads the results of other jobs. Passes are not stored, so only a result can show one.
type Witnesses interface {
	// Repeated returns the ids of the last jobs that the scan repeats: see [Scan.Repeats].
	Repeated(ctx context.Context) ([]string, error)
	// Cases returns a job and its cases, or nil if it has gone.
	Cases(ctx context.Context, jobID string) (*Scan, iter.Seq2[Entry, error], error)
}

// planTests is [Intake.Plan] for tests.
func (in *Intake) planTests(ctx context.Context) error {
	if !in.scan.HasTests {
		return nil
	}
	if in.scan.Witnesses != nil && in.scan.Additions == nil {
		for _, r := range in.tests.flaky {
			r.outcome, in.reports = flaked, append(in.reports, r)
		}
	}
	if err := in.loadTests(ctx); err != nil {
		return err
	}
	if in.scan.Witnesses != nil {
		if err := in.hearWitnesses(ctx); err != nil {
			return err
		}
	}
	for fingerprint, t := range in.tests.followed {
		in.decideTest(t, cmp.Or(in.tests.outcomes[fingerprint], api.TestAbsent))
	}
	return nil
}

// loadTests reads the findings whose runs are noted: the open ones, those that were fixed or flaky
// lately, and those that the result has a finding for.
func (in *Intake) loadTests(ctx context.Context) error {
	followed, run := in.tests.followed, in.scan.run("")
	var undecodable error
	reader := &Store{findings: in.findings, kind: in.kind, onLoad: func(f *stored, doc bson.Raw) {
		var mark testMark
		undecodable = cmp.Or(undecodable, doc.Lookup("tracking", "test").Unmarshal(&mark))
		t := &test{stored: f, flakyUntil: mark.FlakyUntil}
		t.change.known = mark.Since.Bench == run.Bench && run.Order.Follows(mark.Since.Order)
		for _, other := range mark.Failing {
			if f.open && other.Bench == run.Bench {
				t.failure = new(other.Order)
			}
			t.elsewhere = t.elsewhere || f.open && other.Bench != run.Bench
		}
		for _, other := range slices.Concat(mark.Failing, mark.Runs) {
			if other.repeats(run) {
				t.passedBefore = t.passedBefore || passes(other.Outcome)
				t.failedBefore = t.failedBefore || other.Outcome == api.TestFailed
			}
		}
		if followed[f.fingerprint] = t; f.open {
			in.open = append(in.open, f)
		}
	}}
	ofType := bson.M{"$eq": in.scan.Type}
	if in.scan.Type == "" {
		ofType = bson.M{"$exists": false}
	}
	if _, err := reader.load(ctx, byTarget, bson.M{
		"target_id": in.scan.TargetID, "tracking.scope.type": ofType,
		"$or": bson.A{
			bson.M{"tracking.state": api.StateOpen},
			bson.M{"tracking.changed_at": bson.M{"$gte": in.scan.EndedAt.Add(-api.FlakyLifetime)}},
		},
	}); err != nil {
		return err
	}
	var others []key
	for _, r := range in.reports {
		if followed[r.fingerprint] == nil {
			others = append(others, r.id)
		}
	}
	if _, err := loadBy(ctx, reader, byID, bson.M{}, "_id", others); err != nil {
		return err
	}
	for _, r := range in.reports {
		t := cmp.Or(followed[r.fingerprint], new(test))
		followed[r.fingerprint], t.report = t, r
		r.take(t.stored)
	}
	return undecodable
}

// hearWitnesses looks in other jobs' results for passes of the tests that have failed: in a later job,
// which overrules the failure, and in jobs on the same source, which make the test flaky.
func (in *Intake) hearWitnesses(ctx context.Context) error {
	failed, unsure := map[string]*test{}, map[string]*test{}
	for fingerprint, t := range in.tests.followed {
		if t.report != nil && t.report.outcome != flaked {
			failed[fingerprint] = t
			// Since an earlier failure on this source, the finding has noted every pass.
			if !t.passedBefore && (!t.failedBefore || t.failure == nil) {
				unsure[fingerprint] = t
			}
		}
	}
	for _, s := range in.scan.Past {
		if s.Scope == in.scan.BenchScope() && s.Whole.Order.Follows(in.scan.Order) && len(failed) > 0 {
			if err := in.passesIn(ctx, s.Whole.JobID, failed, func(_ string, t *test, pass *testRun) {
				t.overruledBy, t.change.witness = pass, pass
			}); err != nil {
				return err
			}
		}
	}
	if len(unsure) == 0 || !in.scan.Repeats(in.scan) { // Its source is not known.
		return nil
	}
	jobIDs, err := in.scan.Witnesses.Repeated(ctx)
	for _, id := range jobIDs {
		if err == nil && len(unsure) > 0 {
			err = in.passesIn(ctx, id, unsure, func(fingerprint string, t *test, pass *testRun) {
				t.passedBefore, t.change.witness = true, pass
				delete(unsure, fingerprint)
			})
		}
	}
	return err
}

// BenchScope returns the scope of the scan's tests.
func (s *Scan) BenchScope() Scope {
	return Scope{Scanner: api.TestScanner, Type: s.Type, HasType: true, Category: string(s.Bench), HasCategory: true}
}

// passesIn calls passed for each of the tests that has passed in a job.
func (in *Intake) passesIn(
	ctx context.Context, jobID string, tests map[string]*test, passed func(string, *test, *testRun),
) error {
	job, cases, err := in.scan.Witnesses.Cases(ctx, jobID)
	if job == nil || err != nil {
		return err
	}
	found := outcomes{}
	note := func(fingerprint string, outcome api.TestOutcome) {
		if tests[fingerprint] != nil {
			found.add(fingerprint, outcome)
		}
	}
	for entry, err := range cases {
		if err = cmp.Or(err, in.keep()); err != nil {
			return err
		}
		c, fault := readCase(entry.Finding)
		if fault != nil {
			continue
		}
		note(fingerprintOf(job.Type, c), c.Outcome)
		for _, group := range groupsOf(job.Type, c) {
			note(group, api.TestPassed)
		}
	}
	runs := map[api.TestOutcome]*testRun{
		api.TestPassed: new(job.run(api.TestPassed)), api.TestFlaky: new(job.run(api.TestFlaky)),
	}
	for fingerprint, outcome := range found {
		if passes(outcome) {
			passed(fingerprint, tests[fingerprint], runs[outcome])
		}
	}
	return nil
}

// decideTest works out what becomes of a test, short of closing it.
func (in *Intake) decideTest(t *test, outcome api.TestOutcome) {
	scan, f, r, c := in.scan, t.stored, t.report, &t.change
	c.outcome = outcome
	if outcome == api.TestFlaky || outcome == api.TestFailed && t.passedBefore || passes(outcome) && t.failedBefore {
		c.flakyUntil = scan.EndedAt.Add(api.FlakyLifetime)
	} else if r != nil && scan.Additions != nil {
		c.flakyUntil = scan.Additions.flakyUntil[r.place]
	}
	switch {
	case r == nil:
		return
	case r.outcome == flaked:
		r.write = f == nil
		return
	case f != nil && f.attempt.Value() == scan.AttemptID:
		r.outcome, c.outcome = f.outcome, "" // An intake that was interrupted has written it.
		return
	case f == nil:
		r.outcome, r.write = added, true
	case t.overruledBy != nil:
		r.outcome = seen
	case !f.open:
		r.outcome, r.write, c.begins = reopened, true, true
	default: // It keeps the message of the latest failure.
		r.outcome, r.write = seen, !f.seen.Value().Order.Follows(scan.Order)
	}
	if c.fails = t.overruledBy == nil; c.fails {
		c.order = scan.Order.Join(*cmp.Or(t.failure, &scan.Order))
	}
}

// finishTests is [Intake.Finish] for tests. It notes the run on those that [Intake.Write] has not written.
func (in *Intake) finishTests(ctx context.Context, mayClose bool) (closed int, _ error) {
	changes := map[testChange][]key{}
	for _, t := range in.tests.followed {
		c := t.change
		if t.report != nil && t.report.write || c.outcome == "" || c.outcome == api.TestAbsent && t.failure == nil {
			continue
		}
		// A failure that has no report is one that a proposal no longer adds.
		gone := passes(c.outcome) || c.outcome == api.TestFailed && t.report == nil
		c.clears = mayClose && gone && t.failure != nil && in.scan.Order.Follows(*t.failure)
		if c.closes = c.clears && !t.elsewhere; c.closes {
			closed++
		}
		changes[c] = append(changes[c], t.stored.id)
	}
	in.reports = append(in.reports, in.unproven()...)
	in.closed, in.Changed = closed, in.Changed || closed > 0
	for c, ids := range changes {
		update := bson.A{in.scan.stageOf(c, in.now())}
		if c.closes {
			update = append(update, mergeTracking(in.fixedFields()))
		}
		for some := range slices.Chunk(ids, chunk) {
			if err := in.keep(); err != nil {
				return 0, err
			}
			if err := in.updateMany(ctx, byID, in.unfenced(bson.M{"$in": some}), update); err != nil {
				return 0, err
			}
		}
	}
	return closed, nil
}

// unproven returns a report for each test that was failing on the scan's bench, and that the scan has
// skipped or lacks. They count as found, or a job could pass its gate by leaving a failing test out.
func (in *Intake) unproven() (reports []*report) {
	if in.tests == nil {
		return nil
	}
	for _, f := range in.open {
		t := in.tests.followed[f.fingerprint]
		leftOut := t.change.outcome == api.TestSkipped || t.change.outcome == api.TestAbsent
		if leftOut && t.failure != nil && !t.failure.Follows(in.scan.Order) {
			reports = append(reports, &report{traits: f.traits, id: f.id, partner: f, outcome: unproven})
		}
	}
	return reports
}

// BenchIsKnown reports whether a job of the target has succeeded with tests of the scan's type and bench.
func (s *Scan) BenchIsKnown() bool {
	bench := s.BenchScope()
	return slices.ContainsFunc(s.Past, func(p ScopeState) bool { return p.Scope == bench && !p.Since.IsZero() })
}

// knownFailures returns the target's tests that are failing on the scan's bench. If the target's
// tests have never run there, as when proposals have a bench of their own, it returns all that fail.
func (in *Intake) knownFailures() Baseline {
	hasRun := in.scan.BenchIsKnown()
	return slices.DeleteFunc(slices.Clone(in.open), func(f *stored) bool {
		return hasRun && in.tests.followed[f.fingerprint].failure == nil
	})
}
