package junit

import (
	"encoding/xml"
	"regexp"
	"strconv"

	"github.com/werkbank-dev/werkbank/shared/api"
)

var (
	nodeTotal = regexp.MustCompile(`^ (?:fail|cancelled) (\d{1,9}) $`)
	nodeFile  = regexp.MustCompile(`\.[cm]?[jt]s$`)
)

// nodeFailures returns the number of failed tests that a comment at the end of Node's report gives,
// or zero. A test that has subtests is written as a suite, so only that number shows if it failed itself.
func nodeFailures(comment xml.Comment) (n int) {
	if total := nodeTotal.FindSubmatch(comment); total != nil {
		n, _ = strconv.Atoi(string(total[1]))
	}
	return n
}

// isNodeFile reports whether a failed case is one that Node has made up for a whole file.
func isNodeFile(c api.TestCase) bool {
	return c.Suite == "" && c.Class == "test" && nodeFile.MatchString(c.Name)
}

// isNodeTodo reports whether a child of a case marks it as one that Node allows to fail.
func isNodeTodo(child xml.StartElement) bool {
	return child.Name.Local == "skipped" && attr(child, "type") == "todo"
}
