package api

import (
	"math"
	"net/url"
	"time"
)

// Event is something that happened. Beyond the first three, it has the fields that its type names.
type Event struct {
	ID   string    `json:"id"` // the same wherever the event is delivered
	Type EventType `json:"type"`
	At   time.Time `json:"at"`

	Tenant string `json:"tenant,omitzero"`
	By     Actor  `json:"by,omitzero"` // on all but [EventJobEnded] and [EventTargetStale]

	JobID           string           `json:"job_id,omitzero"`
	JobType         string           `json:"job_type,omitzero"`
	TargetID        string           `json:"target_id,omitzero"`
	Proposal        string           `json:"proposal,omitzero"`
	Branch          string           `json:"branch,omitzero"`
	Scanner         string           `json:"scanner,omitzero"`
	Schedule        string           `json:"schedule,omitzero"`
	Status          Status           `json:"status,omitzero"`
	FindingsSummary *FindingsSummary `json:"findings_summary,omitzero"`
	TestsSummary    *TestsSummary    `json:"tests_summary,omitzero"`
	NewFindings     *NewFindings     `json:"new_findings,omitzero"`
	WaitedSecs      *float64         `json:"waited_secs,omitzero"`
	RanSecs         *float64         `json:"ran_secs,omitzero"`

	FindingIDs []string   `json:"finding_ids,omitzero"`
	Triage     Triage     `json:"triage,omitzero"`
	Until      *time.Time `json:"until,omitzero"`
	Note       *string    `json:"note,omitzero"`

	MaxRunning *int   `json:"max_running,omitzero"`
	RunnerID   string `json:"runner_id,omitzero"`
	TokenID    string `json:"token_id,omitzero"`
	TokenName  string `json:"token_name,omitzero"`
	Role       Role   `json:"role,omitzero"`
	Rule       *Rule  `json:"rule,omitzero"`
}

// NewFindings is the findings that need attention since a job: those that are new, are back or
// have got worse, and that have no verdict and are not suppressed.
type NewFindings struct {
	BySeverity SeverityCounts `json:"by_severity"`
	Worst      []NewFinding   `json:"worst"` // up to [MaxWorstFindings], the worst first
}

// MaxWorstFindings is how many of its new findings a job's event names.
const MaxWorstFindings = 5

// NewFinding names one of [NewFindings].
type NewFinding struct {
	ID       string   `json:"id"`
	Kind     Kind     `json:"kind"`
	Severity Severity `json:"severity,omitzero"` // one of [Severities], or empty if it is unrated
}

// Actor is the token that something was done with.
type Actor struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

// EventType says what happened.
type EventType string

// The events of a tenant.
const (
	// EventJobEnded comes once for each time that a job ends. It has JobID, JobType,
	// TargetID, Status, any Proposal, FindingsSummary, NewFindings and TestsSummary, and the seconds of
	// all attempts since the job was enqueued or last retried.
	EventJobEnded EventType = "job.ended"

	EventJobCancelRequested EventType = "job.cancel_requested" // JobID
	EventJobRetried         EventType = "job.retried"          // JobID
	EventFindingsTriaged    EventType = "findings.triaged"     // FindingIDs, and any of Triage, Until and Note
	EventTargetDeleted      EventType = "target.deleted"       // TargetID
	EventTargetRetired      EventType = "target.retired"       // TargetID, and JobType, Scanner or both
	EventTargetBranchNamed  EventType = "target.branch_named"  // TargetID, Branch
	EventTenantPaused       EventType = "tenant.paused"
	EventTenantResumed      EventType = "tenant.resumed"
	EventTenantLimited      EventType = "tenant.limited" // MaxRunning

	// EventTargetStale comes once for each time that a target becomes stale. It has TargetID, Schedule and JobType.
	EventTargetStale EventType = "target.stale"

	// These have Schedule, and its TargetID.
	EventScheduleCreated      EventType = "schedule.created"
	EventScheduleChanged      EventType = "schedule.changed"
	EventSchedulePaused       EventType = "schedule.paused"
	EventScheduleResumed      EventType = "schedule.resumed"
	EventScheduleDeleted      EventType = "schedule.deleted"
	EventScheduleRunRequested EventType = "schedule.run_requested" // also JobID
)

// The events of no tenant.
const (
	EventTenantDeleted EventType = "tenant.deleted" // Tenant
	EventRunnerPaused  EventType = "runner.paused"  // RunnerID, and its credential in TokenID
	EventRunnerResumed EventType = "runner.resumed" // the same
	EventTokenCreated  EventType = "token.created"  // TokenID, TokenName, Role
	EventTokenRevoked  EventType = "token.revoked"  // the same, and Tenant if its deletion was the cause
	EventTokenNarrowed EventType = "token.narrowed" // the same, and the deleted Tenant that it no longer covers
	EventRuleAdded     EventType = "rule.added"     // Rule
	EventRuleReplaced  EventType = "rule.replaced"  // the new Rule
	EventRuleRemoved   EventType = "rule.removed"   // Rule, and Tenant if its deletion was the cause
	EventRuleNarrowed  EventType = "rule.narrowed"  // Rule as it was, and the deleted Tenant that it no longer names
)

// EventTypes returns every type of event.
func EventTypes() []EventType {
	return []EventType{
		EventJobEnded, EventJobCancelRequested, EventJobRetried, EventFindingsTriaged, EventTargetDeleted,
		EventTargetRetired, EventTargetBranchNamed, EventTenantPaused, EventTenantResumed, EventTenantLimited,
		EventTenantDeleted, EventRunnerPaused, EventRunnerResumed, EventTokenCreated, EventTokenRevoked,
		EventTokenNarrowed, EventRuleAdded, EventRuleReplaced, EventRuleRemoved, EventRuleNarrowed,
		EventTargetStale, EventScheduleCreated, EventScheduleChanged, EventSchedulePaused, EventScheduleResumed,
		EventScheduleDeleted, EventScheduleRunRequested,
	}
}

// EventQuery picks a page of events. With no cursor it starts at the oldest that is kept.
type EventQuery struct {
	PageQuery
	Type EventType

	// Last starts that many events before the end, in place of a cursor.
	Last int
}

// Values returns the query as URL parameters.
func (q EventQuery) Values() url.Values { return q.params().values() }

// Parse fills q from URL parameters, and refuses any it does not know.
func (q *EventQuery) Parse(v url.Values) error {
	if err := q.params().parse(v); err != nil {
		return err
	}
	if v.Has("cursor") && (q.Cursor == "" || q.Last > 0) {
		return Invalidf("cursor must not be empty, or be given together with last")
	}
	return oneOf("type", q.Type, EventTypes()...)
}

func (q *EventQuery) params() params {
	p := q.PageQuery.params()
	p["type"] = textParam(&q.Type)
	p["last"] = numberParam(&q.Last, 1, math.MaxInt32)
	return p
}

// EventPage is some events, oldest first.
type EventPage struct {
	Items []Event `json:"items"`

	// NextCursor is always there. Whoever comes back with it misses no event and
	// sees none twice, or gets [ErrCursorExpired].
	NextCursor string `json:"next_cursor"`
	More       bool   `json:"more"` // there is more to read at once
}
