package findings

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/document"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// Blockers is the findings that fail a gate: those that are bad enough, are not
// suppressed, have no verdict, and are not excused by a baseline.
type Blockers struct {
	Count int
	// Partial is true if the scan's list of what it found is cut off, or names
	// findings that have been deleted, so that there may be more.
	Partial bool

	worst []blocker // at least the worst [api.MaxGateItems]
}

type blocker struct {
	store *Store
	id    key
	rank  int
}

// Add counts more blockers.
func (b *Blockers) Add(more Blockers) {
	b.Count, b.Partial, b.worst = b.Count+more.Count, b.Partial || more.Partial, append(b.worst, more.worst...)
	slices.SortStableFunc(b.worst, func(x, y blocker) int { return cmp.Compare(x.rank, y.rank) })
	b.worst = slices.Clone(b.worst[:min(len(b.worst), api.MaxGateItems)])
}

// Worst returns the worst of the blockers, as many as fit in half a page.
func (b Blockers) Worst(ctx context.Context, pasts Pasts, now time.Time) ([]api.Finding, error) {
	ids := map[*Store][]key{}
	for _, f := range b.worst {
		ids[f.store] = append(ids[f.store], f.id)
	}
	docs := map[blocker]bson.Raw{}
	for s, some := range ids {
		found, err := mongodb.Collect[bson.Raw](ctx)(s.findings.Find(ctx, withKeys(some)))
		if err != nil {
			return nil, err
		}
		for _, doc := range found {
			docs[blocker{store: s, id: keyOf(doc.Lookup("_id"))}] = doc
		}
	}
	var worst []listed
	size := 0
	for _, f := range b.worst {
		if doc := docs[blocker{store: f.store, id: f.id}]; doc != nil && size < api.MaxPageBytes/2 {
			worst, size = append(worst, listed{f.store, doc}), size+len(document.ToJSON(doc))
		}
	}
	return show(ctx, worst, pasts, now)
}

// OpenBlockers returns the blockers among the open findings of q's target, which may be a
// proposal's own id. It leaves out those that block in the scans which have been counted.
func (all Stores) OpenBlockers(
	ctx context.Context, q api.GateQuery, now time.Time, counted ...Found,
) (b Blockers, _ error) {
	for _, s := range all {
		filter := undecided(q, now)
		maps.Copy(filter, filterOf(api.FindingQuery{MinSeverity: q.FailOn, State: api.StateOpen}, now))
		filter["target_id"], filter["suppressed"] = q.TargetID, bson.M{"$ne": true}
		filter["tracking.proposal.inherited"] = bson.M{"$ne": true}
		found, err := s.load(ctx, worstInTarget, filter)
		if err == nil {
			found, err = s.unsettled(ctx, s.uncounted(found, q, counted), now)
		}
		if err != nil {
			return b, err
		}
		more, err := s.unexcused(ctx, q, found, func() ([]*stored, error) {
			return s.load(ctx, worstInTarget, openIn(q.TargetID))
		})
		if err != nil {
			return b, err
		}
		b.Add(more)
	}
	return b, nil
}

// FoundBlockers returns the blockers among what one scan found. They are rated as that
// scan rated them, and count even if another scan has closed them since. It leaves out those
// that block in the scans which have been counted.
func (all Stores) FoundBlockers(
	ctx context.Context, q api.GateQuery, scan Found, now time.Time, counted ...Found,
) (b Blockers, _ error) {
	for _, s := range all {
		ratings, leftOut := scan.read(s.kind)
		asRated := func(filter bson.M, ids []key) ([]*stored, error) {
			found, err := loadBy(ctx, s, byID, filter, "_id", ids)
			for _, f := range found {
				f.rating = ratings[f.id]
			}
			return found, err
		}
		var bad []key
		for id, r := range ratings {
			if r.blocks(q.FailOn) {
				bad = append(bad, id)
			}
		}
		existing, err := asRated(tracked(), bad)
		if err != nil {
			return b, err
		}
		found, err := asRated(undecided(q, now), bad)
		if err == nil {
			found, err = s.unsettled(ctx, s.uncounted(found, q, counted), now)
		}
		if err != nil {
			return b, err
		}
		more, err := s.unexcused(ctx, q, found, func() ([]*stored, error) {
			return asRated(tracked(), slices.Collect(maps.Keys(ratings)))
		})
		if err != nil {
			return b, err
		}
		more.Partial = len(existing) < len(bad) || leftOut != nil && leftOut.blocks(q.FailOn)
		b.Add(more)
	}
	return b, nil
}

// uncounted leaves out the findings that one of the scans has rated as bad enough to block.
func (s *Store) uncounted(found []*stored, q api.GateQuery, scans []Found) []*stored {
	for _, scan := range scans {
		if len(found) == 0 {
			break
		}
		ratings, _ := scan.read(s.kind)
		found = slices.DeleteFunc(found, func(f *stored) bool {
			r, has := ratings[f.id]
			return has && r.blocks(q.FailOn)
		})
	}
	return found
}

// undecided matches the findings that pass q's filters and have no verdict.
func undecided(q api.GateQuery, now time.Time) bson.M {
	return filterOf(api.FindingQuery{
		Triage: api.TriageNone, Scanner: q.Scanner, RuleID: q.RuleID, Path: q.Path, ChangedSince: q.ChangedSince,
	}, now)
}

// unexcused returns those of the bad findings that q's baseline does not excuse. All
// of the judged side's findings compete for the baseline's, so it may ask for those.
func (s *Store) unexcused(
	ctx context.Context, q api.GateQuery, bad []*stored, wholeSide func() ([]*stored, error),
) (b Blockers, _ error) {
	var excused map[key]bool
	if q.Baseline != "" && len(bad) > 0 {
		judged, err := wholeSide()
		if err != nil {
			return b, err
		}
		baseline, err := s.load(ctx, worstInTarget, openIn(q.Baseline))
		if err != nil {
			return b, err
		}
		excused = excuse(judged, baseline)
	}
	slices.SortFunc(bad, func(x, y *stored) int { return cmp.Compare(x.id, y.id) })
	for _, f := range bad {
		if !excused[f.id] {
			b.Count, b.worst = b.Count+1, append(b.worst, blocker{s, f.id, f.rank})
		}
	}
	return b, nil
}
