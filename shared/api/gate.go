package api

import (
	"cmp"
	"net/url"
	"time"
)

// GateQuery asks whether what was scanned may pass. With a JobID it is judged on
// that job's own result. Otherwise it is judged on the latest scans of the target
// or, without one, of every target of the tenant.
type GateQuery struct {
	TargetID string
	JobID    string
	FailOn   Severity // required: the mildest severity that blocks
	// Baseline is another target. Each of its open findings excuses at most one that is no worse.
	Baseline string
	// Proposal is one of TargetID's. It is then judged instead, on its last jobs and on all that it adds.
	Proposal string

	// These narrow the findings that can block, as they narrow a list.
	Kind         Kind
	Scanner      string // refused if it has never run there
	RuleID       string
	Path         string
	ChangedSince time.Time
}

// Values returns the query as URL parameters.
func (q GateQuery) Values() url.Values { return q.params().values() }

// Parse fills q from URL parameters, and refuses any it does not know.
func (q *GateQuery) Parse(v url.Values) error {
	if err := q.params().parse(v); err != nil {
		return err
	}
	if q.Baseline != "" && (q.TargetID == "" && q.JobID == "" || q.TargetID == q.Baseline) {
		return Invalidf("baseline needs a job_id, or a target_id that differs from it")
	}
	if q.Proposal != "" && q.JobID != "" {
		return Invalidf("give either proposal or job_id")
	}
	return cmp.Or(
		checkProposalParam(q.Proposal, q.TargetID, q.Baseline),
		required("fail_on", string(q.FailOn)),
		oneOf("fail_on", q.FailOn, Severities()...),
		q.Kind.validate(),
	)
}

func (q *GateQuery) params() params {
	return params{
		"target_id":     textParam(&q.TargetID),
		"job_id":        textParam(&q.JobID),
		"fail_on":       textParam(&q.FailOn),
		"baseline":      textParam(&q.Baseline),
		"proposal":      textParam(&q.Proposal),
		"kind":          textParam(&q.Kind),
		"scanner":       textParam(&q.Scanner),
		"rule_id":       textParam(&q.RuleID),
		"path":          textParam(&q.Path),
		"changed_since": timeParam(&q.ChangedSince),
	}
}

// Limits on the gate.
const (
	MaxGateItems   = 100  // in each list of a [Gate]
	MaxGateTargets = 2000 // that are judged together, when no target is named
)

// Gate is the service's judgement, and what it rests on. Each list holds its first 100.
type Gate struct {
	Outcome       GateOutcome  `json:"outcome"`
	BlockingCount int          `json:"blocking_count"` // how many findings block
	Blocking      []Finding    `json:"blocking"`       // the worst of those
	Scans         []GateScan   `json:"scans"`          // the complete scans that were judged
	Reasons       []GateReason `json:"reasons"`        // why it cannot pass, whatever the findings

	// The rest is only for a proposal.

	// Notes say, as sentences, what it was compared with, and which of the target's types have not scanned it.
	Notes []string `json:"notes,omitzero"`
	// Inherited are new advisories for lock files that it did not touch. They do not block.
	Inherited []Finding `json:"inherited,omitzero"`
	// Suppressed are the findings for which it adds a suppression in the source. They do not block.
	Suppressed []Finding `json:"suppressed,omitzero"`
}

// GateOutcome is the answer of the gate. Only a pass is green.
type GateOutcome string

// The outcomes.
const (
	GatePass    GateOutcome = "pass"    // complete scans show nothing that blocks
	GateFail    GateOutcome = "fail"    // a finding blocks, whether or not the scans are complete
	GateUnknown GateOutcome = "unknown" // no finding is known to block, but nothing proves that none would
)

// GateScan is a complete scan.
type GateScan struct {
	TargetID string    `json:"target_id"`
	Type     string    `json:"type"`
	JobID    string    `json:"job_id"`
	Scanners []string  `json:"scanners"`
	At       time.Time `json:"at"` // when the job ended
}

// GateReason is one thing that keeps the gate from passing.
type GateReason struct {
	Code     GateReasonCode `json:"code"`
	TargetID string         `json:"target_id,omitzero"`
	Type     string         `json:"type,omitzero"`
	JobID    string         `json:"job_id,omitzero"`
	Message  string         `json:"message"`         // what is wrong, as a sentence
	Detail   string         `json:"detail,omitzero"` // in the runner's words; an auditor does not get it
	Remedy   string         `json:"remedy"`          // what to do about it
}

// GateReasonCode names a kind of [GateReason].
type GateReasonCode string

// The codes.
const (
	GateNeverScanned   GateReasonCode = "never_scanned"
	GateUnfinished     GateReasonCode = "unfinished"       // the job is queued or running
	GatePending        GateReasonCode = "findings_pending" // findings are being stored; ask again soon
	GateNotSucceeded   GateReasonCode = "not_succeeded"
	GateNoCoverage     GateReasonCode = "no_coverage" // no scanner says that it covered the target
	GateIncomplete     GateReasonCode = "incomplete"  // output was failed, skipped, ignored or rejected
	GateScannerMissing GateReasonCode = "scanner_missing"
	GateOutdated       GateReasonCode = "outdated" // the evidence has been deleted
	GateTooLarge       GateReasonCode = "too_large"
)
