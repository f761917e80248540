package findings

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// Tally is the counts of a target's findings, or a change of them.
type Tally struct {
	Counts  api.TargetCounts
	LapseAt time.Time // when the first verdict lapses and so changes the counts, or zero
}

// Plus returns the sum of two tallies.
func (t Tally) Plus(other Tally) Tally {
	sum, more := &t.Counts, other.Counts
	sum.Open.Critical += more.Open.Critical
	sum.Open.High += more.Open.High
	sum.Open.Medium += more.Open.Medium
	sum.Open.Low += more.Open.Low
	sum.Open.Info += more.Open.Info
	sum.Open.Unrated += more.Open.Unrated
	sum.Triaged += more.Triaged
	sum.Suppressed += more.Suppressed
	sum.Fixed += more.Fixed
	t.noteLapse(other.LapseAt)
	return t
}

func (t *Tally) noteLapse(at time.Time) {
	if t.LapseAt.IsZero() || !at.IsZero() && at.Before(t.LapseAt) {
		t.LapseAt = at
	}
}

// counter returns the count that an open finding belongs in.
func (t *Tally) counter(r rating, triaged bool) *int {
	open := &t.Counts.Open
	byRank := []*int{&open.Critical, &open.High, &open.Medium, &open.Low, &open.Info}
	switch {
	case triaged:
		return &t.Counts.Triaged
	case r.suppressed:
		return &t.Counts.Suppressed
	case r.rank < 0 || r.rank >= len(byRank):
		return &open.Unrated
	default:
		return byRank[r.rank]
	}
}

// Count adds all of a target's findings to a tally. It reads each open one, and an index key for each fixed one.
func (s *Store) Count(ctx context.Context, target string, tally *Tally, now time.Time) error {
	slow, cancel := mongodb.Slow(ctx)
	defer cancel()
	fixed := bson.M{"target_id": target, "tracking.state": api.StateFixed}
	n, err := s.findings.CountDocuments(slow, fixed, options.Count().SetHint(worstInTarget.Keys))
	if tally.Counts.Fixed += int(n); err != nil {
		return err
	}
	return s.countOpen(ctx, target, tally, now)
}

func (s *Store) countOpen(ctx context.Context, target string, tally *Tally, now time.Time) error {
	ctx, cancel := mongodb.Slow(ctx)
	defer cancel()
	timed := bson.M{"$gt": bson.A{"$tracking.timed.until", now}}
	lasting := bson.M{"$ne": bson.A{"$tracking.triage", api.TriageNone}}
	groups, err := mongodb.Collect[struct {
		Key struct {
			Rank                int
			Triaged, Suppressed bool
		} `bson:"_id"`
		Count int
		Lapse time.Time
	}](ctx)(s.findings.Aggregate(ctx, bson.A{
		bson.M{"$match": openIn(target)},
		bson.M{"$group": bson.M{
			"_id": bson.M{
				"rank":       bson.M{"$ifNull": bson.A{"$tracking.rank", api.Unrated}},
				"triaged":    bson.M{"$or": bson.A{timed, lasting}},
				"suppressed": bson.M{"$eq": bson.A{"$suppressed", true}},
			},
			"count": bson.M{"$sum": 1},
			"lapse": bson.M{"$min": bson.M{"$cond": bson.A{timed, "$tracking.timed.until", nil}}},
		}},
	}, options.Aggregate().SetHint(worstInTarget.Keys)))
	for _, group := range groups {
		*tally.counter(rating{group.Key.Rank, group.Key.Suppressed}, group.Key.Triaged) += group.Count
		tally.noteLapse(group.Lapse)
	}
	return err
}

// Tally adds to a tally the target's open findings after a finished intake, and what that has changed
// of the number of fixed ones. Counting those would make a scan cost more the longer its target's past is.
//
// If the target is new, and the intake met no stored finding, it reads nothing.
func (in *Intake) Tally(ctx context.Context, tally *Tally, newTarget bool) error {
	var own Tally
	onlyOwn := newTarget && len(in.open) == 0
	tally.Counts.Fixed += in.closed
	for _, r := range in.reports {
		onlyOwn = onlyOwn && r.outcome == added
		*own.counter(r.rating, false)++
		if !r.write || r.outcome == refused {
			continue
		}
		if r.outcome == reopened {
			tally.Counts.Fixed--
		} else if _, late := in.fixedBy(r); late && (r.partner == nil || r.partner.foreign) {
			tally.Counts.Fixed++ // See [Intake.firstSeen].
		}
	}
	if onlyOwn {
		*tally = tally.Plus(own)
		return nil
	}
	return in.countOpen(ctx, in.scan.TargetID, tally, in.now())
}
