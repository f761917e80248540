package cli

import (
	"bufio"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/cmd/werkbank/internal/display"
	"github.com/werkbank-dev/werkbank/shared/cmd/werkbank/internal/scanfile"
)

func (a *app) findingsConvert() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert FILE...",
		Short: "Print the findings in SARIF files as JSON Lines",
		Long: `Print the findings in SARIF files as JSON Lines, with the fingerprints that
'werkbank runner' would give them. A file may also be JSON Lines already, or - for
standard input. It needs no service.`,
		Example: `  werkbank findings convert --result --root "$PWD" gosec.sarif >result.json`,
		Args:    cobra.MinimumNArgs(1),
	}
	var root string
	cmd.Flags().Var(text(&root), "root", "the `directory` that was scanned, to make absolute paths relative")
	asResult := cmd.Flags().Bool("result", false, "print a whole result, with scanned, for the complete route")

	cmd.RunE = func(_ *cobra.Command, paths []string) error {
		out := findingWriter{Writer: bufio.NewWriter(a.Stdout), asResult: *asResult}
		scan := scanfile.Scan{Emit: out.finding}
		scan.SARIF.Roots = rootsOf(root)
		for _, path := range paths {
			if err := a.readReport(&scan, path); err != nil {
				return err
			}
		}
		if err := scan.Flush(); err != nil {
			return err
		}
		if incomplete := scan.SARIF.Incomplete(); len(incomplete) > 0 {
			a.notef("The scan by %s is incomplete, so it closes no findings.", strings.Join(incomplete, ", "))
		}
		return out.end(scan.SARIF.Scanned())
	}
	return cmd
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

func (a *app) readReport(scan *scanfile.Scan, path string) error {
	file, name, err := a.open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return scan.Read(name, file)
}

// findingWriter streams findings, one a line, bare or as the array of a result.
type findingWriter struct {
	*bufio.Writer
	asResult bool
	count    int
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

func (w *findingWriter) end(scanned []string) error {
	if w.asResult {
		names, err := display.Compact(scanned)
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "%s\n],\"scanned\":%s}\n", when(w.count == 0, resultStart), names)
	}
	return w.Flush()
}
