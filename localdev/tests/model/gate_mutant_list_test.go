package model

import "github.com/werkbank-dev/werkbank/shared/api"

// gateMutants returns the mutants of each file, by its path in shared/server.
func gateMutants() map[string][]mutant {
	all := map[string][]mutant{
		"results/rule.go":      ruleMutants(),
		"results/gate.go":      evidenceMutants(),
		"findings/scope.go":    scopeMutants(),
		"findings/baseline.go": baselineMutants(),
		"results/deliver.go": {
			{"closes despite a rejection", "«job.Summary.Rejected == 0» && !job", "true", errNoFail,
				[]step{plantA, scanned, scanThat(isRejected)}},
			{"closes on unread output", "== 0 && «!job.Result.Unread»", "true", errNoFail,
				[]step{plantA, scanned, scanThat(leavesUnread)}},
		},
		"findings/found.go": {
			{"a suppressed finding excuses", "(«other.suppressed» ||", "false", errWrongPass, []step{
				onBase(step{do: plant, flaw: flaw{plantA.flaw.spot, "high", true}}), onBase(scanned), plantA, scanned,
			}},
		},
		"findings/blocking.go": {
			{"a baseline excuses nothing", "if «!excused[f.id]»", "true", errNoPass,
				[]step{onBase(plantA), onBase(scanned), plantA, scanned}},
		},
		"findings/tracking.go": {
			{"a verdict never lapses", `later := bson.M{"$gt": «now»}`, "time.Time{}", errWrongPass,
				[]step{plantA, scanned, {do: accept, flaw: plantA.flaw, later: true}, {do: idle}}},
			{"a rescan is no sighting", "if «t.Seen.Current» {", "false", errWrongSighting,
				[]step{plantA, scanned, scanned}},
		},
	}
	for file, mutants := range proposalMutants() {
		all[file] = append(all[file], mutants...)
	}
	return all
}

// Steps for the histories. Unless it says otherwise, a job is of the type sast and runs gosec.
var (
	plantA   = planted(gosec, "a", "high")
	mended   = step{do: mendAll}
	queued   = step{do: enqueue}
	begun    = step{do: begin}
	finished = step{do: end}
	scanned  = step{do: scanNow}
	cutShort = step{do: importNow, dieAfter: 1}
	swept    = step{do: sweepNow}
	aged     = step{do: waitWeeks}
	deleted  = step{do: deleteTarget}
	retired  = step{do: retireType}
)

func planted(r run, name string, severity api.Severity) step {
	return step{do: plant, flaw: flaw{spot: spot{"sast", r, name}, severity: severity}}
}

func scanBy(runs ...run) step { return step{do: scanNow, runs: runs} }

func scanThat(m mishap, runs ...run) step { return step{do: scanNow, mishap: m, runs: runs} }

func onBase(s step) step {
	s.onBase = true
	return s
}

func ofDeps(s step) step {
	s.jobType, s.flaw.jobType = "deps", "deps"
	return s
}

// ruleMutants has none for the conditions that only choose among reasons. A job that has
// not ended has not succeeded either, and one whose findings are pending has no summary.
func ruleMutants() []mutant {
	return []mutant{
		{"no scan is needed", "if «len(all) == 0»", "false", errWrongPass, []step{swept}},
		{"nothing blocks", "case «blocking > 0»", "false", errWrongPass, []step{plantA, scanned}},
		{"unknown outranks fail", "case «blocking > 0»", "blocking > 0 && len(gate.Reasons) == 0", errNoFail,
			[]step{plantA, scanned, scanThat(crashes)}},
		{"reasons do not count", "case «len(gate.Reasons) > 0»", "false", errWrongPass, []step{plantA, queued}},
		{"a rescan is waited for", "if «rescans(e.job, e.before)»", "false", errNoPass, []step{scanned, queued}},
		{"any source is a rescan", "«job.Source == before.Source»", "true", errWrongPass,
			[]step{scanned, plantA, queued}},
		{"an unknown source is a rescan", `«job.Source != ""»`, "true", errWrongPass,
			[]step{{do: scanNow, live: true}, plantA, {do: enqueue, live: true}}},
		{"outdated evidence counts", "job == nil || «e.outdated»", "false", errWrongPass,
			[]step{plantA, scanned, deleted}},
		{"a scanner may go missing", "if «expected» &&", "false", errWrongPass,
			[]step{scanBy(gosec, trivy), planted(trivy, "a", "high"), scanThat(losesRun, gosec, trivy)}},
		{"a later scanner is expected", "«s.Since.Order.CompareDue(job.Order) <= 0»", "true", errNoPass,
			[]step{scanned, {do: scanNow, runs: []run{gosec, trivy}, back: 1}}},
		{"a scanner that never covered is expected", "«!s.Since.IsZero()»", "true", errNoPass,
			[]step{planted(trivy, "b", "low"), scanThat(claimsNone, trivy), scanned}},
		{"a broken category is forgotten", "«!s.Broken.IsZero()»", "false", errWrongPass,
			[]step{planted(gosecAPI, "a", "high"), scanThat(skipsFile, gosecAPI), scanned}},
		{"a failed job is complete", "«job.Status != api.StatusSucceeded»", "false", errWrongPass,
			[]step{plantA, planted(gosec, "b", "low"), scanThat(crashes)}},
		{"rejections are harmless", "«job.Summary.Rejected > 0»", "false", errWrongPass,
			[]step{plantA, scanThat(isRejected)}},
		{"warnings are harmless", "«len(result.Warnings) > 0»", "false", errWrongPass,
			[]step{plantA, scanThat(skipsOutput, trivy, gosec)}},
		{"unread output is harmless", "case «result.Unread»", "false", errWrongPass,
			[]step{plantA, scanThat(leavesUnread)}},
		{"a failed run is whole", "«!c.Whole()»", "len(c.Unread) > 0", errWrongPass,
			[]step{plantA, scanThat(runFails)}},
		{"a run that skips a file is whole", "«!c.Whole()»", "c.Failed", errWrongPass,
			[]step{plantA, scanThat(skipsFile)}},
		{"no coverage is needed", "«len(scannersOf(job)) == 0»", "false", errWrongPass,
			[]step{planted(trivy, "a", "high"), planted(trivy, "b", "low"), scanThat(claimsNone, trivy)}},
	}
}

func evidenceMutants() []mutant {
	// An incomplete scan closes the flaw after each of the gate's first commands in turn.
	var overtaken []step
	for n := range 12 {
		overtaken = append(overtaken, plantA, step{do: importNow}, mended,
			step{do: importNow, mishap: skipsOutput, runs: []run{gosec, gosecAPI}, meanwhile: n + 1})
	}
	silent := ofDeps(scanThat(isSilent))
	const noOtherWork = "«other == nil || !other.EndedAt.After(r.DeletedAt)»"
	return []mutant{
		{"a job outlives its target", "«r.disowns(job)»", "false", errWrongPass,
			[]step{scanned, plantA, cutShort, deleted, swept}},
		{"a job outlives its type", "«r.disowns(job)»", "false", errWrongPass,
			[]step{plantA, cutShort, retired, swept}},
		{"a job answers for other categories", "«d.evidence[0].scopes[i].Broken = findings.Sighting{}»", "", errNoPass,
			[]step{scanThat(skipsFile, gosecAPI), scanned}},
		{"a category may go missing", "«s.Broken.JobID != job.JobID»", "true", errWrongPass,
			[]step{scanBy(gosec, gosecAPI), planted(gosecAPI, "a", "high"), scanBy(gosec)}},
		{"a result stored meanwhile is missed", "«r.Turn.Fence == before.Turn.Fence»", "true", errWrongPass, overtaken},
		{"a type goes with its jobs", "return e, «len(e.scopes) > 0», err", "false", errWrongPass,
			[]step{ofDeps(plantA), ofDeps(scanThat(runFails)), aged, aged, scanned}},
		{"a scan outlives its target", "«r.disowns(ended)»", "false", errWrongPass, []step{plantA, scanned, deleted}},
		{"a scan outlives its type", "«r.disowns(ended)»", "false", errWrongPass,
			[]step{queued, plantA, scanned, retired, finished}},
		{"retention hides a later job", "«ended.LastInLineAt().Before(g.keptSince)»", "false", errWrongPass,
			[]step{queued, plantA, scanThat(crashes), aged, finished, aged}},
		{"a deleted scan is rescanned", "«e.before = nil»", "", errWrongPass, []step{plantA, scanned, deleted, queued}},
		{"a scan that falls silent is other work", "case «len(e.scopes) > 0»", "false", errWrongPass,
			[]step{scanned, ofDeps(scanned), ofDeps(plantA), silent}},
		{"a deleted type is waited for", "case «deleted && ended == e.job»", "false", errNoPass,
			[]step{ofDeps(scanned), deleted, scanned}},
		{"a new type counts as retired", "«!e.job.Order.CreatedAt.After(r.retiredAt(jobType))»", "true", errWrongPass,
			[]step{scanned, ofDeps(plantA), ofDeps(queued)}},
		{"a first report that is pending is other work", "case «e.job.Pending» ||", "false", errWrongPass,
			[]step{scanned, silent, ofDeps(plantA), ofDeps(cutShort)}},
		{"a type with no report never counts", noOtherWork, "false", errWrongPass,
			[]step{scanned, ofDeps(plantA), ofDeps(queued)}},
		{"other work counts", noOtherWork, "true", errNoPass, []step{scanned, silent}},
		{"other work outlives its target", "«!other.EndedAt.After(r.DeletedAt)»", "false", errWrongPass,
			[]step{silent, deleted, scanned, ofDeps(plantA), ofDeps(queued)}},
		{"nothing blocks the tenant", "«all.blockers.Add(d.blockers)»", "", errWrongPass, []step{plantA, scanned}},
	}
}

func scopeMutants() []mutant {
	excluding := step{do: scanNow, excludesA: true}
	return []mutant{
		{"scanners share a scope", "«s.Scanner == other.Scanner»", "true", errWrongPass,
			[]step{plantA, scanned, scanBy(trivy, gosecAPI)}},
		{"types share a scope", "«s.Type == other.Type»", "true", errWrongPass,
			[]step{plantA, scanned, ofDeps(scanned)}},
		{"categories share a scope", "«s.Category == other.Category»", "true", errWrongPass,
			[]step{plantA, scanned, scanBy(gosecAPI)}},
		{"any scope overrules", "if «covers» &&", "true", errWrongPass,
			[]step{plantA, queued, begun, ofDeps(scanned), finished}},
		{"a scan that excludes overrules", "IsZero() || «s.Partial»", "false", errWrongPass,
			[]step{plantA, queued, begun, excluding, finished}},
		{"an earlier scan overrules", "«whole.Order.Follows(s.Order)»", "true", errWrongPass,
			[]step{scanned, plantA, scanned}},
		{"nothing overrules", "«whole.Order.Follows(s.Order)»", "false", errNoPass,
			[]step{plantA, queued, begun, mended, scanned, finished}},
		{"a late scan is the last", "«s.Order.NoEarlier(next[i].Last.Order)»", "true", errWrongSighting,
			[]step{plantA, scanned, queued, begun, scanned, finished}},
		{"a failed run closes", "if «c.Failed» ||", "false", errNoFail, []step{plantA, scanned, scanThat(runFails)}},
		{"an unread file is closed", "«slices.Contains(c.Unread, path.Clean(file))»", "false", errNoFail,
			[]step{plantA, scanned, scanThat(skipsFile)}},
		{"closes without looking", "return «looked» &&", "true", errWrongPass,
			[]step{plantA, scanned, scanBy(gosecAPI)}},
		{"nothing closes", "return «looked» &&", "false", errNoPass, []step{plantA, scanned, mended, scanned}},
		{"an older scan closes", "«s.Order.Follows(f.seen.Value().Order)»", "true", errWrongPass,
			[]step{queued, plantA, scanned, finished}},
		{"an excluded file is closed", "«!s.Excluded.Match(file)»", "true", errWrongPass,
			[]step{plantA, scanned, excluding}},
	}
}

func baselineMutants() []mutant {
	twin := planted(gosec, "t1", "high")
	return []mutant{
		{"another scanner's twin excuses", "«f.scope.Value().Scanner == other.scope.Value().Scanner»",
			"true", errWrongPass,
			[]step{onBase(planted(trivy, "t1", "high")), onBase(scanBy(trivy)), twin, scanned}},
		{"another scanner's fingerprint excuses",
			"inBaseline(f), «f.scope.Value().Scanner»\ninTarget(f), «f.scope.Value().Scanner»",
			`""`, errWrongPass, []step{onBase(planted(trivy, "a", "high")), onBase(scanBy(trivy)), plantA, scanned}},
		{"a milder twin excuses", "«!other.worseThan(f.rating)»", "true", errWrongPass,
			[]step{onBase(planted(gosec, "t1", "low")), onBase(scanned), twin, scanned}},
		{"a milder fingerprint excuses", "«!f.worseThan(r)»", "true",
			errWrongPass, []step{onBase(plantA), onBase(scanned), planted(gosec, "a", ""), scanned}},
		{"one twin excuses two", `k.name != "" && «!f.paired»`, "true", errWrongPass,
			[]step{onBase(twin), onBase(scanned), twin, planted(gosec, "t2", "high"), scanned}},
		{"one fingerprint excuses two", "«free[k][1:]»", "free[k]", errWrongPass,
			[]step{onBase(plantA), onBase(scanned), plantA, planted(gosecAPI, "a", "high"), scanBy(gosec, gosecAPI)}},
	}
}
