package sarif

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/werkbank-dev/werkbank/shared/internal/clip"
)

// Texts are cut to these sizes, so that no finding is rejected for its length. They allow for
// escapes: in JSON, one byte of text can take six.
const (
	maxTitleBytes       = 256
	maxDescriptionBytes = 32 << 10
)

func (m message) text() string { return strings.TrimSpace(cmp.Or(m.Text, m.Markdown)) }

// message returns a result's message with its arguments filled in (SARIF 3.11.7).
func (b ruleBook) message(m message, r *rule) string {
	// SARIF says to double a literal brace, but few tools do in a text without arguments.
	// Braces in such a text are most likely code, so they are left as they are.
	if m.text() != "" && len(m.Arguments) == 0 {
		return m.text()
	}
	return fill(cmp.Or(m.text(), r.MessageStrings[m.ID].text(),
		cmp.Or(r.component, b.driver).GlobalMessageStrings[m.ID].text(), b.driver.GlobalMessageStrings[m.ID].text()),
		m.Arguments)
}

var placeholder = regexp.MustCompile(`\{\{|\}\}|\{\d+\}`)

// fill puts arguments into a template. Fingerprints depend on what it returns.
func fill(template string, arguments []any) string {
	if template == "" {
		return strings.TrimSpace(fmt.Sprintln(arguments...))
	}
	room := maxDescriptionBytes // or one long argument, used often, would fill the memory
	return placeholder.ReplaceAllStringFunc(template, func(match string) string {
		i, err := strconv.Atoi(strings.Trim(match, "{}"))
		switch {
		case len(match) == 2:
			return match[:1]
		case err != nil || i >= len(arguments) || room < 0:
			return match
		}
		argument := fmt.Sprint(arguments[i])
		room -= len(argument)
		return argument
	})
}

var (
	anyPlaceholder = regexp.MustCompile(`\{[\w.:?!#]*\}`) // "{name}", "{0}" or "{}"
	unfilled       = regexp.MustCompile(`\{\d+\}`)
	locationLink   = regexp.MustCompile(`\[([^\[\]]+)\]\(\d+\)`) // SARIF 3.11.6
)

// title prefers the rule's short description, unless that is a template, as Ruff's are.
func (e *entry) title(mask func(string) string) string {
	title := firstLine(mask(e.rule.ShortDescription.text()))
	if title == "" || anyPlaceholder.MatchString(title) {
		title = locationLink.ReplaceAllString(firstLine(mask(e.message)), "$1")
		title = unfilled.ReplaceAllString(title, "…")
	}
	return cmp.Or(title, firstLine(mask(e.ruleID)))
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return strings.TrimSpace(line)
}

func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return clip.To(text, limit-len("…")) + "…"
}
