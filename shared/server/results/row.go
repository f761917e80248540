package results

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/findings"
	"github.com/werkbank-dev/werkbank/shared/server/jobs"
	"github.com/werkbank-dev/werkbank/shared/server/outbox"
)

// row is a stored target.
type row struct {
	ID       string `bson:"_id"`
	Tenant   string `bson:"tenant"`
	TargetID string `bson:"target_id"`
	Version  int64  `bson:"version"`
	Listed   bool   `bson:"listed"`

	Counts  api.TargetCounts `bson:"counts"`
	Trend   []day            `bson:"trend,omitempty"`
	LapseAt time.Time        `bson:"lapse_at,omitempty"` // when a verdict next lapses, and so changes the counts
	Unsure  bool             `bson:"unsure,omitempty"`   // a race or a crash may have left the counts wrong
	Triages []openTriage     `bson:"triages,omitempty"`

	Outbox    []bson.Raw `bson:"outbox,omitempty"`     // see package outbox
	RefreshAt time.Time  `bson:"refresh_at,omitempty"` // see [row.refreshAt]

	// Only whoever has the target's turn changes these.
	Turn      turnState     `bson:"turn"`
	Succeeded bool          `bson:"succeeded"` // a job of it has
	Scopes    findings.Past `bson:"scans,omitempty"`
	Retired   []retirement  `bson:"retired,omitempty"`
	Retiring  *retiring     `bson:"retiring,omitempty"`
	Completed []completion  `bson:"completed,omitempty"`

	Stale []StaleMark `bson:"stale,omitempty"` // see stale.go

	Follows following `bson:"follows,omitempty"`
	// HasProposals stays true once the target has had one. Until then, nothing need look for any.
	HasProposals bool      `bson:"has_proposals,omitempty"`
	Proposal     *proposal `bson:"proposal,omitempty"` // nil unless this is the row of one

	// A deleted target keeps its row, or the jobs that it once had would pass for
	// clean scans. While Deleting, findings from before may be left.
	DeletedAt time.Time `bson:"deleted_at,omitempty"`
	Deleting  bool      `bson:"deleting,omitempty"`
}

// retirement says that the jobs of a type that were enqueued until then no longer count.
type retirement struct {
	Type string    `bson:"type"`
	At   time.Time `bson:"at"`
}

// known reports whether there is anything to say of the target.
func (r *row) known() bool {
	return !r.Deleting && (r.Succeeded || r.Counts != api.TargetCounts{} || len(r.Scopes) > 0)
}

// isNew reports, during a turn, whether taking that turn is all that has ever written the row.
func (r *row) isNew() bool { return r.Version == 1 }

// refreshAt returns from when the row needs [Targets.Refresh], or zero.
func (r *row) refreshAt() time.Time {
	if r.Unsure || r.Deleting || r.Retiring != nil {
		return time.Unix(0, 0)
	}
	at := r.LapseAt
	for _, open := range r.Triages {
		if at.IsZero() || open.Until.Before(at) {
			at = open.Until
		}
	}
	return at
}

// announce puts an event into the row's outbox.
func (r *row) announce(e outbox.Entry) error {
	entry, err := bson.Marshal(e)
	r.Outbox = append(slices.Clip(r.Outbox), entry)
	return err
}

// disowns reports whether a job that has ended did so before the target's deletion or its type's
// retirement. Its result went with that.
func (r *row) disowns(job *jobs.Scan) bool {
	return !job.EndedAt.After(r.DeletedAt) || !job.EndedAt.After(r.retiredAt(job.Type))
}

// retiredAt returns when a type of job was last retired, or zero.
func (r *row) retiredAt(jobType string) time.Time {
	if i := slices.IndexFunc(r.Retired, func(x retirement) bool { return x.Type == jobType }); i >= 0 {
		return r.Retired[i].At
	}
	return time.Time{}
}

// scopesOf returns the scopes of a type of job.
func (r *row) scopesOf(jobType string) findings.Past {
	return slices.DeleteFunc(slices.Clone(r.Scopes), func(s findings.ScopeState) bool {
		return !s.Scope.HasType || s.Scope.Type != jobType
	})
}

// benchesOf returns the scopes of the benches on which jobs of a type have run tests.
func (r *row) benchesOf(jobType string) findings.Past {
	return slices.DeleteFunc(r.scopesOf(jobType), func(s findings.ScopeState) bool {
		return s.Scope.Scanner != api.TestScanner || !s.Scope.HasCategory
	})
}

// note records what a succeeded scan has covered, in scopes that the row already has.
func (r *row) note(job *jobs.Scan, scan *findings.Scan) {
	if r.Succeeded = true; incomplete(job) == nil {
		r.noteComplete(job)
	}
	for _, c := range scan.Coverage {
		whole := mayClose(job) && !c.Failed && len(c.Unread) == 0
		if whole {
			// An entry without a type is from before scopes had one, and is only for show.
			r.Scopes = slices.DeleteFunc(r.Scopes, func(s findings.ScopeState) bool {
				return !s.Scope.HasType && s.Scope.Fits(c.Scope) && !s.Whole.EndedAt.After(scan.EndedAt)
			})
		}
		// A later complete scan mends this one, also if only one of the two gives its category.
		mended := slices.ContainsFunc(r.Scopes, func(s findings.ScopeState) bool {
			return s.Scope.HasType && s.Scope.Fits(c.Scope) && s.Broken.IsZero() &&
				s.Whole.Order.CompareDue(scan.Order) > 0
		})
		for i := range r.Scopes {
			s := &r.Scopes[i]
			if !s.Scope.HasType || !s.Scope.Fits(c.Scope) {
				continue
			}
			latest := scan.Order.CompareDue(s.Whole.Order) >= 0 && scan.Order.CompareDue(s.Broken.Order) >= 0
			if latest && incomplete(job) == nil {
				s.Broken = findings.Sighting{}
			}
			if s.Scope != c.Scope {
				continue
			}
			if latest && !mended && incomplete(job) != nil {
				s.Broken = scan.Sighting
			}
			if whole {
				s.NoteWhole(scan)
			}
			if s.Since.IsZero() || scan.Order.CompareDue(s.Since.Order) < 0 {
				s.Since = scan.Sighting
			}
		}
	}
	for i := range r.Scopes {
		if s := &r.Scopes[i]; lacks(scan, *s) {
			s.Broken = scan.Sighting
		}
	}
}

// lacks reports whether a scan should have covered a category, and has not. A scanner's
// categories may each come in a job of their own, so a scan owes only those that came
// together with one of its own last time, or were owed then.
func lacks(scan *findings.Scan, s findings.ScopeState) bool {
	covers := func(c findings.Coverage) bool { return c.Scope.Fits(s.Scope) }
	if s.Since.IsZero() || s.Scope.Type != scan.Type || slices.ContainsFunc(scan.Coverage, covers) ||
		scan.Order.CompareDue(s.Last.Order) < 0 || scan.Order.CompareDue(s.Broken.Order) < 0 {
		return false
	}
	return slices.ContainsFunc(scan.Coverage, func(c findings.Coverage) bool {
		before := scan.Past.Last(c.Scope).JobID
		return c.Scope.Scanner == s.Scope.Scanner && before != "" &&
			(before == s.Last.JobID || before == s.Broken.JobID)
	})
}

// view returns the row as a list shows it.
func (r *row) view() api.Target {
	view := api.Target{
		TargetID: r.TargetID, Branch: r.Follows.Branch, TargetCounts: r.Counts, Scans: []api.TargetScan{},
	}
	for _, mark := range r.Stale {
		view.Stale = append(view.Stale, mark.view())
	}
	latestFirst := slices.SortedStableFunc(slices.Values(r.Scopes), func(a, b findings.ScopeState) int {
		return cmp.Or(strings.Compare(a.Scope.Scanner, b.Scope.Scanner), b.Whole.EndedAt.Compare(a.Whole.EndedAt))
	})
	var shown []findings.Scope
	for _, s := range latestFirst {
		if !s.Whole.IsZero() && !slices.ContainsFunc(shown, s.Scope.Fits) {
			shown, view.Scans = append(shown, s.Scope), append(view.Scans, api.TargetScan{
				Scanner: s.Scope.Scanner, Type: s.Scope.Type, Category: s.Scope.Category,
				JobID: s.Whole.JobID, Commit: s.Whole.Commit, At: s.Whole.EndedAt,
			})
		}
	}
	return view
}
