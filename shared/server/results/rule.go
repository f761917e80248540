package results

import (
	"fmt"
	"slices"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/internal/clip"
	"github.com/werkbank-dev/werkbank/shared/server/findings"
	"github.com/werkbank-dev/werkbank/shared/server/jobs"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
)

// evidence is what is known of one type of job on one target.
type evidence struct {
	target, jobType string
	// job is the one to judge: the latest that is due. It is nil if all have been deleted.
	job *jobs.Scan
	// before is the latest job that has ended, if job has not.
	before *jobs.Scan
	// scopes is what the type has scanned with so far.
	scopes findings.Past
	// missing is what the job should have scanned with, if it is a proposal's.
	missing []record.Run
	// outdated is true if the job's findings, or a later job, may have been deleted.
	outdated bool
}

// judge is the rule of the gate. It says pass only if it can show complete scans, and
// no finding blocks. Obstacles are what kept the evidence from being gathered.
func judge(all []evidence, obstacles []api.GateReason, blocking int) api.Gate {
	gate := api.Gate{Outcome: api.GatePass, BlockingCount: blocking, Reasons: obstacles}
	for _, e := range all {
		if rescans(e.job, e.before) && e.gapOf(e.before) == nil {
			e.job = e.before
		}
		if reason := e.gapOf(e.job); reason != nil {
			reason.TargetID, reason.Type = e.target, e.jobType
			gate.Reasons = append(gate.Reasons, *reason)
		} else {
			gate.Scans = append(gate.Scans, api.GateScan{
				TargetID: e.target, Type: e.jobType, JobID: e.job.JobID, Scanners: scannersOf(e.job), At: e.job.EndedAt,
			})
		}
	}
	if len(all) == 0 {
		gate.Reasons = append(gate.Reasons, *reason(api.GateNeverScanned, nil, "nothing has been scanned",
			"Check the target's name, and see that its scanner writes a report into output/."))
	}
	switch {
	case blocking > 0:
		gate.Outcome = api.GateFail
	case len(gate.Reasons) > 0:
		gate.Outcome = api.GateUnknown
	}
	return gate
}

// rescans reports whether an unfinished job has the very source that an earlier one had.
func rescans(job, before *jobs.Scan) bool {
	return before != nil && !job.Status.Final() && job.Source != "" && job.Source == before.Source
}

// gapOf returns why a job proves nothing of its type, or nil if it is a complete scan.
func (e evidence) gapOf(job *jobs.Scan) *api.GateReason {
	if job == nil || e.outdated {
		return reason(api.GateOutdated, job, "the latest scan has been deleted, or is older than jobs are kept",
			"Scan again. If this type of job is no longer used, end it with `werkbank targets retire`.")
	}
	if job.Pending {
		return reason(api.GatePending, job, "its findings are still being stored", "Ask again in a moment.")
	}
	if gap := incomplete(job); gap != nil {
		return gap
	}
	if len(e.missing) > 0 {
		run := e.missing[0]
		if run.Category != "" {
			run.Scanner += fmt.Sprintf(" in the category %q", run.Category)
		}
		return reason(api.GateScannerMissing, job, run.Scanner+" did not run, as it does for the target",
			"Mend the command. If the scanner was dropped on purpose, end it with `werkbank targets retire`.")
	}
	for _, s := range e.scopes {
		expected := !s.Since.IsZero() && s.Since.Order.CompareDue(job.Order) <= 0
		if expected && !slices.Contains(scannersOf(job), s.Scope.Scanner) {
			return reason(api.GateScannerMissing, job, fmt.Sprintf("%s did not run, as it did before", s.Scope.Scanner),
				"Mend the command. If the scanner was dropped on purpose, end it with `werkbank targets retire`.")
		}
		if !s.Broken.IsZero() && s.Broken.Order.CompareDue(job.Order) <= 0 {
			return reason(api.GateIncomplete, &jobs.Scan{JobID: s.Broken.JobID},
				fmt.Sprintf("the last run of %s in the category %q was missing or not complete",
					s.Scope.Scanner, s.Scope.Category),
				"Run that category again, or end the scanner with `werkbank targets retire`.")
		}
	}
	return nil
}

// incomplete returns why a job, taken by itself, is no complete scan, or nil if it is one.
func incomplete(job *jobs.Scan) *api.GateReason {
	const mend = "`werkbank jobs get` has the details. " +
		"Mend the cause, or --exclude a path that a scanner cannot read, and scan again."
	result := job.Result
	switch {
	case !job.Status.Final():
		return reason(api.GateUnfinished, job, "the job is "+string(job.Status),
			"Wait for it with `werkbank jobs wait`.")
	case job.Status != api.StatusSucceeded:
		return quoting(result.Error, reason(api.GateNotSucceeded, job, "the job ended as "+string(job.Status),
			"Retry it, or scan again. If this type of job is no longer used, end it with `werkbank targets retire`."))
	case job.Summary != nil && job.Summary.Rejected > 0:
		return quoting(job.Summary.FirstRejection, reason(api.GateIncomplete, job, "some findings were rejected", mend))
	case len(result.Warnings) > 0:
		return quoting(result.Warnings[0], reason(api.GateIncomplete, job, "some output was skipped or ignored", mend))
	case result.Unread:
		return reason(api.GateIncomplete, job, "none of its output could be read", mend)
	case slices.ContainsFunc(result.Coverage, func(c api.Coverage) bool { return !c.Whole() }):
		return reason(api.GateIncomplete, job, "a scanner failed, or could not read some files", mend)
	case job.Tests != nil && job.Tests.Passed+job.Tests.Failed+job.Tests.Flaky == 0:
		return reason(api.GateNoCoverage, job, "no test ran: the report has no case, or all were skipped",
			"See that the command finds its tests, and that the bench has what they need.")
	case job.Summary == nil || len(scannersOf(job)) == 0:
		return reason(api.GateNoCoverage, job, "no scanner says that it covered the target",
			"Have the command write SARIF or JUnit XML into output/, "+
				"or name the scanner in `scanned`, of the result or of the job.")
	}
	return nil
}

func isComplete(job *jobs.Scan) bool { return !job.Pending && incomplete(job) == nil }

func scannersOf(job *jobs.Scan) []string {
	scanners := slices.Clone(job.Result.Scanned)
	for _, c := range job.Result.Coverage {
		scanners = append(scanners, c.Scanner)
	}
	return slices.Compact(slices.Sorted(slices.Values(scanners)))
}

func reason(code api.GateReasonCode, job *jobs.Scan, message, remedy string) *api.GateReason {
	r := &api.GateReason{Code: code, Message: message, Remedy: remedy}
	if job != nil {
		r.JobID = job.JobID
	}
	return r
}

func quoting(detail string, r *api.GateReason) *api.GateReason {
	r.Detail = clip.To(detail, api.MaxWarningBytes)
	return r
}
