// Package sarif turns SARIF 2.1.0 reports into findings, and findings into a
// report.
//
// A finding's fingerprint is made to outlive the changes that do not touch the
// flaw: moved lines, new indentation, another work directory. docs/findings.md
// gives the whole mapping.
package sarif

import (
	"io"
	"iter"
	"slices"

	"github.com/werkbank-dev/werkbank/shared/api"
)

// Report is what one scan found, in one SARIF file or several. The zero value
// is an empty report.
//
// It keeps a few hundred bytes for each finding. Code flows, file contents and
// whatever else makes a SARIF file large are dropped as they are read.
type Report struct {
	// Roots are the directories that were scanned, as absolute paths. A path under
	// one of them is made relative to the first that holds it. Set it before Read.
	Roots []string

	entries  []*entry
	seen     map[digest]bool // of each entry's exact content
	complete map[string]bool // by scanner: whether all its runs covered the target
}

// Read adds a SARIF file, in UTF-8, to the report. If that fails it adds
// nothing, and the error is an [*Error] unless src itself failed.
func (r *Report) Read(src io.Reader) error {
	runs, err := readLog(newStream(src))
	if err != nil {
		return err
	}
	if r.seen == nil {
		r.seen, r.complete = map[digest]bool{}, map[string]bool{}
	}
	for _, run := range runs {
		scanner := run.Tool.Driver.Name
		soFar, known := r.complete[scanner]
		r.complete[scanner] = run.complete() && (soFar || !known)

		resolve := newResolver(run, r.Roots)
		for i, res := range run.results {
			run.results[i] = nil // so that each can be collected as its entry is made
			if e, exact := resolve.entry(res); !r.seen[exact] {
				r.seen[exact] = true
				r.entries = append(r.entries, e)
			}
		}
	}
	return nil
}

// Findings yields the report's findings in the order in which they were read.
func (r *Report) Findings() iter.Seq[api.Finding] {
	return func(yield func(api.Finding) bool) {
		numberTies(r.entries)
		for _, e := range r.entries {
			if !yield(e.finding()) {
				return
			}
		}
	}
}

// Scanned returns, sorted, the scanners that covered the whole target: those
// with no run that failed or that lacks a list of results. It is never nil.
func (r *Report) Scanned() []string { return r.scanners(true) }

// Incomplete returns, sorted, the scanners that [Report.Scanned] leaves out.
func (r *Report) Incomplete() []string { return r.scanners(false) }

func (r *Report) scanners(complete bool) []string {
	names := []string{}
	for name, c := range r.complete {
		if c == complete {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
