package findings

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/internal/clip"
	"github.com/werkbank-dev/werkbank/shared/server/document"
)

// readCase returns a reported case, or why it is none. The error reads on from the case's name.
func readCase(doc bson.Raw) (api.TestCase, error) {
	fields := document.Read("", doc)
	c := api.TestCase{
		Suite: fields.String("suite"), Class: fields.String("class"), Name: fields.String("name"),
		Outcome: api.TestOutcome(fields.String("outcome")),
	}
	switch {
	case fields.Err() != nil:
		return c, errors.New("has a suite, a class, a name or an outcome that is not a string")
	case c.Suite+c.Class+c.Name == "":
		return c, errors.New("has no name")
	case !slices.Contains(api.TestOutcomes(), c.Outcome):
		return c, errors.New("has no outcome: that is passed, failed, skipped or flaky")
	}
	// A slip in these is not worth losing a failure for.
	c.Message, c.Details = fields.String("message"), fields.String("details")
	c.FilePath, c.LineNumber = fields.String("file_path"), int(fields.Int("line_number"))
	return c, nil
}

// fingerprintOf identifies a test within its target.
func fingerprintOf(jobType string, c api.TestCase) string {
	var text []byte
	for _, part := range []string{jobType, c.Suite, c.Class, c.Name} {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// findingOf returns the finding of a case that failed or was flaky. It has no severity, and so
// blocks a gate at any threshold.
func findingOf(jobType string, c api.TestCase) bson.Raw {
	description := c.Details
	if !strings.Contains(c.Details, c.Message) {
		description = strings.TrimSpace(clip.To(c.Message, api.MaxTestMessageBytes) + "\n\n" + c.Details)
	}
	finding, _ := bson.Marshal(struct { // Strings and a number always encode.
		Fingerprint string `bson:"fingerprint"`
		Scanner     string `bson:"scanner"`
		RuleID      string `bson:"rule_id"`
		Title       string `bson:"title"`
		Description string `bson:"description,omitempty"`
		FilePath    string `bson:"file_path,omitempty"`
		LineNumber  int    `bson:"line_number,omitempty"`
	}{
		fingerprintOf(jobType, c), api.TestScanner, nameOf(c), titleOf(c),
		clip.To(description, api.MaxTestDetailsBytes),
		clip.To(c.FilePath, api.MaxTestMessageBytes), c.LineNumber,
	})
	return finding
}

// nameOf returns a test's name, short enough for a filter. A long one loses its middle.
func nameOf(c api.TestCase) string {
	const half = (api.MaxNameBytes - len("…")) / 2
	name := c.FullName()
	if len(name) > api.MaxNameBytes {
		name = strings.ToValidUTF8(name[:half]+"…"+name[len(name)-half:], "")
	}
	return name
}

// titleOf returns the first line of a case's message.
func titleOf(c api.TestCase) string {
	title, _, _ := strings.Cut(cmp.Or(strings.TrimSpace(c.Message), strings.TrimSpace(c.Details), "(no message)"), "\n")
	return api.HideSecret(api.TestScanner, nameOf(c), "", clip.To(strings.TrimSpace(title), api.MaxTestMessageBytes))
}

// outcomes has the outcome of each test of a result, by its fingerprint.
type outcomes map[string]api.TestOutcome

// add notes a case, and reports whether it is the first with its test's worst outcome.
func (o outcomes) add(fingerprint string, outcome api.TestOutcome) bool {
	order := api.TestOutcomes()
	at := slices.Index(order, outcome)
	if at <= slices.Index(order, o[fingerprint]) {
		return false
	}
	o[fingerprint] = order[at] // All cases then share four strings.
	return true
}

// groupsOf returns the fingerprints of the suite and the class that have passed with a case, if it has.
func groupsOf(jobType string, c api.TestCase) []string {
	if !passes(c.Outcome) {
		return nil
	}
	return []string{
		fingerprintOf(jobType, api.TestCase{Suite: c.Suite}),
		fingerprintOf(jobType, api.TestCase{Suite: c.Suite, Class: c.Class}),
	}
}

func passes(outcome api.TestOutcome) bool {
	return outcome == api.TestPassed || outcome == api.TestFlaky
}

// addCase is [Intake.Add] for a test. Of a case that passed, it keeps only the fingerprint.
func (in *Intake) addCase(place int, doc bson.Raw) error {
	if !in.scan.HasTests {
		return errors.New("is a test case, and the result has no test_cases: give that as an empty list")
	}
	c, err := readCase(doc)
	if err != nil {
		return err
	}
	t, fingerprint := in.tests, fingerprintOf(in.scan.Type, c)
	t.count(c.Outcome)
	for _, group := range groupsOf(in.scan.Type, c) {
		t.outcomes.add(group, api.TestPassed)
	}
	if !t.outcomes.add(fingerprint, c.Outcome) {
		return nil
	}
	delete(t.flaky, fingerprint)
	if c.Outcome != api.TestFailed && c.Outcome != api.TestFlaky {
		return nil
	}
	r, err := in.check(place, findingOf(in.scan.Type, c))
	if err != nil {
		return err
	}
	if c.Outcome == api.TestFlaky {
		t.flaky[fingerprint] = r
		return nil
	}
	if adds := in.scan.Additions; adds == nil || adds.markOf(r) != nil {
		in.reports = append(in.reports, r)
	} else {
		r.id = in.idOf(adds.TargetID, fingerprint) // The target has this failure.
	}
	if len(t.failed) < api.MaxFailedTests {
		t.failed = append(t.failed, api.FailedTest{ID: r.id.String(), Name: nameOf(c), Message: titleOf(c)})
	}
	return nil
}

func (t *testIntake) count(outcome api.TestOutcome) {
	switch outcome {
	case api.TestPassed:
		t.summary.Passed++
	case api.TestFlaky:
		t.summary.Flaky++
	case api.TestSkipped:
		t.summary.Skipped++
	default:
		t.summary.Failed++
	}
}

// Tests returns the counts of the cases that were added, and the first failures.
// Both are nil unless the intake is one of tests, and the result has any to report.
func (in *Intake) Tests() (*api.TestsSummary, []api.FailedTest) {
	if in.tests == nil || !in.scan.HasTests {
		return nil, nil
	}
	return new(in.tests.summary), in.tests.failed
}
