package results_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	st "github.com/werkbank-dev/werkbank/localdev/rig/servicetest"
	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/spec"
)

// suite returns the result of a job whose cases are written as "a:passed b:failed".
func suite(status api.Status, cases string) string {
	var list []string
	for c := range strings.FieldsSeq(cases) {
		name, outcome, _ := strings.Cut(c, ":")
		list = append(list, fmt.Sprintf(`{"name":%q,"outcome":%q,"message":"%s broke"}`, name, outcome, name))
	}
	return fmt.Sprintf(`{"status":%q,"test_cases":[%s]}`, status, strings.Join(list, ","))
}

type jobOption = func(*api.EnqueueRequest)

func on(labels ...string) jobOption { return func(r *api.EnqueueRequest) { r.Job.Labels = labels } }

func beginTests(s *st.Service, options ...jobOption) api.Lease {
	request := st.Job(rand.Text())
	request.Job.TargetID, request.Job.Type = "shop", "scan"
	for _, option := range options {
		option(&request)
	}
	s.Enqueue(request)
	return s.Lease(st.Poll(request.Job.Labels...))
}

// runTests runs a job that succeeds, and returns the query for its gate.
func runTests(s *st.Service, cases string, options ...jobOption) api.GateQuery {
	lease := beginTests(s, options...)
	s.Complete(lease, suite(api.StatusSucceeded, cases))
	return api.GateQuery{JobID: lease.Job.ID, FailOn: api.SeverityCritical}
}

func testsOf(s *st.Service, proposal string) []api.Finding {
	return s.Findings(api.FindingQuery{TargetID: "shop", Proposal: proposal, Kind: api.KindTest})
}

// standings sums up each test that has a finding, as "a open new flaky".
func standings(found []api.Finding) string {
	var all []string
	for _, f := range found {
		words := f.RuleID + " " + string(f.Tracking.State)
		if f.Tracking.Test.New {
			words += " new"
		}
		if f.Tracking.Test.FlakyUntil != nil {
			words += " flaky"
		}
		all = append(all, words)
	}
	slices.Sort(all)
	return strings.Join(all, ", ")
}

func TestOnlyAPassClosesAFailure(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	first := runTests(s, "a:failed b:passed c:skipped", from(onMain("1")))
	assert.Equal(t, "fail", ask(t, s, first))
	assert.Equal(t, "a open new", standings(testsOf(s, "")))
	record, failure := s.Record(first.JobID), testsOf(s, "")[0]
	assert.Equal(t, &api.TestsSummary{Passed: 1, Failed: 1, Skipped: 1}, record.TestsSummary)
	assert.Equal(t, []api.FailedTest{{ID: failure.Tracking.ID, Name: "a", Message: "a broke"}}, record.FailedTests)
	assert.Equal(t, 1, count(t, s, spec.TestFindingsCollection, bson.M{}))
	assert.Zero(t, count(t, s, spec.FindingsCollection, bson.M{})+count(t, s, spec.DASTFindingsCollection, bson.M{}))

	for _, cases := range []string{
		"a:skipped b:passed", "b:passed", "a:passed a:failed", "a:passed a:skipped b:passed",
	} {
		assert.Equal(t, "fail", ask(t, s, runTests(s, cases)), cases)
		assert.Equal(t, "fail", ask(t, s, target("shop")), cases)
	}
	s.Complete(beginTests(s), suite(api.StatusFailed, "a:passed"))
	s.Complete(beginTests(s), suite(api.StatusSucceeded, "a:passed b:nonsense"))
	assert.Equal(t, "a open", standings(testsOf(s, "")), "neither a failed job nor a rejected case closes anything")

	last := runTests(s, "a:passed", from(onMain("2", "1")))
	assert.Equal(t, []string{"pass", "pass"}, []string{ask(t, s, last), ask(t, s, target("shop"))})
	assert.Equal(t, 1, s.Record(last.JobID).FindingsSummary.Fixed)
	fixed := testsOf(s, "")[0].Tracking
	assert.Equal(t, []string{sum("1"), sum("2")}, []string{fixed.Test.Since.Commit, fixed.FixedCommit})
	var runs []api.TestOutcome
	for _, run := range fixed.Test.Runs {
		runs = append(runs, run.Outcome)
	}
	assert.Equal(t, "[failed skipped absent failed skipped passed passed passed]", fmt.Sprint(runs))

	runTests(s, "a:failed", from(onMain("3", "2")))
	assert.Equal(t, "a open new", standings(s.Findings(api.FindingQuery{Kind: api.KindTest, New: true})))
	assert.Equal(t, sum("3"), testsOf(s, "")[0].Tracking.Test.Since.Commit)
}

func TestAFailureOfASuiteOrClassClosesWhenOneOfItsTestsPasses(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	run := func(cases string) string {
		s.Complete(beginTests(s), `{"status":"succeeded","test_cases":[`+cases+`]}`)
		return standings(testsOf(s, ""))
	}
	const green = `{"suite":"s","class":"C","name":"a","outcome":"passed"}`
	assert.Equal(t, "s > C open new, s > D open new, s open new", run(green+`,{"suite":"s","outcome":"failed"},
		{"suite":"s","class":"C","outcome":"failed"},{"suite":"s","class":"D","outcome":"failed"}`))
	assert.Equal(t, "s > C fixed, s > D open, s fixed",
		run(green+`,{"suite":"s","class":"D","name":"a","outcome":"skipped"}`))
}

func TestASuiteThatRunsNothingProvesNothing(t *testing.T) {
	t.Parallel()
	for result, want := range map[string]string{
		suite(api.StatusSucceeded, "a:flaky"):             "pass",
		suite(api.StatusSucceeded, ""):                    "unknown no_coverage",
		suite(api.StatusSucceeded, "a:skipped b:skipped"): "unknown no_coverage",
		suite(api.StatusSucceeded, "a:passed :passed"):    "unknown incomplete",
		suite(api.StatusFailed, "a:passed"):               "unknown not_succeeded",
		`{"status":"succeeded"}`:                          "unknown no_coverage",
		whole():                                           "unknown scanner_missing",
	} {
		s := st.Start(t)
		runTests(s, "a:passed")
		lease := beginTests(s)
		s.Complete(lease, result)
		assert.Equal(t, want, ask(t, s, api.GateQuery{JobID: lease.Job.ID}), result)
		assert.Equal(t, want, ask(t, s, target("shop")), result)
	}
}

func TestEachBenchAnswersForItself(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	source := from(onMain("1"))
	runTests(s, "a:failed", on("plc", "S7"), source)
	assert.Equal(t, "pass", ask(t, s, runTests(s, "a:passed", on("twincat"), source)))
	assert.Equal(t, "a open new", standings(testsOf(s, "")), "that is not flaky either")
	assert.Equal(t, "fail", ask(t, s, target("shop")))

	runTests(s, "a:failed", on("twincat"))
	runTests(s, "a:passed", on("s7", "plc"))
	failing := testsOf(s, "")[0].Tracking.Test.Failing
	require.Len(t, failing, 1)
	assert.Equal(t, []string{"twincat"}, failing[0].Labels)
	runTests(s, "a:passed", on("twincat"))
	assert.Equal(t, "pass", ask(t, s, target("shop")))

	s.Complete(beginTests(s, on("plc", "s7")), `{"status":"failed"}`)
	runTests(s, "a:passed", on("twincat"))
	assert.Equal(t, "unknown not_succeeded", ask(t, s, target("shop")), "one bench could not run")
}

func TestASlowBenchCountsThoughAnotherHasGoneOn(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	report := func(bench string, origin api.Origin, cases string, flaws ...string) (proposal string) {
		s.Advance(time.Second)
		request := importFrom(origin, suite(api.StatusSucceeded, cases))
		request.Result.Raw = fmt.Appendf(nil, `{"scanned":["gosec"],"findings":[%s],%s`,
			strings.Join(flaws, ","), request.Result.Raw[1:])
		request.Job.Labels = []string{bench}
		_, err := s.Admin.Import(t.Context(), st.Tenant, request)
		require.NoError(t, err)
		return s.Record(request.Job.ID).Proposal
	}
	flaw := func(name string) string { return `{"scanner":"gosec","severity":"high","fingerprint":"` + name + `"}` }
	open := func() []string {
		return fingerprintsOf(s.Findings(api.FindingQuery{TargetID: "shop", State: api.StateOpen}))
	}
	// The clones are shallow, so only the order of the quick bench's jobs shows that of the commits.
	report("quick", onMain("1"), "a:passed")
	report("quick", onMain("2"), "a:passed", flaw("mended"))
	report("quick", onMain("3"), "a:passed")
	report("quick", onMain("4"), "a:passed")
	assert.Empty(t, report("slow", onMain("2"), "a:failed", flaw("mended"), flaw("gone since")))
	assert.Equal(t, "fail", ask(t, s, target("shop")))
	assert.Empty(t, open(), "a scan of older source opens nothing")

	assert.Equal(t, "commit/"+sum("1"), report("slow", onMain("1"), "a:passed"), "its own bench has gone on")
	assert.Equal(t, "commit/"+sum("3"), report("quick", onMain("3"), "a:failed"))
	assert.Empty(t, report("slow", onMain("3"), "a:passed"))
	assert.Equal(t, "pass", ask(t, s, target("shop")))

	report("quick", onMain("5"), "a:passed", flaw("new"))
	s.Advance(time.Second)
	beginTests(s, on("quick"), from(onMain("6")))
	assert.Empty(t, report("slow", onMain("4"), "a:passed"))
	assert.Equal(t, []string{"new"}, open(), "nor does it close anything, though the newest job has not ended")
}

func TestALatePassClosesAFailureOfAJobThatWaitedForItsBench(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	waiting := st.Job("waiting", "slow")
	waiting.Job.TargetID, waiting.Job.Type, waiting.Job.ScannedFrom = "shop", "scan", new(onMain("1"))
	s.Enqueue(waiting)
	for _, commit := range []string{"2", "3"} {
		s.Advance(time.Second)
		runTests(s, "a:passed", on("quick"), from(onMain(commit)))
	}
	s.Advance(time.Second)
	s.Complete(s.Lease(st.Poll("slow")), suite(api.StatusSucceeded, "a:failed"))
	runTests(s, "a:passed", on("slow"), from(onMain("2")))
	assert.Equal(t, "pass", ask(t, s, target("shop")))
}

func TestABenchWhoseJobsHaveAllFailedProvesNothing(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	s.Complete(beginTests(s, on("s7")), suite(api.StatusFailed, "a:passed"))
	runTests(s, "a:passed", on("twincat"))
	assert.Equal(t, "unknown not_succeeded", ask(t, s, target("shop")))
	runTests(s, "a:passed", on("s7"))
	assert.Equal(t, "pass", ask(t, s, target("shop")))
}

func TestRunsThatEndOutOfOrder(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ older, newer, want, olderGate string }{
		{"a:passed", "a:failed", "a open new", "pass"},
		{"b:passed", "a:failed", "a open new", "pass"},
		{"a:failed", "a:passed", "a fixed", "fail"},
		{"a:failed", "a:skipped b:passed", "a open new", "fail"},
	} {
		s := st.Start(t)
		older := beginTests(s)
		runTests(s, tt.newer)
		s.Advance(time.Second)
		s.Complete(older, suite(api.StatusSucceeded, tt.older))
		assert.Equal(t, tt.want, standings(testsOf(s, "")), tt)
		assert.Equal(t, tt.olderGate, ask(t, s, api.GateQuery{JobID: older.Job.ID}), tt)
		assert.Equal(t, older.Job.ID, testsOf(s, "")[0].Tracking.Test.Runs[0].JobID, tt)
		counts := list(t, s)[0]
		assert.Equal(t, 1, counts.Fixed+counts.Open.Unrated, tt)
	}
}

func TestWhatIsFlaky(t *testing.T) {
	t.Parallel()
	dirty := onMain("1")
	dirty.Dirty = true
	inputs := func(version string) jobOption {
		return func(r *api.EnqueueRequest) { r.Job.Raw = fmt.Appendf(nil, `{"inputs":%s}`, version) }
	}
	for name, tt := range map[string]struct {
		first, second jobOption
		flaky         bool
	}{
		"one clean commit": {from(onMain("1")), from(onMain("1")), true},
		"equal inputs":     {inputs(`{"a":{"v":1},"b":{"v":2}}`), inputs(`{"b":{"v":2},"a":{"v":1}}`), true},
		"two commits":      {from(onMain("1")), from(onMain("2", "1")), false},
		"a dirty tree":     {from(onMain("1")), from(dirty), false},
		"other inputs":     {inputs(`{"a":{"v":1}}`), inputs(`{"a":{"v":2}}`), false},
		"empty inputs":     {inputs(`{}`), inputs(`{}`), false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := st.Start(t)
			runTests(s, "a:passed b:failed c:skipped d:failed", tt.first)
			runTests(s, "e:passed", tt.first)
			assert.Equal(t, "fail", ask(t, s, runTests(s, "a:failed b:passed c:failed d:failed", tt.second)))
			want := "a open new flaky, b fixed flaky, c open new, d open"
			if !tt.flaky {
				want = strings.ReplaceAll(want, " flaky", "")
			}
			assert.Equal(t, want, standings(testsOf(s, "")))
		})
	}
}

func TestAFlakyLabelAndAQuarantineLapse(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	runTests(s, "b:failed c:failed")
	job := runTests(s, "a:flaky b:flaky c:failed")
	assert.Equal(t, &api.FindingsSummary{Seen: 1, Fixed: 1}, s.Record(job.JobID).FindingsSummary)
	flaky := api.FindingQuery{Kind: api.KindTest, Flaky: true}
	assert.Equal(t, "a fixed flaky, b fixed flaky", standings(s.Findings(flaky)))
	assert.Equal(t, 2, list(t, s)[0].Fixed)

	until := s.Now().Add(time.Hour)
	_, err := s.Admin.TriageFinding(t.Context(), st.Tenant, s.Record(job.JobID).FailedTests[0].ID,
		api.TriageRequest{Triage: api.TriageAccepted, Until: &until})
	require.NoError(t, err)
	removed := runTests(s, "a:passed")
	for _, want := range []string{"pass", "fail"} {
		assert.Equal(t, []string{want, want, want},
			[]string{ask(t, s, job), ask(t, s, removed), ask(t, s, target("shop"))})
		s.Advance(time.Hour)
	}
	s.Advance(api.FlakyLifetime)
	assert.Empty(t, s.Findings(flaky))
}

func TestAProposalIsRefusedOnlyForNewFailures(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	runTests(s, "old:failed resting:failed mended:failed", from(onMain("0")))
	runTests(s, "old:failed resting:skipped mended:passed unrun:skipped ok:passed", from(onMain("1", "0")))
	before := testsOf(s, "")
	for i, tt := range []struct{ cases, want, adds string }{
		{"old:failed resting:failed ok:passed", "pass", ""},
		{"old:passed ok:flaky", "pass", ""},
		{"old:failed unrun:failed", "fail", "unrun open new"},
		{"mended:failed", "fail", "mended open new"},
		{"ok:skipped", "unknown no_coverage", ""},
	} {
		job := runTests(s, tt.cases, from(pull(i+1, "p", "1", "0")))
		assert.Equal(t, tt.want, ask(t, s, job), tt.cases)
		assert.Equal(t, tt.adds, standings(testsOf(s, fmt.Sprint("pr/", i+1))), tt.cases)
		for _, failed := range s.Record(job.JobID).FailedTests {
			f, err := s.Admin.GetFinding(t.Context(), st.Tenant, failed.ID)
			require.NoError(t, err)
			assert.Equal(t, failed.Name, f.RuleID)
		}
	}
	assert.Equal(t, "fail", ask(t, s, runTests(s, "unrun:skipped ok:passed", from(pull(3, "q", "p", "1")))))
	assert.Equal(t, "pass", ask(t, s, runTests(s, "unrun:passed", from(pull(3, "r", "q", "1")))))
	assert.Equal(t, "unknown scanner_missing", ask(t, s, scanFrom(s, pull(9, "s", "1"), whole())))
	assert.Equal(t, "pass", ask(t, s, runTests(s, "old:failed", on("other"), from(pull(10, "t", "1")))))
	tag := api.Origin{Commit: sum("1"), Tag: "v1"}
	assert.Equal(t, "fail", ask(t, s, runTests(s, "ok:passed", from(tag))), "a release cannot leave a failure out")
	assert.Equal(t, before, testsOf(s, ""))
}

func TestTheTestsThatAnAncestorRanCountThoughItHasAGap(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	runTests(s, "mended:failed broken:passed unloaded:failed", from(onMain("1")))
	s.Complete(beginTests(s, from(onMain("2", "1"))),
		`{"warnings":["a file did not load"],`+suite(api.StatusSucceeded, "mended:passed broken:failed")[1:])
	assert.Equal(t, "fail", ask(t, s, runTests(s, "mended:failed", from(pull(1, "p", "2", "1")))))
	excused := gateOf(t, s, runTests(s, "broken:failed unloaded:failed", from(pull(2, "q", "2", "1"))))
	assert.Equal(t, api.GatePass, excused.Outcome)
	assert.Contains(t, excused.Notes[0], "at the commit "+sum("2")[:12])
}

func TestOnABenchThatTheTargetNeverUsedEveryBenchsAncestorExcuses(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	runTests(s, "a:failed b:passed c:passed", on("s7"), from(onMain("1")))
	runTests(s, "a:passed b:failed c:passed", on("twincat"), from(onMain("1")))
	runTests(s, "a:passed b:passed c:failed", on("s7"), from(onMain("2", "1")))
	assert.Equal(t, "pass", ask(t, s, runTests(s, "a:failed b:failed", on("pulls"), from(pull(1, "p", "1")))))
	assert.Equal(t, "fail", ask(t, s, runTests(s, "c:failed", on("pulls"), from(pull(2, "q", "1")))))
}

func TestEachBenchAnswersForItselfInAProposal(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	proposal := api.GateQuery{TargetID: "shop", Proposal: "pr/1", FailOn: api.SeverityHigh}
	first, second := from(pull(1, "p", "1")), from(pull(1, "q", "p", "1"))
	for _, bench := range []string{"s7", "twincat"} {
		runTests(s, "a:passed", on(bench), from(onMain("1")))
		runTests(s, "a:failed", on(bench), first)
	}
	gate := gateOf(t, s, proposal)
	assert.Equal(t, []int{1, 1}, []int{gate.BlockingCount, len(gate.Blocking)}, "a test counts once")

	runTests(s, "a:passed", on("twincat"), second)
	assert.Equal(t, "fail", ask(t, s, proposal), "it has yet to pass on one bench")
	runTests(s, "a:passed", on("s7"), second)
	assert.Equal(t, "pass", ask(t, s, proposal))

	s.Complete(beginTests(s, on("s7"), second), `{"status":"failed"}`)
	s.Complete(beginTests(s, on("mistyped"), second), `{"status":"failed"}`)
	runTests(s, "a:passed", on("twincat"), second)
	assert.Equal(t, "unknown not_succeeded", ask(t, s, proposal), "one bench could not run")
	third := from(pull(1, "r", "q", "1"))
	runTests(s, "a:passed", on("twincat"), third)
	assert.Equal(t, "unknown not_succeeded", ask(t, s, proposal), "nor has it since")
	assert.Contains(t, gateOf(t, s, proposal).Notes,
		`The type "scan" tests the target on the bench "s7", but has not tested pr/1 there.`)
	runTests(s, "a:passed", on("s7"), third)
	assert.Equal(t, "pass", ask(t, s, proposal))
}

func TestAQuarantineLapsesForAnEarlierPushToo(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	runTests(s, "a:failed", on("s7"), from(onMain("1")))
	runTests(s, "a:passed", on("s7"), from(onMain("2", "1")))
	judgeAs(t, s, testsOf(s, "")[0], api.TriageAccepted)
	runTests(s, "a:failed", on("s7"), from(pull(1, "p", "2")))
	runTests(s, "a:passed", on("twincat"), from(pull(1, "q", "p", "2")))
	proposal := api.GateQuery{TargetID: "shop", Proposal: "pr/1", FailOn: api.SeverityHigh}
	assert.Equal(t, "pass", ask(t, s, proposal))
	judgeAs(t, s, testsOf(s, "")[0], api.TriageNone)
	assert.Equal(t, "fail", ask(t, s, proposal))
}

func TestAProposalMayScanAndTestOnAnotherBench(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	const result = `{"status":"succeeded","scanned":["gosec"],"test_cases":[{"name":"a","outcome":"failed"}]}`
	s.Complete(beginTests(s, from(onMain("1")), on("nightly")), result)
	lease := beginTests(s, from(pull(1, "p", "1")), on("pulls"))
	s.Complete(lease, result)
	assert.Equal(t, "pass", ask(t, s, api.GateQuery{JobID: lease.Job.ID}))
}

func TestAProposalThatAlsoScansIsComparedWithItsOwnBench(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	run := func(cases, bench string, origin api.Origin) string {
		lease := beginTests(s, from(origin), on(bench))
		s.Complete(lease, `{"scanned":["gosec"],`+suite(api.StatusSucceeded, cases)[1:])
		return ask(t, s, api.GateQuery{JobID: lease.Job.ID})
	}
	run("a:failed b:passed", "s7", onMain("1"))
	run("a:passed b:failed", "twincat", onMain("1"))
	run("a:passed b:passed", "s7", onMain("2", "1"))
	assert.Equal(t, "pass", run("a:failed b:passed", "s7", pull(1, "p", "1")))
	assert.Equal(t, "fail", run("a:passed b:failed", "s7", pull(2, "q", "1")))
	assert.Equal(t, "pass", run("a:passed b:failed", "twincat", pull(3, "r", "2")), "no ancestor ran there")
}

func TestAnInterruptedDeliveryOfTestsIsFinished(t *testing.T) {
	t.Parallel()
	for n, stopped := 1, true; stopped; n++ {
		s := st.Start(t)
		source := from(onMain("1"))
		runTests(s, "a:failed b:failed c:passed d:failed", source)
		lease := beginTests(s, source)
		completion := st.Completion(lease, suite(api.StatusSucceeded, "a:passed b:failed c:failed d:skipped e:flaky"))
		stopped = s.Interrupt(n, func(ctx context.Context) { _, _ = s.Runner.Complete(ctx, completion) })
		s.Advance(11 * time.Second)
		_, err := s.Runner.Complete(t.Context(), completion)
		require.NoError(t, err)

		found := testsOf(s, "")
		require.Equal(t, "a fixed flaky, b open, c open new flaky, d open, e fixed flaky", standings(found), n)
		for _, f := range found {
			assert.Len(t, f.Tracking.Test.Runs, map[bool]int{true: 1, false: 2}[f.RuleID == "e"], n)
		}
		assert.Equal(t, 3, gateOf(t, s, api.GateQuery{JobID: lease.Job.ID, FailOn: "high"}).BlockingCount, n)
		assert.Equal(t, api.TargetCounts{Open: api.SeverityCounts{Unrated: 3}, Fixed: 2}, list(t, s)[0].TargetCounts, n)
	}
}
