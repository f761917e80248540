package findings

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
	"unique"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/spec"
)

// What a proposal adds is stored like a target's findings, and followed from scan to scan by the
// same rules. But it is in the control database, where all tenants share one collection for each kind, and its
// target_id is the proposal's own id.

// Proposed is the collections of what proposals add.
type Proposed Stores

// NewProposed returns those of a control database.
func NewProposed(control *mongo.Database) Proposed {
	return Proposed(open(control, spec.ProposedCollections))
}

// Of returns the part that belongs to the tenant which has these findings.
func (p Proposed) Of(tenant string, targets Stores) (proposed Stores) {
	for i, target := range targets {
		proposed = append(proposed,
			&Store{findings: p[i].findings, kind: target.kind, target: target, prefix: ProposalsOf(tenant)})
	}
	return proposed
}

// ProposalsOf returns what the ids of a tenant's proposals start with.
func ProposalsOf(tenant string) string { return api.ProposalPrefix + tenant + "/" }

// Under matches the ids that start with a prefix, which must end in a slash.
func Under(prefix string) bson.M {
	return bson.M{"$gte": prefix, "$lt": prefix[:len(prefix)-1] + "0"} // "0" is the character after "/".
}

// withOwnKeys is [withKeys] for ids that a user gave, which may be another tenant's.
func (s *Store) withOwnKeys(keys []key) bson.M {
	filter := withKeys(keys)
	if s.prefix != "" {
		filter["target_id"] = Under(s.prefix)
	}
	return filter
}

// DeleteUnder removes the findings of all proposals whose ids start with a prefix.
func (s *Store) DeleteUnder(ctx context.Context, prefix string) error {
	return s.findings.DeleteAll(ctx, bson.M{"target_id": Under(prefix)}, options.Find().SetHint(byTarget.Keys))
}

// Proposal names a proposal as the API does.
type Proposal struct {
	TargetID string `bson:"target_id"`
	Name     string `bson:"name"`
}

// Additions is the part of a result that a proposal stores.
type Additions struct {
	Proposal
	// counterparts has each addition's place in the result, with the id of the target's finding
	// that it would be after a merge, if there is one.
	counterparts map[int]key
	flakyUntil   map[int]time.Time // of the counterparts that are tests
}

// Baseline is the findings that excuse those of a proposal.
type Baseline []*stored

// FoundThen returns what an ancestor's intake was given. To that it adds the target's failing tests
// that the ancestor skipped or lacked, since those were not fixed there. It needs [Intake.Plan].
func (in *Intake) FoundThen(ancestor *Intake) Baseline {
	found := excusable(ancestor.reports)
	if in.tests != nil {
		for _, f := range in.knownFailures() {
			if then := ancestor.tests.outcomes[f.fingerprint]; then == "" || then == api.TestSkipped {
				found = append(found, f)
			}
		}
	}
	return found
}

// StillOpen returns the target's open findings that a scan like this one could have found. It needs [Intake.Plan].
func (in *Intake) StillOpen() Baseline {
	if in.tests != nil {
		return in.knownFailures()
	}
	return slices.DeleteFunc(slices.Clone(in.open), func(f *stored) bool {
		return f.scope.Value().HasType && f.scope.Value().Type != in.scan.Type
	})
}

// excusable returns reports in the form that [excuse] takes. Their ids are their places.
func excusable(reports []*report) []*stored {
	findings := make([]*stored, len(reports))
	never, none := unique.Make(Sighting{}), unique.Make("") // Unset handles cannot be read.
	for i, r := range reports {
		findings[i] = &stored{
			traits: r.traits, id: placeKey(r.place), judged: r.partner != nil && r.partner.judged,
			seen: never, attempt: none,
		}
	}
	return findings
}

func placeKey(place int) key { return key(fmt.Sprintf("%09d", place)) }

// excuseAfresh is [excuse] for findings that may have been paired before.
func excuseAfresh(own, baseline []*stored) map[key]bool {
	for _, f := range slices.Concat(own, baseline) {
		f.paired = false
	}
	return excuse(own, baseline)
}

func suppressedOf(findings []*stored) []*stored {
	return slices.DeleteFunc(slices.Clone(findings), func(f *stored) bool { return !f.suppressed })
}

// Compare sorts a proposal's result, which [Intake.Plan] has paired with the target's findings:
//
//   - What the baseline excuses is dropped, unless the proposal adds its suppression.
//   - What the target has a verdict on is shared: the target's finding stands for it. If whole is
//     set, so is all that is open in the target.
//   - The rest goes into adds.
//
// It returns an intake that has only the shared findings, for [FoundBy].
func (in *Intake) Compare(
	ctx context.Context, baseline Baseline, whole bool, adds *Additions, now time.Time,
) (shared *Intake, _ error) {
	own := excusable(in.reports)
	excused, wasSuppressed := excuseAfresh(own, baseline), excuseAfresh(suppressedOf(own), suppressedOf(baseline))

	var left []*report
	var counterparts []key
	for _, r := range in.reports {
		if id := placeKey(r.place); !excused[id] || r.suppressed && !wasSuppressed[id] {
			if left = append(left, r); r.partner != nil && r.partner.judged {
				counterparts = append(counterparts, r.partner.id)
			}
		}
	}
	settled, err := in.settled(ctx, counterparts, now)

	if shared = (&Intake{Store: in.Store}); adds.counterparts == nil {
		adds.counterparts, adds.flakyUntil = map[int]key{}, map[int]time.Time{}
	}
	if whole {
		shared.reports = in.unproven()
	}
	for _, r := range left {
		switch f := r.partner; {
		case f == nil || f.foreign:
			adds.counterparts[r.place] = ""
		case settled[f.id] && !r.inherited && !r.suppressed || whole && f.open:
			shared.reports = append(shared.reports, r)
		default:
			if adds.counterparts[r.place] = f.id; in.tests != nil {
				adds.flakyUntil[r.place] = in.tests.followed[r.fingerprint].flakyUntil
			}
		}
	}
	return shared, err
}

// settled returns those of the ids whose findings have a verdict that holds now.
func (s *Store) settled(ctx context.Context, ids []key, now time.Time) (map[key]bool, error) {
	found, err := loadBy(ctx, s, byID, hasAnyVerdict(now), "_id", ids)
	settled := map[key]bool{}
	for _, f := range found {
		settled[f.id] = true
	}
	return settled, err
}

func hasAnyVerdict(now time.Time) bson.M {
	filter := tracked()
	filter["$nor"] = bson.A{hasVerdict(api.TriageNone, now)}
	return filter
}

// unsettled leaves out the findings of a proposal whose counterparts have got a verdict since its scan.
func (s *Store) unsettled(ctx context.Context, found []*stored, now time.Time) ([]*stored, error) {
	if s.target == nil {
		return found, nil
	}
	var counterparts []key
	for _, f := range found {
		counterparts = append(counterparts, keysOf(f.counterpart)...)
	}
	settled, err := s.target.settled(ctx, counterparts, now)
	return slices.DeleteFunc(found, func(f *stored) bool {
		counterpart, has := parseKey(f.counterpart)
		return has && settled[counterpart]
	}), err
}

// proposalMark is the part of a finding's [contentMark] that only a proposal's findings have.
type proposalMark struct {
	Proposal    `bson:",inline"`
	Counterpart string `bson:"counterpart,omitempty"` // see [Additions]
	Inherited   bool   `bson:"inherited,omitempty"`   // it is in a lock file that the proposal did not touch
}

// markOf returns nil unless the report is one of the additions.
func (a *Additions) markOf(r *report) *proposalMark {
	if a == nil {
		return nil
	}
	counterpart, added := a.counterparts[r.place]
	if !added {
		return nil
	}
	mark := &proposalMark{Proposal: a.Proposal, Inherited: r.inherited}
	if counterpart != "" {
		mark.Counterpart = counterpart.String()
	}
	return mark
}

// FoundInherited is [FoundBy] for the findings in untouched lock files, or for all the others.
func FoundInherited(inherited bool, intakes ...*Intake) Found {
	parts := make([]*Intake, len(intakes))
	for i, in := range intakes {
		parts[i] = &Intake{Store: in.Store, reports: slices.DeleteFunc(slices.Clone(in.reports),
			func(r *report) bool { return r.inherited != inherited })}
	}
	return FoundBy(parts...)
}

// Listed returns what a scan found, or only what it found suppressed, for [Blockers.Worst] to show.
func (all Stores) Listed(scan Found, onlySuppressed bool) (b Blockers) {
	for _, s := range all {
		var some Blockers
		ratings, _ := scan.read(s.kind)
		for _, id := range slices.Sorted(maps.Keys(ratings)) {
			if r := ratings[id]; r.suppressed || !onlySuppressed {
				some.worst = append(some.worst, blocker{s, id, r.rank})
			}
		}
		b.Add(some)
	}
	return b
}
