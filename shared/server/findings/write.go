package findings

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/document"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// chunkBytes ends a bulk write early, if its findings are large.
const chunkBytes = 2 << 20

// Entry is a finding of a result, and its place there.
type Entry struct {
	Place   int
	Finding bson.Raw
}

// Write stores the findings that are new or have changed. It goes through the result
// again for their fields, at most twice, and calls reject for each that the database refuses.
//
// New findings go first. If the intake is then interrupted, the next one cannot take
// a report that this one had doubts about for some older finding.
func (in *Intake) Write(ctx context.Context, result iter.Seq2[Entry, error], reject func(place int, why string)) error {
	inserts, updates := map[int]*report{}, map[int]*report{}
	for _, r := range in.reports {
		if r.write && r.partner == nil {
			inserts[r.place] = r
		} else if r.write {
			updates[r.place] = r
		}
	}
	for _, todo := range []map[int]*report{inserts, updates} {
		if len(todo) == 0 {
			continue
		}
		if err := in.findings.Require(ctx, byFingerprint); err != nil {
			return err
		}
		var batch []pending
		left, size := len(todo), 0
		for entry, err := range result {
			if err != nil {
				return err
			}
			r := todo[entry.Place]
			if r == nil {
				continue
			}
			batch, left, size = append(batch, pending{r, entry.Finding}), left-1, size+len(entry.Finding)
			if left == 0 || len(batch) == chunk || size >= chunkBytes {
				if err := in.writeBatch(ctx, batch, reject); err != nil {
					return err
				}
				batch, size = batch[:0], 0
			}
			if left == 0 {
				break
			}
		}
		if left > 0 {
			return errors.New("the result's findings have gone while they were being stored")
		}
	}
	return nil
}

// pending is a report that is about to be written, with its fields.
type pending struct {
	*report
	finding bson.Raw
}

func (in *Intake) writeBatch(ctx context.Context, batch []pending, reject func(place int, why string)) (err error) {
	writes, now := make([]mongo.WriteModel, len(batch)), in.now()
	for i, p := range batch {
		if writes[i], err = in.writeOf(p, now); err != nil {
			return err
		}
	}
	if err := in.keep(); err != nil {
		return err
	}
	in.Changed = true
	slow, cancel := mongodb.Slow(ctx)
	defer cancel()
	_, err = in.findings.BulkWrite(slow, writes, options.BulkWrite().SetOrdered(false))
	refusals, err := mongodb.Refusals(err)

	var clashed []pending
	for _, refusal := range refusals {
		p := batch[refusal.Index]
		if mongodb.IsDuplicateOn(refusal.WriteError, byID) {
			clashed = append(clashed, p)
		} else if p.outcome = refused; refusal.Code == mongodb.CodeDuplicateKey {
			reject(p.place, "is a duplicate on another program's unique index")
		} else {
			reject(p.place, fmt.Sprintf("was refused by the collection's own rules (MongoDB error %d)", refusal.Code))
		}
	}
	if err != nil || len(clashed) == 0 {
		return err
	}
	return in.writeClashed(ctx, clashed, reject)
}

// writeClashed is for new findings whose id another has: one with the same fingerprint
// but another scope or subject, or one that once had that fingerprint. They get an id
// of their own, unless the other is this very report, from an intake that had lost its turn.
func (in *Intake) writeClashed(ctx context.Context, clashed []pending, reject func(place int, why string)) error {
	ids := make([]key, len(clashed))
	for i, p := range clashed {
		ids[i] = p.id
	}
	ours, err := loadBy(ctx, in.Store, byID, bson.M{"tracking.attempt": in.scan.AttemptID}, "_id", ids)
	if err != nil {
		return err
	}
	clashed = slices.DeleteFunc(clashed, func(p pending) bool {
		return slices.ContainsFunc(ours, func(f *stored) bool { return f.id == p.id && f.place == p.place })
	})
	for _, p := range clashed {
		p.id = hashKey(p.id.String(), in.scan.AttemptID, strconv.Itoa(p.place))
	}
	if len(clashed) == 0 {
		return nil
	}
	return in.writeBatch(ctx, clashed, reject)
}

// writeOf returns the write that stores a report's fields.
func (in *Intake) writeOf(p pending, now time.Time) (mongo.WriteModel, error) {
	scan, f := in.scan, p.partner
	if in.tests != nil {
		c, _ := readCase(p.finding) // It has been checked.
		p.finding = findingOf(scan.Type, c)
	}
	fields := ownFields(p.finding, scan.TargetID)
	content := contentMark{Digest: p.digest, Rank: p.rank, Attempt: scan.AttemptID, Place: p.place, Outcome: p.outcome}
	content.Proposal = scan.Additions.markOf(p.report)
	if p.linked {
		content.Link = scan.Origin.Link(document.Read("", fields).String("file_path"), int(p.line))
	}
	if p.subject != "" {
		content.Match, _ = readMatch(document.Read("", fields).Document("match")) // It has been checked.
	}
	if f == nil {
		doc, err := in.encoder.encode(p.id, fields, in.firstSeen(p.report, content, now))
		return mongo.NewInsertOneModel().SetDocument(doc), err
	}

	// The tracking is merged with the stored one, so that a verdict given meanwhile stays.
	filter := in.unfenced(bson.M{"$eq": p.id})
	merged := bson.A{"$tracking", mongodb.Literal(in.seenMark(p.report)), mongodb.Literal(content)}
	switch {
	case f.foreign:
		t := in.firstSeen(p.report, content, now)
		t.Adopted = true
		filter["tracking"], merged = nil, bson.A{mongodb.Literal(t)}
	case p.outcome == reopened:
		merged = append(merged, bson.M{
			"state": api.StateOpen, "fixed_at": nil, "fixed_commit": nil, "changed_at": now,
			"reopened": bson.M{"$add": bson.A{"$tracking.reopened", 1}},
			"history":  remember(change{Change: api.ChangeReopened, At: scan.EndedAt, By: scan.JobID}),
		})
	case p.rating != f.rating:
		merged = append(merged, bson.M{"changed_at": now})
	}
	// An adopted finding keeps the fields that the other program gave it.
	adopted := bson.M{"$or": bson.A{f.foreign, "$tracking.adopted"}}
	base := bson.M{"$cond": bson.A{adopted, "$$ROOT", bson.M{"_id": "$_id"}}}
	// A pipeline, because a plain replacement may not have keys that start with $. It
	// must merge: in a literal that is the whole new document, MongoDB 8.0 takes keys
	// such as $pt for its own metadata, and can abort on their values.
	parts := bson.A{base, mongodb.Literal(fields), bson.M{"tracking": bson.M{"$mergeObjects": merged}}}
	replace := bson.A{bson.M{"$replaceWith": bson.M{"$mergeObjects": parts}}}
	if replace = append(replace, in.carryOnto(p.report)...); in.tests != nil {
		replace = append(replace, scan.stageOf(in.tests.followed[p.fingerprint].change, now))
	}
	return mongo.NewUpdateOneModel().SetHint(byID.Keys).SetFilter(filter).SetUpdate(replace), nil
}

// firstSeen returns the tracking of a finding that is new to the service. If the scan
// has ended late, a later one may have shown already that the flaw is gone.
func (in *Intake) firstSeen(r *report, content contentMark, now time.Time) tracking {
	scan := in.scan
	t := tracking{ID: r.id.String(), Content: content, Standing: Standing{
		State: api.StateOpen, FirstSeenAt: scan.EndedAt, FirstJobID: scan.JobID,
		Triage: api.TriageNone, ChangedAt: now, Seen: in.seenMark(r),
		History:     []change{{Change: api.ChangeOpened, At: scan.EndedAt, By: scan.JobID}},
		FirstCommit: scan.Commit,
	}}
	if in.carryInto(&t, r); in.tests != nil {
		t.Test = scan.firstMark(in.tests.followed[r.fingerprint].change)
	}
	if later, overruled := in.fixedBy(r); overruled {
		t.State, t.FixedAt, t.FixedCommit = api.StateFixed, &later.EndedAt, later.Commit
		last := Sighting{JobID: scan.JobID, EndedAt: scan.EndedAt, Order: later.Order}
		t.Seen = scan.mark(r.scope.Value(), false, last)
		t.History = append(t.History, change{Change: api.ChangeFixed, At: later.EndedAt, By: later.JobID})
	}
	return t
}

// fixedBy returns the scan, if there is one, which shows that a new finding is gone already.
func (in *Intake) fixedBy(r *report) (_ Sighting, fixed bool) {
	if in.tests == nil {
		return in.scan.overruledBy(r.scope.Value())
	}
	if pass := in.tests.followed[r.fingerprint].overruledBy; pass != nil {
		return pass.Sighting, true
	}
	return in.scan.Sighting, r.outcome == flaked
}

// Finish sees to the findings whose own fields stay as they are. It notes the sighting
// on those that were seen but are not current and, if the scan may close any, closes
// those that it looked for in vain. It returns how many that is.
func (in *Intake) Finish(ctx context.Context, mayClose bool) (closed int, _ error) {
	if in.tests != nil {
		return in.finishTests(ctx, mayClose)
	}
	noted, fixed := map[seenMark][]key{}, map[seenMark][]key{}
	for _, r := range in.reports {
		if f := r.partner; f != nil && f.open && !r.write && !in.overruled(r) {
			if mark := in.seenMark(r); !mark.Current || !f.current || f.scope != r.scope {
				noted[mark] = append(noted[mark], f.id)
			}
		}
	}
	for _, f := range in.open {
		switch last := f.seen.Value(); {
		case f.paired:
		case mayClose && in.scan.closes(f):
			last.Order = in.scan.Order
			mark := in.scan.mark(f.scope.Value(), false, last)
			fixed[mark], closed = append(fixed[mark], f.id), closed+1
		case f.current && in.advances(f.scope.Value()):
			// It would otherwise pass for seen by this scan.
			mark := in.scan.mark(f.scope.Value(), false, last)
			noted[mark] = append(noted[mark], f.id)
		}
	}
	if err := in.setMarks(ctx, noted, bson.M{}); err != nil {
		return 0, err
	}
	in.closed, in.Changed = closed, in.Changed || closed > 0
	return closed, in.setMarks(ctx, fixed, in.fixedFields())
}

// fixedFields is what the scan adds to the tracking of a finding that it closes.
func (in *Intake) fixedFields() bson.M {
	return bson.M{
		"state": api.StateFixed, "fixed_at": in.scan.EndedAt, "changed_at": in.now(),
		"fixed_commit": mongodb.Literal(in.scan.Commit),
		"history":      remember(change{Change: api.ChangeFixed, At: in.scan.EndedAt, By: in.scan.JobID}),
	}
}

// mergeTracking returns the stage of an update that lays documents over a finding's tracking.
func mergeTracking(parts ...any) bson.M {
	return bson.M{"$set": bson.M{"tracking": bson.M{"$mergeObjects": append(bson.A{"$tracking"}, parts...)}}}
}

// ClosedBefore returns how many findings an earlier intake of the same scan has closed.
func (in *Intake) ClosedBefore(ctx context.Context) (int, error) {
	n, err := in.findings.CountDocuments(ctx, bson.M{
		"tracking.changed_at": bson.M{"$gte": in.scan.EndedAt}, "tracking.fixed_at": in.scan.EndedAt,
		"target_id": in.scan.TargetID, "tracking.history.by": in.scan.JobID,
	}, options.Count().SetHint(byChange.Keys))
	return int(n), err
}

// setMarks gives open findings their marks, and further fields of their tracking.
func (in *Intake) setMarks(ctx context.Context, marks map[seenMark][]key, further bson.M) error {
	for mark, ids := range marks {
		update := bson.A{mergeTracking(mongodb.Literal(mark), further)}
		for some := range slices.Chunk(ids, chunk) {
			if err := in.keep(); err != nil {
				return err
			}
			filter := in.unfenced(bson.M{"$in": some})
			filter["tracking.state"] = api.StateOpen
			if err := in.updateMany(ctx, byID, filter, update); err != nil {
				return err
			}
		}
	}
	return nil
}

// unfenced matches findings by their _id, unless a later turn has fenced them off.
func (in *Intake) unfenced(id bson.M) bson.M {
	return bson.M{"_id": id, "tracking.fence": bson.M{"$not": bson.M{"$gt": in.scan.Fence}}}
}

// Fence keeps every earlier turn at a target from changing its open findings. A turn
// that was not ended properly may still have a write on its way, which could close a
// finding that a later scan has seen. Called again with the same number, it writes
// only the findings that it had not reached.
func (s *Store) Fence(ctx context.Context, target string, fence int64) error {
	return s.updateMany(ctx, worstInTarget, openIn(target), bson.M{"$max": bson.M{"tracking.fence": fence}})
}

func (s *Store) updateMany(ctx context.Context, index mongodb.Index, filter bson.M, update any) error {
	ctx, cancel := mongodb.Slow(ctx)
	defer cancel()
	_, err := s.findings.UpdateMany(ctx, filter, update, options.UpdateMany().SetHint(index.Keys))
	return err
}
