package mask

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// pattern matches a text in which each character may be spelled in several ways.
type pattern struct {
	prefix []byte     // the first characters, which have only one spelling; may be empty
	rest   [][]string // the spellings of each further character
}

// escapedPattern matches a secret in which any characters are escaped. Programs differ in
// which they escape, so a list of whole encodings would miss some.
func escapedPattern(secret string) pattern {
	var p pattern
	for len(secret) > 0 {
		_, size := utf8.DecodeRuneInString(secret)
		ways := spellings(secret[:size])
		if len(ways) == 1 && p.rest == nil {
			p.prefix = append(p.prefix, secret[:size]...)
		} else {
			p.rest = append(p.rest, ways)
		}
		secret = secret[size:]
	}
	return p
}

// utf16Patterns match a secret in UTF-16. The zero byte at either end is left out, so
// that for most secrets the two byte orders need only one pattern.
func utf16Patterns(secret string) []pattern {
	var little, big []byte
	for _, unit := range utf16.Encode([]rune(secret)) {
		little, big = binary.LittleEndian.AppendUint16(little, unit), binary.BigEndian.AppendUint16(big, unit)
	}
	little, big = bytes.TrimSuffix(little, []byte{0}), bytes.TrimPrefix(big, []byte{0})
	if bytes.Equal(little, big) {
		return []pattern{{prefix: little}}
	}
	return []pattern{{prefix: little}, {prefix: big}}
}

// specialSpellings has the escapes that follow no rule.
var specialSpellings = map[string][]string{
	" ": {"+"}, "\n": {`\n`}, "\r": {`\r`}, "\t": {`\t`}, "\b": {`\b`}, "\f": {`\f`},
	"'": {`'\''`, `'"'"'`, "&apos;"}, `"`: {"&quot;"}, "&": {"&amp;"}, "<": {"&lt;"}, ">": {"&gt;"},
}

// spellings returns the ways to write a character in a URL, JSON, XML or HTML, for a shell, and as \xNN.
func spellings(char string) []string {
	r, _ := utf8.DecodeRuneInString(char)
	if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
		return []string{char}
	}
	ways := append([]string{char, `\` + char, fmt.Sprintf("&#%d;", r), fmt.Sprintf("&#%03d;", r)},
		specialSpellings[char]...)
	for _, hex := range []string{"x", "X"} {
		var inURL, inJSON string
		for _, b := range []byte(char) {
			inURL += fmt.Sprintf("%%%02"+hex, b)
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			inJSON += fmt.Sprintf(`\u%04`+hex, unit)
		}
		ways = append(ways, inURL, inJSON, strings.ReplaceAll(inURL, "%", `\x`), fmt.Sprintf("&#x%"+hex+";", r))
	}
	slices.Sort(ways)
	return slices.Compact(ways)
}

// base64Spellings has the ways to write each digit of base64: also in the alphabet for URLs,
// escaped, and at the start of a new line.
var base64Spellings = func() (table [utf8.RuneSelf][]string) {
	for _, digit := range "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=" {
		ways := append(spellings(string(digit)), map[rune][]string{'+': {"-"}, '/': {"_"}}[digit]...)
		table[digit] = append(ways, "\n"+string(digit), "\r\n"+string(digit))
	}
	return table
}()

// base64Patterns match a secret in base64, alone or inside a longer text. Base64 encodes
// groups of three bytes, so the digits depend on where in a group the secret starts.
func base64Patterns(secret string) (patterns []pattern) {
	const minDigits = 8 // fewer would be found by chance in any large file
	forms := []string{base64.StdEncoding.EncodeToString([]byte(secret))}
	for offset := range 3 {
		digits := base64.StdEncoding.EncodeToString(append(make([]byte, offset), secret...))
		// Keep the digits that have no bit of the bytes before or after the secret.
		forms = append(forms, digits[(8*offset+5)/6:8*(offset+len(secret))/6])
	}
	for _, form := range slices.Compact(forms) {
		if len(form) < minDigits {
			continue
		}
		p := pattern{rest: make([][]string, 0, len(form))}
		for _, digit := range form {
			p.rest = append(p.rest, base64Spellings[digit])
		}
		if form[0] != '+' && form[0] != '/' { // a line break before the first digit is no part of the match
			p.prefix, p.rest = []byte(form[:1]), p.rest[1:]
		}
		patterns = append(patterns, p)
	}
	return patterns
}

// find appends the matches in text to spans, overlapping ones included. It also returns
// the index of the first match that more text could complete or extend, or else the length of text.
func (p pattern) find(spans []span, text []byte) (_ []span, open int) {
	open = partialMatch(text, p.prefix)
	var starts [256]bool // the bytes that can follow the prefix; testing this first saves most of the time
	if len(p.rest) > 0 {
		for _, way := range p.rest[0] {
			starts[way[0]] = true
		}
	}
	for at := 0; at < len(text); at++ {
		if len(p.prefix) > 0 {
			n := bytes.Index(text[at:], p.prefix)
			if n < 0 {
				break
			}
			at += n
		}
		next := at + len(p.prefix)
		if len(p.rest) > 0 && next < len(text) && !starts[text[next]] {
			continue
		}
		end, cut := matchRest(p.rest, text, next)
		if end > 0 {
			spans = append(spans, span{at, end})
		}
		if cut {
			open = min(open, at)
		}
	}
	return spans, open
}

// matchRest returns the end of the longest spelling of chars that starts at text[at], or 0 if
// there is none. It also reports whether the text ends in the middle of a spelling.
func matchRest(chars [][]string, text []byte, at int) (end int, cut bool) {
	if len(chars) == 0 {
		return at, false
	}
	for _, way := range chars[0] {
		n := min(len(way), len(text)-at)
		switch {
		case string(text[at:at+n]) != way[:n]:
		case n < len(way):
			cut = true
		default:
			restEnd, restCut := matchRest(chars[1:], text, at+n)
			end, cut = max(end, restEnd), cut || restCut
		}
	}
	return end, cut
}
