package jobs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/internal/clip"
	"github.com/werkbank-dev/werkbank/shared/server/document"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
)

// Result is a checked result.
type Result struct {
	Doc bson.Raw // all of it, as it is stored

	Status       api.Status // never empty
	Error        string
	Retryable    bool
	FindingsBlob string
	HasTests     bool // it has a list of test cases, even an empty one

	// What it says that it looked at. No scanner is in both.
	Scanned  []string
	Coverage []api.Coverage

	Unread   bool
	Warnings []string // why the scan is not complete

	notes       []string
	hasFindings bool
}

// ParseResult checks a runner's result for the job with this id.
func ParseResult(jobID string, object json.RawMessage) (Result, error) {
	doc, err := document.FromJSON("result", object)
	if err != nil {
		return Result{}, err
	}
	doc = record.WithoutSecrets(doc)
	// It can grow, as 1e9 does to 1000000000.0, and the record must fit in a reply.
	if size, over := document.CheckSize(doc, api.MaxBodyBytes); over {
		return Result{}, api.TooLarge("result, with its numbers written out,", int64(size), api.MaxBodyBytes)
	}
	fields := document.Read("result", doc)
	if fields.Has("status") && fields.String("status") == "" {
		return Result{}, api.Invalidf("result.status must be a final status, or absent")
	}
	if fields.String("job_id") != jobID && fields.Has("job_id") {
		return Result{}, cmp.Or(fields.Err(), api.Invalidf("result.job_id names another job than job_id"))
	}
	r := readResult(doc, fields)
	return r, cmp.Or(fields.Err(), api.Result{Status: r.Status, FindingsBlob: r.FindingsBlob}.Validate(jobID))
}

func readResult(doc bson.Raw, fields *document.Fields) Result {
	r := Result{
		Doc:          doc,
		Status:       cmp.Or(api.Status(fields.String("status")), api.StatusFailed),
		Error:        errorText(doc),
		Retryable:    fields.Bool("retryable"),
		FindingsBlob: fields.String("findings_blob"),
	}
	// A runner may have members of its own by these names, so another type is no fault.
	lenient := document.Read("", doc)
	r.Unread, r.Warnings, r.notes = lenient.Bool("unread"), texts(lenient, "warnings"), texts(lenient, "notes")
	var coverage []api.Coverage
	for _, value := range lenient.Values("coverage") {
		entry, _ := value.DocumentOK()
		if c := readCoverage(document.Read("", entry)); c.Scanner != "" && len(coverage) <= api.MaxScopes {
			coverage = append(coverage, c)
		}
	}
	r.cover(fields.Strings("scanned"), coverage)
	r.HasTests = doc.Lookup(api.KindTest.List()).Type == bson.TypeArray
	for _, list := range []string{api.KindGeneral.List(), api.KindDAST.List()} {
		for range fields.Values(list) {
			r.hasFindings = true
			break
		}
	}
	return r
}

// texts returns the first strings of a list, each cut to the length of a warning.
func texts(result *document.Fields, list string) (texts []string) {
	for _, value := range result.Values(list) {
		if text, ok := value.StringValueOK(); ok && len(texts) < api.MaxWarnings {
			texts = append(texts, clip.To(text, api.MaxWarningBytes))
		}
	}
	return texts
}

// readCoverage takes an entry that it cannot read whole for a run that failed.
func readCoverage(entry *document.Fields) api.Coverage {
	c := api.Coverage{
		Scanner: entry.String("scanner"), Category: entry.String("category"), Failed: entry.Bool("failed"),
	}
	for _, file := range entry.Strings("unread") {
		c.Unread = append(c.Unread, path.Clean(file))
	}
	if entry.Err() != nil || len(c.Unread) > api.MaxPaths {
		c.Unread, c.Failed = nil, true
	}
	return c
}

// cover sets what the result looked at. Whatever is past a limit is left out, with a warning.
func (r *Result) cover(scanned []string, coverage []api.Coverage) {
	past := false
	fits := func(names ...string) bool {
		ok := len(r.Scanned)+len(r.Coverage) < api.MaxScopes &&
			!slices.ContainsFunc(names, func(name string) bool { return len(name) > api.MaxNameBytes })
		past = past || !ok
		return ok
	}
	named := map[string]bool{"": true}
	for _, c := range coverage {
		if named[c.Scanner] = true; fits(c.Scanner, c.Category) {
			r.Coverage = append(r.Coverage, c)
		}
	}
	for _, scanner := range scanned {
		if !named[scanner] && fits(scanner) {
			named[scanner], r.Scanned = true, append(r.Scanned, scanner)
		}
	}
	if past {
		r.Warnings = append(r.Warnings, fmt.Sprintf(
			"the result names more than %d scanners and categories, or one of over %d bytes",
			api.MaxScopes, api.MaxNameBytes))
	}
}

// shown returns the warnings and the notes, as the job's record has them.
func (r Result) shown() []string {
	all := slices.Concat(r.Warnings, r.notes)
	return all[:min(len(all), api.MaxWarnings)]
}

// errorText returns a result's error. One that is an object is not worth
// refusing the result for, so it is given as JSON.
func errorText(result bson.Raw) string {
	fields := document.Read("", result)
	return cmp.Or(fields.String("error"), string(document.ToJSON(fields.Document("error"))))
}

// touchesFindings reports whether the result has anything to say of its target.
func (r Result) touchesFindings() bool {
	covers := r.Status == api.StatusSucceeded && len(r.Scanned)+len(r.Coverage) > 0
	return r.hasFindings || r.HasTests || r.Unread || r.FindingsBlob != "" || covers
}
