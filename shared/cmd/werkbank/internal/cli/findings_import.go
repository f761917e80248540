package cli

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/client"
	"github.com/werkbank-dev/werkbank/shared/cmd/werkbank/internal/origin"
	"github.com/werkbank-dev/werkbank/shared/cmd/werkbank/internal/scanfile"
	"github.com/werkbank-dev/werkbank/shared/internal/findingblob"
	"github.com/werkbank-dev/werkbank/shared/internal/mask"
)

// importPrefix starts the id of each job that an import makes.
const importPrefix = "import-"

func (a *app) findingsImport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Track and judge a report that was made elsewhere",
		Long: `Track and judge a report that was made elsewhere, and print the target's open findings.

The files are SARIF, JUnit XML or JSON Lines, or - for standard input. Together they are
one scan, which is stored as a job that has succeeded. It needs no runner, and a ci
token is enough. The origin of --root is recorded, and proposals and exit codes are
those of 'werkbank scan'.`,
		Example: `  werkbank findings import gosec.sarif --tenant acme --fail-on high
  werkbank findings import lint.jsonl --tenant acme --target shop --scanned lint
  werkbank findings import junit.xml --tenant acme --type unit --label linux`,
		Args: cobra.MinimumNArgs(1),
	}
	im := importer{
		job:      api.Job{ID: importPrefix + strings.ToLower(rand.Text()[:16]), Executor: "import"},
		kind:     api.KindGeneral,
		scanners: map[string]bool{},
	}
	var findings findingList
	var given api.Origin
	flags := cmd.Flags()
	reportFlags(cmd, &im.job, &findings)
	originFlags(cmd, &given)
	flags.Var(text(&im.job.Type), "type",
		"the job's `type`; a scan closes only the findings of its own (default: after its scanners)")
	im.root = "."
	rootFlag(cmd, &im.root)
	flags.StringArrayVar(&im.scanned, "scanned", nil,
		"the `name` of a scanner that covered the whole target, which JSON Lines cannot say (repeatable)")
	kindFlags(cmd, &im.kind, "the `kind` of the files' findings", api.KindGeneral, api.KindDAST)
	flags.StringArrayVar(&im.job.Labels, "label", nil,
		"a `label` for where the tests ran; only a pass with the same labels closes a failure (repeatable)")
	timeout := timeoutFlag(cmd)

	return a.inTenant(cmd, func(ctx context.Context, c *client.Client, files []string) error {
		err := cmp.Or(a.checkFormat(cmd, findings.format), im.check())
		if err != nil {
			return exit{exitUsage, err}
		}
		// The report may have been made in another checkout, so this one need not match.
		if im.source, err = a.findOrigin(ctx, im.root, given, &im.job, findings.query.Baseline); err != nil {
			return err
		}
		defer im.found.close()
		defer im.tests.close()
		if err := im.read(a, c, files); err != nil {
			return err
		}
		a.recordOrigin(&im.job, im.source)
		if err := im.nameType(ctx, a, c, findings.query.Baseline); err != nil {
			return err
		}
		if err := im.attachFindings(ctx, a, c); err != nil {
			return err
		}
		if _, err := c.Import(ctx, a.tenant, api.ImportRequest{Job: im.job, Result: im.result}); err != nil {
			return err
		}

		waiting, cancel := within(ctx, *timeout)
		defer cancel()
		record, err := (&watcher{app: a, answered: true}).await(waiting, c, im.job.ID)
		if err != nil && waiting.Err() != nil {
			return exitf(exitTimeout, "gave up after %v on %s, whose findings are being stored", *timeout, im.job.ID)
		} else if err != nil {
			return fmt.Errorf("%s: %w", im.job.ID, err)
		}
		return a.report(ctx, c, []api.Record{record}, findings)
	})
}

// importer turns reports into a job and its result.
type importer struct {
	job     api.Job
	root    string
	source  origin.Found
	scanned []string
	kind    api.Kind

	result   api.Result
	found    findingSpool
	tests    findingSpool    // each Raw is a test case
	scanners map[string]bool // that a run or a finding names
}

func (im *importer) check() error {
	if len(im.scanned) > api.MaxScopes ||
		slices.ContainsFunc(im.scanned, func(name string) bool { return name == "" || len(name) > api.MaxNameBytes }) {
		return fmt.Errorf("--scanned takes up to %d names, of 1 to %d bytes", api.MaxScopes, api.MaxNameBytes)
	}
	return nil
}

// read makes the result of the files, less its findings.
func (im *importer) read(a *app, c *client.Client, files []string) error {
	// A failure's message may quote a variable that the pipeline would have masked in its log.
	var secrets mask.Secrets
	secrets.Add(append(mask.InEnviron(a.Environ), c.Token())...)
	scan := scanfile.Scan{
		Emit: im.add, EmitDAST: im.add, EmitTest: im.addTest, MaskTests: secrets.Data,
		Excluded: im.job.Excluded, Scanned: im.scanned,
	}
	read := scan.Read
	if im.kind == api.KindDAST {
		read = scan.ReadDAST
	}
	if err := a.readReports(&scan, read, im.root, files); err != nil {
		return err
	}
	im.result = scan.Result()
	im.result.Status = api.StatusSucceeded

	if im.result.TestCases != nil {
		im.scanners[api.TestScanner] = true
	} else if len(im.result.Coverage)+len(im.scanned) == 0 {
		a.notef("No file says which scanner covered the target, so this closes nothing and cannot pass the gate. " +
			"For JSON Lines, say so with --scanned.")
	}
	for _, c := range im.result.Coverage {
		im.scanners[c.Scanner] = true
	}
	for _, name := range im.scanned {
		im.scanners[name] = true
	}
	return nil
}

// nameType gives the job its default type: its scanners' names, joined with +. But if one
// of them has been imported before under such a type, the job continues that. A report that
// is lost then shows as a missing scanner, and adding a scanner costs no verdicts.
func (im *importer) nameType(ctx context.Context, a *app, c *client.Client, baseline string) error {
	own := strings.Join(slices.Sorted(maps.Keys(im.scanners)), "+")
	for _, id := range []string{im.job.TargetID, baseline} {
		if im.job.Type != "" || id == "" {
			break
		}
		target, err := c.GetTarget(ctx, a.tenant, api.TargetQuery{TargetID: id})
		if err != nil && !errors.Is(err, api.ErrNotFound) {
			return err
		}
		if earlier := im.earlierTypes(target.Scans); len(earlier) > 0 && !slices.Contains(earlier, own) {
			im.job.Type = earlier[0]
		} else if len(earlier) > 0 {
			break
		}
	}
	im.job.Type = cmp.Or(im.job.Type, own)
	if im.job.Type == "" || len(im.job.Type) > api.MaxNameBytes {
		return exitf(exitUsage, "give --type, of up to %d bytes: the files name no scanner, or too many to make one of",
			api.MaxNameBytes)
	}
	return nil
}

// earlierTypes returns, sorted, the types of those imports that were named after their
// scanners, and share a scanner with this one.
func (im *importer) earlierTypes(scans []api.TargetScan) (types []string) {
	for _, scan := range scans {
		inName := func(scanner string) bool { return strings.Contains("+"+scan.Type+"+", "+"+scanner+"+") }
		named := slices.ContainsFunc(scans,
			func(s api.TargetScan) bool { return s.Type == scan.Type && inName(s.Scanner) })
		shared := im.scanners[scan.Scanner] || slices.ContainsFunc(slices.Collect(maps.Keys(im.scanners)), inName)
		if strings.HasPrefix(scan.JobID, importPrefix) && named && shared {
			types = append(types, scan.Type)
		}
	}
	return slices.Sorted(slices.Values(types))
}

// add keeps a finding, unless its file is excluded.
func (im *importer) add(f api.Finding) error {
	text, err := api.Marshal(f)
	if err == nil {
		text, err = findingblob.HideSecret(text)
	}
	if err != nil {
		return err
	}
	// A finding from JSON Lines comes as its text alone.
	if err := json.Unmarshal(text, &f); err != nil || im.job.Excluded.Match(f.FilePath) {
		return err
	}
	if err := im.checkRoom(text, im.kind); err != nil {
		return err
	}
	if f.Scanner == "" {
		return errors.New("a finding names no scanner, so no later scan could close it")
	}
	im.scanners[f.Scanner] = true
	im.source.Scanned(f.FilePath)
	return im.found.add(f)
}

func (im *importer) addTest(c api.TestCase) error {
	text, err := api.Marshal(c)
	if err = cmp.Or(err, im.checkRoom(text, api.KindTest)); err != nil {
		return err
	}
	return im.tests.add(api.Finding{Raw: text})
}

func (im *importer) checkRoom(entry []byte, kind api.Kind) error {
	if len(im.found.index)+len(im.tests.index) == api.MaxFindingsBlobLines ||
		im.bytes()+int64(len(findingblob.Line(entry, kind))) > api.MaxFindingsBlobBytes {
		return fmt.Errorf("an import holds at most %d findings and test cases, and %d MiB of them",
			api.MaxFindingsBlobLines, api.MaxFindingsBlobBytes>>20)
	}
	return nil
}

// bytes returns the size of the findings and test cases as a blob.
func (im *importer) bytes() int64 {
	size := func(s *findingSpool, kind api.Kind) int64 {
		return s.size + int64(len(s.index)*len(findingblob.Line(nil, kind)))
	}
	return size(&im.found, im.kind) + size(&im.tests, api.KindTest)
}

// each passes the JSON of every finding and test case to do.
func (im *importer) each(do func(entry []byte, kind api.Kind)) error {
	for f := range im.found.all {
		do(f.Raw, im.kind)
	}
	for f := range im.tests.all {
		do(f.Raw, api.KindTest)
	}
	return cmp.Or(im.found.err, im.tests.err)
}

// attachFindings uploads the findings as a blob. It puts them into the result if they are few, or
// if the bucket is out of reach and they fit.
func (im *importer) attachFindings(ctx context.Context, a *app, c *client.Client) (err error) {
	fits := im.bytes() <= findingblob.BodyBytes
	if im.bytes() > findingblob.FewBytes {
		limited := ctx
		if fits {
			var cancel context.CancelFunc
			limited, cancel = context.WithTimeout(ctx, findingblob.Patience)
			defer cancel()
		}
		im.result.FindingsBlob, err = a.uploadWritten(limited, c, "the findings", im.writeBlob)
		if err == nil || !fits || ctx.Err() != nil {
			return err
		}
		a.notef("The findings go in the request, since their upload failed: %v", err)
	}
	im.result.FindingsBlob = ""
	return im.each(func(entry []byte, kind api.Kind) { findingblob.Inline(&im.result, entry, kind) })
}

func (im *importer) writeBlob(w io.Writer) error {
	out := bufio.NewWriter(w)
	err := im.each(func(entry []byte, kind api.Kind) {
		_, _ = out.Write(findingblob.Line(entry, kind)) // Flush returns the error.
	})
	return cmp.Or(err, out.Flush())
}
