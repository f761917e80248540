package findings

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/document"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
)

// Intake stores the findings that one result has for one collection. Call, in this
// order, [Intake.Add] for each finding, [Intake.Plan], [Intake.Write] and
// [Intake.Finish]. It can be stopped at any point: another intake of the same
// result does the rest.
type Intake struct {
	*Store
	scan *Scan
	// keep is called before each write. It fails once the target's turn is another's.
	keep func() error
	now  func() time.Time

	reports []*report
	named   map[key]int // where each finding is in reports, by a hash of what makes another report its repeat
	scopes  []Scope

	next Past      // the target's scopes once this scan is stored
	open []*stored // the open findings that the scan may match or close

	carried map[int]*carried // by the report's place: see [Intake.Carry]
	tests   *testIntake      // nil for any other kind
	closed  int              // by [Intake.Finish]
	encoder encoder

	// Changed reports whether anything was written that changes the target's counts.
	Changed bool
}

// Intake begins to store a scan.
func (s *Store) Intake(scan *Scan, keep func() error, now func() time.Time) *Intake {
	in := &Intake{Store: s, scan: scan, keep: keep, now: now, named: map[key]int{}}
	if s.kind == api.KindTest {
		in.tests = &testIntake{outcomes: outcomes{}, flaky: map[string]*report{}, followed: map[string]*test{}}
	}
	return in
}

// Add takes the finding at a place in the result, or returns why it cannot be stored.
// The error reads on from the finding's name. Of repeats the worst counts, and then the first.
func (in *Intake) Add(place int, finding bson.Raw) error {
	if in.tests != nil {
		return in.addCase(place, finding)
	}
	r, err := in.check(place, finding)
	if err != nil {
		return err
	}
	if adds := in.scan.Additions; adds != nil && adds.markOf(r) == nil {
		return nil
	}
	scope := slices.Index(in.scopes, r.scope.Value())
	if scope < 0 {
		if len(in.scopes) == api.MaxScopes {
			return fmt.Errorf("is past the limit of %d scanners and categories in one result", api.MaxScopes)
		}
		scope, in.scopes = len(in.scopes), append(in.scopes, r.scope.Value())
	}
	name := hashKey(strconv.Itoa(scope), r.fingerprint, r.subject, string(r.id))
	if i, repeat := in.named[name]; !repeat {
		in.named[name], in.reports = len(in.reports), append(in.reports, r)
	} else if r.worseThan(in.reports[i].rating) {
		in.reports[i] = r
	}
	return nil
}

// Scopes returns those of the findings that were added.
// For tests that includes the bench, so that the gate hears of one whose jobs have all failed.
func (in *Intake) Scopes() []Scope {
	if in.tests != nil && in.scan.HasTests {
		return append(slices.Clip(in.scopes), in.scan.BenchScope())
	}
	return in.scopes
}

// Plan pairs the reports with what is stored, and decides what becomes of each. Next
// is what the target's row will say of its scopes once the scan is stored. Only a scan
// that may close findings can show that one has moved.
func (in *Intake) Plan(ctx context.Context, next Past, mayClose bool) error {
	if in.next, in.named = next, nil; in.tests != nil {
		return in.planTests(ctx)
	}
	candidates, err := in.candidates(ctx)
	if err != nil {
		return err
	}
	pair(in.scan.AttemptID, in.reports, candidates)
	if mayClose {
		pairMoved(in.reports, in.open)
	}
	for _, r := range in.reports {
		r.outcome, r.write = in.decide(r)
		if r.partner != nil {
			r.id = r.partner.id
		}
	}
	return nil
}

// candidates reads the stored findings that the reports could be. A target may have
// a long past, so it reads a fixed finding only if a report asks for it.
func (in *Intake) candidates(ctx context.Context) (_ []*stored, err error) {
	var scanners []string
	for _, c := range in.scan.Coverage {
		scanners = append(scanners, c.Scope.Scanner)
	}
	for _, p := range in.next {
		if p.Last == in.scan.Sighting && !in.scan.Past.Last(p.Scope).IsZero() {
			scanners = append(scanners, p.Scope.Scanner)
		}
	}
	for _, scope := range in.scopes {
		scanners = append(scanners, scope.Scanner)
	}
	if len(scanners) == 0 {
		return nil, nil
	}
	reader := in.reader()
	filter := openIn(in.scan.TargetID)
	filter["$or"] = bson.A{bson.M{"scanner": bson.M{"$in": scanners}},
		bson.M{"scanner": bson.M{"$not": bson.M{"$gt": ""}}}}
	if in.open, err = reader.load(ctx, worstInTarget, filter); err != nil {
		return nil, err
	}
	unchanged := map[string]*stored{}
	for _, f := range in.open {
		if f.catchUp(in.scan.Past); f.current {
			unchanged[f.digest] = f
		}
	}

	var subjects, fingerprints []string
	var ids []key
	for _, r := range in.reports {
		switch f := unchanged[r.digest]; {
		case r.fingerprint == "":
			ids = append(ids, r.id)
		case f != nil && f.scope == r.scope: // No fixed finding could fit it better.
		case r.subject != "":
			subjects = append(subjects, r.subject)
			fallthrough
		default:
			fingerprints = append(fingerprints, r.fingerprint)
		}
	}
	notOpen := func(targets ...any) bson.M {
		return bson.M{"target_id": bson.M{"$in": targets}, "tracking.state": bson.M{"$ne": api.StateOpen}}
	}
	ours, orNobodys := notOpen(in.scan.TargetID), notOpen(in.scan.TargetID, nil)
	twins, err := loadBy(ctx, reader, bySubject, ours, "tracking.match.subject", distinct(subjects))
	if err != nil {
		return nil, err
	}
	namesakes, err := loadBy(ctx, reader, byFingerprint, orNobodys, "fingerprint", distinct(fingerprints))
	if err != nil {
		return nil, err
	}
	repeats, err := loadBy(ctx, reader, byID, ours, "_id", ids)

	all, met := slices.Clip(in.open), map[key]bool{}
	for _, f := range slices.Concat(twins, namesakes, repeats) {
		if !met[f.id] {
			met[f.id], all = true, append(all, f)
		}
	}
	return all, err
}

// reader returns the store from which to load candidates. All of them are in memory at once, beside
// the reports. So a candidate keeps no path, and one that has not changed shares its report's texts.
func (in *Intake) reader() *Store {
	withDigest := make(map[string]*report, len(in.reports))
	for _, r := range in.reports {
		withDigest[r.digest] = r
	}
	return &Store{findings: in.findings, kind: in.kind, onLoad: func(f *stored, doc bson.Raw) {
		f.sought = f.open && in.scan.seeks(f.scope.Value(), document.Read("", doc).String("file_path"))
		r := withDigest[f.digest]
		if r != nil && r.fingerprint == f.fingerprint && r.sameMatch(f.matchClues) {
			f.digest, f.fingerprint, f.matchClues = r.digest, r.fingerprint, r.matchClues
		}
	}}
}

func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

// decide returns what becomes of a paired report, and whether its fields must be written.
func (in *Intake) decide(r *report) (_ outcome, write bool) {
	scan, f := in.scan, r.partner
	switch {
	case f == nil:
		return added, true
	case f.foreign:
		return seen, true
	case f.attempt.Value() == scan.AttemptID && f.place == r.place:
		return f.outcome, false // An intake that was interrupted has written it.
	case in.overruled(r):
		return seen, false
	case !f.open:
		return reopened, true
	case r.digest != f.digest && r.worseThan(f.rating):
		return worsened, true
	case scan.Order.NoEarlier(f.seen.Value().Order):
		return seen, r.digest != f.digest || r.linked && !f.linked
	default:
		// Neither scan is the later, so the finding may change, but not for the better.
		return seen, r.digest != f.digest && !f.worseThan(r.rating)
	}
}

// overruled reports whether a scan that follows this one has already had its say on a report.
func (in *Intake) overruled(r *report) bool {
	if in.tests != nil {
		return in.tests.followed[r.fingerprint].overruledBy != nil
	}
	f := r.partner
	if f != nil && f.scope == r.scope && f.outdates(in.scan.Order, r) {
		return true
	}
	// A scan of newer source has its say over a rescan, though it began first. The rescan
	// can only make an open finding worse, as a revised advisory does.
	if f != nil && in.scan.Behind && f.seen.Value().Order.CompareDue(in.scan.Order) > 0 {
		return !f.open || !r.worseThan(f.rating)
	}
	_, overruled := in.scan.overruledBy(r.scope.Value())
	return overruled && (f == nil || !f.open)
}

// seenMark returns what a report's finding says of its last sighting from now on.
func (in *Intake) seenMark(r *report) seenMark {
	sighting, current := in.scan.Sighting, in.advances(r.scope.Value())
	var own *record.Order
	if f := r.partner; f != nil && f.open {
		if f.outdates(sighting.Order, r) { // A later scan saw it in a scope that only fits this one.
			sighting, own, current = f.seen.Value(), f.own, false
		} else if !sighting.Order.NoEarlier(f.seen.Value().Order) {
			own, current = &in.scan.Order, false
		}
		sighting.Order = sighting.Order.Join(f.seen.Value().Order)
	}
	mark := in.scan.mark(r.scope.Value(), current, sighting)
	if own != nil {
		mark.Own = *own
	}
	return mark
}

// advances reports whether the scan becomes the Last of a scope.
func (in *Intake) advances(scope Scope) bool { return in.next.Last(scope) == in.scan.Sighting }

// Count adds what came of the reports to a summary. The rejected are the caller's to count.
func (in *Intake) Count(summary *api.FindingsSummary) {
	for _, r := range in.reports {
		switch r.outcome {
		case added:
			summary.New++
		case seen, worsened:
			summary.Seen++
		case reopened:
			summary.Reopened++
		}
	}
}
