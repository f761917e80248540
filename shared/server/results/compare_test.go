package results_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	st "github.com/werkbank-dev/werkbank/localdev/rig/servicetest"
	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/spec"
)

// amid returns a high finding whose match has the lines above and below it as keys.
func amid(above, below string) string {
	return flaw(above+below, "high", fmt.Sprintf(`"match":{"subject":"s","keys":[%q,%q]}`, above, below))
}

func TestAProposalIsJudgedAgainstItsNearestAncestor(t *testing.T) {
	t.Parallel()
	a, none := whole(flaw("a", "high")), whole()
	dirty := onMain("2")
	dirty.Dirty = true
	type scan struct {
		origin api.Origin
		result string
	}
	fixedLater := []scan{{onMain("1"), a}, {onMain("2"), none}}
	categories := func(names ...string) string {
		return `{"status":"succeeded","coverage":[{"scanner":"gosec","category":"` +
			strings.Join(names, `"},{"scanner":"gosec","category":"`) + `"}]}`
	}
	const two = `{"status":"succeeded","scanned":["gosec","trivy"]}`
	at := func(commit string) string { return "at the commit " + sum(commit)[:12] }
	for name, tt := range map[string]struct {
		target     []scan
		proposal   scan
		want, note string
	}{
		"behind a fix":         {fixedLater, scan{pull(1, "x", "1"), a}, "pass", at("1")},
		"brings a flaw back":   {fixedLater, scan{pull(1, "x", "2", "1"), a}, "fail", at("2")},
		"past unscanned ones":  {fixedLater, scan{pull(1, "x", "w", "v", "1"), a}, "pass", at("1")},
		"on the commit itself": {fixedLater, scan{pull(1, "1"), a}, "pass", at("1")},
		"behind a new rating": {[]scan{{onMain("1"), a}, {onMain("2"), whole(flaw("a", "low"))}},
			scan{pull(1, "x", "1"), a}, "pass", at("1")},
		"behind edits on both sides of the flaw": {
			[]scan{
				{onMain("1"), whole(amid("A", "B"))}, {onMain("2"), whole(amid("C", "B"))},
				{onMain("3"), whole(amid("C", "D"))},
			}, scan{pull(1, "x", "1"), whole(amid("A", "B"))}, "pass", at("1")},
		"adds what the target got later": {[]scan{{onMain("1"), none}, {onMain("2"), a}},
			scan{pull(1, "x", "1"), a}, "fail", at("1")},
		"makes a flaw worse": {[]scan{{onMain("1"), whole(flaw("a", "low"))}},
			scan{pull(1, "x", "1"), a}, "fail", at("1")},
		"past a dirty tree": {[]scan{{onMain("1"), none}, {dirty, a}},
			scan{pull(1, "x", "2", "1"), a}, "fail", at("1")},
		"past an incomplete scan": {
			[]scan{{onMain("1"), a}, {onMain("2"), `{"status":"succeeded","scanned":["gosec"],"warnings":["w"]}`}},
			scan{pull(1, "x", "2", "1"), a}, "pass", at("1")},
		"another proposal is no ancestor": {[]scan{{onMain("1"), none}, {pull(2, "w", "1"), a}},
			scan{pull(1, "x", "w", "1"), a}, "fail", at("1")},
		"no ancestor, and the target has the flaw": {[]scan{{api.Origin{}, a}},
			scan{api.Origin{PullRequest: 1}, a}, "pass", "the target's latest scan"},
		"no ancestor, and the target has fixed it": {fixedLater,
			scan{pull(1, "x"), a}, "fail", "the target's latest scan"},
		"no scan at all": {nil, scan{pull(1, "x"), a}, "fail", "the target has no scan"},
		"a tag": {fixedLater[:1],
			scan{api.Origin{Tag: "v1", Commit: sum("1")}, a}, "fail", "all that it found"},
		"a passed commit": {fixedLater, scan{onMain("1"), a}, "fail", "all that it found"},
		"drops a scanner": {[]scan{{onMain("1"), two}},
			scan{pull(1, "x", "1"), none}, "unknown scanner_missing", at("1")},
		"drops a scanner, with no ancestor": {[]scan{{onMain("1"), two}},
			scan{pull(1, "x"), none}, "unknown scanner_missing", "latest scan"},
		"behind a new scanner": {[]scan{{onMain("1"), none}, {onMain("2"), two}},
			scan{pull(1, "x", "1"), none}, "pass", at("1")},
		"drops a category": {[]scan{{onMain("1"), categories("api", "web")}},
			scan{pull(1, "x", "1"), categories("api")}, "unknown scanner_missing", at("1")},
		"a job for each category": {[]scan{{onMain("1"), categories("api")}, {onMain("1"), categories("web")}},
			scan{pull(1, "x", "1"), categories("api")}, "pass", at("1")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := st.Start(t)
			for _, earlier := range tt.target {
				scanFrom(s, earlier.origin, earlier.result)
			}
			q := scanFrom(s, tt.proposal.origin, tt.proposal.result)
			assert.Equal(t, tt.want, ask(t, s, q))
			assert.Contains(t, gateOf(t, s, q).Notes[0], tt.note)
		})
	}
}

func TestATagStoresNoCopyOfTheTargetsFindings(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	scanFrom(s, onMain("1"), whole(flaw("a", "high")))
	q := scanFrom(s, api.Origin{Tag: "v1"}, whole(flaw("a", "high"), flaw("b", "high")))
	assert.Equal(t, []string{"a", "b"}, fingerprintsOf(gateOf(t, s, q).Blocking))
	assert.Equal(t, []string{"b"}, fingerprintsOf(addedBy(s, "tag/v1")))
}

func TestANewAdvisoryBlocksOnlyInALockFileThatWasTouched(t *testing.T) {
	t.Parallel()
	locked := func(o api.Origin, content string) api.Origin {
		if content != "" {
			o.LockFiles = map[string]string{"web/requirements.txt": sum(content), "go.sum": sum("go")}
		}
		return o
	}
	advisory := flaw("cve", "high", `"file_path":"./web/requirements.txt"`)
	for name, tt := range map[string]struct {
		target, proposal api.Origin
		inherited        bool
	}{
		"untouched":              {locked(onMain("1"), "v1"), locked(pull(1, "x", "1"), "v1"), true},
		"touched":                {locked(onMain("1"), "v1"), locked(pull(1, "x", "1"), "v2"), false},
		"no sum in the ancestor": {onMain("1"), locked(pull(1, "x", "1"), "v1"), false},
		"no sum in the proposal": {locked(onMain("1"), "v1"), pull(1, "x", "1"), false},
		"no ancestor":            {locked(onMain("1"), "v1"), locked(pull(1, "x"), "v1"), false},
		"a tag answers for it all": {locked(onMain("1"), "v1"),
			locked(api.Origin{Tag: "v1", Commit: sum("1")}, "v1"), false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := st.Start(t)
			scanFrom(s, tt.target, whole())
			gate := gateOf(t, s, scanFrom(s, tt.proposal, whole(advisory, flaw("code", "high", `"file_path":"a.go"`))))
			if !tt.inherited {
				assert.Equal(t, []string{"code", "cve"}, fingerprintsOf(gate.Blocking))
				assert.Empty(t, gate.Inherited)
				return
			}
			assert.Equal(t, []string{"code"}, fingerprintsOf(gate.Blocking))
			require.Equal(t, []string{"cve"}, fingerprintsOf(gate.Inherited))
			assert.True(t, gate.Inherited[0].Tracking.Inherited)
			assert.Equal(t, gate, gateOf(t, s, api.GateQuery{TargetID: "shop", Proposal: "pr/1", FailOn: "high"}))

			gate = gateOf(t, s, scanFrom(s, locked(pull(1, "y", "1"), "v2"), whole(advisory)))
			require.Len(t, gate.Blocking, 1, "the next push touches it")
			assert.False(t, gate.Blocking[0].Tracking.Inherited)
		})
	}
}

func TestTheSuppressionsThatAProposalAddsAreListed(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	quiet := func(name string) string { return flaw(name, "high", `"suppressed":true`) }
	scanFrom(s, onMain("1"), whole(quiet("as before"), flaw("silenced", "high")))
	gate := gateOf(t, s, scanFrom(s, pull(1, "x", "1"), whole(quiet("as before"), quiet("silenced"), quiet("new"))))
	assert.Equal(t, api.GatePass, gate.Outcome)
	assert.Equal(t, []string{"new", "silenced"}, fingerprintsOf(gate.Suppressed))
}

func judgeAs(t *testing.T, s *st.Service, f api.Finding, verdict api.Triage) {
	t.Helper()
	_, err := s.Admin.TriageFinding(t.Context(), st.Tenant, f.Tracking.ID,
		api.TriageRequest{Triage: verdict, Note: new("$reviewed")})
	require.NoError(t, err)
}

func TestTheTargetsVerdictsHoldInAProposal(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	a := whole(flaw("a", "high"))
	scanFrom(s, onMain("1"), a)
	scanFrom(s, onMain("2"), whole())
	fixed := s.Findings(api.FindingQuery{})[0]

	before := scanFrom(s, pull(1, "x", "2"), a)
	assert.Equal(t, "fail", ask(t, s, before))
	judgeAs(t, s, fixed, api.TriageFalsePositive)
	after := scanFrom(s, pull(2, "y", "2"), a)
	tag := scanFrom(s, api.Origin{Tag: "v1"}, a)
	assert.Equal(t, []string{"pass", "pass", "pass"}, []string{ask(t, s, before), ask(t, s, after), ask(t, s, tag)})
	assert.Equal(t, "pass", ask(t, s, api.GateQuery{TargetID: "shop", Proposal: "pr/1", FailOn: api.SeverityHigh}))

	judgeAs(t, s, fixed, api.TriageNone)
	assert.Equal(t, []string{"fail", "fail", "fail"}, []string{ask(t, s, before), ask(t, s, after), ask(t, s, tag)})
}

func TestAMovedFindingIsExcusedButACopyTakesNoVerdict(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	in := func(file string) string {
		return whole(flaw(file, "high", `"match":{"subject":"`+file+`","position":"1/1","aliases":["the code"]}`))
	}
	scanFrom(s, onMain("1"), whole())
	scanFrom(s, onMain("2"), in("a.go"))
	assert.Equal(t, "pass", ask(t, s, scanFrom(s, pull(1, "renames", "2"), in("b.go"))))

	judgeAs(t, s, s.Findings(api.FindingQuery{})[0], api.TriageAccepted)
	assert.Equal(t, "fail", ask(t, s, scanFrom(s, pull(2, "behind a.go", "1"), in("c.go"))))
}

func TestAVerdictGoesFromAProposalToTheTarget(t *testing.T) {
	t.Parallel()
	a := flaw("a", "high")
	const accepted, none = api.TriageAccepted, api.TriageNone
	for name, tt := range map[string]struct {
		target   []string     // results before the merge
		proposed string       // the finding, in each pull request
		verdicts []api.Triage // given there
		merged   []string
		want     []api.Triage
	}{
		"a new finding":       {nil, a, []api.Triage{accepted}, []string{a}, []api.Triage{accepted}},
		"one that comes back": {[]string{whole(a)}, a, []api.Triage{accepted}, []string{a}, []api.Triage{accepted}},
		"another finding":     {nil, a, []api.Triage{accepted}, []string{flaw("b", "high")}, []api.Triage{none}},
		"proposals that agree": {nil, a, []api.Triage{accepted, none, accepted},
			[]string{a}, []api.Triage{accepted}},
		"proposals that disagree": {nil, a, []api.Triage{accepted, api.TriageFalsePositive},
			[]string{a}, []api.Triage{none}},
		"an edit beside it": {nil, amid("A", "B"), []api.Triage{accepted},
			[]string{amid("A", "C")}, []api.Triage{accepted}},
		"two that could each be it": {nil, amid("A", "B"), []api.Triage{accepted},
			[]string{amid("A", "C"), amid("D", "B")}, []api.Triage{none, none}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := st.Start(t)
			for _, result := range append(tt.target, whole()) {
				scanFrom(s, onMain("1"), result)
			}
			for i, verdict := range tt.verdicts {
				scanFrom(s, pull(i+1, "x", "1"), whole(tt.proposed))
				judgeAs(t, s, addedBy(s, fmt.Sprint("pr/", i+1))[0], verdict)
			}
			assert.Equal(t, "pass", ask(t, s, scanFrom(s, pull(1, "y", "1"), whole(tt.proposed))), "after a push")

			want := map[api.Triage]string{accepted: "pass", none: "fail"}[tt.want[0]]
			queued := api.Origin{MergeQueue: true, Branch: "q", Ancestors: []string{sum("1")}}
			assert.Equal(t, want, ask(t, s, scanFrom(s, queued, whole(tt.merged...))), "in the merge queue")
			assert.Equal(t, want, ask(t, s, scanFrom(s, onMain("2", "1"), whole(tt.merged...))))

			var got []api.Triage
			triaged := 0
			for _, f := range s.Findings(api.FindingQuery{TargetID: "shop"}) {
				if got = append(got, f.Tracking.Triage); f.Tracking.Triage != none {
					triaged++
					assert.Equal(t, "$reviewed", f.Tracking.Note)
					assert.Equal(t, api.ChangeTriaged, f.Tracking.History[len(f.Tracking.History)-1].Change)
				}
			}
			assert.Equal(t, tt.want, got)
			targets, err := s.Admin.ListTargets(t.Context(), st.Tenant, api.PageQuery{})
			require.NoError(t, err)
			assert.Equal(t, triaged, targets.Items[0].Triaged)
		})
	}
}

func TestACarriedVerdictLapsesAndIsNoOtherTargets(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	a := whole(flaw("a", "high"))
	scanFrom(s, pull(1, "x"), a)
	_, err := s.Admin.TriageFinding(t.Context(), st.Tenant, addedBy(s, "pr/1")[0].Tracking.ID,
		api.TriageRequest{Triage: api.TriageAccepted, Until: new(s.Now().Add(time.Hour))})
	require.NoError(t, err)
	assert.Equal(t, "fail", ask(t, s, scanFrom(s, pull(2, "y"), a)))

	run(s, "cart", a)
	run(s, "shop", a)
	assert.Equal(t, []string{"fail", "pass"}, []string{ask(t, s, target("cart")), ask(t, s, target("shop"))})
	s.Advance(2 * time.Hour)
	assert.Equal(t, "fail", ask(t, s, target("shop")))
}

func TestAProposalsDeliveryCanStopAtAnyStep(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	scanFrom(s, onMain("1"), whole(flaw("old", "high")))
	for step, interrupted := 1, true; interrupted; step++ {
		scanFrom(s, pull(step, "x", "1"), whole(flaw("dropped", "low")))
		lease := beginJob(s, from(pull(step, "y", "1")))
		request := st.Completion(lease, whole(flaw("old", "high"), flaw("new", "high")))
		interrupted = s.Interrupt(step, func(ctx context.Context) { _, _ = s.Runner.Complete(ctx, request) })
		q := api.GateQuery{JobID: lease.Job.ID, FailOn: api.SeverityHigh}
		assert.NotEqual(t, api.GatePass, gateOf(t, s, q).Outcome, "step %d", step)

		s.Advance(20 * time.Second)
		_, err := s.Runner.Complete(t.Context(), request)
		require.NoError(t, err)
		assert.Equal(t, []string{"new"}, fingerprintsOf(gateOf(t, s, q).Blocking), "step %d", step)
		assert.Equal(t, []string{"new"}, fingerprintsOf(addedBy(s, fmt.Sprint("pr/", step))), "step %d", step)
		assert.Equal(t, &api.FindingsSummary{New: 1, Fixed: 1}, s.Record(lease.Job.ID).FindingsSummary, "step %d", step)
	}
	assert.Equal(t, []string{"old"}, open(s, "shop"))
}

func TestAnAncestorsFindingsMayBeInABlob(t *testing.T) {
	t.Parallel()
	s := st.Start(t, func(v *spec.Settings) { v.BlobRetention = 24 * time.Hour })
	lines := flaw("a", "high") + "\n"
	blob, err := s.Admin.UploadBlob(t.Context(), st.Tenant, strings.NewReader(lines))
	require.NoError(t, err)
	scanFrom(s, onMain("1"), `{"status":"succeeded","scanned":["gosec"],"findings_blob":"`+blob+`"}`)
	scanFrom(s, onMain("2"), whole())
	assert.Equal(t, "pass", ask(t, s, scanFrom(s, pull(1, "x", "1"), whole(flaw("a", "high")))))

	for range 3 {
		s.Advance(48 * time.Hour)
		s.Sweep()
	}
	gate := gateOf(t, s, scanFrom(s, pull(1, "y", "1"), whole(flaw("a", "high"))))
	assert.Equal(t, api.GateFail, gate.Outcome)
	assert.Contains(t, gate.Notes[0], "the target's latest scan")
}

func TestAFindingShowsItsCommitsAndItsLine(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	on := func(commit string) api.Origin {
		o := onMain(commit)
		o.Repository, o.Forge = "https://example.com/acme/shop", api.ForgeGitHub
		return o
	}
	at := func(line int) string {
		return whole(flaw("a", "high", fmt.Sprintf(`"file_path":"a.go","line_number":%d`, line)))
	}
	link := func(commit string, line int) string {
		return fmt.Sprintf("https://example.com/acme/shop/blob/%s/a.go#L%d", sum(commit), line)
	}
	dirty := on("1")
	dirty.Dirty = true
	for i, step := range []struct {
		origin              api.Origin
		result, fixed, link string
	}{
		{dirty, at(3), "", ""},
		{on("2"), at(3), "", link("2", 3)},
		{on("3"), at(3), "", link("2", 3)},
		{on("4"), at(9), "", link("4", 9)},
		{on("5"), whole(), sum("5"), link("4", 9)},
		{on("6"), at(9), "", link("6", 9)},
	} {
		scanFrom(s, step.origin, step.result)
		got := s.Findings(api.FindingQuery{})[0].Tracking
		assert.Equal(t, []string{sum("1"), step.fixed, step.link},
			[]string{got.FirstCommit, got.FixedCommit, got.Link}, i)
	}
}
