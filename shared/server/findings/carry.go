package findings

import (
	"context"
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// carried is a verdict that was given in a proposal, on its way to the same finding elsewhere.
type carried struct {
	Triage api.Triage    `bson:"triage"`
	Timed  *timedVerdict `bson:"timed"`
	Note   string        `bson:"note"`
	// Change is the triage that gave the verdict, unless the history no longer shows it.
	Change []change `bson:"-"`

	doubtful bool // proposals disagree on it
}

// Carry gives the findings that arrive with this scan the verdicts that they got in proposals, and
// reports whether there are any. From has the proposals, whose ids start with prefix. Call it
// between [Intake.Plan] and [Intake.Write].
//
// The whole result is paired with each proposal as a rescan of that proposal would be, so a
// verdict passes only where it would have passed there.
func (in *Intake) Carry(ctx context.Context, from *Store, prefix string) (bool, error) {
	var subjects, fingerprints []string
	for _, r := range in.reports {
		if r.arrives() {
			subjects, fingerprints = append(subjects, r.subject), append(fingerprints, r.fingerprint)
		}
	}
	if len(fingerprints) == 0 {
		return false, nil
	}
	verdicts, proposals, err := in.verdictsIn(ctx, from, prefix, distinct(subjects), distinct(fingerprints))
	if err != nil {
		return false, err
	}

	in.carried = map[int]*carried{}
	for _, proposal := range proposals {
		theirs, err := from.load(ctx, worstInTarget, openIn(proposal))
		if err != nil {
			return false, err
		}
		copies := make([]*report, len(in.reports))
		for i, r := range in.reports {
			copies[i] = &report{traits: r.traits, place: r.place}
		}
		pair(in.scan.AttemptID, copies, theirs)
		for i, r := range copies {
			if r.partner == nil || verdicts[r.partner.id] == nil || !in.reports[i].arrives() {
				continue
			}
			verdict := *verdicts[r.partner.id]
			if other := in.carried[r.place]; other != nil {
				verdict.doubtful = other.doubtful || !other.same(verdict)
			}
			in.carried[r.place] = &verdict
		}
	}
	maps.DeleteFunc(in.carried, func(_ int, c *carried) bool { return c.doubtful })
	return len(in.carried) > 0, nil
}

// arrives reports whether a report is of a finding that is new, is back or has got worse, and has no verdict.
func (r *report) arrives() bool {
	f := r.partner
	return r.write && (f == nil || !f.judged && (r.outcome == reopened || r.worseThan(f.rating)))
}

func (c *carried) same(other carried) bool {
	if c.Timed == nil || other.Timed == nil {
		return c.Timed == other.Timed && c.Triage == other.Triage
	}
	return c.Timed.Triage == other.Timed.Triage && c.Timed.Until.Equal(other.Timed.Until)
}

// verdictsIn returns the verdicts that people have given in proposals to open findings with one of
// the subjects or fingerprints, which are sorted. It also returns the ids of those proposals.
func (in *Intake) verdictsIn(
	ctx context.Context, from *Store, prefix string, subjects, fingerprints []string,
) (verdicts map[key]*carried, proposals []string, _ error) {
	ctx, cancel := mongodb.Slow(ctx)
	defer cancel()
	filter := hasAnyVerdict(in.now())
	filter["target_id"], filter["tracking.state"] = Under(prefix), api.StateOpen
	filter["tracking.triage_version"] = bson.M{"$gt": 0}
	docs, err := mongodb.Collect[struct {
		ID          bson.RawValue `bson:"_id"`
		Proposal    string        `bson:"target_id"`
		Fingerprint string
		Tracking    tracking
	}](ctx)(from.findings.Committed().Find(ctx, filter,
		options.Find().SetHint(worstInTarget.Keys).SetProjection(mongodb.Keys("target_id", "fingerprint", "tracking"))))

	verdicts = map[key]*carried{}
	for _, doc := range docs {
		t := doc.Tracking
		_, related := slices.BinarySearch(fingerprints, doc.Fingerprint)
		if !related && t.Content.Match != nil {
			_, related = slices.BinarySearch(subjects, t.Content.Match.Subject)
		}
		if !related {
			continue
		}
		verdict := &carried{Triage: t.Triage, Timed: t.Timed, Note: t.Note}
		for _, c := range t.History {
			if c.Triage != "" {
				verdict.Change = []change{c}
			}
		}
		verdicts[keyOf(doc.ID)], proposals = verdict, append(proposals, doc.Proposal)
	}
	return verdicts, distinct(proposals), err
}

// carryInto gives a new finding its carried verdict, if it has one. Its triage version stays zero,
// which tells a verdict that was only carried into a proposal from one that was given there.
func (in *Intake) carryInto(t *tracking, r *report) {
	if c := in.carried[r.place]; c != nil {
		t.Triage, t.Timed, t.Note, t.History = c.Triage, c.Timed, c.Note, append(t.History, c.Change...)
	}
}

// carryOnto is [Intake.carryInto] for a stored finding: a further stage of its update. A finding
// that someone has ever triaged keeps what it has.
func (in *Intake) carryOnto(r *report) bson.A {
	c := in.carried[r.place]
	if c == nil {
		return nil
	}
	with := bson.A{"$tracking", mongodb.Literal(c), bson.M{"history": remember(c.Change...)}}
	return bson.A{bson.M{"$set": bson.M{"tracking": bson.M{"$cond": bson.A{
		bson.M{"$gt": bson.A{"$tracking.triage_version", 0}}, "$tracking", bson.M{"$mergeObjects": with},
	}}}}}
}
