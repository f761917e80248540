package sarif

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/werkbank-dev/werkbank/shared/api"
)

// object is a JSON object on its way out.
type object = map[string]any

// Write writes findings as a SARIF 2.1.0 report, with a run for each scanner.
// One that was triaged is written as suppressed, and one that is fixed as
// absent.
func Write(w io.Writer, findings []api.Finding) error {
	byScanner := map[string][]api.Finding{}
	for _, f := range findings {
		scanner := cmp.Or(f.Scanner, "werkbank")
		byScanner[scanner] = append(byScanner[scanner], f)
	}
	runs := []object{}
	for _, scanner := range slices.Sorted(maps.Keys(byScanner)) {
		runs = append(runs, runOf(scanner, byScanner[scanner]))
	}

	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(object{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"version": "2.1.0",
		"runs":    runs,
	})
}

func runOf(scanner string, findings []api.Finding) object {
	rules, results := []object{}, []object{}
	described := map[string]bool{"": true}
	for _, f := range findings {
		if !described[f.RuleID] {
			described[f.RuleID] = true
			rules = append(rules, object{
				"id":               f.RuleID,
				"shortDescription": object{"text": cmp.Or(f.Title, f.RuleID)},
			})
		}
		results = append(results, resultOf(f))
	}
	return object{"tool": object{"driver": object{"name": scanner, "rules": rules}}, "results": results}
}

// grades gives each severity a level and a security-severity that read back as it.
var grades = map[api.Severity]struct{ level, score string }{
	api.SeverityCritical: {"error", "9.5"},
	api.SeverityHigh:     {"error", "8.0"},
	api.SeverityMedium:   {"warning", "5.5"},
	api.SeverityLow:      {"note", "2.0"},
	api.SeverityInfo:     {"none", "0.0"},
}

func resultOf(f api.Finding) object {
	res := object{"message": object{"text": cmp.Or(f.Description, f.Title, f.RuleID, "(no description)")}}
	props := object{}
	put(res, "ruleId", f.RuleID)
	put(props, "targetId", f.TargetID)
	put(props, "findingId", f.Tracking.ID)
	put(props, "cwe", f.CWE)
	if grade, ok := grades[api.Severity(strings.ToLower(string(f.Severity)))]; ok {
		res["level"], props["security-severity"] = grade.level, grade.score
	}
	res["properties"] = props

	if f.Fingerprint != "" {
		res["fingerprints"] = object{"werkbank/v1": f.Fingerprint}
	}
	if f.FilePath != "" {
		where := object{"artifactLocation": object{"uri": uriOf(f.FilePath)}}
		if f.LineNumber > 0 {
			where["region"] = object{"startLine": f.LineNumber}
		}
		res["locations"] = []object{{"physicalLocation": where}}
	}
	if f.Tracking.State == api.StateFixed {
		res["baselineState"] = "absent"
	}
	if t := f.Tracking; t.Triage != "" && t.Triage != api.TriageNone {
		res["suppressions"] = []object{{"kind": "external", "status": "accepted", "justification": cmp.Or(t.Note, string(t.Triage))}}
	} else if f.Suppressed {
		res["suppressions"] = []object{{"kind": "inSource"}}
	}
	return res
}

// put sets a member unless its text is empty.
func put(o object, name, text string) {
	if text != "" {
		o[name] = text
	}
}

func uriOf(file string) string {
	if isURL(file) {
		return file
	}
	if absolute(file) {
		return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(file, "/")}).String()
	}
	return (&url.URL{Path: file}).String()
}
