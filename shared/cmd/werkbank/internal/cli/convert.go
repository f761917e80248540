package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/cmd/werkbank/internal/display"
	"github.com/werkbank-dev/werkbank/shared/cmd/werkbank/internal/scanfile"
	"github.com/werkbank-dev/werkbank/shared/internal/findingblob"
)

func (a *app) findingsConvert() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert FILE...",
		Short: "Print the findings in SARIF files as JSON Lines",
		Long: `Print the findings in SARIF files as JSON Lines, with the fingerprints that
'werkbank runner' would give them. A file may also be JSON Lines already, or - for
standard input. The cases of JUnit XML become lines {"test_case": CASE}. It needs no
service.`,
		Example: `  werkbank findings convert --result --root "$PWD" gosec.sarif >result.json`,
		Args:    cobra.MinimumNArgs(1),
	}
	var root string
	rootFlag(cmd, &root)
	asResult := cmd.Flags().Bool("result", false, "print a whole result, with scanned, for the complete route")

	cmd.RunE = func(_ *cobra.Command, paths []string) error {
		out := findingWriter{Writer: bufio.NewWriter(a.Stdout), asResult: *asResult}
		scan := scanfile.Scan{Emit: out.finding, EmitTest: out.test}
		if err := a.readReports(&scan, scan.Read, root, paths); err != nil {
			return err
		}
		result := scan.Result()
		for _, warning := range result.Warnings {
			a.notef("Warning: %s", warning)
		}
		for _, note := range result.Notes {
			a.notef("Note: %s", note)
		}
		// Lines of tests can pass a gate by themselves, and have no place for what went wrong outside the cases.
		if !*asResult && result.TestCases != nil && len(result.Warnings) > 0 {
			return cmp.Or(out.Flush(), errors.New("these lines lack the warnings, and would look like a complete "+
				"run of the tests; use --result, or import the report itself"))
		}
		return out.end(result)
	}
	return cmd
}

// rootFlag adds --root, for [app.readReports]. Its default is what into holds.
func rootFlag(cmd *cobra.Command, into *string) {
	root := text(into)
	root.text = *into
	cmd.Flags().Var(root, "root",
		"the `directory` that was scanned, to read the flagged lines and make absolute paths relative")
}

// rootsOf returns the ways in which a report may spell a directory, which need
// not be on this machine.
func rootsOf(dir string) []string {
	if dir == "" {
		return nil
	}
	roots := []string{dir}
	if abs, err := filepath.Abs(dir); err == nil {
		roots = append(roots, abs)
		if resolved, err := filepath.EvalSymlinks(abs); err == nil {
			roots = append(roots, resolved)
		}
	}
	return roots
}

// readReports passes each file to read, which is a method of scan, and then flushes scan.
func (a *app) readReports(scan *scanfile.Scan, read func(string, io.Reader) error, root string, paths []string) error {
	scan.SARIF.Roots = rootsOf(root)
	if source, err := os.OpenRoot(root); err == nil {
		defer source.Close()
		scan.SARIF.Source = source
	} else if root != "" {
		a.notef("Warning: the flagged lines are not read: %v", err)
	}
	for _, path := range paths {
		file, name, err := a.open(path)
		if err != nil {
			return err
		}
		err = read(name, file)
		file.Close()
		if err != nil {
			return err
		}
	}
	if err := scan.Flush(); err != nil {
		return err
	}
	if file := scan.BeyondExcluded(); file != "" {
		return exitf(exitUsage, "--exclude cannot apply to the absolute path %.300q: "+
			"give the directory that was scanned as --root, or write relative paths in JSON Lines", file)
	}
	return nil
}

// findingWriter streams findings, one a line, bare or as the array of a result.
type findingWriter struct {
	*bufio.Writer
	asResult bool
	count    int
	tests    []api.TestCase // for a result, where they follow the findings
}

const resultStart = `{"status":"succeeded","findings":[`

func (w *findingWriter) finding(f api.Finding) error {
	line, err := display.Compact(f)
	if err != nil {
		return err
	}
	format := "%s\n"
	if w.asResult && w.count == 0 {
		format = resultStart + "\n%s"
	} else if w.asResult {
		format = ",\n%s"
	}
	w.count++
	_, err = fmt.Fprintf(w, format, line)
	return err
}

func (w *findingWriter) test(c api.TestCase) error {
	if w.asResult {
		w.tests = append(w.tests, c)
		return nil
	}
	text, err := display.Compact(c)
	if err == nil {
		_, err = w.Write(findingblob.Line(text, api.KindTest))
	}
	return err
}

// end writes the members of rest after the findings.
func (w *findingWriter) end(rest api.Result) error {
	if w.asResult {
		rest.TestCases = append(rest.TestCases, w.tests...)
		members, err := display.Compact(rest)
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "%s\n],%s\n", when(w.count == 0, resultStart), members[len("{"):])
	}
	return w.Flush()
}
