package sarif

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/werkbank-dev/werkbank/shared/api"
)

// Texts are cut to these sizes, so that no finding is rejected for its length.
// JSON can take six bytes for one.
const (
	maxTitleBytes       = 256
	maxDescriptionBytes = 32 << 10
)

// entry is a finding, in less room than an [api.Finding] takes.
type entry struct {
	scanner, ruleID string
	rule            *rule
	message, path   string
	line, column    int
	severity        api.Severity
	cwe             string
	suppressed      bool

	identity   digest
	occurrence int // among the entries with this identity, from 0
}

func (e *entry) finding() api.Finding {
	return api.Finding{
		Fingerprint: e.fingerprint(),
		Scanner:     e.scanner,
		RuleID:      e.ruleID,
		Title:       cut(firstLine(cmp.Or(e.rule.ShortDescription.text(), e.message, e.ruleID)), maxTitleBytes),
		Description: cut(cmp.Or(e.message, e.rule.FullDescription.text()), maxDescriptionBytes),
		Severity:    e.severity,
		FilePath:    e.path,
		LineNumber:  e.line,
		CWE:         e.cwe,
		Suppressed:  e.suppressed,
	}
}

// resolver looks up what the results of one run refer to.
type resolver struct {
	*run
	roots []string
	byID  map[string]*rule
}

func newResolver(r *run, roots []string) *resolver {
	v := &resolver{run: r, roots: cleanRoots(roots), byID: map[string]*rule{}}
	for _, c := range append([]component{r.Tool.Driver}, r.Tool.Extensions...) {
		for _, rule := range c.Rules {
			if rule != nil && rule.ID != "" && v.byID[rule.ID] == nil {
				v.byID[rule.ID] = rule
			}
		}
	}
	return v
}

// entry returns a result's entry, and a digest that only its exact repeats share.
func (v *resolver) entry(res *slimResult) (*entry, digest) {
	rule := v.rule(res.rule)
	e := &entry{
		scanner:    v.Tool.Driver.Name,
		ruleID:     cmp.Or(res.rule.ID, rule.ID),
		rule:       rule,
		message:    v.message(res.message, rule),
		path:       v.intern(v.path(res.artifact)),
		line:       res.line,
		column:     res.column,
		severity:   severityOf(cmp.Or(res.score, rule.Properties.score()), cmp.Or(res.level, rule.DefaultConfiguration.Level)),
		cwe:        v.intern(cmp.Or(res.cwe, rule.cwe())),
		suppressed: res.suppressed,
	}
	e.identity = e.identify(res.evidence, v.roots)
	return e, hash(string(e.identity[:]), string(res.exact[:]))
}

// rule returns the rule that ref names, or an empty one. The id outranks the
// index, which tools are known to get wrong.
func (v *resolver) rule(ref reference) *rule {
	rules := v.Tool.Driver.Rules
	if c, ok := at(v.Tool.Extensions, ref.ToolComponent.Index); ok {
		rules = c.Rules
	}
	indexed, _ := at(rules, ref.Index)
	if indexed != nil && (ref.ID == "" || ref.ID == indexed.ID) {
		return indexed
	}
	parent, _, _ := strings.Cut(ref.ID, "/") // "CA5350/md5" is a case of rule CA5350
	return cmp.Or(v.byID[ref.ID], v.byID[parent], noRule)
}

var noRule = new(rule)

// at returns the element at an index that may be absent or out of range.
func at[T any](list []T, index *int) (T, bool) {
	if index == nil || *index < 0 || *index >= len(list) {
		return *new(T), false
	}
	return list[*index], true
}

var placeholder = regexp.MustCompile(`\{\{|\}\}|\{\d+\}`)

// message returns a result's message with its arguments filled in.
func (v *resolver) message(m message, rule *rule) string {
	text := cmp.Or(m.text(), rule.MessageStrings[m.ID].text(), v.Tool.Driver.GlobalMessageStrings[m.ID].text())
	if len(m.Arguments) == 0 {
		return text
	}
	if text == "" {
		return strings.TrimSpace(fmt.Sprintln(m.Arguments...))
	}
	room := maxDescriptionBytes // or one long argument, used often, would fill the memory
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		i, err := strconv.Atoi(strings.Trim(match, "{}"))
		switch {
		case len(match) == 2:
			return match[:1]
		case err != nil || i >= len(m.Arguments) || room < 0:
			return match
		}
		argument := fmt.Sprint(m.Arguments[i])
		room -= len(argument)
		return argument
	})
}

func (m message) text() string { return strings.TrimSpace(cmp.Or(m.Text, m.Markdown)) }

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return strings.TrimSpace(line)
}

func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
}
