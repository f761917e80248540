package findings

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/document"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
)

// stored is what the database holds for a report.
type stored struct {
	id          bson.RawValue
	rawTracking bson.Raw // nil if another program stored the finding
	tracking    tracking
	hasTarget   bool
}

func (s *stored) foreign() bool { return s.rawTracking == nil }

// unchanged matches the finding while its tracking is as it was read.
func (s *stored) unchanged() bson.M {
	filter := bson.M{"_id": bson.M{"$eq": s.id}, "tracking": nil}
	if !s.foreign() {
		filter["tracking"] = bson.M{"$eq": s.rawTracking}
	}
	return filter
}

// better reports whether s is a closer match than other, which may be nil: our
// own finding, else another program's for this target, else one for no target.
func (s *stored) better(other *stored) bool {
	return other == nil || other.foreign() && (!s.foreign() || s.hasTarget && !other.hasTarget)
}

// lookUp returns what is stored for the reports, by their ids. It sees only what
// a majority has, since a finding that is found here is taken to be safe.
func (s *Store) lookUp(ctx context.Context, scan Scan, reports []*Report) (map[bson.ObjectID]*stored, error) {
	var fingerprints []string
	var ids []bson.ObjectID
	for _, r := range reports {
		if r.fingerprint != "" {
			fingerprints = append(fingerprints, r.fingerprint)
		} else {
			ids = append(ids, r.id)
		}
	}

	found := make(map[bson.ObjectID]*stored, len(reports))
	find := func(index mongodb.Index, filter bson.M) error {
		var docs []bson.Raw
		err := mongodb.Indexed(ctx, s.create, func() (err error) {
			docs, err = mongodb.Collect[bson.Raw](ctx)(mongodb.Committed(s.findings).Find(ctx, filter, options.Find().SetHint(index.Keys).
				SetProjection(mongodb.Keys("fingerprint", "target_id", "tracking")).SetBatchSize(int32(2*len(reports)))))
			return err
		})
		for _, doc := range docs {
			if id, candidate := readStored(scan, doc); candidate != nil && candidate.better(found[id]) {
				found[id] = candidate
			}
		}
		return err
	}
	if len(ids) > 0 {
		if err := find(byID, bson.M{"_id": bson.M{"$in": ids}}); err != nil {
			return nil, err
		}
	}
	if len(fingerprints) == 0 {
		return found, nil
	}
	// By fingerprint, as a finding that another program stored has an _id of its own.
	return found, find(byFingerprint, bson.M{
		"fingerprint": bson.M{"$in": fingerprints},
		"target_id":   bson.M{"$in": bson.A{scan.TargetID, nil}},
	})
}

// readStored returns a stored finding and the id of the report that it answers,
// or nil if it has a tracking field that is not ours.
func readStored(scan Scan, doc bson.Raw) (bson.ObjectID, *stored) {
	fields := document.Read("", doc)
	s := &stored{id: doc.Lookup("_id"), rawTracking: fields.Document("tracking"), hasTarget: fields.Has("target_id")}
	if fields.Has("tracking") && (s.foreign() || bson.Unmarshal(s.rawTracking, &s.tracking) != nil || s.tracking.Stamp == "") {
		return bson.NilObjectID, nil
	}
	if fingerprint := fields.String("fingerprint"); fingerprint != "" {
		return idOf(scan.TargetID, fingerprint), s
	}
	id, _ := s.id.ObjectIDOK()
	return id, s
}
