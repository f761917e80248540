package limits

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/localdev/rig/mongotest"
	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/route"
	"github.com/werkbank-dev/werkbank/shared/server/document"
	"github.com/werkbank-dev/werkbank/shared/server/spec"
)

// ingestMiB is the most that storing a blob's findings may keep resident.
const ingestMiB = 128

// upload stores a blob of findings, and returns the member of a result that names it.
func (d deployment) upload(t testing.TB, content io.ReadSeeker) string {
	t.Helper()
	blob, err := d.admin.UploadBlob(t.Context(), tenant, content)
	require.NoError(t, err)
	return fmt.Sprintf(`"findings_blob":%q`, blob)
}

// succeeded returns the completion of a job that succeeded, with further members
// in its result.
func succeeded(held api.LeaseRef, members string) request {
	return about(route.Complete.Route, held, `"result":{"status":"succeeded",`+members+"}")
}

func TestABlobOfFindingsIsStoredInLittleMemory(t *testing.T) {
	t.Parallel()
	n := size(3000, 100_000)
	content := join(n, "\n", finding)

	t.Run("by the completion", func(t *testing.T) {
		d := deploy(t)
		result, held := d.upload(t, strings.NewReader(content)), d.hold(t)
		d.expect(t, accepted, succeeded(held, result))
		assert.Equal(t, api.FindingsSummary{New: n}, d.summary(t, held))
		t.Logf("%d findings in %d MiB", n, len(content)/mib)
		d.within(t, route.Completer, ingestMiB)
		d.within(t, route.Sweeper, ingestMiB)
	})

	t.Run("by the sweep", func(t *testing.T) {
		d := deploy(t)
		result, held := d.upload(t, strings.NewReader(content)), d.hold(t)
		d.leaveToSweep(t, held, result)
		assert.Equal(t, api.FindingsSummary{New: n}, d.summary(t, held))
		d.within(t, route.Sweeper, ingestMiB)
	})

	// The costliest case: beside the reports, it holds all that the interrupted function had stored.
	t.Run("by a sweep that takes over after the last write", func(t *testing.T) {
		d := deploy(t)
		result, held := d.upload(t, strings.NewReader(content)), d.hold(t)
		d.expect(t, accepted, succeeded(held, result))
		d.summary(t, held)
		d.setOnRecord(t, held, bson.M{"findings_pending": true})
		assert.Equal(t, api.FindingsSummary{New: n}, d.summary(t, held))
		d.within(t, route.Sweeper, ingestMiB)
	})
}

func TestASecondScanDoesNotHoldTheTextsOfWhatIsStored(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	d.scanTwice(t, size(500, 1000), func(i int) string {
		return fmt.Sprintf(`{"fingerprint":"%d","scanner":"gosec","file_path":%s}`, i, text(250_000))
	})
	d.within(t, route.Completer, ingestMiB)
}

// The second scan has every report and every stored finding in memory, with the clues of a finding from SARIF.
func TestTheMostFindingsOfAScanFitTwice(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	d.scanTwice(t, size(1000, api.MaxFindingsBlobLines), func(i int) string {
		return strings.TrimSuffix(finding(i), "}") + fmt.Sprintf(`,"match":{"subject":"%032[1]x",`+
			`"keys":["a%031[1]x","b%031[1]x"],"position":"1/1","aliases":["c%031[1]x","d%031[1]x"]}}`, i)
	})
	d.withinMemory(t, route.Completer, route.Sweeper)
}

// scanTwice has two jobs of one target report the same n findings.
func (d deployment) scanTwice(t *testing.T, n int, finding func(int) string) {
	t.Helper()
	result := d.upload(t, strings.NewReader(join(n, "\n", finding)))
	for i, want := range []api.FindingsSummary{{New: n}, {Seen: n}} {
		job := api.Job{ID: fmt.Sprint(i), TargetID: "shop", Executor: "held"}
		_, err := d.admin.Enqueue(t.Context(), tenant, api.EnqueueRequest{Job: job})
		require.NoError(t, err)
		held := d.lease(t)
		d.expect(t, accepted, succeeded(held, result))
		assert.Equal(t, want, d.summary(t, held))
	}
}

// leaveToSweep leaves a job as a function does that dies just after recording its
// result: it records one with no findings, then swaps in the members.
func (d deployment) leaveToSweep(t *testing.T, held api.LeaseRef, members string) {
	t.Helper()
	d.expect(t, accepted, succeeded(held, `"findings":[]`))
	result, err := document.FromJSON("result", []byte(`{"status":"succeeded",`+members+"}"))
	require.NoError(t, err)
	d.setOnRecord(t, held, bson.M{"result": result, "findings_pending": true})
}

// setOnRecord writes fields of a job's record straight to the database.
func (d deployment) setOnRecord(t *testing.T, held api.LeaseRef, fields bson.M) {
	t.Helper()
	records := mongotest.Client(t).Database(d.Prefix + "_" + tenant).Collection(spec.JobsCollection)
	_, err := records.UpdateOne(t.Context(), bson.M{"job.id": held.JobID}, bson.M{"$set": fields})
	require.NoError(t, err)
}

func TestABlobOfFindingsHoldsAtMost256MiB(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	// One finding, and then one line of NULs for all the rest.
	ofSize := func(n int64) string {
		file, err := os.Create(filepath.Join(t.TempDir(), "findings.jsonl"))
		require.NoError(t, err)
		defer file.Close()
		_, err = file.WriteAt([]byte(finding(0)+"\n"), 0)
		require.NoError(t, err)
		require.NoError(t, file.Truncate(n))
		return d.upload(t, file)
	}
	past, at, held := ofSize(256*mib+1), ofSize(256*mib), d.hold(t)

	assert.Contains(t, d.expect(t, api.CodeTooLarge, succeeded(held, past)).Message, fmt.Sprint(256*mib))
	d.stillHeld(t, held)
	d.expect(t, accepted, succeeded(held, at))
	summary := d.summary(t, held)
	assert.Equal(t, 1, summary.New)
	assert.Equal(t, 1, summary.Rejected)
	d.within(t, route.Completer, ingestMiB)
}

func TestLinesPastTheLimitAreRejected(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	result, held := d.upload(t, strings.NewReader(strings.Repeat("\n", 199_999)+join(3, "\n", finding))), d.hold(t)
	d.expect(t, accepted, succeeded(held, result))
	assert.Equal(t, api.FindingsSummary{
		New: 1, Rejected: 2, FirstRejection: "result.findings_blob line 200001 is past the limit of 200000 lines",
	}, d.summary(t, held))
}

// Zeros grow sixfold as BSON. A line of them is read whole up to 2 MiB, since it
// might have been a finding within its limit, written with spaces and escapes.
func TestTheCostliestLinesAreStoredInLittleMemory(t *testing.T) {
	t.Parallel()
	d, n := deploy(t), size(2, 20)
	zeros := func(room int) string {
		return join(n, "\n", func(i int) string {
			return `{"fingerprint":` + name(i) + `,"x":` + repeated("0", room-32) + "}"
		})
	}
	result, held := d.upload(t, strings.NewReader(zeros(256*kib)+"\n"+zeros(2*mib))), d.hold(t)
	d.expect(t, accepted, succeeded(held, result))
	summary := d.summary(t, held)
	assert.Equal(t, n, summary.New)
	assert.Equal(t, n, summary.Rejected)
	d.expect(t, accepted, to(route.ListFindings.Route, ""))
	d.withinMemory(t, route.Completer, route.Control)
}
