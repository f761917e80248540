package api

import (
	"slices"
	"strings"
	"time"
)

// TestScanner is the scanner of every finding of the kind [KindTest].
const TestScanner = "tests"

// Limits on what is kept of tests. A longer text is cut, and not refused.
const (
	MaxTestMessageBytes = 1 << 10
	MaxTestDetailsBytes = 8 << 10
	MaxTestRuns         = 10 // in [TestTracking.Runs]
	MaxFailedTests      = 50 // in [Record.FailedTests]
)

// FlakyLifetime is how long a test is called flaky after the last run that showed it to be.
const FlakyLifetime = 30 * 24 * time.Hour

// TestCase is one run of one test, as a runner reports it. The test is its job's target and
// type, with Suite, Class and Name.
//
// A case without a Name stands for its whole class, or without a Class for its whole suite, as when
// that could not be set up. It passes when any of their cases does.
type TestCase struct {
	Suite   string      `json:"suite,omitzero"`
	Class   string      `json:"class,omitzero"`
	Name    string      `json:"name,omitzero"`
	Outcome TestOutcome `json:"outcome"`

	// The rest is only for a case that failed or was flaky.
	Message    string `json:"message,omitzero"`
	Details    string `json:"details,omitzero"` // such as a stack trace
	FilePath   string `json:"file_path,omitzero"`
	LineNumber int    `json:"line_number,omitzero"`
}

// FullName joins the suite, the class and the name, without a part that is empty or repeats the one before.
func (c TestCase) FullName() string {
	parts := slices.DeleteFunc([]string{c.Suite, c.Class, c.Name}, func(part string) bool { return part == "" })
	return strings.Join(slices.Compact(parts), " > ")
}

// TestOutcome is what became of a test in one run.
type TestOutcome string

// The outcomes.
const (
	TestPassed  TestOutcome = "passed"
	TestFlaky   TestOutcome = "flaky" // it failed, and then passed when it was run again
	TestSkipped TestOutcome = "skipped"
	TestFailed  TestOutcome = "failed" // an error is a failure too
	// TestAbsent is only for a [TestRun]: the result had no case for a test that was failing.
	TestAbsent TestOutcome = "absent"
)

// TestOutcomes returns the outcomes that a case may have, the best first.
func TestOutcomes() []TestOutcome {
	return []TestOutcome{TestPassed, TestFlaky, TestSkipped, TestFailed}
}

// TestsSummary counts a result's cases. Each is in one count, also if it repeats another.
type TestsSummary struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`
	Flaky   int `json:"flaky"`
}

// FailedTest is a failure as one job reported it.
type FailedTest struct {
	ID      string `json:"id"` // of its finding
	Name    string `json:"name"`
	Message string `json:"message"`
}

// TestTracking is the part of [Tracking] that only a test has.
type TestTracking struct {
	// Since is the run with which the test last began to fail or, if it never has, was first flaky.
	Since TestRun `json:"since"`
	// New is true of an open failure until a run with the labels of Since follows that one.
	New bool `json:"new"`
	// FlakyUntil is set while the test is called flaky. That does not keep a failure from blocking.
	FlakyUntil *time.Time `json:"flaky_until,omitzero"`
	// Failing has the last failure for each set of labels with which the test has not passed since.
	Failing []TestRun `json:"failing"`
	// Runs is the last [MaxTestRuns], in the order in which their jobs became due.
	Runs []TestRun `json:"runs"`
}

// TestRun is what one job made of a test.
type TestRun struct {
	Outcome TestOutcome `json:"outcome"`
	JobID   string      `json:"job_id"`
	At      time.Time   `json:"at"` // when the job ended
	Commit  string      `json:"commit,omitzero"`
	Labels  []string    `json:"labels,omitzero"` // the job's
}
