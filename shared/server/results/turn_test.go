package results_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	st "github.com/werkbank-dev/werkbank/localdev/rig/servicetest"
	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
	"github.com/werkbank-dev/werkbank/shared/server/spec"
)

// writes returns how many findings of a tenant do changes.
func writes(t *testing.T, s *st.Service, do func()) (n int) {
	t.Helper()
	stored := func() map[string]bool {
		stored := s.DB(st.Tenant).Collection(spec.FindingsCollection)
		docs, err := mongodb.Collect[bson.Raw](t.Context())(stored.Find(t.Context(), bson.M{}))
		require.NoError(t, err)
		all := map[string]bool{}
		for _, doc := range docs {
			all[string(doc)] = true
		}
		return all
	}
	before := stored()
	do()
	for doc := range stored() {
		if !before[doc] {
			n++
		}
	}
	return n
}

func TestARescanWritesOnlyWhatHasChanged(t *testing.T) {
	t.Parallel()
	flaws := make([]string, 200)
	for i := range flaws {
		flaws[i] = flaw(fmt.Sprint(i), "low", fmt.Sprintf(`"match":{"subject":"s%d","keys":["k%d"]}`, i/2, i))
	}
	partial := func(flaws ...string) string { return strings.Replace(whole(flaws...), `"scanned":["gosec"],`, "", 1) }
	for name, result := range map[string]func(...string) string{"whole": whole, "partial": partial} {
		s := st.Start(t)
		run(s, "shop", result(flaws...))
		var second, third string
		assert.Zero(t, writes(t, s, func() { second = run(s, "shop", result(flaws...)) }), name)
		assert.Equal(t, 1, writes(t, s, func() { third = run(s, "shop", result(flaws[1:]...)) }), name)

		for _, f := range s.Findings(api.FindingQuery{}) {
			want := third
			if f.Fingerprint == "0" {
				want = second
			}
			require.Equal(t, want, f.Tracking.LastJobID, name)
			require.Equal(t, s.Record(want).UpdatedAt, f.Tracking.LastSeenAt, name)
		}
	}
}

func TestChangedAtMovesWithSeverityAndSuppression(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	run(s, "shop", whole(flaw("rescored", "low"), flaw("shown", "high", `"suppressed":true`), flaw("moved", "low")))
	s.Advance(time.Second)
	since := s.Now()
	run(s, "shop", whole(flaw("rescored", "critical"), flaw("shown", "high"), flaw("moved", "low", `"line_number":9`)))

	var changed []string
	for _, f := range s.Findings(api.FindingQuery{ChangedSince: since}) {
		changed = append(changed, f.Fingerprint)
	}
	assert.ElementsMatch(t, []string{"rescored", "shown"}, changed)
}

func TestAFixedTwinPassesNoVerdictToALaterOne(t *testing.T) {
	t.Parallel()
	twin := func(fingerprint, position string, keys ...string) string {
		return flaw(fingerprint, "high", fmt.Sprintf(`"match":{"subject":"eval","position":%q,"keys":["%s"]}`,
			position, strings.Join(keys, `","`)))
	}
	only, both := twin("e", "1/1", "tool"), []string{twin("e", "1/2", "x"), twin("e:2", "2/2", "y")}
	for name, between := range map[string][]string{
		"both are open":  {whole(both...)},
		"both are fixed": {whole(both...), clean},
		"nothing closes": {strings.Replace(whole(both...), `"scanned":["gosec"],`, "", 1)},
	} {
		s := st.Start(t)
		run(s, "shop", whole(only))
		id := s.Findings(api.FindingQuery{})[0].Tracking.ID
		_, err := s.Admin.TriageFinding(t.Context(), st.Tenant, id, api.TriageRequest{Triage: api.TriageAccepted})
		require.NoError(t, err)
		for _, result := range between {
			run(s, "shop", result)
		}
		assert.Equal(t, "fail", ask(t, s, api.GateQuery{JobID: run(s, "shop", whole(only))}), name)
		assert.Equal(t, "fail", ask(t, s, target("shop")), name)
	}
}

// A process may stall at any step, for longer than its turn, and then go on as if it had not.
func TestAProcessThatHasLostItsTurnClosesNothingThatALaterScanSaw(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	other := s.NewProcess()
	for step, sent := 1, 1; step <= sent; step++ {
		id := fmt.Sprint(step)
		run(s, id, whole(flaw("a", "high")))
		stalled, later := begin(s, id, "scan"), begin(s, id, "scan")
		sent = 0
		overtake := sync.OnceFunc(func() {
			s.Advance(20 * time.Second)
			_, err := other.Runner.Complete(t.Context(), st.Completion(later, whole(flaw("a", "high"))))
			require.NoError(t, err)
		})
		s.During(func() { s.Complete(stalled, clean) }, func(context.Context, st.Command) {
			if sent++; sent == step {
				overtake()
			}
		})
		overtake()
		s.Advance(20 * time.Second)
		s.Sweep()
		assert.Equal(t, []string{"a"}, open(s, id), step)
		assert.False(t, s.Record(stalled.Job.ID).FindingsPending || s.Record(later.Job.ID).FindingsPending, step)
	}
}

// Fencing off very many findings takes longer than a function has. If each turn began it again, none would end.
func TestTurnsThatDieBeforeTheyChangeAFindingDoNotFenceAgain(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	run(s, "shop", whole(flaw("a", "high")))
	lease := begin(s, "shop", "scan")
	// dieAfter completes the job, and ends the process after the first such command on the findings.
	dieAfter := func(name string) (findingsWritten int) {
		s.Advance(20 * time.Second)
		ctx, die := context.WithCancel(t.Context())
		defer die()
		result := st.Completion(lease, whole(flaw("a", "high"), flaw("b", "high")))
		return writes(t, s, func() {
			s.During(func() { _, _ = s.Runner.Complete(ctx, result) }, func(_ context.Context, c st.Command) {
				if c.Name == name && c.Collection == spec.FindingsCollection {
					die()
				}
			})
			require.Error(t, ctx.Err(), "no %s was sent", name)
		})
	}

	assert.Equal(t, 0, dieAfter("find"))
	assert.Equal(t, 1, dieAfter("update"), "nobody knows that the first turn only read")
	assert.Equal(t, 0, dieAfter("update"), "the fence goes on with the same number")
	assert.Equal(t, 0, dieAfter("find"), "the fence ends")
	assert.Equal(t, 1, dieAfter("insert"), "only the new finding is written")
	assert.Equal(t, 2, dieAfter("update"), "a turn that has written is fenced off")

	s.Advance(20 * time.Second)
	s.Sweep()
	assert.Equal(t, &api.FindingsSummary{New: 1, Seen: 1}, s.Record(lease.Job.ID).FindingsSummary)
}

func TestAResultFromBeforeADeletionTouchesNothingAfterIt(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	other := s.NewProcess()
	other.Env.Patience = 0
	for step, sent := 2, 2; step <= sent; step++ { // The first command records the result.
		id := fmt.Sprint(step)
		run(s, id, whole(flaw("x", "high")))
		after, before := begin(s, id, "scan"), begin(s, id, "scan")
		sent = 0
		deleteAndScan := sync.OnceFunc(func() {
			s.Advance(time.Second)
			require.NoError(t, other.Admin.DeleteTarget(t.Context(), st.Tenant, api.TargetQuery{TargetID: id}))
			s.Advance(time.Second)
			_, err := other.Runner.Complete(t.Context(), st.Completion(after, whole(flaw("x", "high"))))
			require.NoError(t, err)
		})
		s.During(func() { s.Complete(before, whole(flaw("x", "high"), flaw("old", "high"))) },
			func(context.Context, st.Command) {
				if sent++; sent == step {
					deleteAndScan()
				}
			})
		deleteAndScan()
		s.Sweep()
		assert.Equal(t, []string{"x"}, open(s, id), step)
	}
}

func TestCompletionsOfOneTargetWaitForEachOther(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	var all sync.WaitGroup
	leases := make([]api.Lease, 6)
	for i := range leases {
		leases[i] = begin(s, "shop", "scan")
	}
	for i, lease := range leases {
		all.Go(func() {
			ack, err := s.Runner.Complete(t.Context(),
				st.Completion(lease, whole(flaw("all", "high"), flaw(fmt.Sprint(i), "high"))))
			assert.NoError(t, err)
			assert.False(t, ack.FindingsPending)
		})
	}
	all.Wait()
	assert.Equal(t, []string{"5", "all"}, open(s, "shop"))
}

func TestBothKindsAreOneListAcrossPages(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	run(s, "shop", `{"findings":[`+flaw("5", "info")+","+flaw("1", "critical")+","+flaw("4", "low")+
		`],"dast_findings":[`+flaw("3", "medium")+","+flaw("0", "?")+","+flaw("2", "high")+`]}`)
	for limit := 1; limit <= 7; limit++ {
		var got string
		for _, f := range s.Findings(api.FindingQuery{PageQuery: api.PageQuery{Limit: limit}, Kind: api.AnyKind,
			Sort: api.SortSeverity}) {
			got += f.Fingerprint + string(f.Tracking.Kind[0])
		}
		assert.Equal(t, "0d1g2d3d4g5g", got, limit)
	}
}

func TestASecretIsNeitherStoredNorLeftByTheUpgrade(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	const quote = `"title":"Possible hardcoded password: 'made-up-Kq7'","rule_id":"B105","cwe":"CWE-259"`
	job := run(s, "shop", whole(strings.Replace(flaw("a", "low", quote), "gosec", "Bandit", 1)))
	before := s.Findings(api.FindingQuery{})[0]
	assert.NotContains(t, before.Title, "Kq7")
	assert.NotContains(t, string(s.Record(job).Result.Raw), "Kq7")

	// As an earlier release stored it.
	_, err := s.DB(st.Tenant).Collection(spec.FindingsCollection).UpdateMany(t.Context(), bson.M{}, bson.M{
		"$set": bson.M{"title": "Possible hardcoded password: 'made-up-Kq7'"}, "$unset": bson.M{"tracking.scope": ""},
	})
	require.NoError(t, err)
	_, err = s.Records(st.Tenant).UpdateMany(t.Context(), bson.M{},
		bson.M{"$set": bson.M{"result.findings.0.title": "Possible hardcoded password: 'made-up-Kq7'"}})
	require.NoError(t, err)
	upgradeAgain(t, s)

	assert.Equal(t, before, s.Findings(api.FindingQuery{})[0])
	assert.NotContains(t, string(s.Record(job).Result.Raw), "Kq7")
}

func upgradeAgain(t *testing.T, s *st.Service) {
	t.Helper()
	_, err := s.ControlDB().Collection(spec.TenantsCollection).UpdateMany(t.Context(), bson.M{},
		bson.M{"$set": bson.M{"revision": 2}})
	require.NoError(t, err)
	s.Sweep()
}

func TestAnUpgradeThatIsRunAgainForgetsNoScanner(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	run(s, "shop", `{"status":"succeeded","scanned":["gosec","trivy"]}`)
	run(s, "shop", whole())
	upgradeAgain(t, s)
	assert.Equal(t, "unknown scanner_missing", ask(t, s, target("shop")))
}

func TestAFailedJobsFindingKeepsItsCategory(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	run(s, "shop", `{"status":"failed","coverage":[{"scanner":"gosec"}],"findings":[`+flaw("a", "high")+`]}`)
	run(s, "shop", `{"status":"succeeded","coverage":[{"scanner":"gosec","category":"api"}]}`)
	assert.Equal(t, "fail", ask(t, s, target("shop")))
}

func TestAnIncompleteScanThatEndsLateDoesNotSpoilALaterOne(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	late := begin(s, "shop", "scan")
	run(s, "shop", whole())
	s.Complete(late, `{"status":"succeeded","coverage":[{"scanner":"gosec","failed":true}]}`)
	assert.Equal(t, "pass", ask(t, s, target("shop")))
}

func TestAFindingHasTheFieldsOfTheScanThatItNames(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	older := begin(s, "shop", "scan")
	s.Complete(older, `{"status":"failed"}`)
	newer := begin(s, "shop", "scan")
	_, err := s.Admin.RetryJob(t.Context(), st.Tenant, older.Job.ID)
	require.NoError(t, err)
	// The retry was due before the newer job and began after it, so neither follows the other.
	retried := s.Lease(st.Poll())
	s.Complete(newer, whole(flaw("a", "high", `"line_number":3`)))
	s.Complete(retried, whole(flaw("a", "high", `"line_number":2`)))
	got := s.Findings(api.FindingQuery{})[0]
	assert.Equal(t, older.Job.ID, got.Tracking.LastJobID)
	assert.Equal(t, 2, got.LineNumber)
}

// The two began together, and a third was due after both but began before. No scan follows the
// second, though the third's place in line and the first's start together would. A fourth, which they
// all follow, changes nothing by reporting the finding late and in a scope that only fits theirs.
func TestTheLaterOfTwoScansHasItsSayBesideOneThatFollowsNeither(t *testing.T) {
	t.Parallel()
	reports := []string{flaw("a", "low"), flaw("a", "high"), flaw("a", "low"), flaw("a", "low", `"scan_category":"c"`)}
	for _, ends := range [][]int{{2, 0, 1}, {2, 1, 0}, {2, 0, 3, 1}} {
		s := st.Start(t)
		for _, priority := range []int{2, 0, 0, 1} {
			job := st.Job(rand.Text())
			job.Job.TargetID, job.Job.Type, job.Priority = "shop", "scan", priority
			s.Enqueue(job)
			s.Advance(time.Second)
		}
		fourth := s.Lease(st.Poll())
		s.Advance(time.Second)
		third := s.Lease(st.Poll())
		s.Advance(time.Second)
		together, err := s.Runner.LeaseBatch(t.Context(), api.LeaseBatchRequest{LeaseRequest: st.Poll(), Max: 2})
		require.NoError(t, err)
		leases := slices.Concat(together.Leases, []api.Lease{third, fourth})
		for _, i := range ends {
			s.Complete(leases[i], whole(reports[i]))
		}
		got := s.Findings(api.FindingQuery{})[0]
		assert.Equal(t, leases[1].Job.ID, got.Tracking.LastJobID, ends)
		assert.Equal(t, api.SeverityHigh, got.Severity, ends)
	}
}

func TestOfThreeScansOfWhichNoneIsLaterTheWorstReportCounts(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	for priority := range 3 { // So they begin in the opposite order to that in which they are due.
		job := st.Job(rand.Text())
		job.Job.TargetID, job.Job.Type, job.Priority = "shop", "scan", priority
		s.Enqueue(job)
		s.Advance(time.Second)
	}
	var leases [3]api.Lease
	for i := range leases {
		leases[i] = s.Lease(st.Poll())
		s.Advance(time.Second)
	}
	s.Complete(leases[0], whole(flaw("a", "low")))
	s.Complete(leases[2], whole(flaw("a", "low")))
	s.Complete(leases[1], whole(flaw("a", "high")))
	assert.Equal(t, api.SeverityHigh, s.Findings(api.FindingQuery{})[0].Severity)
}
