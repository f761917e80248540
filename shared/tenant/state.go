package tenant

import (
	"context"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
	"github.com/werkbank-dev/werkbank/shared/page"
	"github.com/werkbank-dev/werkbank/shared/queue"
)

// Stats is a tenant's queue as the last sweep saw it.
type Stats struct {
	Queued         int       `bson:"queued"`
	Leased         int       `bson:"leased"`
	Running        int       `bson:"running"`
	OldestQueuedAt time.Time `bson:"oldest_queued_at,omitempty"`
}

// StatsOf sums up a survey.
func StatsOf(survey queue.Survey) Stats {
	var stats Stats
	for _, lane := range survey.Lanes {
		stats.Queued += lane.Count
		if stats.OldestQueuedAt.IsZero() || !lane.OldestAt.IsZero() && lane.OldestAt.Before(stats.OldestQueuedAt) {
			stats.OldestQueuedAt = lane.OldestAt
		}
	}
	for _, flight := range survey.Flights {
		if flight.Status == api.StatusLeased {
			stats.Leased++
		} else {
			stats.Running++
		}
	}
	return stats
}

// View returns the entry as the API shows it.
func (e Entry) View() api.Tenant {
	view := api.Tenant{
		Tenant: e.ID,
		Paused: e.Paused,
		Counts: api.Counts{Queued: e.Stats.Queued, Leased: e.Stats.Leased, Running: e.Stats.Running},
	}
	if !e.Stats.OldestQueuedAt.IsZero() {
		view.OldestQueuedAt = &e.Stats.OldestQueuedAt
	}
	return view
}

// SaveStats stores a tenant's stats, unless the entry has them already.
func (r *Registry) SaveStats(ctx context.Context, entry Entry, stats Stats) error {
	if stats == entry.Stats {
		return nil
	}
	_, err := r.entries.UpdateByID(ctx, entry.ID, bson.M{"$set": bson.M{"stats": stats}})
	return err
}

// All returns every entry, in the order of their ids.
func (r *Registry) All(ctx context.Context) ([]Entry, error) {
	return mongodb.Collect[Entry](ctx)(r.entries.Find(ctx, bson.M{}, options.Find().SetSort(mongodb.Keys("_id"))))
}

// List returns a page of tenants: of those named in only, or of all if that is nil.
func (r *Registry) List(ctx context.Context, only []string, q api.PageQuery) (api.Page[api.Tenant], error) {
	scan := page.Scan{Collection: r.entries, Index: mongodb.Keys("_id")}
	if only != nil {
		scan.Filter = bson.M{"_id": bson.M{"$in": only}}
	}
	return page.Read(ctx, scan, q, page.Decode(Entry.View))
}

// SetPaused stops or resumes the leases of a tenant that has been opened.
func (r *Registry) SetPaused(ctx context.Context, id string, paused bool) error {
	_, err := r.entries.UpdateByID(ctx, id, bson.M{"$set": bson.M{"paused": paused}})
	return err
}

// pausedLifetime is how old the list of paused tenants may be. Leases must stop
// within five seconds of a pause.
const pausedLifetime = 4 * time.Second

// IsPaused may miss a pause for pausedLifetime, but never a resume.
func (r *Registry) IsPaused(ctx context.Context, id string, now time.Time) (bool, error) {
	paused, err := r.pausedList(ctx, id, now)
	return slices.Contains(paused, id), err
}

// Paused returns the paused tenants, as of at most pausedLifetime ago.
func (r *Registry) Paused(ctx context.Context, now time.Time) ([]string, error) {
	return r.pausedList(ctx, "", now)
}

// pausedList reads the list again if it is too old, or has the tenant in doubt.
func (r *Registry) pausedList(ctx context.Context, doubt string, now time.Time) ([]string, error) {
	r.pausedMu.Lock()
	defer r.pausedMu.Unlock()
	if now.Sub(r.pausedAt).Abs() < pausedLifetime && !slices.Contains(r.paused, doubt) {
		return slices.Clone(r.paused), nil
	}
	entries, err := mongodb.Collect[Entry](ctx)(r.entries.Find(ctx, bson.M{"paused": true},
		options.Find().SetHint(byPaused.Keys).SetProjection(bson.M{"_id": 1})))
	if err != nil {
		return nil, err
	}
	r.paused, r.pausedAt = make([]string, len(entries)), now
	for i, entry := range entries {
		r.paused[i] = entry.ID
	}
	return slices.Clone(r.paused), nil
}
