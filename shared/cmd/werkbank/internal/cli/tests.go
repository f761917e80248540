package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/client"
	"github.com/werkbank-dev/werkbank/shared/cmd/werkbank/internal/display"
)

func (a *app) tests() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tests --target ID",
		Short: "List a target's tests that fail or are flaky",
		Long: `List a target's tests that fail or are flaky.

A failure is new until a later run with the same labels, and known after that. RUNS
has a test's last runs on all benches, oldest first: P passed, F failed, f passed when
it was run again, s skipped, and - absent. FAILING ON has the labels of each bench on
which it has yet to pass. 'werkbank findings get ID' shows the whole message, and
'werkbank findings triage ID' quarantines a test.`,
		Example: `  werkbank tests --tenant acme --target plc --new`,
		Args:    cobra.NoArgs,
	}
	query := api.FindingQuery{Kind: api.KindTest, PageQuery: api.PageQuery{Limit: api.MaxPageLimit}}
	cmd.Flags().Var(text(&query.TargetID), "target", "the target's `id`")
	must(cmd.MarkFlagRequired("target"))
	cmd.Flags().Var(text(&query.Proposal), "proposal",
		"only what the proposal with this `name`, such as pr/17, adds to --target")
	cmd.Flags().BoolVar(&query.New, "new", false, "only the new failures")
	cmd.Flags().BoolVar(&query.Flaky, "flaky", false, "only the flaky tests, whether or not they fail now")

	return a.inTenant(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		found, err := spoolFindings(func(yield func(api.Finding, error) bool) {
			failing, flaky := query, query
			failing.State, flaky.State, flaky.Flaky = api.StateOpen, api.StateFixed, true
			for _, q := range []api.FindingQuery{failing, flaky} {
				for f, err := range c.Findings(ctx, a.tenant, q) {
					if !yield(f, err) {
						return
					}
				}
			}
		})
		if err != nil {
			return err
		}
		defer found.close()
		if len(found.index) == 0 && query.Proposal == "" {
			if err := a.checkTested(ctx, c, query.TargetID); err != nil {
				return err
			}
		}
		switch found.sort(byUrgency); {
		case a.json:
			err = display.JSONArray(a.Stdout, found.all)
		case len(found.index) == 0:
			a.notef("No test is %s.", cmp.Or(when(query.New, "a new failure"), when(query.Flaky, "flaky"),
				"known to fail or to be flaky"))
		default:
			err = display.Table(a.Stdout, rowsOf(found.all, testColumns))
		}
		return cmp.Or(found.err, err)
	})
}

// checkTested keeps the empty list of a mistyped target from passing for good news.
func (a *app) checkTested(ctx context.Context, c *client.Client, id string) error {
	target, err := c.GetTarget(ctx, a.tenant, api.TargetQuery{TargetID: id})
	if err == nil && !slices.ContainsFunc(target.Scans, isTestRun) {
		a.notef("No job of %s has succeeded with a report of tests.", display.Line(id))
	}
	return err
}

func isTestRun(s api.TargetScan) bool { return s.Scanner == api.TestScanner }

func isTest(f api.Finding) bool { return f.Tracking.Kind == api.KindTest }

func testOf(f api.Finding) *api.TestTracking { return cmp.Or(f.Tracking.Test, &api.TestTracking{}) }

var testColumns = []column[api.Finding]{
	{"ID", func(f api.Finding) string { return f.Tracking.ID }},
	{"STATE", testStanding},
	{"TEST", func(f api.Finding) string { return f.RuleID }},
	{"SINCE", func(f api.Finding) string { return stamp(&testOf(f).Since.At) }},
	{"COMMIT", func(f api.Finding) string { return fmt.Sprintf("%.8s", testOf(f).Since.Commit) }},
	{"RUNS", func(f api.Finding) string {
		return joined(testOf(f).Runs, "", func(r api.TestRun) string { return runLetters[r.Outcome] })
	}},
	{"FAILING ON", func(f api.Finding) string {
		return joined(testOf(f).Failing, "; ", func(r api.TestRun) string {
			return cmp.Or(strings.Join(r.Labels, ","), when(len(testOf(f).Failing) > 1, "(no labels)"))
		})
	}},
	{"MESSAGE", func(f api.Finding) string { return f.Title }},
}

var runLetters = map[api.TestOutcome]string{
	api.TestPassed: "P", api.TestFailed: "F", api.TestFlaky: "f", api.TestSkipped: "s", api.TestAbsent: "-",
}

// testStanding says whether a test fails, and whether it is flaky.
func testStanding(f api.Finding) string {
	var words []string
	switch t := testOf(f); {
	case f.Tracking.State == api.StateFixed:
	case !needsAttention(f):
		words = append(words, "quarantined")
	case t.New:
		words = append(words, "new")
	default:
		words = append(words, "known")
	}
	if testOf(f).FlakyUntil != nil {
		words = append(words, "flaky")
	}
	return strings.Join(words, ", ")
}

// testFields returns what `findings get` shows only of a test.
func testFields(f api.Finding) []display.Field {
	t := f.Tracking.Test
	if t == nil {
		return nil
	}
	describe := func(r api.TestRun) string {
		return stamp(&r.At) + " " + string(r.Outcome) + " in " + r.JobID +
			when(len(r.Labels) > 0, " on "+strings.Join(r.Labels, ", ")) +
			when(r.Commit != "", fmt.Sprintf(" at %.12s", r.Commit))
	}
	return []display.Field{
		{Name: "Since", Value: display.Line(describe(t.Since))},
		{Name: "Failing", Value: lineEach(t.Failing, describe)},
		{Name: "Flaky", Value: strings.TrimSpace(lapse(t.FlakyUntil))},
		{Name: "Last runs", Value: lineEach(t.Runs, describe)},
	}
}

// testsOf gives the counts of a job's tests, if it has any to report.
func testsOf(r api.Record) string {
	s := r.TestsSummary
	if s == nil {
		return ""
	}
	return fmt.Sprintf("%d passed, %d failed, %d skipped, %d flaky", s.Passed, s.Failed, s.Skipped, s.Flaky)
}

// failuresOf gives a line to each of a job's first n failing tests.
func failuresOf(r api.Record, n int) (lines []string) {
	for _, t := range r.FailedTests[:min(len(r.FailedTests), n)] {
		lines = append(lines, display.Line(t.ID+" "+t.Name+": "+t.Message))
	}
	if len(lines) == n && r.TestsSummary.Failed > n {
		lines = append(lines, "and more; 'werkbank tests' lists all")
	}
	return lines
}

// testJobs returns the ids of those jobs that have run tests, or whose type has before.
func (a *app) testJobs(ctx context.Context, c *client.Client, records []api.Record) (ids []string, err error) {
	var target api.Target
	if slices.ContainsFunc(records, func(r api.Record) bool { return r.TestsSummary == nil }) {
		target, err = c.GetTarget(ctx, a.tenant, api.TargetQuery{TargetID: records[0].Job.TargetID})
		if err != nil && !errors.Is(err, api.ErrNotFound) {
			return nil, err
		}
	}
	for _, r := range records {
		ofType := func(s api.TargetScan) bool { return isTestRun(s) && s.Type == r.Job.Type }
		if r.TestsSummary != nil || slices.ContainsFunc(target.Scans, ofType) {
			ids = append(ids, r.Job.ID)
		}
	}
	return ids, nil
}
