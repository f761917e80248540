package queue

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/document"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
)

// leaseOrder is the order of leasing. It ends at created_at: an _id follows its
// writer's clock and process, not arrival.
var leaseOrder = mongodb.Keys("rank", "run_at", "created_at")

// due matches the records of the lanes that can be leased now. One that another
// program has flagged as cancelled waits for the sweep to end it.
func due(executor string, lanes []Lane, now time.Time) bson.M {
	return with(queued(executor), bson.M{
		"lane":             bson.M{"$in": lanes},
		"run_at":           bson.M{"$lte": now},
		"cancel_requested": bson.M{"$ne": true},
	})
}

// mergeableLanes is the most lanes that one query names. MongoDB merges up to
// 200 index scans in order; past that it would sort the whole backlog.
const mergeableLanes = 190

// narrow returns at most mergeableLanes of the lanes, among them the one with
// the first due record. It may return none if none is due.
func (q *Queue) narrow(ctx context.Context, executor string, lanes []Lane, now time.Time) ([]Lane, error) {
	if len(lanes) <= mergeableLanes {
		return lanes, nil
	}
	opts := options.FindOne().SetHint(byLane.Keys).SetSort(leaseOrder).SetProjection(leaseOrder)
	var best []Lane
	var bestHead bson.Raw
	for some := range slices.Chunk(lanes, mergeableLanes) {
		head, err := q.jobs.FindOne(ctx, due(executor, some, now), opts).Raw()
		if mongodb.IsAbsent(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		if best == nil || compareHeads(head, bestHead) < 0 {
			best, bestHead = some, head
		}
	}
	return best, nil
}

// compareHeads orders records by leaseOrder.
func compareHeads(a, b bson.Raw) int {
	x, y := document.Read("", a), document.Read("", b)
	return cmp.Or(
		cmp.Compare(x.Int("rank"), y.Int("rank")),
		x.Time("run_at").Compare(y.Time("run_at")),
		x.Time("created_at").Compare(y.Time("created_at")),
	)
}
