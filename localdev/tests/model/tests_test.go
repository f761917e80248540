package model

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/werkbank-dev/werkbank/localdev/rig/servicetest"
	"github.com/werkbank-dev/werkbank/shared/api"
)

var suiteTests = []string{"a", "b"}

// suiteRun is one job of a suite. Jobs begin in the order of their numbers, and end in any.
type suiteRun struct {
	number        int
	bench, source string // the source is empty if it is not known
	succeeded     bool
	outcomes      map[string]api.TestOutcome // without the tests that it lacks
}

func (r suiteRun) passed(test string) bool {
	return r.outcomes[test] == api.TestPassed || r.outcomes[test] == api.TestFlaky
}

func (r suiteRun) failed(test string) bool { return r.outcomes[test] == api.TestFailed }

// suiteHistory is the runs that have ended.
type suiteHistory []suiteRun

// unmended reports whether a test has a failure after which no job that succeeded has passed it on that bench.
func (h suiteHistory) unmended(test string) bool {
	return slices.ContainsFunc(h, func(failure suiteRun) bool {
		return failure.failed(test) && !slices.ContainsFunc(h, func(r suiteRun) bool {
			return r.succeeded && r.passed(test) && r.bench == failure.bench && r.number > failure.number
		})
	})
}

// fresh reports whether no job has followed any of a test's failures on its bench.
func (h suiteHistory) fresh(test string) bool {
	return !slices.ContainsFunc(h, func(failure suiteRun) bool {
		return failure.failed(test) && slices.ContainsFunc(h, func(r suiteRun) bool {
			return r.bench == failure.bench && r.number > failure.number
		})
	})
}

// flaky reports whether a test was called so, or has passed and failed on one bench and one known source.
func (h suiteHistory) flaky(test string) bool {
	return slices.ContainsFunc(h, func(a suiteRun) bool {
		return a.outcomes[test] == api.TestFlaky || a.failed(test) && slices.ContainsFunc(h, func(b suiteRun) bool {
			return b.passed(test) && a.bench == b.bench && a.source == b.source && a.source != ""
		})
	})
}

func (h suiteHistory) inOrder() bool {
	return slices.IsSortedFunc(h, func(a, b suiteRun) int { return a.number - b.number })
}

func anySuiteRun(t *rapid.T, number int) suiteRun {
	r := suiteRun{
		number: number, bench: oneOf(t, "bench", "x", "x", "y"), source: oneOf(t, "source", "1", "1", "2", ""),
		succeeded: oneOf(t, "succeeded", true, true, true, false), outcomes: map[string]api.TestOutcome{},
	}
	for _, test := range suiteTests {
		outcome := oneOf(t, test, api.TestPassed, api.TestFailed, api.TestPassed, api.TestFailed,
			api.TestSkipped, api.TestFlaky, api.TestAbsent)
		if outcome != api.TestAbsent {
			r.outcomes[test] = outcome
		}
	}
	return r
}

func (r suiteRun) result() api.Result {
	result := api.Result{Status: api.StatusFailed, TestCases: []api.TestCase{}}
	if r.succeeded {
		result.Status = api.StatusSucceeded
	}
	for test, outcome := range r.outcomes {
		result.TestCases = append(result.TestCases, api.TestCase{Name: test, Outcome: outcome})
	}
	return result
}

// A failure is open until the test has passed on that bench, in whatever order the jobs end. If they
// end in order, it is open no longer than that. It is new at least until a later job has run there.
// All that holds too if each job is a push to one pull request. A target's test is flaky exactly if
// its history shows it.
func TestAFailureStaysOpenUntilAPassOnItsBench(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t)
	reached := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		target, proposal := rand.Text(), oneOf(t, "proposal", "", "", "pr/1")
		var runs []suiteRun
		var leases []api.Lease
		for number := range rapid.IntRange(2, 5).Draw(t, "jobs") {
			r := anySuiteRun(t, number)
			request := servicetest.Job(rand.Text(), r.bench)
			if request.Job.TargetID = target; r.source != "" {
				request.Job.Raw = fmt.Appendf(nil, `{"inputs":{"program":{"version":%q}}}`, r.source)
			}
			if proposal != "" {
				request.Job.ScannedFrom = &api.Origin{PullRequest: 1, Commit: hashOf(request.Job.ID)}
			}
			s.Enqueue(request)
			runs, leases = append(runs, r), append(leases, s.Lease(servicetest.Poll(r.bench)))
		}
		if rapid.Bool().Draw(t, "overtaking") {
			runs = rapid.Permutation(runs).Draw(t, "order of ends")
		}

		var history suiteHistory
		for _, r := range runs {
			_, err := s.Runner.Complete(t.Context(),
				api.CompleteRequest{LeaseRef: leases[r.number].Ref(), Result: r.result()})
			require.NoError(t, err)
			history = append(history, r)

			open, flaky := map[string]bool{}, map[string]bool{}
			for _, f := range s.Findings(api.FindingQuery{TargetID: target, Proposal: proposal, Kind: api.KindTest}) {
				open[f.RuleID], flaky[f.RuleID] = f.Tracking.State == api.StateOpen, f.Tracking.Test.FlakyUntil != nil
				if reached[string(f.Tracking.State)]++; flaky[f.RuleID] {
					reached["flaky"]++
				}
				if open[f.RuleID] && history.fresh(f.RuleID) {
					require.True(t, f.Tracking.Test.New, "%s is new after %+v", f.RuleID, history)
				}
			}
			for _, test := range suiteTests {
				if history.unmended(test) || history.inOrder() {
					require.Equal(t, history.unmended(test), open[test], "%s is open after %+v", test, history)
				}
				if proposal == "" {
					require.Equal(t, history.flaky(test), flaky[test], "%s is flaky after %+v", test, history)
				}
			}
		}
		if proposal != "" { // The first push's pipeline runs again, and passes.
			again := leases[0].Job
			again.ID, again.Executor, again.Raw = rand.Text(), "import", nil
			green := suiteRun{succeeded: true, outcomes: map[string]api.TestOutcome{"a": "passed", "b": "passed"}}
			_, err := s.Admin.Import(t.Context(), servicetest.Tenant,
				api.ImportRequest{Job: again, Result: green.result()})
			require.NoError(t, err)
		}
		gate, err := s.Admin.Gate(t.Context(), servicetest.Tenant,
			api.GateQuery{TargetID: target, Proposal: proposal, FailOn: api.SeverityCritical})
		require.NoError(t, err)
		if slices.ContainsFunc(suiteTests, history.unmended) {
			require.Equal(t, api.GateFail, gate.Outcome)
		}
	})
	require.Len(t, reached, 3, "failures must have been open, fixed and flaky: %v", reached)
}

// Pipelines may report a branch's commits in any order, and more than once. What counts on each bench is
// its last report of the newest commit that it has tested, however far ahead the other benches are.
func TestEachBenchIsJudgedByItsNewestCommit(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t)
	behind := 0
	rapid.Check(t, func(t *rapid.T) {
		target, newest, failing := rand.Text(), map[string]int{}, map[string]bool{}
		for report := range rapid.IntRange(3, 8).Draw(t, "reports") {
			bench, commit := oneOf(t, "bench", "x", "y", "z"), 1
			if report > 0 { // A commit older than all that have had a job would get no place in line.
				commit = rapid.IntRange(1, 5).Draw(t, "commit")
			}
			outcome := oneOf(t, "outcome", api.TestPassed, api.TestFailed)
			origin := api.Origin{Branch: "main", DefaultBranch: "main", Commit: hashOf(strconv.Itoa(commit))}
			for ancestor := commit - 1; ancestor > 0; ancestor-- {
				origin.Ancestors = append(origin.Ancestors, hashOf(strconv.Itoa(ancestor)))
			}
			s.Advance(time.Second)
			_, err := s.Admin.Import(t.Context(), servicetest.Tenant, api.ImportRequest{
				Job: api.Job{
					ID: rand.Text(), TargetID: target, Executor: "import", Labels: []string{bench},
					ScannedFrom: &origin,
				},
				Result: suiteRun{succeeded: true, outcomes: map[string]api.TestOutcome{"a": outcome}}.result(),
			})
			require.NoError(t, err)
			if commit >= newest[bench] {
				newest[bench], failing[bench] = commit, outcome == api.TestFailed
				if commit < max(newest["x"], newest["y"], newest["z"]) {
					behind++
				}
			}

			want := api.GatePass
			if failing["x"] || failing["y"] || failing["z"] {
				want = api.GateFail
			}
			gate, err := s.Admin.Gate(t.Context(), servicetest.Tenant,
				api.GateQuery{TargetID: target, FailOn: api.SeverityCritical})
			require.NoError(t, err)
			require.Equal(t, want, gate.Outcome)
		}
	})
	require.Positive(t, behind, "a bench must have reported behind another")
}
