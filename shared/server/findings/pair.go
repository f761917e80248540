package findings

import (
	"cmp"
	"regexp"
	"slices"
	"sync"
)

// pair gives each report its partner among the stored findings, if it has one.
// docs/findings.md has the rules. Findings with one subject are called twins.
func pair(attemptID string, reports []*report, candidates []*stored) {
	// What an interrupted intake of this result wrote belongs to its own report.
	written, withID := map[int]*stored{}, map[key]*stored{}
	twins, namesakes := map[string][]*stored{}, map[string][]*stored{}
	for _, f := range candidates {
		switch {
		case f.attempt.Value() == attemptID:
			written[f.place] = f
		case f.fingerprint == "":
			withID[f.id] = f
		default:
			namesakes[f.fingerprint] = append(namesakes[f.fingerprint], f)
			if f.subject != "" {
				twins[f.subject] = append(twins[f.subject], f)
			}
		}
	}

	type family struct {
		scope   Scope
		subject string
	}
	var order []family
	families := map[family][]*report{}
	for _, r := range reports {
		r.take(cmp.Or(written[r.place], withID[r.id]))
		if of := (family{r.scope.Value(), r.subject}); len(twins[r.subject]) > 0 {
			if families[of] == nil {
				order = append(order, of)
			}
			families[of] = append(families[of], r)
		}
	}
	for _, of := range order {
		pairTwins(families[of], freeFor(of.scope, twins[of.subject]))
	}

	surplus := sync.OnceValue(func() map[string]int { return twinSurplus(attemptID, reports, candidates) })
	for _, r := range reports {
		if r.partner != nil {
			continue
		}
		// If both have a match, that has decided already.
		free := slices.DeleteFunc(freeFor(r.scope.Value(), namesakes[r.fingerprint]), func(f *stored) bool {
			return r.subject != "" && f.subject != ""
		})
		if len(free) == 0 {
			continue
		}
		// A fingerprint may not cover the code, and numbers twins by their order. So when
		// a finding first meets a report with a match, its verdict stays only on the same
		// line, or if it is open and has as many twins as before.
		f := slices.MinFunc(free, r.likelier)
		if r.subject == "" || !f.judged || f.line == r.line || f.open && surplus()[unnumbered(r.fingerprint)] == 0 {
			r.take(f)
		}
	}
}

// pairMoved gives the reports that [pair] has left over their partners by aliases. It offers
// them only the open findings that the scan looked for in vain. Any other may still be where it
// was, and the report would then be its copy.
func pairMoved(reports []*report, open []*stored) {
	var leftOver []*report
	var added []*traits
	for _, r := range reports {
		if r.partner == nil && len(r.aliases) > 0 {
			leftOver, added = append(leftOver, r), append(added, &r.traits)
		}
	}
	if len(added) == 0 {
		return
	}
	gone := slices.DeleteFunc(slices.Clone(open), func(f *stored) bool { return f.paired || !f.sought })
	for i, f := range pairByAliases(added, gone) {
		leftOver[i].take(f)
	}
}

func (r *report) take(f *stored) {
	if f != nil {
		r.partner, f.paired = f, true
	}
}

// freeFor returns the findings that a report in this scope may still take. Another
// program's finding, or one that names no scanner, may be any scanner's.
func freeFor(scope Scope, findings []*stored) (free []*stored) {
	for _, f := range findings {
		theirs := f.scope.Value()
		if f.foreign || theirs.Scanner == "" {
			theirs.Scanner = scope.Scanner
		}
		if !f.paired && theirs.Fits(scope) {
			free = append(free, f)
		}
	}
	return free
}

// pairTwins pairs reports and stored findings that all have one subject.
func pairTwins(reports []*report, twins []*stored) {
	// The position of a fixed finding, such as "the only one", says nothing once other
	// twins have been seen after it: the only one may then be any of them.
	fixedTogether := !slices.ContainsFunc(twins, func(f *stored) bool {
		return f.open || !f.seen.Value().EndedAt.Equal(twins[0].seen.Value().EndedAt)
	})
	left, right := make([]side, len(reports)), make([]side, len(twins))
	for i, r := range reports {
		left[i].clues = r.clues()
	}
	for i, f := range twins {
		if right[i] = (side{clues: f.keys, favour: f.open}); f.open || fixedTogether {
			right[i].clues = f.clues()
		}
	}
	partners := pairByClues(left, right)

	// Of the twins that no report resembles, the one that was seen last.
	var leftOver *stored
	taken := make([]bool, len(twins))
	for _, j := range partners {
		if j >= 0 {
			taken[j] = true
		}
	}
	for j, f := range twins {
		if !taken[j] && (leftOver == nil || f.seenAfter(leftOver)) {
			leftOver = f
		}
	}
	for i, j := range partners {
		if j < 0 || reports[i].partner != nil {
			continue
		}
		// A verdict passes only beyond doubt. There is doubt if the report could as well
		// be a twin that came later, or if another report fits the finding as well.
		f := twins[j]
		if !f.judged || (leftOver == nil || !leftOver.seenAfter(f)) && !contested(i, left, right[j].clues) {
			reports[i].take(f)
		}
	}
}

// seenAfter reports whether f was still there when other no longer was.
func (f *stored) seenAfter(other *stored) bool {
	return f.open && !other.open || f.open == other.open && f.seen.Value().EndedAt.After(other.seen.Value().EndedAt)
}

// contested reports whether the report at i lacks some of a stored finding's clues,
// and another report has as many of them.
func contested(i int, reports []side, wanted []clue) bool {
	shared := func(r side) (n int) {
		for _, c := range r.clues {
			if slices.Contains(wanted, c) {
				n++
			}
		}
		return n
	}
	if own := shared(reports[i]); own < len(wanted) {
		for other, r := range reports {
			if other != i && shared(r) >= own {
				return true
			}
		}
	}
	return false
}

// likelier orders the findings that share a report's fingerprint: our own before another
// program's, the open one, one in its very scope, one without a verdict, and the one seen last.
func (r *report) likelier(a, b *stored) int {
	return cmp.Or(
		first(!a.foreign, !b.foreign),
		first(!a.targetless, !b.targetless),
		first(a.open, b.open),
		first(a.scope == r.scope, b.scope == r.scope),
		first(!a.judged, !b.judged),
		b.seen.Value().EndedAt.Compare(a.seen.Value().EndedAt),
	)
}

// first orders true before false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// twinSurplus returns how many more reports there are than there were open findings,
// for each fingerprint without its number.
func twinSurplus(attemptID string, reports []*report, candidates []*stored) map[string]int {
	surplus := map[string]int{}
	for _, r := range reports {
		surplus[unnumbered(r.fingerprint)]++
	}
	for _, f := range candidates {
		if f.open && (f.attempt.Value() != attemptID || f.outcome == seen || f.outcome == worsened) {
			surplus[unnumbered(f.fingerprint)]--
		}
	}
	return surplus
}

// unnumbered returns a fingerprint without the ":2" or ":3" of a second or third twin.
func unnumbered(fingerprint string) string { return twinNumber().ReplaceAllString(fingerprint, "") }

var twinNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`:\d+$`) })
