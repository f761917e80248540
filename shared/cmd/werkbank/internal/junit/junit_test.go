package junit_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/cmd/werkbank/internal/junit"
	"github.com/werkbank-dev/werkbank/shared/cmd/werkbank/internal/textfile"
)

func read(report string, opts junit.Options) (cases []api.TestCase, gaps []string, err error) {
	gaps, err = junit.Read(textfile.NewReader("a.xml", strings.NewReader(report)), opts, func(c api.TestCase) error {
		cases = append(cases, c)
		return nil
	})
	return cases, gaps, err
}

func TestTheOutcomeOfACase(t *testing.T) {
	t.Parallel()
	for rest, want := range map[string]api.TestOutcome{
		`>`: api.TestPassed,
		`><system-out><![CDATA[<failure/>]]></system-out>`: api.TestPassed,
		`status="PASS">`:                   api.TestPassed,
		`status="run" result="completed">`: api.TestPassed,
		`status="SKIP">`:                   api.TestSkipped, // TcUnit
		`status="run" result="skipped">`:   api.TestSkipped,
		`status="notrun"><skipped message="SKIP_RETURN_CODE=77"/>`:       api.TestSkipped,
		`status="notrun"><skipped message="Unable to find executable"/>`: api.TestFailed, // ctest
		`status="FAIL">`:                    api.TestFailed,
		`status="run"><failure/>`:           api.TestFailed,
		`><skipped/><error/>`:               api.TestFailed,
		`><failure/><skipped/>`:             api.TestFailed,
		`><failure/><rerunFailure/>`:        api.TestFailed, // Surefire
		`><flakyFailure/><flakyError/>`:     api.TestFlaky,
		`status="passed"><flakyFailure/>`:   api.TestFlaky,
		`><flakyFailure/><skipped/>`:        api.TestSkipped,
		`><skipped type="todo"/><failure/>`: api.TestSkipped, // Node
	} {
		cases, gaps, err := read(`<testsuite><testcase name="a" `+rest+`</testcase></testsuite>`, junit.Options{})
		require.NoError(t, err, rest)
		require.Len(t, cases, 1, rest)
		assert.Equal(t, want, cases[0].Outcome, rest)
		assert.Empty(t, gaps, rest)
	}
}

func TestAGoTestsMessageIsWhatItLogged(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"=== RUN   TestA\n    a_test.go:5: too slow\n--- FAIL: TestA (0.00s)\n": "a_test.go:5: too slow",
		"=== RUN   TestA\n--- FAIL: TestA (0.00s)\n":                            "Failed",
	} {
		failure := `<failure message="Failed">` + text + `</failure>`
		cases, _, err := read(`<testsuite><testcase name="a">`+failure+`</testcase></testsuite>`, junit.Options{})
		require.NoError(t, err)
		assert.Equal(t, want, cases[0].Message)
	}
}

func TestWhatNoCaseExplainsIsAGap(t *testing.T) {
	t.Parallel()
	const pass, fail = `<testcase name="a"/>`, `<testcase name="b"><failure/></testcase>`
	const unexplained, uncollected = "no test case explains", `<error message="collection failure"/>`
	goTest := func(output string) string {
		return `<testsuite><testcase name="TestA"><failure message="Failed">=== RUN   TestA` + "\n" + output +
			`</failure></testcase></testsuite>`
	}
	const result, panicked = "--- FAIL: TestA (0.00s)\n", "panic: x\n\ngoroutine 5 [running]:\n"
	longLog := strings.Repeat("    a_test.go:5: waiting\n", 10_000)
	const helper = `<testcase classname="test" name="test/helper.js"/>`
	for _, tt := range []struct{ want, report string }{
		{"ended its process", goTest(result + panicked)},
		{"ended its process", goTest(longLog + result + panicked)},
		{"ended its process", goTest("log.Fatal was called\n")},
		{"", goTest(longLog + result)},
		{"", goTest("    a_test.go:5: the child said:\n        panic: x\n        goroutine 1\n" + result)},

		// gotestsum after a build error, without and with a failing test
		{unexplained, `<testsuites errors="1"><testsuite>` + pass + `</testsuite></testsuites>`},
		{unexplained, `<testsuites errors="1" failures="1"><testsuite>` + fail + `</testsuite></testsuites>`},
		{unexplained, `<testsuites failures="1"><testsuite failures="1">` + pass + `</testsuite></testsuites>`},
		{"outside its cases: no database", `<testsuite><error message="no database"/>` + pass + `</testsuite>`},
		{`unknown status "timeout"`, `<testsuite><testcase name="a" status="timeout"/></testsuite>`},
		{"collected", `<testsuite errors="1"><testcase name="a">` + uncollected + `</testcase></testsuite>`},

		// Node, after a test has failed outside its subtests, or only because of one
		{unexplained, `<testsuites><testsuite>` + pass + `</testsuite><!-- fail 1 --></testsuites>`},
		{unexplained, `<testsuites><testsuite>` + pass + `</testsuite>` + fail +
			`<!-- fail 1 --><!-- cancelled 1 --></testsuites>`},
		{unexplained, `<testsuites><testsuite><testcase name="c"><skipped type="todo"/><failure/></testcase>` +
			`</testsuite><!-- fail 1 --></testsuites>`},
		{"", `<testsuites>` + pass + `<!-- fail 3 times, then retry --></testsuites>`},
		{"outside its tests", `<testsuites><testcase classname="test" name="a.js">` +
			`<failure message="test timed out after 1000ms"/></testcase></testsuites>`},
		{"", `<testsuites><testcase classname="test" name="a.js">` +
			`<failure message="1 == 2"/></testcase></testsuites>`},
		{"", `<testsuites><testcase classname="test" name="loads a.js">` +
			`<failure message="test timed out after 20ms"/></testcase></testsuites>`},
		{"after its test had ended", `<testsuites>` + fail +
			`<!-- Error: Test "b" at x.js:2:39 generated asynchronous activity after the test ended. --></testsuites>`},
		{"no test ran", `<testsuites>` + helper + `<testcase name="a"><skipped/></testcase></testsuites>`},
		{"", `<testsuites>` + helper + pass + `<testcase name="a"><skipped/></testcase></testsuites>`},
		{"", `<testsuites>` + helper + `</testsuites>`}, // A plain script is a test to Node.
		{"", `<testsuites><testsuite>` + fail + `</testsuite><!-- pass 7 --><!-- fail 2 --></testsuites>`},

		// Mocha calls failures errors, Surefire counts each try, and TcUnit's tests counts only passes.
		{"", `<testsuite errors="1" failures="0">` + fail + `</testsuite>`},
		{"", `<testsuite failures="2"><testcase name="a"><flakyFailure/><flakyFailure/></testcase></testsuite>`},
		{"", `<testsuites tests="1" failures="1"><testsuite>` + pass + fail + `</testsuite></testsuites>`},
	} {
		want, report := tt.want, tt.report
		_, gaps, err := read(report, junit.Options{})
		require.NoError(t, err)
		if want == "" {
			assert.Empty(t, gaps, report)
		} else if assert.Len(t, gaps, 1, report) {
			assert.Contains(t, gaps[0], want)
		}
	}
}

func TestWhatNodeWritesForAFileThatFailsIsNoCase(t *testing.T) {
	t.Parallel()
	cases, gaps, err := read(`<testsuites><testcase name="a"/><testcase classname="test" name="a.js">`+
		`<failure message="test failed">exitCode: 1</failure></testcase></testsuites>`, junit.Options{})
	require.NoError(t, err)
	assert.Len(t, cases, 1)
	require.Len(t, gaps, 1)
	assert.Contains(t, gaps[0], "a.js")
}

func TestAFailureMayQuoteTheEndOfACDATASection(t *testing.T) {
	t.Parallel()
	const want = "<![CDATA[x[0]]]>"
	for _, text := range []string{"&lt;![CDATA[x[0]]]>", "<![CDATA[<![CDATA[x[0]]]>]]>"} {
		cases, _, err := read(`<testsuite><testcase name="a"><failure message="]]>">`+text+
			`</failure></testcase></testsuite>`, junit.Options{})
		require.NoError(t, err)
		require.Len(t, cases, 1)
		assert.Equal(t, []string{"]]>", want}, []string{cases[0].Message, cases[0].Details})
	}
}

func TestWhatPytestWritesWhenItStopsEarlyIsNoCase(t *testing.T) {
	t.Parallel()
	for last, want := range map[string]string{
		`<testcase time="0.000" />`: "interrupted",
		`<testcase classname="pytest" name="internal"><error message="internal error"/></testcase>`: "internal error",
	} {
		cases, gaps, err := read(`<testsuite name="pytest"><testcase name="a"/>`+last+`</testsuite>`, junit.Options{})
		require.NoError(t, err)
		assert.Equal(t, []api.TestCase{{Suite: "pytest", Name: "a", Outcome: api.TestPassed}}, cases)
		require.Len(t, gaps, 1)
		assert.Contains(t, gaps[0], want)
	}
}

func TestABrokenReportKeepsTheCasesBeforeItsFault(t *testing.T) {
	t.Parallel()
	const start = "<testsuites><testsuite>\n<testcase name=\"a\"><failure/></testcase>\n"
	for rest, want := range map[string]string{
		`<testcase name="b" status="PA`:                          "line 3: the XML is cut short",
		`<testcase name="b">`:                                    "line 3: the XML is cut short",
		`</testsuite>`:                                           "line 3: the XML is cut short",
		`<testcase name="b"><failure message="1 < 2"/>`:          "line 3: the XML is broken: unescaped <",
		`<testcase name="&bomb;"/>`:                              "invalid character entity",
		`<testcase name="` + strings.Repeat("b", 40<<10) + `"/>`: "at most 32768 bytes",
		strings.Repeat("<a>", 100):                               "at most 100 deep",
	} {
		cases, _, err := read(start+rest, junit.Options{})
		assert.ErrorContains(t, err, want)
		assert.Equal(t, []api.TestCase{{Name: "a", Outcome: api.TestFailed}}, cases, want)
	}
	_, _, err := read(`<?xml version="1.0"?><coverage><testcase name="a"/></coverage>`, junit.Options{})
	assert.ErrorIs(t, err, junit.ErrNotJUnit)
	_, _, err = read("\n", junit.Options{})
	assert.ErrorContains(t, err, "no XML element")
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("x", len(p))), nil }

func TestATextHasALimit(t *testing.T) {
	t.Parallel()
	_, err := junit.Read(io.MultiReader(strings.NewReader("<testsuite><system-out>"), endless{}), junit.Options{}, nil)
	assert.ErrorContains(t, err, "at most 32 MiB")
}

func TestAReportReadsTheSameHoweverItIsSaved(t *testing.T) {
	t.Parallel()
	const body = "<testsuite name=\"s\">\n<testcase name=\"90°\">" +
		"<failure message=\"red\">one\ntwo</failure></testcase></testsuite>"
	declared := func(name string) string { return `<?xml version="1.0" encoding="` + name + `"?>` + "\n" + body }
	utf16 := unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	must := func(text string, err error) string {
		require.NoError(t, err)
		return text
	}
	for name, report := range map[string]string{
		"BOM and CRLF":     "\uFEFF" + strings.ReplaceAll(declared("UTF-8"), "\n", "\r\n"),
		"UTF-16":           must(utf16.NewEncoder().String(declared("UTF-16"))),
		"not UTF-16":       declared("utf-16"),
		"Latin-1":          must(charmap.ISO8859_1.NewEncoder().String(declared("ISO-8859-1"))),
		"not UTF-8":        must(charmap.Windows1252.NewEncoder().String(declared("UTF-8"))),
		"Shift JIS":        must(japanese.ShiftJIS.NewEncoder().String(declared("Shift_JIS"))),
		"XML 1.1":          `<?xml version="1.1"?>` + body,
		"colours":          strings.Replace(body, "red", "\x1b[31mred\x1b[0m", 1),
		"escaped colours":  strings.Replace(body, "red", "&#27;[31mred&#x1B;[0m", 1),
		"pytest's colours": strings.Replace(body, "red", "#x1B[1;31mred#x1B[0m", 1),
		"control codes":    strings.Replace(body, "<failure", "<system-out>\a\b&#0;\uFFFF</system-out><failure", 1),
	} {
		cases, _, err := read(report, junit.Options{})
		require.NoError(t, err, name)
		assert.Equal(t, []api.TestCase{
			{Suite: "s", Name: "90°", Outcome: api.TestFailed, Message: "red", Details: "one\ntwo"},
		}, cases, name)
	}
}

func TestAFailureOutsideTheTestsStandsForItsSuiteOrClass(t *testing.T) {
	t.Parallel()
	cases, _, err := read(`<testsuite name="s"><testcase classname="" name="TestMain"><failure/></testcase>
		<testcase classname="C" name="initializationError"><error/></testcase></testsuite>`, junit.Options{})
	require.NoError(t, err)
	assert.Equal(t, []api.TestCase{
		{Suite: "s", Outcome: api.TestFailed}, {Suite: "s", Class: "C", Outcome: api.TestFailed},
	}, cases)
}

func TestTheTimeOfARunIsNoPartOfASuitesName(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{"Cart-20300131020041": "Cart", "Cart-2030": "Cart-2030"} {
		cases, _, err := read(`<testsuite name="`+name+`"><testcase name="a"/></testsuite>`, junit.Options{})
		require.NoError(t, err)
		assert.Equal(t, want, cases[0].Suite)
	}
}

func TestNamesAndMessages(t *testing.T) {
	t.Parallel()
	padding := strings.Repeat("x", api.MaxTestMessageBytes-3)
	cases, _, err := read(`<testsuites name="run 7"><testsuite name="/work/1/phpunit.xml"><testsuite name="Cart">
		<testcase classname="CartTest" name="adds" file="/work/1/test/cart.php" line="12">
		<flakyFailure message="`+padding+`hunter2"><stackTrace>hun&#116;er2</stackTrace></flakyFailure>
		</testcase></testsuite></testsuite></testsuites>`, junit.Options{
		Roots: []string{"/work/1"}, Mask: strings.NewReplacer("hunter2", "*").Replace,
	})
	require.NoError(t, err)
	assert.Equal(t, []api.TestCase{{
		Suite: "phpunit.xml > Cart", Class: "CartTest", Name: "adds", Outcome: api.TestFlaky,
		Message: padding + "*", Details: "*", FilePath: "test/cart.php", LineNumber: 12,
	}}, cases)
}
