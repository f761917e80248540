// Package jobfile reads the jobs in a JSON, JSON Lines or YAML file.
package jobfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/cmd/werkbank/internal/textfile"
)

// maxFileBytes bounds a file, all of which is checked before any job is sent.
const maxFileBytes = 256 << 20

// Entry is one job of a file.
type Entry struct {
	api.EnqueueRequest
	Line int // where it starts
}

// Misplaced returns the name of a member of the job that would have an effect
// beside it, or nothing. That is no error: a job may hold any member.
func (e Entry) Misplaced() string {
	var job members
	_ = json.Unmarshal(e.Job.Raw, &job) // Read has checked it
	switch {
	case job["priority"] != nil && e.Priority == 0:
		return "priority"
	case job["run_at"] != nil && e.RunAt.IsZero():
		return "run_at"
	case job["max_attempts"] != nil && e.MaxAttempts == 0:
		return "max_attempts"
	default:
		return ""
	}
}

// document is one value of a file, as JSON.
type document struct {
	json []byte
	line int
}

// Read returns the valid jobs in the named file, or its first fault.
//
// The file holds any number of values, or lists of them. Each is a job, or a
// whole request: {"job":{…},"priority":10}.
func Read(name string, src io.Reader) ([]Entry, error) {
	text, err := readText(name, src)
	if err != nil {
		return nil, err
	}
	split := splitYAML
	if isJSON(name, text) {
		split = splitJSON
	}
	docs, err := split(name, text)
	if err != nil {
		return nil, err
	}
	if len(docs) == 0 {
		return nil, fmt.Errorf("%s: there is no job in it", name)
	}

	entries := make([]Entry, len(docs))
	for i, doc := range docs {
		entries[i].Line = doc.line
		if entries[i].EnqueueRequest, err = request(doc.json); err != nil {
			if invalid, ok := errors.AsType[*api.Error](err); ok {
				err = errors.New(invalid.Message)
			}
			return nil, textfile.Errorf(name, doc.line, "%v", err)
		}
	}
	return entries, nil
}

func readText(name string, src io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(name, src), maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s: it is over %d MiB; split it", name, maxFileBytes>>20)
	}
	n := 0
	for line := range bytes.Lines(text) {
		if n++; !utf8.Valid(line) {
			return nil, textfile.Errorf(name, n, "the text is not UTF-8; save the file as UTF-8")
		}
	}
	return bytes.ReplaceAll(text, []byte("\n"+textfile.BOM), []byte("\n")), nil
}

// isJSON goes by the name, or else by the first character. Broken JSON is never
// tried as YAML, which would make something else of it.
func isJSON(name string, text []byte) bool {
	switch textfile.Ext(name) {
	case ".json", ".jsonl", ".ndjson":
		return true
	case ".yaml", ".yml":
		return false
	}
	text = bytes.TrimSpace(text)
	return bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("["))
}

type members map[string]json.RawMessage

// member is a member that must have a certain type.
type member struct {
	name, kind string
	into       any
}

func (m members) decode(prefix string, wanted []member) error {
	for _, w := range wanted {
		if value, ok := m[w.name]; ok && json.Unmarshal(value, w.into) != nil {
			return fmt.Errorf("%s%s must be %s, not %.60s", prefix, w.name, w.kind, value)
		}
	}
	return nil
}

func request(doc []byte) (req api.EnqueueRequest, err error) {
	var top members
	if json.Unmarshal(doc, &top) != nil || top == nil {
		return req, fmt.Errorf("a job must be an object, not %.60s", doc)
	}
	if top["job"] == nil || top["id"] != nil {
		top = members{"job": doc}
	}

	var job members
	known := []member{
		{"job", "an object", &job},
		{"priority", "a whole number", &req.Priority},
		{"run_at", "an RFC 3339 time, such as 2030-01-31T12:00:00Z", &req.RunAt},
		{"max_attempts", "a whole number", &req.MaxAttempts},
	}
	for _, name := range slices.Sorted(maps.Keys(top)) {
		if !slices.ContainsFunc(known, func(m member) bool { return m.name == name }) {
			return req, fmt.Errorf("unknown field %.60q; beside job go priority, run_at and max_attempts", name)
		}
	}
	if err := top.decode("", known); err != nil {
		return req, err
	}
	if string(top["max_attempts"]) == "0" {
		return req, fmt.Errorf("max_attempts must be from 1 to %d", api.MaxAttempts)
	}

	// A Job takes a member of the wrong type for one that is absent.
	if err := job.decode("job.", []member{
		{"id", "a string", new(string)},
		{"tenant", "a string", new(string)},
		{"target_id", "a string", new(string)},
		{"executor", "a string", new(string)},
		{"labels", "a list of strings", new([]string)},
		{"timeout_secs", "a whole number", new(int64)},
	}); err != nil {
		return req, err
	}
	if size := len(top["job"]); size > api.MaxJobBytes {
		return req, api.TooLarge("the job", int64(size), api.MaxJobBytes)
	}
	if err := json.Unmarshal(top["job"], &req.Job); err != nil {
		return req, err
	}
	return req, req.Validate()
}
