package junit

import (
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/werkbank-dev/werkbank/shared/api"
)

// nodeFailures returns the number of failed tests that a comment at the end of Node's report gives,
// or zero. A test that has subtests is written as a suite, so only that number shows if it failed itself.
func nodeFailures(comment xml.Comment) int {
	var word string
	var n int32
	_, _ = fmt.Sscan(string(comment[:min(len(comment), 40)]), &word, &n) // Another comment leaves n at zero.
	if word != "fail" && word != "cancelled" {
		return 0
	}
	return max(0, int(n))
}

// isNodeFile reports whether Node has made a case up for a file whose process failed outside its tests.
func isNodeFile(c api.TestCase) bool {
	return c.Class == "test" && c.Message == "test failed" && strings.Contains(c.Details, "exitCode: ")
}

// isNodeTodo reports whether a child of a case marks it as one that Node allows to fail.
func isNodeTodo(child xml.StartElement) bool {
	return child.Name.Local == "skipped" && attr(child, "type") == "todo"
}
