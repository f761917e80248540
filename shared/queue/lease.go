package queue

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/document"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
)

// Claim is a runner's request for a job.
type Claim struct {
	Credential string // which token it came with
	RunnerID   string
	Executor   string
	Labels     []string // folded
	TTL        time.Duration

	// Key is the same for every repeat of one request; empty if it cannot be repeated.
	Key string
}

// NewClaim returns the claim of a checked request that came with credential.
func NewClaim(credential string, r api.LeaseRequest) Claim {
	c := Claim{
		Credential: credential,
		RunnerID:   r.RunnerID,
		Executor:   r.Executor,
		Labels:     api.FoldLabels(r.Labels),
		TTL:        r.TTL.Duration(),
	}
	if r.RequestID != "" {
		c.Key = digest(fmt.Sprintf("%q %q %q", credential, r.RunnerID, r.RequestID))
	}
	return c
}

// digest returns what is stored in place of a secret.
func digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:16])
}

// Lease hands the claim's runner the first due job that it can take, or nil.
// Higher priority goes first, then earlier run_at, then earlier creation.
//
// While a lease taken with the claim's key lives, it returns that one instead.
// It claims first and looks for such a lease only if that finds nothing or is
// refused, so a request that is not a repeat pays nothing for its key.
func (q *Queue) Lease(ctx context.Context, c Claim, now time.Time) (*api.Lease, error) {
	var lease *api.Lease
	var twinned bool
	err := mongodb.Indexed(ctx, q.EnsureIndexes, func() (err error) {
		if lease, err = q.leaseNext(ctx, c, now); mongodb.IsDuplicate(err) {
			twinned, err = true, nil
		}
		return err
	})
	if lease != nil || err != nil {
		return lease, err
	}
	if lease, err = q.Replay(ctx, c); lease == nil && err == nil && twinned {
		return nil, ErrTwinInFlight
	}
	return lease, err
}

// ErrTwinInFlight is the answer to a lease request whose twin is still at work.
var ErrTwinInFlight = api.Errorf(api.CodeUnavailable, "another request with this request_id is in flight; try again")

// Replay returns the live lease that was taken with the claim's key, or nil.
func (q *Queue) Replay(ctx context.Context, c Claim) (*api.Lease, error) {
	if c.Key == "" {
		return nil, nil
	}
	filter := bson.M{"lease_key": c.Key, "status": inFlight}
	opts := options.FindOne().SetHint(byLeaseKey.Keys).SetProjection(leaseFields)
	if err := q.jobs.FindOne(ctx, filter, opts).Err(); mongodb.IsAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// It may not be handed out until a majority has it.
	record, err := mongodb.Committed(q.jobs).FindOne(ctx, filter, opts).Raw()
	if mongodb.IsAbsent(err) {
		return nil, ErrTwinInFlight
	} else if err != nil {
		return nil, err
	}
	return q.leaseOf(record), nil
}

// leaseNext claims the record at the head of the line. If that is not a job to
// hand out, it clears the way and claims again.
func (q *Queue) leaseNext(ctx context.Context, c Claim, now time.Time) (*api.Lease, error) {
	for stamped := false; ; {
		lanes, err := LanesFor(ctx, q.jobs, byLane.Keys, queued(c.Executor), c.Labels)
		if stamped {
			lanes = slices.DeleteFunc(lanes, func(l Lane) bool { return l == "" })
		}
		if err != nil || len(lanes) == 0 {
			return nil, err
		}

		token := rand.Text()
		record, err := q.claim(ctx, c, lanes, token, now)
		fields := document.Read("", record)
		switch {
		case mongodb.IsAbsent(err) && (len(c.Labels) <= fewLabels || !slices.Contains(lanes, "")):
			return nil, nil
		case mongodb.IsAbsent(err):
			// Someone else stamped what we saw, perhaps into a lane that we did not list.
			stamped, err = true, q.stampFor(ctx, c, now)
		case err != nil:
		case fields.String("lease_token") == token:
			_, problem := decodeJob(record)
			if problem == nil {
				return q.leaseOf(record), nil
			}
			_, err = q.jobs.UpdateOne(ctx, bson.M{"_id": record.Lookup("_id"), "lease_token": token}, failUndecodable(problem, now))
		case fields.Has("lane"):
			_, err = q.endCancelled(ctx, now)
			stamped = false // Those may be all that were stamped for this claim.
		default:
			stamped, err = true, q.stampFor(ctx, c, now)
		}
		if err != nil {
			return nil, err
		}
	}
}

// claim leases the first due record in the lanes, and returns it. A record that
// is not stamped, or has a cancel pending, is returned untouched.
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
		if err != nil {
			return nil, err
		}
		record, err := q.jobs.FindOneAndUpdate(ctx, due(c.Executor, some, now), update, opts).Raw()
		if !mongodb.IsAbsent(err) || len(some) == len(lanes) {
			return record, err
		}
	}
}

var leaseFields = bson.M{"history": 0, "result": 0}

func (q *Queue) leaseOf(record bson.Raw) *api.Lease {
	fields := document.Read("", record)
	job := fields.Document("job")
	return &api.Lease{
		Job:            api.Job{ID: document.Read("", job).String("id"), Raw: document.ToJSON(job)},
		LeaseToken:     fields.String("lease_token"),
		Tenant:         q.tenant,
		Attempt:        int(fields.Int("attempts")),
		LeaseExpiresAt: fields.Time("lease_expires_at"),
		DeadlineAt:     fields.Time("deadline_at"),
		Progress:       document.ToJSON(fields.Document("progress")),
	}
}
