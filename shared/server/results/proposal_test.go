package results_test

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	st "github.com/werkbank-dev/werkbank/localdev/rig/servicetest"
	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/route"
	"github.com/werkbank-dev/werkbank/shared/server/spec"
)

func sum(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// onMain returns the origin of a commit of the default branch. It has a name, and then those of its ancestors.
func onMain(commit string, ancestors ...string) api.Origin {
	o := api.Origin{Commit: sum(commit), Branch: "main", DefaultBranch: "main"}
	for _, name := range ancestors {
		o.Ancestors = append(o.Ancestors, sum(name))
	}
	return o
}

// pull is [onMain] for a pull request.
func pull(number int, commit string, ancestors ...string) api.Origin {
	o := onMain(commit, ancestors...)
	o.Branch, o.PullRequest = "topic", number
	return o
}

func from(origin api.Origin) func(*api.EnqueueRequest) {
	return func(r *api.EnqueueRequest) { r.Job.ScannedFrom = &origin }
}

// scanFrom runs a job on the target shop, and returns the query for its gate.
func scanFrom(s *st.Service, origin api.Origin, result string) api.GateQuery {
	lease := beginJob(s, from(origin))
	s.Complete(lease, result)
	return api.GateQuery{JobID: lease.Job.ID, FailOn: api.SeverityHigh}
}

func importFrom(origin api.Origin, result string) api.ImportRequest {
	job := api.Job{ID: rand.Text(), TargetID: "shop", Type: "scan", Executor: "import", ScannedFrom: &origin}
	return api.ImportRequest{Job: job, Result: api.Result{Raw: json.RawMessage(result)}}
}

func gateOf(t *testing.T, s *st.Service, q api.GateQuery) api.Gate {
	t.Helper()
	gate, err := s.Admin.Gate(t.Context(), st.Tenant, q)
	require.NoError(t, err)
	return gate
}

func fingerprintsOf(findings []api.Finding) (fingerprints []string) {
	for _, f := range findings {
		fingerprints = append(fingerprints, f.Fingerprint)
	}
	slices.Sort(fingerprints)
	return fingerprints
}

func addedBy(s *st.Service, proposal string) []api.Finding {
	return s.Findings(api.FindingQuery{TargetID: "shop", Proposal: proposal, Kind: api.AnyKind})
}

func TestAProposalChangesNothingInItsTarget(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	scanFrom(s, onMain("1"), whole(flaw("old", "low"), flaw("gone", "low")))
	getTarget := func() api.Target {
		found, err := s.Admin.GetTarget(t.Context(), st.Tenant, api.TargetQuery{TargetID: "shop"})
		require.NoError(t, err)
		return found
	}
	before, stored := getTarget(), s.Findings(api.FindingQuery{Kind: api.AnyKind})

	lease := beginJob(s, from(pull(7, "a", "1")))
	assert.Equal(t, "pr/7", lease.Proposal)
	assert.Equal(t, "pass", ask(t, s, target("shop")), "the target does not wait for a proposal's job")
	result := `{"status":"succeeded","scanned":["gosec"],"findings":[` +
		flaw("old", "low") + "," + flaw("new", "high") + `],"dast_findings":[` + flaw("web", "high") + `]}`
	assert.Equal(t, &api.FindingsSummary{New: 2}, s.Complete(lease, result).FindingsSummary)
	s.Advance(time.Second)
	imported := importFrom(pull(8, "b", "1"), `{"status":"succeeded","unread":true}`)
	_, err := s.Admin.Import(t.Context(), st.Tenant, imported)
	require.NoError(t, err)
	assert.Equal(t, "pr/8", s.Record(imported.Job.ID).Proposal)

	assert.Equal(t, before, getTarget())
	assert.Equal(t, stored, s.Findings(api.FindingQuery{Kind: api.AnyKind}))
	assert.Equal(t, "pass", ask(t, s, api.GateQuery{}))
	targets, err := s.Admin.ListTargets(t.Context(), st.Tenant, api.PageQuery{})
	require.NoError(t, err)
	assert.Len(t, targets.Items, 1)

	added := addedBy(s, "pr/7")
	assert.Equal(t, []string{"new", "web"}, fingerprintsOf(added))
	assert.Equal(t, []string{"shop", "pr/7"}, []string{added[0].TargetID, added[0].Tracking.Proposal})
	gate := gateOf(t, s, api.GateQuery{JobID: lease.Job.ID, FailOn: api.SeverityHigh})
	assert.ElementsMatch(t, added, gate.Blocking)
	assert.Equal(t, gate, gateOf(t, s, api.GateQuery{TargetID: "shop", Proposal: "pr/7", FailOn: api.SeverityHigh}))
	assert.Equal(t, "unknown incomplete", ask(t, s, api.GateQuery{JobID: imported.Job.ID}))
}

func TestWhatAnEarlierPushAddedBlocksUntilAScanClosesIt(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	proposal := api.GateQuery{TargetID: "shop", Proposal: "pr/1", FailOn: api.SeverityHigh}
	scanFrom(s, onMain("1"), whole())
	scanFrom(s, pull(1, "p", "1"), whole(flaw("bad", "high"), flaw("mild", "low")))

	second := pull(1, "q", "p", "1")
	s.Complete(beginJob(s, func(r *api.EnqueueRequest) { r.Job.Type, r.Job.ScannedFrom = "deps", &second }), whole())
	gate := gateOf(t, s, proposal)
	assert.Equal(t, api.GateFail, gate.Outcome)
	assert.Equal(t, []string{"bad"}, fingerprintsOf(gate.Blocking))

	scanFrom(s, second, whole(flaw("mild", "low")))
	assert.Equal(t, "pass", ask(t, s, proposal))
}

func TestWhichJobsAreProposals(t *testing.T) {
	t.Parallel()
	topic := func(commit string) api.Origin {
		return api.Origin{Commit: sum(commit), Branch: "topic", DefaultBranch: "main"}
	}
	passed := "commit/" + sum("1")
	type job struct {
		origin api.Origin
		want   string
	}
	for name, history := range map[string][]job{
		"the first branch is followed until the default branch comes": {
			{pull(1, "a"), "pr/1"}, {topic("2"), ""}, {api.Origin{Branch: "other"}, "branch/other"},
			{onMain("1"), ""}, {topic("3"), "branch/topic"},
		},
		"a pull request from the followed branch": {
			{onMain("1"), ""}, {api.Origin{Branch: "main", PullRequest: 3}, "pr/3"},
		},
		"a merge queue, a tag and a detached head": {
			{api.Origin{Branch: "q/1", MergeQueue: true, PullRequest: 2}, "queue/q/1"},
			{api.Origin{Branch: "main", Tag: "v1"}, "tag/v1"}, {api.Origin{Commit: sum("1")}, passed},
		},
		"no branch and no commit":   {{onMain("1"), ""}, {api.Origin{Dirty: true}, ""}},
		"the same commit again":     {{onMain("1"), ""}, {onMain("2", "1"), ""}, {onMain("2", "1"), ""}},
		"an ancestor of the latest": {{onMain("2", "1"), ""}, {onMain("1"), passed}, {onMain("3", "2"), ""}},
		"a commit that was scanned before, in shallow clones": {
			{onMain("1"), ""}, {onMain("2"), ""}, {onMain("3"), ""}, {onMain("1"), passed},
		},
		"a commit that a pull request has passed": {
			{pull(1, "b", "a"), "pr/1"}, {pull(1, "a"), "pr/1@" + sum("a")}, {pull(1, "b", "a"), "pr/1"},
			{pull(2, "a"), "pr/2"}, {pull(1, "c"), "pr/1"}, {pull(1, "b"), "pr/1@" + sum("b")},
		},
		"the same, from a detached head": {
			{pull(1, "b", "a"), "pr/1"}, {api.Origin{Commit: sum("a"), PullRequest: 1}, "pr/1@" + sum("a")},
		},
		"a rewritten history": {{onMain("2", "1"), ""}, {onMain("3", "1"), ""}},
	} {
		for _, way := range []string{"enqueued", "in one batch", "imported"} {
			t.Run(name+", "+way, func(t *testing.T) {
				t.Parallel()
				s := st.Start(t)
				var requests []api.EnqueueRequest
				for _, j := range history {
					imported := importFrom(j.origin, whole())
					requests = append(requests, api.EnqueueRequest{Job: imported.Job})
					if s.Advance(time.Second); way == "imported" {
						_, err := s.Admin.Import(t.Context(), st.Tenant, imported)
						require.NoError(t, err)
					}
				}
				switch way {
				case "enqueued":
					s.Enqueue(requests...)
				case "in one batch":
					_, err := s.Admin.EnqueueBatch(t.Context(), st.Tenant, requests)
					require.NoError(t, err)
				}
				for i, j := range history {
					assert.Equal(t, j.want, s.Record(requests[i].Job.ID).Proposal, "job %d", i)
				}
			})
		}
	}
}

func TestAnOperatorNamesTheBranch(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	scanFrom(s, onMain("2", "1"), whole(flaw("a", "high")))
	require.NoError(t, s.Admin.FollowBranch(t.Context(), st.Tenant, api.FollowRequest{TargetID: "shop", Branch: "lts"}))

	assert.Equal(t, "branch/main", s.Record(scanFrom(s, onMain("3", "2"), whole()).JobID).Proposal)
	assert.Equal(t, []string{"a"}, open(s, "shop"))
	scanFrom(s, api.Origin{Branch: "lts", DefaultBranch: "main", Commit: sum("1")}, whole())
	assert.Empty(t, open(s, "shop"), "the commit is behind the old branch, and not behind this one")

	found, err := s.Admin.GetTarget(t.Context(), st.Tenant, api.TargetQuery{TargetID: "shop"})
	require.NoError(t, err)
	assert.Equal(t, []string{"lts", sum("1")}, []string{found.Branch, found.Scans[0].Commit})
	events, err := s.Admin.ListEvents(t.Context(), st.Tenant, api.EventQuery{})
	require.NoError(t, err)
	var said []string
	for _, e := range events.Items {
		said = append(said, string(e.Type)+" "+e.Proposal+e.Branch)
	}
	assert.ElementsMatch(t, said,
		[]string{"job.ended ", "target.branch_named lts", "job.ended branch/main", "job.ended "})
}

func TestAMalformedOriginIsRefused(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	commits := `"` + sum("1") + `"` + strings.Repeat(`,"`+sum("1")+`"`, api.MaxAncestors)
	for origin, field := range map[string]string{
		`"pr/1"`:                    "scanned_from must be an object",
		`{"pull_request":"12"}`:     "scanned_from.pull_request",
		`{"pull_request":0}`:        "scanned_from.pull_request",
		`{"pull_request":-1}`:       "scanned_from.pull_request",
		`{"pull_request":1.5}`:      "scanned_from.pull_request",
		`{"pr":12}`:                 "unknown field job.scanned_from.pr",
		`{"Branch":"topic"}`:        "unknown field job.scanned_from.Branch",
		`{"branch":["topic"]}`:      "scanned_from.branch",
		`{"branch":"a\nb"}`:         "scanned_from.branch",
		`{"merge_queue":true}`:      "scanned_from.merge_queue",
		`{"commit":"abc1234"}`:      "scanned_from.commit",
		`{"ancestors":["HEAD"]}`:    "scanned_from.ancestors[0]",
		`{"lock_files":{"a":""}}`:   "scanned_from.lock_files",
		`{"directory":"../other"}`:  "scanned_from.directory",
		`{"forge":"svn"}`:           "scanned_from.forge",
		`{"repository":"git@a:b"}`:  "scanned_from.repository",
		`{"repository":"ftp://a/"}`: "scanned_from.repository",

		`{"repository":"https://me:secret@example.com/a"}`:         "scanned_from.repository",
		`{"ancestors":[` + commits + `]}`:                          "200 ancestors",
		`{"tag":"` + strings.Repeat("v", api.MaxRefBytes+1) + `"}`: "at most 500 bytes",
	} {
		job := `{"job":{"id":"j","target_id":"shop","executor":"docker","scanned_from":` + origin + `}`
		for r, body := range map[route.Route]string{
			route.Enqueue.Route: job + `}`, route.Import.Route: job + `,"result":` + whole() + `}`,
		} {
			reply := s.Call(r, body, st.Tenant)
			assert.Equal(t, api.CodeInvalid, reply.Error.Code, origin)
			assert.Contains(t, reply.Error.Message, field, origin)
			assert.NotContains(t, reply.Body, "secret")
		}
	}

	request := st.Job("j")
	request.Job.TargetID = api.ProposalPrefix + "acme/"
	_, err := s.Admin.Enqueue(t.Context(), st.Tenant, request)
	assert.ErrorIs(t, err, api.ErrInvalid)
}

func TestAJobWithoutAnOriginCostsNoLookAtProposals(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	run(s, "shop", whole(flaw("a", "high")))
	var lease api.Lease
	for _, c := range s.Commands(func() { lease = begin(s, "shop", "scan") }) {
		assert.NotEqual(t, spec.TargetsCollection, c.Collection)
	}
	commands := s.Commands(func() { s.Complete(lease, whole(flaw("b", "high"))) })
	require.NotEmpty(t, commands)
	for _, c := range commands {
		assert.NotContains(t, c.Collection, "proposed")
	}
}

func proposalsOf(t *testing.T, s *st.Service, tenant string, q api.ProposalQuery) (lines []string) {
	t.Helper()
	for p, err := range s.Admin.Proposals(t.Context(), tenant, q) {
		require.NoError(t, err)
		assert.Equal(t, p.ScannedAt.AddDate(0, 0, 30), p.ExpiresAt)
		lines = append(lines, fmt.Sprint(p.Name, " ", p.Outcome, " ", p.BlockingCount))
	}
	return lines
}

func TestProposalsAreListedWithTheirOutcomes(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	ofType := func(jobType string, origin api.Origin) api.Lease {
		return beginJob(s, func(r *api.EnqueueRequest) { r.Job.Type, r.Job.ScannedFrom = jobType, &origin })
	}
	scanFrom(s, onMain("1"), whole())
	s.Complete(ofType("deps", onMain("1")), whole())

	s.Complete(ofType("deps", pull(1, "a", "1")), whole(flaw("fixed by the next push", "high")))
	s.Complete(ofType("deps", pull(1, "b", "1")), whole())
	scanFrom(s, pull(1, "b", "1"), whole(flaw("mild", "low")))
	s.Complete(ofType("build", pull(1, "b", "1")), `{"status":"succeeded"}`)
	s.Complete(ofType("deps", pull(2, "c", "1")), whole(flaw("x", "high")))
	both := scanFrom(s, pull(2, "c", "1"), whole())
	scanFrom(s, pull(3, "d", "1"), `{"status":"failed"}`)
	alone := scanFrom(s, pull(3, "d", "1"), whole())
	ofType("scan", pull(4, "e", "1"))

	want := []string{"pr/4 unknown 0", "pr/3 pass 0", "pr/2 fail 1", "pr/1 pass 0"}
	small := api.PageQuery{Limit: 3}
	assert.Equal(t, want, proposalsOf(t, s, st.Tenant, api.ProposalQuery{TargetID: "shop", PageQuery: small}))
	assert.ElementsMatch(t, want, proposalsOf(t, s, st.Tenant, api.ProposalQuery{PageQuery: small}))
	assert.Contains(t, proposalsOf(t, s, st.Tenant, api.ProposalQuery{FailOn: api.SeverityLow}), "pr/1 fail 1")
	assert.Empty(t, proposalsOf(t, s, st.Tenant, api.ProposalQuery{TargetID: "cart"}))
	assert.Contains(t, gateOf(t, s, alone).Notes, `The type "deps" scans the target, but has not scanned pr/3.`)
	assert.Len(t, gateOf(t, s, both).Notes, 1)

	_, err := s.Admin.ListFindings(t.Context(), st.Tenant, api.FindingQuery{TargetID: "shop", Proposal: "pr/9"})
	assert.ErrorIs(t, err, api.ErrNotFound)
}

func TestAnotherTenantCannotReachAProposal(t *testing.T) {
	t.Parallel()
	s := st.Start(t)
	const other = st.Tenant + "2"
	s.EnqueueFor(other, st.Job("creates-the-tenant"))
	scanFrom(s, pull(1, "a"), whole(flaw("a", "high")))
	id := addedBy(s, "pr/1")[0].Tracking.ID

	_, err := s.Admin.GetFinding(t.Context(), other, id)
	require.ErrorIs(t, err, api.ErrNotFound)
	_, err = s.Admin.TriageFinding(t.Context(), other, id, api.TriageRequest{Triage: api.TriageAccepted})
	require.ErrorIs(t, err, api.ErrNotFound)
	assert.Empty(t, proposalsOf(t, s, other, api.ProposalQuery{}))
	assert.Empty(t, proposalsOf(t, s, other, api.ProposalQuery{TargetID: "shop"}))
	assert.Equal(t, api.TriageNone, addedBy(s, "pr/1")[0].Tracking.Triage)
}

// leftOfProposals counts their rows and findings.
func leftOfProposals(t *testing.T, s *st.Service) (n int64) {
	t.Helper()
	for name, filter := range map[string]bson.M{
		spec.TargetsCollection:  {"target_id": bson.M{"$regex": "^" + api.ProposalPrefix}},
		spec.ProposedCollection: {}, spec.ProposedDASTCollection: {},
	} {
		count, err := s.ControlDB().Collection(name).CountDocuments(t.Context(), filter)
		require.NoError(t, err)
		n += count
	}
	return n
}

func TestAProposalGoes(t *testing.T) {
	t.Parallel()
	result := `{"status":"succeeded","scanned":["gosec"],"findings":[` + flaw("a", "low") + `],"dast_findings":[{}]}`
	t.Run("30 days after its last scan", func(t *testing.T) {
		t.Parallel()
		s := st.Start(t)
		scanFrom(s, pull(1, "a"), result)
		s.Advance(20 * 24 * time.Hour)
		last := scanFrom(s, pull(1, "b"), whole())
		s.Advance(api.ProposalLifetime - time.Minute)
		s.Sweep()
		assert.Equal(t, "pass", ask(t, s, last))

		s.Advance(2 * time.Minute)
		s.Sweep()
		assert.Zero(t, leftOfProposals(t, s))
		assert.Equal(t, "unknown outdated", ask(t, s, last))
		scanFrom(s, pull(1, "c"), whole())
		assert.Equal(t, "unknown outdated", ask(t, s, last))
	})
	t.Run("with its tenant", func(t *testing.T) {
		t.Parallel()
		s := st.Start(t)
		scanFrom(s, pull(1, "a"), result)
		_, err := s.Admin.Import(t.Context(), st.Tenant+"2", importFrom(pull(1, "a"), result))
		require.NoError(t, err)
		require.NoError(t, s.Admin.DeleteTenant(t.Context(), st.Tenant))
		s.Advance(time.Hour)
		s.Sweep()
		assert.EqualValues(t, 3, leftOfProposals(t, s), "those of the other tenant")
	})
	t.Run("with its target, at any step of a delivery", func(t *testing.T) {
		t.Parallel()
		s := st.Start(t)
		other := s.NewProcess()
		for step, reached := 1, true; reached; step++ {
			lease := beginJob(s, from(pull(1, "a")))
			remove := func() {
				s.Advance(time.Millisecond)
				assert.NoError(t, other.Admin.DeleteTarget(t.Context(), st.Tenant, api.TargetQuery{TargetID: "shop"}))
			}
			var commands atomic.Int64
			s.During(func() { s.Complete(lease, result) }, func(context.Context, st.Command) {
				if commands.Add(1) == int64(step) {
					remove()
				}
			})
			if reached = commands.Load() >= int64(step); !reached {
				remove()
			}
			s.Advance(time.Minute)
			s.Sweep()
			require.Zero(t, leftOfProposals(t, s), "step %d", step)
			assert.Equal(t, "unknown outdated", ask(t, s, api.GateQuery{JobID: lease.Job.ID}), "step %d", step)
		}
	})
}
