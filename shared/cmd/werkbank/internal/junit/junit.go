// Package junit reads test reports in JUnit XML as a stream. The format has no standard, so
// docs/tests.md lists the dialects. It counts cases, and believes a file's own totals only
// when they tell of a failure that no case shows.
package junit

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/werkbank-dev/werkbank/shared/api"
)

// maxDepth limits how deep a report's elements are nested.
const maxDepth = 100

// ErrNotJUnit reports XML of another sort, such as a report of coverage.
var ErrNotJUnit = errors.New("it is XML of another sort")

// ErrOtherTests is the [ErrNotJUnit] of a report of tests in another format.
var ErrOtherTests = fmt.Errorf("%w: a report of tests that must be converted to JUnit XML", ErrNotJUnit)

// otherTests has the root elements of NUnit 2 and 3, xUnit.net, TRX, TestNG, Robot Framework and CDash.
var otherTests = []string{"test-results", "test-run", "assemblies", "TestRun", "testng-results", "robot", "Site"}

// timeOfRun matches what Python's xmlrunner adds to a suite's name, which would make each run's tests new ones.
var timeOfRun = regexp.MustCompile(`-20\d{12}$`)

// Error is a fault at one line of a report.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// Options say how to read a report.
type Options struct {
	// Roots are the directories in which the tests ran. They are taken out of names and paths,
	// so that a test is the same wherever it runs.
	Roots []string
	// Mask, if set, hides the secrets in a message before that is cut short.
	Mask func(string) string
}

// Read passes each case of a report to emit. It returns the gaps: what the report says went wrong
// outside its cases. If the report is broken, the cases before the fault have been emitted.
//
// The text must have no byte-order mark, and must not be UTF-16: package textfile sees to both.
func Read(text io.Reader, opts Options, emit func(api.TestCase) error) (gaps []string, _ error) {
	src, err := newSource(text)
	if err != nil {
		return nil, err
	}
	r := &reader{Options: opts, src: src, xml: xml.NewDecoder(src), emit: emit}
	r.xml.Entity = xml.HTMLEntity
	for roots := 0; ; {
		token, err := r.next()
		switch {
		case errors.Is(err, io.EOF) && roots == 0:
			return nil, r.faultf("the file has no XML element")
		case errors.Is(err, io.EOF):
			r.checkNodeReport()
			return r.gaps, nil
		case err != nil:
			return r.gaps, err
		}
		root, isElement := token.(xml.StartElement)
		if !isElement {
			continue
		}
		if roots++; !isSuite(root) && roots == 1 {
			return nil, notJUnit(root.Name.Local)
		}
		if err := r.element(root, ""); err != nil {
			return r.gaps, err
		}
	}
}

func notJUnit(root string) error {
	cause := ErrNotJUnit
	if slices.Contains(otherTests, root) {
		cause = ErrOtherTests
	}
	return fmt.Errorf("%w, which starts with <%.40s>", cause, root)
}

type reader struct {
	Options
	src   *source
	xml   *xml.Decoder
	emit  func(api.TestCase) error
	depth int

	failures     int // that cases have shown so far, counting each try
	failed       int // cases, and the suites that hold them
	nodeFailures int // see [nodeFailures]
	gaps         []string

	// The sorts of case so far: a skipped test, one that ran, and Node's for a file that has no tests.
	sawSkip, sawRun, sawNodeFile bool
}

func (r *reader) faultf(format string, args ...any) error {
	line, _ := r.xml.InputPos()
	return &Error{line, fmt.Sprintf(format, args...)}
}

func (r *reader) gapf(format string, args ...any) {
	if len(r.gaps) < api.MaxWarnings {
		r.gaps = append(r.gaps, fmt.Sprintf(format, args...))
	}
}

func (r *reader) next() (xml.Token, error) {
	r.src.left = maxTokenBytes
	token, err := r.xml.Token()
	syntax, isSyntax := errors.AsType[*xml.SyntaxError](err)
	switch {
	case isSyntax && strings.HasPrefix(syntax.Msg, "unexpected EOF"):
		return nil, r.faultf("the XML is cut short, after %d bytes", r.src.total)
	case isSyntax:
		return nil, r.faultf("the XML is broken: %.200s", syntax.Msg)
	case errors.Is(err, errLongToken):
		return nil, r.faultf("%v", err)
	}
	return token, err
}

// inside reads to the end of the element that has just begun. It passes each child to child, which
// must read that to its end. It returns the first keep bytes of the element's own text.
func (r *reader) inside(keep int, child func(xml.StartElement) error) (string, error) {
	if r.depth++; r.depth > maxDepth {
		return "", r.faultf("elements may be nested at most %d deep", maxDepth)
	}
	var text []byte
	for {
		token, err := r.next()
		switch token := token.(type) {
		case xml.StartElement:
			err = child(token)
		case xml.CharData:
			text = append(text, token[:min(len(token), keep-len(text))]...)
		case xml.Comment:
			if r.nodeFailures += nodeFailures(token); isNodeLateError(token) {
				r.gapf("an error came after its test had ended: %.300s", r.message(string(token)))
			}
		case xml.EndElement:
			r.depth--
			return string(text), nil
		}
		if err != nil {
			return "", err
		}
	}
}

func (r *reader) skip(xml.StartElement) error {
	_, err := r.inside(0, r.skip)
	return err
}

func isSuite(e xml.StartElement) bool {
	return e.Name.Local == "testsuites" || e.Name.Local == "testsuite"
}

// element reads an element that is in a suite, and not in a case.
func (r *reader) element(e xml.StartElement, suite string) error {
	switch e.Name.Local {
	case "testcase":
		return r.testCase(e, suite)
	case "testsuite":
		if name := timeOfRun.ReplaceAllString(r.name(attr(e, "name")), ""); name != "" {
			suite = strings.TrimPrefix(suite+" > "+name, " > ")
		}
		if len(suite) > maxNameBytes {
			return r.faultf("the names of nested suites may have at most %d bytes together", maxNameBytes)
		}
	case "failure", "error":
		r.failures++
		r.gapf("the suite %.100q has an error outside its cases: %.300s",
			r.message(suite), r.message(attr(e, "message")))
	}
	failures, failed, gaps := r.failures, r.failed, len(r.gaps)
	_, err := r.inside(0, func(child xml.StartElement) error { return r.element(child, suite) })

	if e.Name.Local == "testsuite" && r.failed > failed {
		r.failed++
	}

	// Writers disagree on which of the two totals a case belongs in, so only their sum says anything.
	unexplained := number(e, "failures") + number(e, "errors") - (r.failures - failures)
	if err == nil && isSuite(e) && unexplained > 0 && len(r.gaps) == gaps {
		r.gapf("the report counts errors that no test case explains (%d), as after a build that failed", unexplained)
	}
	return err
}

func attr(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// number returns an attribute that is a count, or zero.
func number(e xml.StartElement, name string) int {
	n, _ := strconv.ParseUint(strings.TrimSpace(attr(e, name)), 10, 30) // Too large a one reads as the largest.
	return int(n)
}
