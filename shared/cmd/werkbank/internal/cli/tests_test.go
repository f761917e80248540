//go:build unix

package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/werkbank-dev/werkbank/shared/api"
)

// junitOf returns a report of cases that are written as "a b:failure c:skipped".
func junitOf(cases string) string {
	var report strings.Builder
	for c := range strings.FieldsSeq(cases) {
		name, child, has := strings.Cut(c, ":")
		if has {
			child = fmt.Sprintf(`<%s message="%s broke"/>`, child, name)
		}
		fmt.Fprintf(&report, `<testcase classname="Valve" name="%s">%s</testcase>`, name, child)
	}
	return `<testsuite name="plc">` + report.String() + `</testsuite>`
}

func (u user) importTests(report string, flags ...string) session {
	return u.try(append([]string{
		"findings", "import", u.file("junit.xml", report), "--target", "shop", "--root", u.TempDir(),
	}, flags...)...)
}

func TestTests(t *testing.T) {
	const copyReports = `tar -xf inputs/source -C output`
	scan := func(u user, report string, flags ...string) session {
		dir := filepath.Dir(u.file("junit.xml", report))
		return u.try(append([]string{"scan", dir, "--target", "shop", "--type", "scan"}, flags...)...)
	}
	onStack(t, map[string]func(user){
		"fail a scan without --fail-on, until they pass or have a verdict": func(u user) {
			u.startRunner(copyReports)
			assert.Zero(u, scan(u, junitOf("opens shuts")).code)
			s := scan(u, junitOf("opens:failure shuts"))
			assert.Equal(u, 3, s.code)
			assert.Contains(u, s.stderr, "tests: 1 passed, 1 failed, 0 skipped, 0 flaky")
			assert.Contains(u, s.stderr, "the gate fails: 1 failing test without a verdict")

			s = scan(u, junitOf("shuts"))
			assert.Equal(u, 3, s.code)
			assert.Contains(u, s.stderr, "(now absent, and only a pass closes it)")
			u.run("findings", "triage", u.findings()[0].Tracking.ID, "--as", "accepted")
			assert.Zero(u, scan(u, junitOf("shuts")).code)
			assert.Regexp(u, `quarantined +plc > Valve > opens .* F-- +opens broke`, u.run("tests", "--target", "shop"))
		},
		"prove nothing if none ran": func(u user) {
			u.startRunner(copyReports)
			assert.Zero(u, scan(u, junitOf("opens")).code)
			for report, want := range map[string]string{
				junitOf(""):              "no test ran",
				junitOf("opens:skipped"): "no test ran",
				"<coverage/>":            "XML of another sort, which starts with <coverage>",
				`<testsuites errors="1">` + junitOf("opens") + `</testsuites>`: "no test case explains",
			} {
				s := scan(u, report)
				assert.Equal(u, 1, s.code, report)
				assert.Contains(u, s.stderr, want)
			}
		},
		"in another format prove nothing, even in a type's first job": func(u user) {
			u.startRunner(copyReports)
			s := scan(u, `<test-run failed="1"><test-case result="Failed"/></test-run>`)
			assert.Equal(u, 1, s.code)
			assert.Contains(u, s.stderr, "must be converted to JUnit XML")
		},
		"of a broken report are shown, and close nothing": func(u user) {
			u.startRunner(copyReports)
			scan(u, junitOf("opens:failure"))
			s := scan(u, strings.TrimSuffix(junitOf("opens shuts:error"), "suite>"))
			assert.Equal(u, 3, s.code)
			assert.Contains(u, s.stderr, "output/junit.xml: line 1: the XML is cut short")
			assert.Regexp(u, `failed: \w+ plc > Valve > shuts: shuts broke`, s.stderr)
			assert.Len(u, u.findings("--state", "open"), 2)
			assert.Regexp(u, `Tests +1 passed, 1 failed.*\nFailed tests +\w+ plc > Valve > shuts`,
				u.run("jobs", "get", parse[[]api.Record](u, "jobs", "list")[0].Job.ID))
		},
		"are listed as new, known or flaky, and exported": func(u user) {
			u.importTests(junitOf("known:failure"))
			s := u.importTests(junitOf("known:failure fresh:error shaky:flakyFailure ok"), "--format", "markdown")
			assert.Equal(u, 3, s.code)
			assert.Contains(u, s.stdout, "**The gate fails:** 2 failing tests without a verdict.")
			assert.Contains(u, s.stdout, "- **failed** `plc > Valve > fresh` `fresh broke`")
			assert.Regexp(u, `^ID .*\n\w+ +new .*fresh .* F +fresh broke\n\w+ +known .* FF .*\n\w+ +flaky .* f .*\n$`,
				u.run("tests", "--target", "shop"))
			for flag, want := range map[string]string{"--new": "fresh broke", "--flaky": "shaky broke"} {
				found := parse[[]api.Finding](u, "tests", "--target", "shop", flag)
				require.Len(u, found, 1)
				assert.Equal(u, want, found[0].Title)
			}
			u.fails(1, "never been scanned", "tests", "--target", "shpo")

			dir := filepath.Join(u.TempDir(), "export")
			u.run("tenants", "export", u.tenant, dir)
			exported, err := os.ReadFile(filepath.Join(dir, "test-findings.jsonl"))
			require.NoError(u, err)
			assert.Equal(u, 3, strings.Count(string(exported), "\n"))
		},
		"keep no secret": func(u user) {
			const secret = "made-up-0123456789&0123456789"
			escaped := strings.ReplaceAll(secret, "&", "&amp;")
			padding := strings.Repeat("x", api.MaxTestMessageBytes-15)
			report := func(name string) string {
				return `<testsuite><testcase name="` + name + `"><failure message="` + padding + escaped + `">` +
					escaped + `</failure></testcase></testsuite>`
			}
			u.with("PLC_LOGIN="+secret).startRunner(replayInputs, "--mask", "PLC_LOGIN")
			u.scan("masked", "junit.xml", report("logs in["+escaped+"]"))
			u.with("PLC_TOKEN=" + secret).importTests(report("imported"))
			shown := u.run("tests", "--target", "shop", "--json") + u.run("jobs", "get", "masked", "--json")
			assert.Contains(u, shown, "logs in[[masked]]")
			assert.Contains(u, shown, "imported")
			assert.NotContains(u, shown, "made-up")
		},
		"go as a blob if they are many, and an earlier pass is still found": func(u user) {
			var many strings.Builder
			for i := range 1000 {
				fmt.Fprintf(&many, "case%d ", i)
			}
			commit := []string{"--commit", strings.Repeat("a", 40), "--branch", "main", "--label", "linux"}
			assert.Zero(u, u.importTests(junitOf(many.String()+"last"), commit...).code)
			assert.Equal(u, 3, u.importTests(junitOf(many.String()+"last:failure"), commit...).code)
			assert.Regexp(u, `^ID .*\n\w+ +new, flaky .* aaaaaaaa +PF +linux +last broke\n$`,
				u.run("tests", "--target", "shop"))
			assert.Contains(u, u.run("targets"), "tests (linux) ")
			job := u.wait(parse[[]api.Record](u, "jobs", "list")[0].Job.ID)
			assert.Equal(u, &api.TestsSummary{Passed: 1000, Failed: 1}, job.TestsSummary)
			assert.Empty(u, job.Result.TestCases)
		},
		"can be converted for any runner": func(u user) {
			report := u.file("junit.xml", junitOf("opens:failure shuts"))
			assert.Len(u, parse[api.Result](u, "findings", "convert", "--result", report).TestCases, 2)
			u.startRunner(replayInputs)
			job := u.scan("lines", "cases.jsonl", u.run("findings", "convert", report))
			assert.Equal(u, &api.TestsSummary{Passed: 1, Failed: 1}, job.TestsSummary)

			partial := u.file("junit.xml", `<testsuites errors="1">`+junitOf("opens")+`</testsuites>`)
			u.fails(1, "use --result", "findings", "convert", partial)
			assert.Len(u, parse[api.Result](u, "findings", "convert", "--result", partial).Warnings, 1)
		},
	})
}
