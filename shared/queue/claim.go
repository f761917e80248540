package queue

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/document"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
)

// leaseNext claims the record at the head of the line. If another program has
// left something there that cannot be handed out, it clears the way and starts again.
func (q *Queue) leaseNext(ctx context.Context, c Claim, now time.Time) (*api.Lease, error) {
	for {
		token := rand.Text()
		record, err := q.claimHead(ctx, c, token, now)
		if err != nil || record == nil {
			return nil, err
		}
		if document.Read("", record).String("lease_token") != token {
			_, err = q.endCancelled(ctx, now)
		} else if _, problem := decodeJob(record); problem != nil {
			_, err = q.jobs.UpdateOne(ctx, bson.M{"_id": record.Lookup("_id"), "lease_token": token}, failUndecodable(problem, now))
		} else {
			return q.leaseOf(record), nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// claimHead is [Queue.claim] on the runner's lanes. Unstamped records may be
// older than any in those, so if there are some it stamps them first.
func (q *Queue) claimHead(ctx context.Context, c Claim, token string, now time.Time) (bson.Raw, error) {
	lanes, lookedUp, err := LanesFor(ctx, q.jobs, byLane.Keys, queued(c.Executor), c.Labels)
	if err != nil {
		return nil, err
	}
	// Lanes that were looked up say whether there are any; otherwise the claim does.
	if !lookedUp || !slices.Contains(lanes, unstamped) {
		record, err := q.claim(ctx, c, lanes, token, now)
		if record == nil || document.Read("", record).Has("lane") {
			return record, err
		}
	}

	if err := q.stampFor(ctx, c, now); err != nil {
		return nil, err
	}
	if lanes, _, err = LanesFor(ctx, q.jobs, byLane.Keys, queued(c.Executor), c.Labels); err != nil {
		return nil, err
	}
	return q.claim(ctx, c, slices.DeleteFunc(lanes, func(l Lane) bool { return l == unstamped }), token, now)
}

// claim leases the first due record in the lanes, and returns it, or nil. A
// record that is not stamped, or has a cancel pending, is returned untouched.
func (q *Queue) claim(ctx context.Context, c Claim, lanes []Lane, token string, now time.Time) (bson.Raw, error) {
	deadline := bson.M{"$add": bson.A{now.Add(q.policy.DeadlineGrace), "$timeout_ms"}} // null without a timeout
	leased := bson.M{
		"status":           api.StatusLeased,
		"lease_token":      token,
		"leased_by":        mongodb.Literal(c.RunnerID),
		"lease_expires_at": bson.M{"$min": bson.A{now.Add(c.TTL), deadline}},
		"heartbeat_at":     now,
		"attempts":         bson.M{"$add": bson.A{number("$attempts", 0), 1}},
		"updated_at":       now,
		"attempt_id":       digest(token),
		"started_at":       now,
		"deadline_at":      deadline,
		"credential":       mongodb.Literal(c.Credential),
		"lease_key":        c.Key,
	}
	blocked := bson.M{"$or": bson.A{cancelPending, bson.M{"$lte": bson.A{"$lane", nil}}}}
	update := bson.A{bson.M{"$replaceWith": cond(blocked, "$$ROOT", bson.M{"$mergeObjects": bson.A{"$$ROOT", leased}})}}
	opts := options.FindOneAndUpdate().
		SetHint(byLane.Keys).SetSort(leaseOrder).SetReturnDocument(options.After).SetProjection(leaseFields)

	for {
		some, err := q.narrow(ctx, c.Executor, lanes, now)
		if err != nil || len(some) == 0 {
			return nil, err
		}
		record, err := q.jobs.FindOneAndUpdate(ctx, due(c.Executor, some, now), update, opts).Raw()
		if !mongodb.IsAbsent(err) {
			return record, err
		} else if len(some) == len(lanes) {
			return nil, nil
		}
	}
}
