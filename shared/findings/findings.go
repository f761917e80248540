// Package findings is one tenant's findings: one document for each target and
// fingerprint, which follows that flaw from scan to scan.
//
// Storing a scan is idempotent and needs no lock. Each finding carries the stamp
// of the attempt that last saw or closed it, and only a later attempt may change
// it, so scans may be stored twice, at once or out of order.
package findings

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
	"github.com/werkbank-dev/werkbank/shared/route"
)

// Store is one collection of findings.
type Store struct {
	findings *mongo.Collection
	dast     bool // a fingerprint is optional
	created  atomic.Bool
}

// New returns the general findings in a tenant's database.
func New(db *mongo.Database) *Store {
	return &Store{findings: db.Collection(route.FindingsCollection)}
}

// NewDAST returns the DAST findings in a tenant's database.
func NewDAST(db *mongo.Database) *Store {
	return &Store{findings: db.Collection(route.DASTFindingsCollection), dast: true}
}

var (
	byID          = mongodb.Index{Keys: mongodb.Keys("_id")}
	byFingerprint = mongodb.Index{Keys: mongodb.Keys("fingerprint", "target_id")}
	byTarget      = mongodb.Index{Keys: mongodb.Keys("target_id", "_id")}
	byChange      = mongodb.Index{Keys: mongodb.Keys("tracking.changed_at", "_id")}
)

// create makes the collection and its indexes. That waits for the first finding:
// a cluster holds only so many of either, and many tenants never have one.
func (s *Store) create(ctx context.Context) error {
	err := mongodb.EnsureIndexes(ctx, s.findings, byFingerprint, byTarget, byChange)
	s.created.Store(err == nil)
	return err
}

// Scan is the attempt whose findings are being stored.
type Scan struct {
	TargetID  string
	JobID     string
	AttemptID string
	StartedAt time.Time
	EndedAt   time.Time
}

// stamp sorts as attempts began, and is different for each.
func (s Scan) stamp() string {
	return fmt.Sprintf("%015d-%s", s.StartedAt.UnixMilli(), s.AttemptID)
}

// tracking is the stored form of [api.Tracking].
type tracking struct {
	Public public `bson:",inline"`

	Stamp string `bson:"stamp"` // of the attempt that last saw or closed it

	// What that attempt made of it, and where in its result it stood. With these
	// a second worker on the same result counts exactly as the first did.
	Outcome Outcome `bson:"outcome"`
	Place   int     `bson:"place"`

	Adopted bool `bson:"adopted,omitempty"` // it has another program's fields too
}

type public struct {
	ID          string     `bson:"id"`
	State       api.State  `bson:"state"`
	FirstSeenAt time.Time  `bson:"first_seen_at"`
	FirstJobID  string     `bson:"first_job_id"`
	LastSeenAt  time.Time  `bson:"last_seen_at"`
	LastJobID   string     `bson:"last_job_id"`
	FixedAt     *time.Time `bson:"fixed_at"`
	Reopened    int        `bson:"reopened"`
	Triage      api.Triage `bson:"triage"`
	Note        string     `bson:"note"`
	ChangedAt   time.Time  `bson:"changed_at"`
}

// Outcome is what a scan made of a finding.
type Outcome string

// The outcomes.
const (
	Added    Outcome = "new"
	Seen     Outcome = "seen"
	Reopened Outcome = "reopened"
	Repeated Outcome = "repeated" // the result had it already, at an earlier place
	Refused  Outcome = "refused"  // by the database
	fixed    Outcome = "fixed"
)

// firstSeen returns the tracking of a finding that is new to the service.
func firstSeen(id string, scan Scan, now time.Time) tracking {
	return tracking{Public: public{
		ID:          id,
		State:       api.StateOpen,
		FirstSeenAt: scan.EndedAt,
		FirstJobID:  scan.JobID,
		Triage:      api.TriageNone,
		ChangedAt:   now,
	}}
}

// seenBy returns t once scan has reported the finding at place.
func (t tracking) seenBy(scan Scan, place int, outcome Outcome, now time.Time) tracking {
	t.Stamp, t.Place, t.Outcome = scan.stamp(), place, outcome
	t.Public.LastSeenAt, t.Public.LastJobID = scan.EndedAt, scan.JobID
	if t.Public.State == api.StateFixed {
		t.Outcome = Reopened
		t.Public.State, t.Public.FixedAt, t.Public.ChangedAt = api.StateOpen, nil, now
		t.Public.Reopened++
	}
	return t
}
