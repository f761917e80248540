package queue

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
)

// leaseNext claims the first job in the runner's lanes. If another program has
// left that record undecodable, it fails it and claims the next.
func (q *Queue) leaseNext(ctx context.Context, c Claim, now time.Time) (*api.Lease, error) {
	for {
		lanes, err := q.lanesFor(ctx, c, now)
		if err != nil || len(lanes) == 0 {
			return nil, err
		}
		token := rand.Text()
		record, err := q.claim(ctx, c, lanes, token, now)
		if err != nil || record == nil {
			return nil, err
		}
		_, problem := decodeJob(record)
		if problem == nil {
			return q.leaseOf(record), nil
		}
		ours := bson.M{"_id": record.Lookup("_id"), "lease_token": token}
		if _, err := q.jobs.UpdateOne(ctx, ours, failUndecodable(problem, now)); err != nil {
			return nil, err
		}
	}
}

// lanesFor returns the lanes with jobs that the claim's runner can take.
// Unstamped records may be older than any of those, so it stamps them first.
func (q *Queue) lanesFor(ctx context.Context, c Claim, now time.Time) ([]Lane, error) {
	lanes, err := LanesFor(ctx, q.jobs, byLane.Keys, queued(c.Executor), c.Labels)
	if err != nil || !slices.Contains(lanes, unstamped) {
		return lanes, err
	}
	if err := q.stampFor(ctx, c, now); err != nil {
		return nil, err
	}
	lanes, err = LanesFor(ctx, q.jobs, byLane.Keys, queued(c.Executor), c.Labels)
	return slices.DeleteFunc(lanes, func(l Lane) bool { return l == unstamped }), err
}

// claim leases the first due record in the lanes and returns it, or nil.
func (q *Queue) claim(ctx context.Context, c Claim, lanes []Lane, token string, now time.Time) (bson.Raw, error) {
	deadline := bson.M{"$add": bson.A{now.Add(q.policy.DeadlineGrace), "$timeout_ms"}} // null without a timeout
	update := set(bson.M{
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
	})
	opts := options.FindOneAndUpdate().SetHint(byLane.Keys).SetReturnDocument(options.After).SetProjection(leaseFields)

	// Within one lane the index is in order. Without a sort, a claim that clashes
	// with another moves on to the next record instead of starting again.
	if len(lanes) > 1 {
		opts.SetSort(leaseOrder)
	}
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
