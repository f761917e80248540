package mask_test

import (
	"encoding/base64"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/werkbank-dev/werkbank/shared/internal/mask"
)

func inPieces(secrets []string, pieces ...string) string {
	var s mask.Stream
	s.Add(secrets...)
	var out []byte
	for _, piece := range pieces {
		out = s.Append(out, []byte(piece))
	}
	return string(append(out, s.Rest()...))
}

func TestSecretsAreMaskedWhereverTheTextIsCut(t *testing.T) {
	t.Parallel()
	secrets := []string{"hunter2", "ter2go", "1", "-----BEGIN\nMIIEvQ\n}"}
	for text, want := range map[string]string{ //nolint:gosec // no real secrets
		"pw=hunter2, 1 hunt":     "pw=[masked], 1 hunt",
		"hunter2go hunhunter2":   "[masked] hun[masked]",
		"  MIIEvQ\r\n  }":        "  [masked]\r\n  }",
		"-----BEGIN\nMIIEvQ\n}.": "[masked].",
		"GET http://s3/k?X-Amz-Credential=AKIA%2Fs3&X-Amz-Expires=900&X-Amz-Signature=abc\nok": "" +
			"GET http://s3/k?X-Amz-Credential=[masked]&X-Amz-Expires=900&X-Amz-Signature=[masked]\nok",
		"X-Amz-Security-Token=IQoJ": "X-Amz-Security-Token=[masked]",
	} {
		assert.Equal(t, want, inPieces(secrets, strings.Split(text, "")...))
		for cut := range len(text) {
			assert.Equal(t, want, inPieces(secrets, text[:cut], text[cut:]), "cut at %d", cut)
		}
	}
}

func TestPiecesGiveWhatTheWholeTextDoes(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		secrets := rapid.SliceOfN(rapid.StringMatching(`[ab]{4,7}`), 1, 3).Draw(t, "secrets")
		pieces := rapid.SliceOf(rapid.StringMatching(`(a|b|ab|&|X-Amz-|Signature=){0,6}`)).Draw(t, "pieces")
		var whole mask.Stream
		whole.Add(secrets...)
		got := inPieces(secrets, pieces...)
		assert.Equal(t, whole.Text(strings.Join(pieces, "")), got)
		for _, secret := range secrets {
			assert.NotContains(t, got, secret)
		}
	})
}

func TestOnlyWhatMayBeASecretIsHeldBack(t *testing.T) {
	t.Parallel()
	var s mask.Stream
	s.Add("hunter2")
	assert.Equal(t, "line\nthe ", string(s.Append(nil, []byte("line\nthe hunt"))))
	assert.Equal(t, "hunt is on", string(s.Append(nil, []byte(" is on"))))
}

func TestInEnviron(t *testing.T) {
	t.Parallel()
	assert.Equal(t, []string{"a", "b=c", "d", "e"}, mask.InEnviron([]string{
		"GH_TOKEN=a", "db_password=b=c", "MONKEY=no", "API_KEY=d", "KEY_FILE=no", "A_B_SECRET=e", "=C:=no",
	}))
}

func TestVariablesWithUsualNamesOrURLsHoldSecrets(t *testing.T) {
	t.Parallel()
	assert.Equal(t, []string{"a", "b", "c", "p@ss", "e", "0123456789abcdef"}, mask.InEnviron([]string{
		"PGPASSWORD=a", "MYSQL_PWD=b", "DB_PASS=c", "PWD=/no", "OLDPWD=/no", "BYPASS=no",
		"DATABASE_URL=postgres://shop:p%40ss@db.test/shop", "JDBC=jdbc:mysql://db.test/?user=u&password=e",
		"REPO=https://0123456789abcdef@git.test", "PLAIN=ssh://git@git.test:22/a@b",
	}))
}

func TestEncodedSecretsAreMaskedWhereverTheTextIsCut(t *testing.T) {
	t.Parallel()
	const secret = `/made up+'Pw"=7ü&q\` //nolint:gosec // no real secret
	for _, form := range []string{
		url.QueryEscape(secret), url.PathEscape(secret), `/made%20up%2b'Pw%22%3d7%c3%bc%26q%5c`,
		`/made up+'Pw\"=7ü\u0026q\\`, `\/made up+'Pw\"=7\u00fc&q\\`, // JSON from Go and from PHP
		`/made up+'\''Pw"=7ü&q\`, `/made up+'"'"'Pw"=7ü&q\`, `/made\ up+\'Pw\"=7ü\&q\\`, // a shell's quoting
		html.EscapeString(secret), base64.StdEncoding.EncodeToString([]byte(secret)),
	} {
		text := "<" + form + ">"
		for cut := range len(text) {
			assert.Equal(t, "<[masked]>", inPieces([]string{secret}, text[:cut], text[cut:]), "%s cut at %d", form, cut)
		}
	}
}

func TestASecretIsMaskedAnywhereInBase64(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[!-~]{12,90}`).Draw(t, "secret")
		before := rapid.SliceOfN(rapid.Byte(), 0, 80).Draw(t, "before")
		encoding := rapid.SampledFrom([]*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding}).Draw(t, "alphabet")
		text := encoding.EncodeToString(append(before, secret+"\n"...))
		lines := regexp.MustCompile(`.{1,76}`).FindAllString(text, -1)

		masked := inPieces([]string{secret}, strings.Join(lines, "\n"))
		left := strings.NewReplacer("\n", "", mask.Mark, "").Replace(masked)
		assert.LessOrEqual(t, len(left), len(text)-len(secret)*4/3+1, masked)
	})
}

func TestThePartsOfASecretAreMaskedButNotCommonWords(t *testing.T) {
	t.Parallel()
	secrets := []string{
		"true", "False", "postgres://shop:made%2Fup@db.test/shop",
		`{"user": "builder", "on": true, "db": {"pw": "hunter2"}, "ids": ["a-long-made-up-value"]}`,
	}
	assert.Equal(t, "construed False: shop [masked], builder [masked] [masked]",
		inPieces(secrets, "construed False: shop made/up, builder hunter2 a-long-made-up-value"))
}

func TestASecretIsMaskedAsWebPagesAndPythonWriteIt(t *testing.T) {
	t.Parallel()
	var s mask.Secrets
	s.Add("made-up's/ü9")
	for _, text := range []string{"made-up&#x27;s&#x2F;ü9", "made-up&#039;s/&#xfc;9", `made-up\'s/\xc3\xbc9`} {
		assert.Equal(t, mask.Mark, s.Data(text), text)
	}
}

func TestMaskedJSONIsStillJSON(t *testing.T) {
	t.Parallel()
	var s mask.Secrets
	s.Add(`hun"ter2`, "1234", "90817263")
	for document, want := range map[string]string{ //nolint:gosec // no real secrets
		`{"a": "x hun\"ter2", "n": 12345, "1234": ["<\\"]}`: `{"a": "x [masked]", "n": 12345, "[masked]": ["<\\"]}`,
		`["\u0068un\"ter2", "{\"pw\":\"hun\\\"ter2\"}"]`:    `["[masked]", "{\"pw\":\"[masked]\"}"]`,
		`[90817263, 1234, 171234567]`:                       `["[masked]", 1234, 171234567]`,
		`"X-Amz-Signature=%s"`:                              `"X-Amz-Signature=%s"`,
	} {
		assert.Equal(t, want, string(s.JSON([]byte(document))))
	}
}

func TestCopyFindsASecretAcrossReads(t *testing.T) {
	t.Parallel()
	var s mask.Secrets
	s.Add("hunter2")
	for text, want := range map[string]string{"a hunter2": "a [masked]", "a hunter": "a hunter", "": ""} {
		var out strings.Builder
		found, err := s.Copy(&out, iotest.OneByteReader(strings.NewReader(text)))
		assert.NoError(t, err)
		assert.Equal(t, want, out.String())
		assert.Equal(t, text != want, found)
	}
}

func TestTheValuesInsideASecretAreMasked(t *testing.T) {
	t.Parallel()
	const common = " production localhost 5432 true Bearer builder "
	for secret, part := range map[string]string{
		"ENV=production\nDB_PASSWORD=swordfish\nHOST=localhost\nPORT=5432": "swordfish",
		"AUTH_USER=builder\r\nexport API_KEY='made up' # Bearer\r\n":       "made up",
		`DB_PASS="made\"up"`:                                 `made"up`,
		"DB_PASS=made;up1\nUSE_KEY=true":                     "made;up1",
		"STRIPE=sk_made_up_0123":                             "sk_made_up_0123",
		"[production]\naws_secret_access_key = made/up":      "made/up",
		"db:\n  host: localhost\n  password: made-up":        "made-up",
		"Server=localhost;Password=made-up;Port=5432":        "made-up",
		"Bearer xyz.made-up":                                 "xyz.made-up",
		"Authorization: Bearer xyz.made-up":                  "xyz.made-up",
		"Basic Y2k6bWFkZS11cA==":                             "made-up",
		"builder:pw-made-up":                                 "pw-made-up",
		"localhost:5432\nbuilder:production\nci:pw-1":        "pw-1",
		`{"port": 5432, "pin_key": 98765432109876543210123}`: "98765432109876543210123",
	} {
		assert.Equal(t, common+mask.Mark, inPieces([]string{secret}, common+part), secret)
	}
}

func TestASecretIsFoundInUTF16(t *testing.T) {
	t.Parallel()
	for _, secret := range []string{"hunter2", "пароль-1"} {
		for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String("pw=" + secret)
			require.NoError(t, err)
			masked := inPieces([]string{secret}, text)
			assert.Contains(t, masked, mask.Mark)
			assert.Contains(t, masked, "\x00", "the runner withholds a file with a NUL byte")
		}
	}
}

func TestSetsMadeFromOneKeepTheirOwnSecrets(t *testing.T) {
	var shared mask.Secrets
	for i := range 20 { // With some of these sizes its lists have room to spare.
		shared.Add(fmt.Sprint("shared-", i))
		first, second := shared.With(), shared.With("second-only")
		first.Add("first-only")

		const text = "shared-0 first-only second-only"
		assert.Equal(t, "[masked] first-only second-only", shared.Data(text))
		assert.Equal(t, "[masked] [masked] second-only", first.Data(text))
		assert.Equal(t, "[masked] first-only [masked]", second.Data(text))
	}
}

func TestAFurtherSecretCostsNoMoreInALargeSet(t *testing.T) {
	var large mask.Secrets
	for i := range 100 {
		large.Add(fmt.Sprint("shared-", i))
	}
	allocations := func(s mask.Secrets) float64 { return testing.AllocsPerRun(20, func() { s.With("LEASETOKEN") }) }
	assert.Less(t, allocations(large), 2*allocations(mask.Secrets{}))
}
