package junit

import (
	"cmp"
	"encoding/xml"
	"path/filepath"
	"slices"
	"strings"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/internal/clip"
)

const (
	// maxNameBytes limits a suite's, a class's or a case's name. The values of a parameter can make one long.
	maxNameBytes = 32 << 10

	// maskedBytes is how much of a text is masked before the text is cut. It has room for the
	// longest secret that starts in the part which is kept.
	maskedBytes = api.MaxTestDetailsBytes + 128<<10
)

// statuses has the words that a case's status or result may be. Some writers, such as TcUnit,
// show a skip in no other way.
var statuses = map[api.TestOutcome][]string{
	api.TestPassed:  {"", "pass", "passed", "ok", "success", "successful", "run", "completed"},
	api.TestSkipped: {"skip", "skipped", "disabled", "ignored", "pending", "notrun", "suppressed", "untested"},
	api.TestFailed:  {"fail", "failed", "failure", "error", "errored"},
}

// couldNotRun has the reasons for which ctest calls a test skipped, though it counts it as failed.
var couldNotRun = []string{
	"Unable to find executable", "Required Files Missing", "Fixture dependency failed", "Missing Configuration",
	"Failed to change working directory",
}

func worse(a, b api.TestOutcome) api.TestOutcome {
	if order := api.TestOutcomes(); slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}

func (r *reader) testCase(e xml.StartElement, suite string) error {
	c := api.TestCase{Suite: suite, Class: r.name(attr(e, "classname")), Outcome: api.TestPassed}
	c.Name = r.name(attr(e, "name"))
	if max(len(c.Class), len(c.Name)) > maxNameBytes {
		return r.faultf("a test's name or class may have at most %d bytes", maxNameBytes)
	}
	failures, todo := r.failures, false
	if _, err := r.inside(0, func(child xml.StartElement) error {
		todo = todo || isNodeTodo(child)
		return r.inCase(child, &c)
	}); err != nil {
		return err
	}
	if todo {
		c.Outcome = api.TestSkipped
	} else if c.Outcome != api.TestFailed {
		c.Outcome = worse(c.Outcome, worse(r.status(c, attr(e, "status")), r.status(c, attr(e, "result"))))
	}
	switch c.Outcome {
	case api.TestFailed, api.TestFlaky:
		r.failures, r.failed = max(r.failures, failures+1), r.failed+1
		if c.FilePath == "" {
			c.FilePath, c.LineNumber = r.path(e)
		}
	default:
		c.Message, c.Details, c.FilePath, c.LineNumber = "", "", "", 0
	}

	// Writers make up a case for a failure outside the tests. No later report has it, so it could never pass.
	switch {
	case c.Outcome == api.TestFailed && c.Message == "collection failure": // pytest
		r.gapf("the tests in %.200q could not be collected", r.message(c.FullName()))
		return nil
	case c.Outcome == api.TestFailed && c.Class == "pytest" && c.Name == "internal":
		r.gapf("pytest stopped with an internal error")
		return nil
	case c.Outcome == api.TestFailed && isNodeFile(c):
		r.gapf("the file %.200q failed outside its tests, as when it cannot be loaded", r.message(c.Name))
		return nil
	case c.Outcome == api.TestPassed && c.Class+c.Name == "": // pytest, for the test during which it was stopped
		r.gapf("a case has neither a name nor a result, as when the tests were interrupted")
		return nil
	case c.Name == "TestMain" && c.Class == "", c.Name == "initializationError": // gotestsum, JUnit
		c.Name = ""
	}
	if c.FullName() == "" {
		c.Name = "(no name)"
	}
	switch {
	case c.Outcome == api.TestSkipped:
		r.sawSkip = true
	case isNodeFile(c):
		r.sawNodeFile = true
	default:
		r.sawRun = true
	}
	return r.emit(c)
}

// status reads a case's status. A word that it does not know must not pass for a pass.
func (r *reader) status(c api.TestCase, word string) api.TestOutcome {
	for outcome, words := range statuses {
		if slices.Contains(words, strings.ToLower(strings.TrimSpace(word))) {
			return outcome
		}
	}
	r.gapf("the test %.200q has the unknown status %.40q, and counts as skipped", r.message(c.Name), word)
	return api.TestSkipped
}

// inCase reads a child of a case. The case gets the texts of the first child with its worst outcome.
func (r *reader) inCase(e xml.StartElement, c *api.TestCase) error {
	var outcome api.TestOutcome
	switch e.Name.Local {
	case "failure", "error", "rerunFailure", "rerunError":
		outcome = api.TestFailed
	case "flakyFailure", "flakyError":
		outcome = api.TestFlaky
	case "skipped":
		if outcome = api.TestSkipped; slices.Contains(couldNotRun, attr(e, "message")) {
			outcome = api.TestFailed
		}
	case "testcase", "testsuite":
		return r.element(e, c.FullName())
	default:
		return r.skip(e)
	}
	if outcome != api.TestSkipped {
		r.failures++
	}

	var trace string
	text, err := r.inside(maxTokenBytes, func(child xml.StartElement) (err error) {
		if child.Name.Local != "stackTrace" {
			return r.skip(child)
		}
		trace, err = r.inside(maskedBytes, r.skip)
		return err
	})
	if attr(e, "message") == goFailure && endedItsProcess(text) {
		r.gapf("the test %.200q ended its process, so the tests after it did not run", r.message(c.FullName()))
	}
	if worse(c.Outcome, outcome) != c.Outcome {
		c.Outcome = outcome
		c.Details = clip.To(r.message(cmp.Or(trace, text)), api.MaxTestDetailsBytes)
		c.Message = clip.To(telling(r.message(attr(e, "message")), c.Details), api.MaxTestMessageBytes)
		c.FilePath, c.LineNumber = r.path(e)
	}
	return err
}

// name returns a name as it is on any machine.
func (r *reader) name(text string) string {
	for _, root := range r.Roots {
		if filepath.IsAbs(root) && filepath.Dir(root) != root {
			text = strings.ReplaceAll(text, root+string(filepath.Separator), "")
		}
	}
	return plain(text)
}

func (r *reader) path(e xml.StartElement) (file string, line int) {
	if file = filepath.ToSlash(r.name(attr(e, "file"))); file == "" || len(file) > maxNameBytes {
		return "", 0
	}
	return file, number(e, "line")
}

func (r *reader) message(text string) string {
	if text = plain(clip.To(text, maskedBytes)); r.Mask != nil {
		return r.Mask(text)
	}
	return text
}
