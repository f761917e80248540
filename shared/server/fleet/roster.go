// Package fleet keeps the list of runners. It tells from that which queued
// jobs nobody can take, and how much room there is for the others.
//
// An idle runner is seen when it polls. A busy one may not poll for hours, and a
// heartbeat must stay one command. So the sweep notes busy runners, from the last
// heartbeat of the jobs that they hold.
package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/internal/clip"
	"github.com/werkbank-dev/werkbank/shared/server/auth"
	"github.com/werkbank-dev/werkbank/shared/server/jobs"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
	"github.com/werkbank-dev/werkbank/shared/server/page"
	"github.com/werkbank-dev/werkbank/shared/server/spec"
)

const (
	writeEvery = 30 * time.Second   // the least time between two writes that say nothing new
	liveFor    = 5 * time.Minute    // how long a silent runner still counts as live
	keptFor    = 7 * 24 * time.Hour // how long a silent runner stays in the list

	remembered   = 10_000 // the most polls that one process remembers having written
	maxPolled    = 1000   // the most tenants that are noted for one runner
	keptFailures = 10     // for each runner

	maxInstanceBytes = 64
)

var bySeen = mongodb.Index{Keys: mongodb.Keys("last_seen_at"), TTL: keptFor}

// runner is the stored form of [api.Runner].
type runner struct {
	RunnerID   string    `bson:"runner_id"`
	Credential string    `bson:"credential"`
	Token      string    `bson:"token"`
	Tenants    []string  `bson:"tenants"` // what the credential covers
	Polled     []polled  `bson:"polled"`  // the tenants that it has lately asked for; if absent, all of Tenants
	Executor   string    `bson:"executor"`
	Version    string    `bson:"version"`
	Sandbox    string    `bson:"sandbox"`
	Sick       string    `bson:"sick"`
	LastSeenAt time.Time `bson:"last_seen_at"`
	Failures   []failure `bson:"failures"`
	Slots      int       `bson:"slots"`
	Stopped    bool      `bson:"stopped"` // it has said goodbye since its last poll

	jobs.Ability `bson:",inline"`
}

// polled is when a runner last asked for a tenant's jobs.
type polled struct {
	Tenant string    `bson:"tenant"` // or [api.AllTenants], if it named none
	At     time.Time `bson:"at"`
}

// failure is the stored form of [api.RunnerFailure].
type failure struct {
	Tenant  string      `bson:"tenant"`
	JobID   string      `bson:"job_id"`
	At      time.Time   `bson:"at"`
	Outcome api.Outcome `bson:"outcome"`
	Error   string      `bson:"error,omitempty"`
}

// runnerKey returns a runner's _id. A credential has no colon, so no two runners share one.
func runnerKey(credential, runnerID string) string { return credential + ":" + runnerID }

// Roster is the list of runners. It is safe for concurrent use.
type Roster struct {
	runners *mongodb.Collection
	meta    *mongodb.Collection

	mu      sync.Mutex
	written map[[3]string]said // by runner, instance and tenant

	noticesMu sync.Mutex
	notices   notices
	noticesAt time.Time
}

// said is what this process last wrote of a runner's poll. It saves writing the same again.
type said struct {
	token, version, sandbox, sick string
	at                            time.Time
}

// New returns the roster in a control database.
func New(control *mongo.Database) *Roster {
	return &Roster{
		runners: mongodb.Open(control, schema).WithoutMajority(),
		meta:    mongodb.Open(control, mongodb.Schema{Name: spec.MetaCollection}),
		written: map[[3]string]said{},
	}
}

var schema = mongodb.Schema{Name: spec.RunnersCollection, Indexes: []mongodb.Index{bySeen}}

// RestoreIndexes builds any index that is missing.
func (r *Roster) RestoreIndexes(ctx context.Context) error { return r.runners.RestoreIndexes(ctx) }

// Polled notes a checked poll. For most polls it sends no command.
func (r *Roster) Polled(ctx context.Context, by auth.Caller, poll api.LeaseRequest, now time.Time) error {
	key, tenant := runnerKey(by.Credential, poll.RunnerID), cmp.Or(poll.Tenant, api.AllTenants)
	says := said{by.Name, firstLine(poll.Version, 64), firstLine(poll.Sandbox, 64), firstLine(poll.Sick, 512), now}
	instance, ability := firstLine(poll.Instance, maxInstanceBytes), jobs.AbilityOf(poll)
	r.mu.Lock()
	last := r.written[[3]string{key, instance, tenant}]
	r.mu.Unlock()
	recent := now.Sub(last.at) < writeEvery
	if last.at = now; recent && says == last {
		return nil
	}

	// If another process has just written the same, the filter matches nothing. The upsert then
	// fails with a duplicate key, which is ignored, and nothing is written.
	filter := bson.M{"_id": key, "$nor": bson.A{bson.M{
		"written_at": bson.M{"$gt": now.Add(-writeEvery)},
		"instance":   instance,
		"stopped":    false,
		"token":      says.token,
		"version":    says.version,
		"sandbox":    says.sandbox,
		"sick":       says.sick,
		"polled":     bson.M{"$elemMatch": bson.M{"tenant": tenant, "at": bson.M{"$gt": now.Add(-liveFor / 2)}}},
	}}}
	otherTenants := bson.M{"$filter": bson.M{
		"input": bson.M{"$ifNull": bson.A{"$polled", bson.A{}}},
		"cond": bson.M{"$and": bson.A{
			bson.M{"$ne": bson.A{"$$this.tenant", tenant}},
			bson.M{"$gt": bson.A{"$$this.at", now.Add(-liveFor)}},
		}},
	}}
	allPolled := bson.M{"$concatArrays": bson.A{otherTenants, bson.A{polled{tenant, now}}}}
	_, err := r.runners.UpdateOne(ctx, filter, bson.A{bson.M{"$set": bson.M{
		"runner_id":    mongodb.Literal(poll.RunnerID),
		"credential":   by.Credential,
		"token":        mongodb.Literal(says.token),
		"tenants":      by.Tenants,
		"executor":     mongodb.Literal(poll.Executor),
		"labels":       mongodb.Literal(ability.Labels),
		"types":        mongodb.Literal(ability.Types),
		"slots":        poll.Slots,
		"instance":     mongodb.Literal(instance),
		"stopped":      false,
		"version":      mongodb.Literal(says.version),
		"sandbox":      mongodb.Literal(says.sandbox),
		"sick":         mongodb.Literal(says.sick),
		"last_seen_at": now,
		"written_at":   now,
		"polled":       bson.M{"$slice": bson.A{allPolled, -maxPolled}},
	}}}, options.UpdateOne().SetUpsert(true))
	if err != nil && !mongodb.IsDuplicate(err) {
		return err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.written) >= remembered {
		clear(r.written)
	}
	r.written[[3]string{key, instance, tenant}] = says
	return nil
}

// Stopped notes that a runner takes no more jobs. It does nothing if the runner is unknown, or if
// another instance of it has polled since.
func (r *Roster) Stopped(ctx context.Context, by auth.Caller, goodbye api.Goodbye) error {
	key := runnerKey(by.Credential, goodbye.RunnerID)
	r.mu.Lock()
	maps.DeleteFunc(r.written, func(poll [3]string, _ said) bool { return poll[0] == key })
	r.mu.Unlock()
	_, err := r.runners.UpdateOne(ctx, bson.M{"_id": key, "instance": firstLine(goodbye.Instance, maxInstanceBytes)},
		bson.M{"$set": bson.M{"stopped": true}})
	return err
}

// firstLine returns at most limit bytes of a text's first line.
func firstLine(text string, limit int) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return clip.To(line, limit)
}

// Busy notes the last heartbeat of each runner that holds one of the flights.
func (r *Roster) Busy(ctx context.Context, flights []jobs.Flight, now time.Time) error {
	last := map[string]time.Time{}
	for _, flight := range flights {
		if key := runnerKey(flight.Credential, flight.RunnerID); flight.HeartbeatAt.After(last[key]) {
			last[key] = flight.HeartbeatAt
		}
	}
	var writes []mongo.WriteModel
	for key, seen := range last {
		filter := bson.M{
			"_id": key, "written_at": bson.M{"$lte": now.Add(-writeEvery)}, "last_seen_at": bson.M{"$lt": seen},
		}
		writes = append(writes, mongo.NewUpdateOneModel().SetFilter(filter).SetHint(mongodb.Keys("_id")).
			SetUpdate(bson.M{"$set": bson.M{"last_seen_at": seen, "written_at": now}}))
	}
	return r.write(ctx, writes)
}

// Failed notes a tenant's attempts that failed or lapsed on their runners.
func (r *Roster) Failed(ctx context.Context, tenant string, attempts []jobs.FailedAttempt, now time.Time) error {
	writes := make([]mongo.WriteModel, len(attempts))
	for i, s := range attempts {
		f := failure{tenant, firstLine(s.JobID, api.MaxNameBytes), now, s.Outcome, firstLine(s.Error, 200)}
		writes[i] = mongo.NewUpdateOneModel().SetFilter(bson.M{"_id": runnerKey(s.Credential, s.RunnerID)}).
			SetUpdate(bson.M{"$push": bson.M{"failures": bson.M{"$each": bson.A{f}, "$slice": -keptFailures}}})
	}
	return r.write(ctx, writes)
}

func (r *Roster) write(ctx context.Context, writes []mongo.WriteModel) error {
	if len(writes) == 0 {
		return nil
	}
	_, err := r.runners.BulkWrite(ctx, writes, options.BulkWrite().SetOrdered(false))
	return err
}

const maxJobsShown = 100

// List returns a page of runners, with their states. It takes the jobs that they
// hold from flights, which are by tenant. The last page also has the paused runners that
// have dropped out of the list, since their pauses still hold.
func (r *Roster) List(
	ctx context.Context, q api.PageQuery, flights map[string][]jobs.Flight, now time.Time,
) (api.Page[api.Runner], error) {
	n, err := r.readNotices(ctx)
	if err != nil {
		return api.Page[api.Runner]{}, err
	}
	jobs, beats := map[string][]api.RunnerJob{}, map[string]time.Time{}
	for _, tenant := range slices.Sorted(maps.Keys(flights)) {
		for _, f := range flights[tenant] {
			key := runnerKey(f.Credential, f.RunnerID)
			if len(jobs[key]) < maxJobsShown {
				jobs[key] = append(jobs[key], api.RunnerJob{Tenant: tenant, JobID: f.JobID, StartedAt: f.StartedAt})
			}
			if f.HeartbeatAt.After(beats[key]) {
				beats[key] = f.HeartbeatAt
			}
		}
	}

	scan := page.Scan{Collection: r.runners, Index: mongodb.Keys("_id")}
	listed, err := page.Read(ctx, scan, q, page.Decode(func(r runner) api.Runner {
		key := runnerKey(r.Credential, r.RunnerID)
		view := api.Runner{
			RunnerID:   r.RunnerID,
			Credential: r.Credential,
			Token:      r.Token,
			Executor:   r.Executor,
			Labels:     r.Labels,
			Types:      r.Types,
			Slots:      max(r.Slots, 1),
			Tenants:    r.polls(),
			Version:    r.Version,
			Sandbox:    r.Sandbox,
			LastSeenAt: r.LastSeenAt,
			Paused:     n.paused(r.Credential, r.RunnerID),
			Sick:       r.Sick,
			Jobs:       append([]api.RunnerJob{}, jobs[key]...),
			Failures:   make([]api.RunnerFailure, len(r.Failures)),
		}
		for i, f := range r.Failures {
			view.Failures[i] = api.RunnerFailure(f)
		}
		view.State = stateOf(view, r.Stopped, min(now.Sub(r.LastSeenAt), now.Sub(beats[key])))
		return view
	}))
	if err != nil || listed.NextCursor != "" {
		return listed, err
	}
	forgotten, err := r.listForgotten(ctx, n)
	listed.Items = append(listed.Items, forgotten...)
	return listed, err
}

func stateOf(r api.Runner, stopped bool, silence time.Duration) api.RunnerState {
	switch {
	case stopped && len(r.Jobs) == 0:
		return api.RunnerStopped
	case silence > liveFor:
		return api.RunnerGone
	case stopped:
		return api.RunnerDraining
	case r.Paused:
		return api.RunnerPaused
	case r.Sick != "":
		return api.RunnerSick
	case len(r.Jobs) > 0:
		return api.RunnerBusy
	}
	return api.RunnerIdle
}

// seenSince matches the runners that have been seen since a time, and have not stopped.
func seenSince(t time.Time) bson.M {
	return bson.M{"last_seen_at": bson.M{"$gte": t}, "stopped": bson.M{"$ne": true}}
}

// polls returns the tenants whose jobs the runner asks for.
func (r runner) polls() []string {
	var named []string
	for _, p := range r.Polled {
		named = append(named, p.Tenant)
	}
	if len(named) == 0 || slices.Contains(named, api.AllTenants) {
		return r.Tenants
	}
	return slices.Sorted(slices.Values(named))
}
