package findings

import (
	"cmp"
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/document"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// withoutBaseline returns those of a page's findings that no open finding of the
// baseline excuses.
//
// A finding of the baseline excuses at most one, whichever page that one is on and
// whatever the filters. So the pairing must also take in the findings outside the page
// that could compete for the same excuses.
func (s *Store) withoutBaseline(ctx context.Context, q api.FindingQuery, page []listed) ([]listed, error) {
	var own []*stored
	for _, l := range page {
		if l.store == s {
			own = append(own, readStored(l.doc))
		}
	}
	target, baseline, err := s.relatives(ctx, q, own)
	if err != nil {
		return nil, err
	}
	excused := excuseBySubject(target, baseline)
	isExcused := func(l listed) bool { return l.store == s && excused[keyOf(l.doc.Lookup("_id"))] }

	// Aliases pair what is left over in all of both targets, so only then are those read whole.
	var aliases []string
	for _, l := range page {
		if l.store == s && !isExcused(l) {
			match, _ := l.doc.Lookup("tracking", "match").DocumentOK()
			aliases = append(aliases, document.Read("", match).Strings("aliases")...)
		}
	}
	if moved, err := s.hasAlias(ctx, q.Baseline, aliases); err != nil {
		return nil, err
	} else if !moved {
		return slices.DeleteFunc(page, isExcused), nil
	}
	if target, err = s.load(ctx, worstInTarget, openIn(q.TargetID)); err != nil {
		return nil, err
	}
	if baseline, err = s.load(ctx, worstInTarget, openIn(q.Baseline)); err != nil {
		return nil, err
	}
	excused = excuse(target, baseline)
	return slices.DeleteFunc(page, isExcused), nil
}

// hasAlias reports whether an open finding of a target has one of the aliases.
func (s *Store) hasAlias(ctx context.Context, target string, aliases []string) (bool, error) {
	if len(aliases) == 0 {
		return false, nil
	}
	ctx, cancel := mongodb.Slow(ctx)
	defer cancel()
	filter := openIn(target)
	filter["tracking.match.aliases"] = bson.M{"$in": aliases}
	n, err := s.findings.CountDocuments(ctx, filter, options.Count().SetHint(worstInTarget.Keys).SetLimit(1))
	return n > 0, err
}

// relatives returns the open findings of the target and of the baseline that share
// a subject or a fingerprint with the given ones. A finding without a match can
// link two subjects, so while it meets any it goes on to their relatives too.
func (s *Store) relatives(
	ctx context.Context, q api.FindingQuery, of []*stored,
) (target, baseline []*stored, _ error) {
	met, bridged := map[key]bool{}, false
	for next := of; len(next) > 0; {
		var subjects, fingerprints []string
		for _, f := range next {
			if f.subject != "" {
				subjects = append(subjects, f.subject)
			}
			if f.fingerprint != "" {
				fingerprints = append(fingerprints, f.fingerprint)
			}
		}
		next = nil
		for id, list := range map[string]*[]*stored{q.TargetID: &target, q.Baseline: &baseline} {
			twins, err := loadBy(ctx, s, bySubject, openIn(id), "tracking.match.subject", subjects)
			if err != nil {
				return nil, nil, err
			}
			namesakes, err := loadBy(ctx, s, byFingerprint, openIn(id), "fingerprint", fingerprints)
			if err != nil {
				return nil, nil, err
			}
			for _, f := range slices.Concat(twins, namesakes) {
				if !met[f.id] {
					met[f.id], bridged = true, bridged || f.subject == ""
					next, *list = append(next, f), append(*list, f)
				}
			}
		}
		// Where no side has a match, a fingerprint leads only to itself.
		if !bridged || !slices.ContainsFunc(next, func(f *stored) bool { return f.subject != "" }) {
			break
		}
	}
	return target, baseline, nil
}

// excuse pairs a target's findings with the baseline's, and returns the ids of those
// that have a partner. A finding is excused only by one of the same scanner that is at
// least as bad.
//
// Each list must be whole. A finding of the baseline that the target lacks is taken to be
// gone, so that it can excuse the same code in another file.
func excuse(target, baseline []*stored) map[key]bool {
	excused := excuseBySubject(target, baseline)
	var leftOver []*stored
	var added []*traits
	for _, f := range target {
		if !f.paired {
			leftOver, added = append(leftOver, f), append(added, &f.traits)
		}
	}
	for i, old := range pairByAliases(added, baseline) {
		if f := leftOver[i]; old != nil {
			f.paired, excused[f.id] = true, old.excuses(f)
		}
	}
	return excused
}

func (f *stored) excuses(other *stored) bool {
	return f.scope.Value().Scanner == other.scope.Value().Scanner && !other.worseThan(f.rating)
}

// excuseBySubject is the part of [excuse] that goes by subjects and fingerprints. No verdict
// passes between the partners, so twins that cannot be told apart may pair in any order: only
// their number matters.
func excuseBySubject(target, baseline []*stored) map[key]bool {
	for _, list := range [][]*stored{target, baseline} {
		// Of such twins, one that is suppressed or has a verdict is excused first, so
		// that a gate sees the other.
		slices.SortFunc(list, func(a, b *stored) int {
			return cmp.Or(first(a.suppressed, b.suppressed), first(a.judged, b.judged), cmp.Compare(a.id, b.id))
		})
	}
	paired := map[key]bool{}
	for i, j := range pairByClues(sidesOf(target), sidesOf(baseline)) {
		if j < 0 {
			continue
		}
		// If it has got worse, the baseline's finding is still used up, and excuses no twin instead.
		f, old := target[i], baseline[j]
		f.paired, old.paired = true, true
		paired[f.id] = old.excuses(f)
	}

	// pairEqual pairs the rest by a name on each side. The empty name pairs with none.
	pairEqual := func(inTarget, inBaseline func(*stored) string) {
		type kind struct {
			name, scanner string
			rating
		}
		free := map[kind][]*stored{}
		for _, f := range baseline {
			k := kind{inBaseline(f), f.scope.Value().Scanner, f.rating}
			if k.name != "" && !f.paired {
				free[k] = append(free[k], f)
			}
		}
		for _, f := range target {
			for _, r := range excusing(f) {
				if k := (kind{inTarget(f), f.scope.Value().Scanner, r}); !f.paired && len(free[k]) > 0 {
					paired[f.id], f.paired, free[k][0].paired, free[k] = true, true, true, free[k][1:]
				}
			}
		}
	}
	pairEqual(twinName, twinName)
	pairEqual(unmatchedName, fingerprintName)
	pairEqual(fingerprintName, unmatchedName)
	return paired
}

// excusing returns the ratings of the findings that can excuse f, the mildest first.
func excusing(f *stored) (ratings []rating) {
	for _, suppressed := range []bool{true, false} {
		for rank := api.SeverityInfo.Rank(); rank >= api.Unrated; rank-- {
			if r := (rating{rank, suppressed}); !f.worseThan(r) {
				ratings = append(ratings, r)
			}
		}
	}
	return ratings
}

func sidesOf(findings []*stored) []side {
	sides := make([]side, len(findings))
	for i, f := range findings {
		sides[i].clues = f.keys
	}
	return sides
}

// twinName is empty for a subject that is too wide to show that two findings are the same.
func twinName(f *stored) string {
	if f.position == 0 {
		return ""
	}
	return f.subject
}

func fingerprintName(f *stored) string { return f.fingerprint }

func unmatchedName(f *stored) string {
	if f.subject != "" {
		return ""
	}
	return f.fingerprint
}
