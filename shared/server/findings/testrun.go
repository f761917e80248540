package findings

import (
	"cmp"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// testMark is the stored form of [api.TestTracking].
type testMark struct {
	Since      testRun   `bson:"since"`
	New        bool      `bson:"new"`
	FlakyUntil time.Time `bson:"flaky_until,omitempty"`
	// Failing has one run for each bench. Its order is the join of the failures there.
	Failing []testRun `bson:"failing"`
	Runs    []testRun `bson:"runs"` // in the order in which they were stored
}

// testRun is the stored form of [api.TestRun].
type testRun struct {
	Outcome  api.TestOutcome `bson:"outcome"`
	Sighting `bson:",inline"`
	Bench    record.Bench `bson:"bench"`
	Inputs   string       `bson:"inputs,omitempty"`
	Dirty    bool         `bson:"dirty,omitempty"`
}

func (s *Scan) run(outcome api.TestOutcome) testRun {
	return testRun{Outcome: outcome, Sighting: s.Sighting, Bench: s.Bench, Inputs: s.Inputs, Dirty: s.Origin.Dirty}
}

// Repeats reports whether two scans ran on one bench and one known source.
func (s *Scan) Repeats(other *Scan) bool { return s.run("").repeats(other.run("")) }

func (r testRun) repeats(other testRun) bool {
	return r.Bench == other.Bench && (r.Inputs != "" && r.Inputs == other.Inputs ||
		r.Commit != "" && r.Commit == other.Commit && !r.Dirty && !other.Dirty)
}

func (r testRun) view() api.TestRun {
	return api.TestRun{Outcome: r.Outcome, JobID: r.JobID, At: r.EndedAt, Commit: r.Commit, Labels: r.Bench.Labels()}
}

func viewRuns(runs []testRun) []api.TestRun {
	inLine := func(a, b testRun) int { return cmp.Or(a.Order.CompareDue(b.Order), a.EndedAt.Compare(b.EndedAt)) }
	views := make([]api.TestRun, len(runs))
	for i, r := range slices.SortedStableFunc(slices.Values(runs), inLine) {
		views[i] = r.view()
	}
	return views
}

func (m *testMark) view(state api.State, now time.Time) *api.TestTracking {
	if m == nil {
		return nil
	}
	view := &api.TestTracking{Since: m.Since.view(), Failing: []api.TestRun{}, Runs: viewRuns(m.Runs)}
	if state == api.StateOpen { // A retirement closes a finding, and leaves these as they are.
		view.New, view.Failing = m.New, viewRuns(m.Failing)
	}
	if m.FlakyUntil.After(now) {
		view.FlakyUntil = &m.FlakyUntil
	}
	return view
}

// testChange is what a scan does to a test's [testMark]. Tests with equal changes share one update.
type testChange struct {
	outcome    api.TestOutcome
	witness    *testRun // another job's pass, which is among the last runs from now on
	flakyUntil time.Time

	known  bool         // the scan follows the run with which the test began to fail, on that bench
	begins bool         // the test was not failing on any bench
	fails  bool         // it is failing on the scan's bench from now on,
	order  record.Order // and only a scan that follows this can change that
	clears bool         // it no longer fails on the scan's bench
	closes bool         // nor on any other
}

// firstMark returns the mark of a test that has no finding yet.
func (s *Scan) firstMark(c testChange) *testMark {
	m := &testMark{Since: s.run(c.outcome), New: c.fails, FlakyUntil: c.flakyUntil, Runs: s.runsOf(c)}
	m.Failing = s.failingOf(c)
	return m
}

func (s *Scan) runsOf(c testChange) []testRun {
	if c.witness != nil {
		return []testRun{*c.witness, s.run(c.outcome)}
	}
	return []testRun{s.run(c.outcome)}
}

func (s *Scan) failingOf(c testChange) []testRun {
	if !c.fails {
		return []testRun{}
	}
	failure := s.run(c.outcome)
	failure.Order = c.order
	return []testRun{failure}
}

// lastOf is an expression for the last n items of two lists.
func lastOf(n int, first, second bson.M) bson.M {
	return bson.M{"$slice": bson.A{bson.M{"$concatArrays": bson.A{first, second}}, -n}}
}

// stageOf returns the stage of an update that makes a change. To run it twice does no harm.
func (s *Scan) stageOf(c testChange, now time.Time) bson.M {
	const mark = "tracking.test."
	without := func(list string, unwanted bson.M) bson.M {
		return bson.M{"$filter": bson.M{"input": "$" + mark + list, "cond": bson.M{"$not": bson.A{unwanted}}}}
	}
	run, runs := s.run(c.outcome), mongodb.Literal(s.runsOf(c))
	earlier := without("runs", bson.M{"$in": bson.A{"$$this", runs}})
	set := bson.M{mark + "runs": lastOf(api.MaxTestRuns, earlier, runs)}
	if c.known {
		set[mark+"new"] = false
	}
	failing := mongodb.Literal(s.failingOf(c))
	if c.begins {
		set[mark+"since"], set[mark+"new"], set[mark+"failing"] = mongodb.Literal(run), true, failing
	} else if c.fails || c.clears {
		elsewhere := without("failing", bson.M{"$eq": bson.A{"$$this.bench", mongodb.Literal(s.Bench)}})
		set[mark+"failing"] = lastOf(api.MaxScopes, elsewhere, failing)
	}
	if !c.flakyUntil.IsZero() {
		set[mark+"flaky_until"] = bson.M{"$max": bson.A{"$" + mark + "flaky_until", c.flakyUntil}}
		set["tracking.changed_at"] = now
	}
	return bson.M{"$set": set}
}
