package model

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/werkbank-dev/werkbank/shared/api"
)

// This file adds proposals to a history. Each job of a target is a commit of its main branch, and
// a proposal branches off at one of them. The target's site never hears of a proposal, so all the
// other duties also show that one changes nothing.

// lockFile is where the flaws at the spots named b are.
const lockFile = "b.go"

func hashOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// origin has a dirty tree if the job has no fixed source.
func (j *scanJob) origin() *api.Origin {
	if j.proposedFrom != nil {
		return j.proposedFrom
	}
	return &api.Origin{
		Branch: "main", Commit: hashOf(j.id), Dirty: j.source == "", LockFiles: map[string]string{lockFile: hashOf("")},
	}
}

// proposed is the scan of a proposal, with what was true of its target at that moment.
type proposed struct {
	*look
	ancestor  *look  // the nearest with a complete scan, if it is sure which that is
	excuses   []flaw // that may excuse its flaws
	untouched bool   // the lock file may count as untouched
	asTag     bool
}

func (w *world) propose(s step) {
	at := w.sites[s.target()]
	line := slices.Clone(at.jobs[:max(0, len(at.jobs)-s.back)])
	slices.Reverse(line)
	tree := at.tree
	if len(line) > 0 {
		tree = line[0].tree
	}
	if s.adds {
		tree = append(where(tree, func(f flaw) bool { return f.spot != s.flaw.spot }), s.flaw)
	}

	// The job is played on a site of its own.
	s.later, s.live, s.dieAfter = false, false, 0
	w.sites[s.target()] = &site{}
	j := w.newJob(s, tree)
	origin := j.origin()
	if origin.Branch, origin.PullRequest = "topic", 1; s.asTag {
		origin.Branch, origin.PullRequest, origin.Tag = "", 0, "v1"
	}
	if s.touches {
		origin.LockFiles[lockFile] = hashOf(j.id)
	}
	origin.Ancestors = each(line, func(j *scanJob) string { return hashOf(j.id) })
	j.proposedFrom = origin
	w.enqueue(j)
	w.end(j, s)
	w.sites[s.target()] = at

	p := &proposed{look: j.last, asTag: s.asTag}
	o := oracle{site: at, now: w.Now()}
	candidates := where(line, func(earlier *scanJob) bool {
		l := earlier.last
		return l != nil && earlier.jobType == j.jobType && earlier.source != "" && l.complete() && !l.deleted &&
			slices.ContainsFunc(l.claims(), func(r run) bool { return slices.Contains(p.claims(), r) })
	})
	if len(candidates) > 0 && at.retiredAt.IsZero() && o.kept(candidates[0]) {
		p.ancestor, p.excuses = candidates[0].last, candidates[0].last.found()
	} else {
		p.excuses = at.mayBeOpen()
		for _, candidate := range candidates {
			p.excuses = append(p.excuses, candidate.last.found()...)
		}
	}
	if p.untouched = len(candidates) > 0 && !s.touches; s.asTag {
		p.excuses, p.untouched = nil, false
	}
	w.proposed = p
}

// ofProposal: a pass needs a complete scan with all the runs of its ancestor, and no flaw that the
// ancestor lacks. It is owed, right after the scan, if the ancestor had each flaw just as it is.
func (o oracle) ofProposal(p *proposed) duty {
	if !p.complete() {
		return duty{noPass: fmt.Sprintf("%s is not complete (%q)", p.job.id, p.mishap)}
	}
	if p.ancestor != nil && o.retiredAt.IsZero() {
		for _, r := range p.ancestor.claims() {
			if !slices.Contains(p.claims(), r) {
				return duty{noPass: fmt.Sprintf("%s lacks %v, which its ancestor had", p.job.id, r)}
			}
		}
	}
	blockers := where(o.blockers(p.found()), func(f flaw) bool { return !p.untouched || f.file() != lockFile })
	if left := withoutExcused(blockers, p.excuses); len(left) > 0 {
		return duty{noPass: fmt.Sprintf("%s adds %v", p.job.id, left)}
	}
	if p.ancestor == nil || !o.now.Equal(p.ended) {
		return duty{}
	}

	// A verdict or an excuse may miss its flaw if a similar one competes for it.
	o.site = &site{looks: o.looks, verdicts: map[spot]time.Time{}}
	return duty{mustPass: !slices.ContainsFunc(o.blockers(p.found()), func(f flaw) bool {
		rivals := slices.ContainsFunc(append(slices.Clone(o.looks), p.look), func(l *look) bool {
			return slices.ContainsFunc(l.found(), func(other flaw) bool { return other != f && other.resembles(f) })
		})
		return rivals && (!p.untouched || f.file() != lockFile)
	})}
}

// proposalMutants is [gateMutants] for the rules of proposals.
func proposalMutants() map[string][]mutant {
	proposal := step{do: propose}
	adding := func(added step) step { return step{do: propose, adds: true, flaw: added.flaw} }
	plantB := planted(gosec, "b", "high")
	scanWith := func(do verb, runs ...run) step { return step{do: do, runs: runs} }
	return map[string][]mutant{
		"results/deliver.go": {
			{"a proposal is stored in its target", `if «job.Proposal == ""» {`, "true", errWrongPass,
				[]step{plantA, scanned, {do: propose, back: 1, adds: true, flaw: planted(gosec, "a", "low").flaw}}},
		},
		"jobs/latest.go": {
			{"a proposal is the latest scan", "«bson.M{record.TargetID: target, record.Type: typeIs(jobType), " +
				"record.Proposal: nil}»", "bson.M{record.TargetID: target, record.Type: typeIs(jobType)}",
				errWrongPass, []step{scanned, scanThat(isSilent), proposal}},
		},
		"jobs/origin.go": {
			{"a dirty tree is an ancestor", `record.Dirty: bson.M{"$ne": «true»}`, "false", errWrongPass,
				[]step{scanned, plantA, {do: scanNow, live: true}, proposal}},
		},
		"results/compare.go": {
			{"the latest scan is the ancestor", "else if «ancestor.Summary.Rejected == 0» {", "false", errNoPass,
				[]step{plantA, scanned, mended, scanned, {do: propose, back: 1}}},
			{"a scan with a gap is an ancestor", "|| «!usable(scan)» {", "false", errNoPass,
				[]step{plantA, scanned, scanThat(skipsFile), proposal}},
			{"a tag is excused", "case «strings.HasPrefix(job.Proposal, api.OfTag)»,", "false", errWrongPass,
				[]step{plantA, scanned, {do: propose, asTag: true}}},
			{"every lock file is touched", "] = «sum == then[name]»", "false", errNoPass,
				[]step{scanned, adding(plantB)}},
			{"no lock file is touched", "] = sum == «then[name]»", "sum", errWrongPass,
				[]step{scanned, {do: propose, adds: true, flaw: plantB.flaw, touches: true}}},
		},
		"results/rule.go": {
			{"a proposal may drop a scanner", "if «len(e.missing) > 0» {", "false", errWrongPass,
				[]step{scanWith(scanNow, gosec, trivy), scanWith(propose, gosec)}},
		},
		"results/gate_proposal.go": {
			{"a verdict holds in a proposal for ever", "«d.blockers.Add(shared)»", "", errWrongPass, []step{
				plantA, scanned, {do: accept, flaw: plantA.flaw}, mended, scanned, adding(plantA),
				{do: takeBack, flaw: plantA.flaw},
			}},
		},
		"findings/proposal.go": {
			{"an ancestor excuses everything", "«!excused[id]» ||", "false", errWrongPass,
				[]step{scanned, adding(plantA)}},
		},
	}
}
