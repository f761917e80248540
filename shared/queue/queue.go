// Package queue is one tenant's jobs.
//
// Every change of state is one update of one record, guarded by a filter that
// names the state it leaves, so any number of processes may work on a queue at
// once and any of them may die at any point. Every operation takes the time, so
// tests move a clock instead of sleeping.
//
// Another program may insert, cancel and read in the same collection. Its
// records lack the fields that leasing needs until they are stamped.
package queue

import (
	"context"
	"maps"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
	"github.com/werkbank-dev/werkbank/shared/route"
)

// Policy is the service's settings for every queue.
type Policy struct {
	MaxAttempts   int // for a job that sets none
	DeadlineGrace time.Duration
	RetryBase     time.Duration
}

// Queue is one tenant's jobs.
type Queue struct {
	jobs   *mongo.Collection
	tenant string
	policy Policy
}

// New returns the queue in a tenant's database.
func New(db *mongo.Database, tenant string, policy Policy) *Queue {
	return &Queue{jobs: db.Collection(route.JobsCollection), tenant: tenant, policy: policy}
}

var (
	inFlight = bson.M{"$in": bson.A{api.StatusLeased, api.StatusRunning}}
	ended    = bson.M{"$in": bson.A{api.StatusSucceeded, api.StatusFailed, api.StatusExpired, api.StatusCancelled}}
)

// The first three indexes are the original Rust service's too.
var (
	byID       = mongodb.Index{Keys: mongodb.Keys("job.id"), Unique: true}
	byExecutor = mongodb.Index{Keys: mongodb.Keys("status", "job.executor", "created_at")}
	byExpiry   = mongodb.Index{Keys: mongodb.Keys("status", "lease_expires_at")}

	// byLane holds queued jobs in the order of leasing. Its last key lets a
	// sweep spot another program's cancel without reading a record.
	byLane = mongodb.Index{
		Keys:    mongodb.Keys("status", "job.executor", "lane", "rank", "run_at", "created_at", "cancel_requested"),
		Partial: bson.M{"status": api.StatusQueued},
	}
	// byLeaseKey is what stops a repeated lease request from taking a second job.
	byLeaseKey = mongodb.Index{
		Keys:    mongodb.Keys("lease_key"),
		Unique:  true,
		Partial: bson.M{"lease_key": bson.M{"$gt": ""}, "status": inFlight},
	}
	byPending = mongodb.Index{Keys: mongodb.Keys("findings_pending"), Partial: bson.M{"findings_pending": true}}

	newest         = mongodb.Index{Keys: mongodb.Keys("-created_at", "-_id")}
	newestByStatus = mongodb.Index{Keys: mongodb.Keys("status", "-created_at", "-_id")}
	newestByTarget = mongodb.Index{Keys: mongodb.Keys("job.target_id", "-created_at", "-_id")}
)

// EnsureIndexes must have succeeded before a queue is used.
func (q *Queue) EnsureIndexes(ctx context.Context) error {
	ensure := func(byID mongodb.Index) error {
		return mongodb.EnsureIndexes(ctx, q.jobs,
			byID, byExecutor, byExpiry, byLane, byLeaseKey, byPending, newest, newestByStatus, newestByTarget)
	}
	if err := ensure(byID); !mongodb.IsDuplicate(err) {
		return err
	}
	// Another program's records without an id collide. They must not block the rest.
	return ensure(mongodb.Index{Keys: byID.Keys, Unique: true, Partial: bson.M{"job.id": bson.M{"$gt": ""}}})
}

func (q *Queue) notFound(id string) error {
	return api.Errorf(api.CodeNotFound, "tenant %s has no job %.200q", q.tenant, id)
}

// with returns one map with the fields of all.
func with(all ...bson.M) bson.M {
	joined := bson.M{}
	for _, m := range all {
		maps.Copy(joined, m)
	}
	return joined
}

// set returns an update pipeline that sets fields, whose values are expressions.
func set(fields bson.M) bson.A { return bson.A{bson.M{"$set": fields}} }

func cond[T, E any](test bson.M, then T, otherwise E) bson.M {
	return bson.M{"$cond": bson.A{test, then, otherwise}}
}

// number is an expression for a field as an integer, whatever another program
// left in it: an update that fails on one record would block the jobs behind it.
func number(field string, otherwise int) bson.M {
	return bson.M{"$convert": bson.M{"input": field, "to": "long", "onError": int64(otherwise), "onNull": int64(otherwise)}}
}

// cancelPending is an expression for whether the job was asked to stop.
var cancelPending = bson.M{"$eq": bson.A{"$cancel_requested", true}}

// attemptsRemain is an expression for whether the job may be tried again.
func (q *Queue) attemptsRemain() bson.M {
	return bson.M{"$lt": bson.A{number("$attempts", 0), number("$max_attempts", q.policy.MaxAttempts)}}
}
