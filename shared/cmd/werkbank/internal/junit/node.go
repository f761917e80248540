package junit

import (
	"bytes"
	"encoding/xml"
	"regexp"
	"strconv"
	"strings"

	"github.com/werkbank-dev/werkbank/shared/api"
)

var (
	nodeTotal = regexp.MustCompile(`^ (?:fail|cancelled) (\d{1,9}) $`)
	nodeFile  = regexp.MustCompile(`^(\S+|.*/.*)\.[cm]?[jt]s$`) // not a sentence that ends in a file's name
)

// checkNodeReport adds the gap that only the whole of a report by Node shows, if it has no other.
func (r *reader) checkNodeReport() {
	switch {
	case len(r.gaps) > 0:
	case r.nodeFailures > r.failed:
		r.gapf("the report counts failures that no test case explains, as of a test outside its subtests")
	case r.sawNodeFile && r.sawSkip && !r.sawRun:
		r.gapf("no test ran: all were skipped, and the cases that passed are files without tests")
	}
}

// nodeFailures returns the number of failed tests that a comment at the end of Node's report gives,
// or zero. A test that has subtests is written as a suite, so only that number shows if it failed itself.
func nodeFailures(comment xml.Comment) (n int) {
	if total := nodeTotal.FindSubmatch(comment); total != nil {
		n, _ = strconv.Atoi(string(total[1]))
	}
	return n
}

// isNodeLateError reports whether a comment tells of an error that came after its test had passed, as
// when an await is missing. If another test of that file has failed, nothing else in the report shows it.
func isNodeLateError(comment xml.Comment) bool {
	return bytes.Contains(comment, []byte("generated asynchronous activity after the test ended"))
}

// isNodeFile reports whether a case looks like one that Node has made up for a whole file: one
// that has no tests, or that failed outside them. A test named like a file fails with a message of its own.
func isNodeFile(c api.TestCase) bool {
	madeUp := c.Outcome == api.TestPassed || c.Message == "test failed" ||
		strings.HasPrefix(c.Message, "test timed out")
	return madeUp && c.Suite == "" && c.Class == "test" && nodeFile.MatchString(c.Name)
}

// isNodeTodo reports whether a child of a case marks it as one that Node allows to fail.
func isNodeTodo(child xml.StartElement) bool {
	return child.Name.Local == "skipped" && attr(child, "type") == "todo"
}
