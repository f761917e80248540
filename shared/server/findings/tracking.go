package findings

import (
	"fmt"
	"strconv"
	"time"
	"unique"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/document"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// historyLength is how many changes a finding remembers.
const historyLength = 20

// tracking is the stored form of [api.Tracking].
type tracking struct {
	ID       string      `bson:"id"`
	Content  contentMark `bson:",inline"`
	Standing `bson:",inline"`
}

// Standing is the part of a finding's tracking that says what has happened to it, whatever it is about.
// It is exported because the driver passes over an embedded struct that is not.
type Standing struct {
	State       api.State  `bson:"state"`
	FirstSeenAt time.Time  `bson:"first_seen_at"`
	FirstJobID  string     `bson:"first_job_id"`
	FixedAt     *time.Time `bson:"fixed_at"`
	Reopened    int        `bson:"reopened"`
	Note        string     `bson:"note"`
	ChangedAt   time.Time  `bson:"changed_at"`
	History     []change   `bson:"history,omitempty"`

	FirstCommit string `bson:"first_commit,omitempty"`
	FixedCommit string `bson:"fixed_commit,omitempty"`

	// A verdict that lapses is in Timed, and Triage is then none.
	Triage api.Triage    `bson:"triage"`
	Timed  *timedVerdict `bson:"timed,omitempty"`
	// TriageVersion goes up with each change of the verdict or the note.
	TriageVersion int `bson:"triage_version,omitempty"`

	Seen    seenMark  `bson:",inline"`
	Adopted bool      `bson:"adopted,omitempty"` // it has another program's fields too
	Test    *testMark `bson:"test,omitempty"`
}

// seenMark says which scan saw a finding last.
type seenMark struct {
	Scope Scope `bson:"scope"`
	// Current means that scans have seen it since, up to its scope's [ScopeState.Last].
	Current    bool      `bson:"current"`
	LastSeenAt time.Time `bson:"last_seen_at"`
	LastJobID  string    `bson:"last_job_id"`

	// The next four are a [record.Order]: that of the scan which closed the finding or,
	// while it is open, the join of those that saw it. Stamp is the start, in milliseconds.
	Stamp     string    `bson:"stamp"`
	DueAt     time.Time `bson:"due_at"`
	CreatedAt time.Time `bson:"created_at"`
	Place     int       `bson:"batch_place"`
	// Own is the order of the scan that LastJobID names, if the join is later. Otherwise it is empty.
	Own record.Order `bson:"own_order"`

	Fence int64 `bson:"fence"` // see [Store.Fence]
}

func (s *Scan) mark(scope Scope, current bool, seen Sighting) seenMark {
	return seenMark{
		Scope: scope, Current: current, LastSeenAt: seen.EndedAt, LastJobID: seen.JobID, Fence: s.Fence,
		Stamp: fmt.Sprintf("%015d", seen.Order.StartedAt.UnixMilli()),
		DueAt: seen.Order.DueAt, CreatedAt: seen.Order.CreatedAt, Place: seen.Order.Place,
	}
}

// sighting undoes [Scan.mark].
func (m seenMark) sighting() Sighting {
	startedMS, _ := strconv.ParseInt(m.Stamp[:min(15, len(m.Stamp))], 10, 64)
	order := record.Order{
		DueAt: m.DueAt, CreatedAt: m.CreatedAt, Place: m.Place, StartedAt: time.UnixMilli(startedMS).UTC(),
	}
	return Sighting{JobID: m.LastJobID, EndedAt: m.LastSeenAt, Order: order.Clamped()}
}

// contentMark describes the report that a finding's own fields come from.
type contentMark struct {
	Digest string `bson:"digest"` // of those fields
	Rank   int    `bson:"rank"`   // of the severity: see [api.Severity.Rank]
	Match  *match `bson:"match,omitempty"`
	// Link is to the line at the last commit for which the fields were written, and that has a link.
	Link     string        `bson:"link,omitempty"`
	Proposal *proposalMark `bson:"proposal,omitempty"`

	// The attempt that wrote them, the report's place in its result, and what came of
	// it. With these an intake that was interrupted knows its own work again.
	Attempt string  `bson:"attempt"`
	Place   int     `bson:"place"`
	Outcome outcome `bson:"outcome"`
}

type timedVerdict struct {
	Triage api.Triage `bson:"triage"`
	Until  time.Time  `bson:"until"`
}

// change is the stored form of [api.Change].
type change struct {
	Change api.ChangeKind `bson:"change"`
	At     time.Time      `bson:"at"`
	By     string         `bson:"by"`
	Triage api.Triage     `bson:"triage,omitempty"`
	Until  *time.Time     `bson:"until,omitempty"`
	Note   string         `bson:"note,omitempty"`
	Key    string         `bson:"key,omitempty"` // of the triage that made it: see [Stores.UntouchedBy]
}

// remember is an expression for a finding's history with more changes.
func remember(changes ...change) bson.M {
	before := bson.M{"$ifNull": bson.A{"$tracking.history", bson.A{}}}
	after := bson.M{"$concatArrays": bson.A{before, mongodb.Literal(append([]change{}, changes...))}}
	return bson.M{"$slice": bson.A{after, -historyLength}}
}

// view returns the tracking as the API shows it now.
func (t tracking) view(kind api.Kind, past Past, now time.Time) api.Tracking {
	view := api.Tracking{
		ID: t.ID, Kind: kind, State: t.State, FirstSeenAt: t.FirstSeenAt, FirstJobID: t.FirstJobID,
		LastSeenAt: t.Seen.LastSeenAt, LastJobID: t.Seen.LastJobID, FixedAt: t.FixedAt, Reopened: t.Reopened,
		TriageVersion: t.version(now), Note: t.Note, ChangedAt: t.ChangedAt,
		History:     make([]api.Change, len(t.History)),
		FirstCommit: t.FirstCommit, FixedCommit: t.FixedCommit, Link: t.Content.Link,
		Test: t.Test.view(t.State, now),
	}
	if p := t.Content.Proposal; p != nil {
		view.Proposal, view.Inherited = p.Name, p.Inherited
	}
	for i, c := range t.History {
		view.History[i] = api.Change{
			Change: c.Change, At: c.At, By: c.By, Triage: c.Triage, Until: c.Until, Note: c.Note,
		}
	}
	if t.Seen.Current {
		last := past.lastSighting(t.Seen.Scope, t.Seen.sighting())
		view.LastSeenAt, view.LastJobID = last.EndedAt, last.JobID
	}
	var until time.Time
	if view.Triage, until = t.verdict(now); !until.IsZero() {
		view.TriageUntil = &until
	}
	return view
}

// verdict returns the verdict that holds now, and when it lapses, or zero.
func (t tracking) verdict(now time.Time) (api.Triage, time.Time) {
	if t.Triage == api.TriageNone && t.Timed != nil && t.Timed.Until.After(now) {
		return t.Timed.Triage, t.Timed.Until
	}
	return t.Triage, time.Time{}
}

// version returns the triage version that holds now. A verdict's lapse counts as a
// change from that moment, though [Store.ClearLapsed] stores it only later.
func (t tracking) version(now time.Time) int {
	if t.Timed != nil && !t.Timed.Until.After(now) {
		return t.TriageVersion + 1
	}
	return t.TriageVersion
}

// hasVerdict matches the findings whose verdict, as [tracking.verdict] gives it, is this one.
func hasVerdict(verdict api.Triage, now time.Time) bson.M {
	later := bson.M{"$gt": now}
	if verdict == api.TriageNone {
		return bson.M{"tracking.triage": verdict, "tracking.timed.until": bson.M{"$not": later}}
	}
	return bson.M{"$or": bson.A{
		bson.M{"tracking.triage": verdict},
		bson.M{"tracking.triage": api.TriageNone, "tracking.timed.triage": verdict, "tracking.timed.until": later},
	}}
}

// stored is what pairing and the gate need of a finding in the database. It is small,
// since all of a target's open findings are in memory at once.
type stored struct {
	traits
	id      key
	foreign bool // another program stored it
	// targetless is true of another program's finding that names no target.
	targetless bool
	open       bool
	judged     bool // someone has given a verdict, even one that has lapsed

	current bool
	seen    unique.Handle[Sighting]
	own     *record.Order // see [seenMark.Own]

	attempt unique.Handle[string] // that wrote its fields, from the report at place
	place   int
	outcome outcome

	linked      bool   // it has a link to its line
	counterpart string // see [Additions]

	paired bool
	sought bool // the scan that is being stored has looked where it is
}

// storedFields leaves out the texts and the history, which can be long.
var storedFields = mongodb.Keys("fingerprint", "scanner", "severity", "suppressed", "file_path", "line_number",
	"target_id", "tracking.state", "tracking.triage", "tracking.timed", "tracking.scope", "tracking.current",
	"tracking.last_seen_at", "tracking.last_job_id", "tracking.stamp", "tracking.due_at", "tracking.created_at",
	"tracking.batch_place", "tracking.digest", "tracking.match", "tracking.attempt", "tracking.place",
	"tracking.outcome", "tracking.link", "tracking.proposal.counterpart", "tracking.own_order")

// readStored returns nil for a finding with a tracking field that is not ours.
func readStored(doc bson.Raw) *stored {
	own := document.Read("", doc)
	t := document.Read("", own.Document("tracking")).Indexed()
	if own.Has("tracking") && t.String("stamp") == "" {
		return nil
	}
	scope := document.Read("", t.Document("scope"))
	f := &stored{
		traits: traitsOf(own, Scope{
			Scanner: own.String("scanner"), Type: scope.String("type"), HasType: scope.Bool("has_type"),
			Category: scope.String("category"), HasCategory: scope.Bool("has_category"),
		}),
		id:      keyOf(doc.Lookup("_id")),
		foreign: !own.Has("tracking"), targetless: !own.Has("target_id"),
		open:    t.String("state") == string(api.StateOpen),
		judged:  t.Has("timed") || t.Has("triage") && t.String("triage") != string(api.TriageNone),
		current: t.Bool("current"),
		attempt: unique.Make(t.String("attempt")), place: int(t.Int("place")), outcome: outcome(t.String("outcome")),
		seen: unique.Make(seenMark{
			LastJobID: t.String("last_job_id"), LastSeenAt: t.Time("last_seen_at"), Stamp: t.String("stamp"),
			DueAt: t.Time("due_at"), CreatedAt: t.Time("created_at"), Place: int(t.Int("batch_place")),
		}.sighting()),
	}
	if own := document.Read("", t.Document("own_order")); own.Has("started_at") {
		f.own = &record.Order{
			DueAt: own.Time("due_at"), CreatedAt: own.Time("created_at"), Place: int(own.Int("batch_place")),
			StartedAt: own.Time("started_at"),
		}
	}
	f.digest, f.linked = t.String("digest"), t.Has("link")
	f.counterpart = document.Read("", t.Document("proposal")).String("counterpart")
	m, _ := readMatch(t.Document("match")) // It passed the limits when it was stored.
	f.setMatch(m)
	return f
}

// outdates reports whether the finding shows something newer than r, a report of a scan with this order.
//
// The finding's order is the join of those of all the scans that saw it, and a join can follow a scan
// though none of its parts does. So the scan is also compared with the one that the finding names.
func (f *stored) outdates(scan record.Order, r *report) bool {
	switch {
	case !f.seen.Value().Order.Follows(scan):
		return false
	case f.own == nil || f.own.Follows(scan):
		return true
	case scan.Follows(*f.own):
		return false
	default: // Neither is the later, so the worse report counts.
		return !r.worseThan(f.rating)
	}
}

// catchUp adds to a current finding what its scope's later scans did not write on it.
func (f *stored) catchUp(past Past) {
	if f.current {
		f.seen = unique.Make(past.lastSighting(f.scope.Value(), f.seen.Value()))
	}
}

// lastSighting returns that of a current finding, given the sighting that is written on it.
func (p Past) lastSighting(scope Scope, written Sighting) Sighting {
	last := p.Last(scope)
	// A scan writes its findings before the target's row. In between, the row names an earlier scan.
	if last.JobID == "" || written.Order.Follows(last.Order) {
		return written
	}
	order := written.Order.Join(last.Order)
	if last.EndedAt.Before(written.EndedAt) {
		last = written
	}
	last.Order = order
	return last
}
