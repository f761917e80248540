package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/spf13/cobra"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/client"
	"github.com/werkbank-dev/werkbank/shared/cmd/werkbank/internal/display"
	"github.com/werkbank-dev/werkbank/shared/sarif"
)

func (a *app) findingsList() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List findings, those that most need attention first",
		Example: `  werkbank findings list --tenant acme --target shop --fail-on high
  werkbank findings list --tenant acme --state open --format csv >findings.csv`,
		Args: cobra.NoArgs,
	}
	query := api.FindingQuery{PageQuery: api.PageQuery{Limit: api.MaxPageLimit}}
	format := "table"
	var failOn api.Severity
	cmd.Flags().Var(text(&query.TargetID), "target", "only findings of this target `id`")
	cmd.Flags().Var(text(&query.Scanner), "scanner", "only findings of the scanner with this `name`")
	cmd.Flags().Var(moment(&query.ChangedSince, ago), "changed-since", "only findings that changed since this `time`, or this long ago")
	choiceFlag(cmd, &query.State, "state", "only findings in this `state`", api.StateOpen, api.StateFixed)
	choiceFlag(cmd, &query.Triage, "triage", "only findings with this `verdict`", api.TriageNone, api.TriageFalsePositive, api.TriageAccepted)
	choiceFlag(cmd, &query.MinSeverity, "min-severity", "only findings of this `severity` or worse", api.Severities()...)
	choiceFlag(cmd, &format, "format", "the `format`", "table", "json", "csv", "sarif")
	choiceFlag(cmd, &failOn, "fail-on", "exit with 3 if a listed finding is open, untriaged, unsuppressed and of this `severity` or worse", api.Severities()...)
	dast := dastFlag(cmd)

	return a.inTenant(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		if a.json && cmd.Flags().Changed("format") && format != "json" {
			return exitf(exitUsage, "--json and --format %s ask for different things", format)
		}
		all := c.Findings
		if *dast {
			all = c.DASTFindings
		}
		findings, err := persist(ctx, func() ([]api.Finding, error) { return collect(all(ctx, a.tenant, query), 0) })
		if err != nil {
			return err
		}
		slices.SortFunc(findings, byUrgency)
		if err := a.writeFindings(findings, format, query.TargetID == ""); err != nil {
			return err
		}

		blocking := 0
		for _, f := range findings {
			if needsAttention(f) && f.Severity.AtLeast(failOn) {
				blocking++
			}
		}
		if blocking > 0 {
			return exitf(exitGate, "%s of severity %s or worse", plural(blocking, "open finding"), failOn)
		}
		return nil
	})
}

func byUrgency(a, b api.Finding) int {
	rank := func(f api.Finding) int {
		const unrated, settled = 10, 100
		severity := cmp.Or(len(f.Severity.AndWorse()), unrated)
		if needsAttention(f) {
			return severity
		}
		return settled + severity
	}
	return cmp.Or(
		cmp.Compare(rank(a), rank(b)),
		cmp.Compare(a.TargetID, b.TargetID),
		cmp.Compare(a.FilePath, b.FilePath),
		cmp.Compare(a.LineNumber, b.LineNumber),
		cmp.Compare(a.RuleID, b.RuleID),
		cmp.Compare(a.Tracking.ID, b.Tracking.ID),
	)
}

func (a *app) writeFindings(findings []api.Finding, format string, withTarget bool) error {
	switch format {
	case "json":
		return display.JSON(a.Stdout, findings)
	case "csv":
		return display.CSV(a.Stdout, rows(findings, csvColumns))
	case "sarif":
		var report bytes.Buffer
		if err := sarif.Write(&report, findings); err != nil {
			return err
		}
		return display.JSON(a.Stdout, json.RawMessage(report.Bytes()))
	}

	columns := []column[api.Finding]{
		{"ID", func(f api.Finding) string { return f.Tracking.ID }},
		{"SEVERITY", func(f api.Finding) string { return string(f.Severity) }},
		{"STATE", standing},
		{"RULE", func(f api.Finding) string { return f.RuleID }},
		{"LOCATION", location},
		{"TITLE", func(f api.Finding) string { return f.Title }},
	}
	if withTarget {
		columns = slices.Insert(columns, 3, column[api.Finding]{"TARGET", func(f api.Finding) string { return f.TargetID }})
	}
	return list(a, "findings", findings, columns)
}
