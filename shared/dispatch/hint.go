package dispatch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/mongodb"
	"github.com/werkbank-dev/werkbank/shared/queue"
)

// Hint says that a tenant's lane may hold a job that is due at RunAt.
//
// It is raised after the job is written, which gives it a new version. It is
// lowered only at a version that was read before the lane was looked at. So a
// job that the look missed has changed the version, and keeps its hint.
type Hint struct {
	ID       bson.ObjectID `bson:"_id"`
	Tenant   string        `bson:"tenant"`
	Executor string        `bson:"executor"`
	Lane     queue.Lane    `bson:"lane"`
	RunAt    time.Time     `bson:"run_at"`
	Version  bson.ObjectID `bson:"version"`
}

// A hint's turn, in nanoseconds, is when it appeared or its tenant was last served.
var (
	byLane   = mongodb.Index{Keys: mongodb.Keys("executor", "lane", "run_at", "turn", "tenant")}
	byTenant = mongodb.Index{Keys: mongodb.Keys("tenant", "executor", "lane")}
)

func hintID(tenant, executor string, lane queue.Lane) bson.ObjectID {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", tenant, executor, lane))
	return bson.ObjectID(sum[:])
}

// Raise makes a job that has been written visible to polls. Nil does nothing.
func (d *Dispatcher) Raise(ctx context.Context, tenant string, job *queue.Ready, now time.Time) error {
	if job == nil {
		return nil
	}
	_, err := d.hints.BulkWrite(ctx, []mongo.WriteModel{raise(tenant, *job, now)})
	return err
}

func raise(tenant string, job queue.Ready, now time.Time) mongo.WriteModel {
	return mongo.NewUpdateOneModel().SetFilter(bson.M{"_id": hintID(tenant, job.Executor, job.Lane)}).SetUpsert(true).SetUpdate(bson.M{
		"$setOnInsert": bson.M{"tenant": tenant, "executor": job.Executor, "lane": job.Lane, "turn": now.UnixNano()},
		"$min":         bson.M{"run_at": job.RunAt},
		"$set":         bson.M{"version": bson.NewObjectID()},
	})
}

func (h Hint) postpone(runAt time.Time) mongo.WriteModel {
	return mongo.NewUpdateOneModel().SetFilter(h.unchanged()).SetUpdate(bson.M{"$set": bson.M{"run_at": runAt}})
}

func (h Hint) drop() mongo.WriteModel { return mongo.NewDeleteOneModel().SetFilter(h.unchanged()) }

func (h Hint) unchanged() bson.M { return bson.M{"_id": h.ID, "version": h.Version} }

// nextHint returns the due hint whose turn it is, or [mongo.ErrNoDocuments].
func (d *Dispatcher) nextHint(ctx context.Context, executor string, lanes []queue.Lane, only, skip []string, now time.Time) (Hint, error) {
	var h Hint
	if len(lanes) == 0 {
		return h, mongo.ErrNoDocuments
	}
	filter := bson.M{"executor": executor, "lane": bson.M{"$in": lanes}, "run_at": bson.M{"$lte": now}}
	index := byLane
	if only != nil {
		index = byTenant
		filter["tenant"] = bson.M{"$in": slices.DeleteFunc(slices.Clone(only), func(id string) bool { return slices.Contains(skip, id) })}
	} else if len(skip) > 0 {
		filter["tenant"] = bson.M{"$nin": skip}
	}
	err := d.hints.FindOne(ctx, filter, options.FindOne().SetHint(index.Keys).SetSort(mongodb.Keys("turn"))).Decode(&h)
	return h, err
}

// takeTurn sends a hint's tenant to the back of the line, in all the lanes that
// the runner can take and no others: many lanes must not buy it many turns, nor
// its work for one kind of runner cost it its turn with another.
func (d *Dispatcher) takeTurn(ctx context.Context, h Hint, lanes []queue.Lane, now time.Time) error {
	filter := bson.M{"tenant": h.Tenant, "executor": h.Executor, "lane": bson.M{"$in": lanes}}
	_, err := mongodb.Hasty(d.hints).UpdateMany(ctx, filter, bson.M{"$max": bson.M{"turn": now.UnixNano()}},
		options.UpdateMany().SetHint(byTenant.Keys))
	return err
}
