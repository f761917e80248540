// Package display writes what scanners and users wrote so that it stays text:
// it cannot steer a terminal, or become a formula in a spreadsheet.
package display

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/werkbank-dev/werkbank/shared/api"
)

// steers reports whether a terminal might obey r rather than show it.
func steers(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Text returns s with each control character, but for line feeds and tabs,
// spelled out as in Go: \x1b.
func Text(s string) string {
	var safe strings.Builder
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		if steers(r) && r != '\n' && r != '\t' {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// Line is [Text] on one line.
func Line(s string) string { return strings.Join(strings.Fields(Text(s)), " ") }

// JSON writes v indented, and a line feed.
func JSON(w io.Writer, v any) error {
	data, err := Compact(v)
	if err != nil {
		return err
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, data, "", "  "); err != nil {
		return err
	}
	indented.WriteByte('\n')
	_, err = indented.WriteTo(w)
	return err
}

// Compact returns v as JSON on one line. It escapes the control characters that
// JSON would allow as they are, which changes no value.
func Compact(v any) ([]byte, error) {
	data, err := api.Marshal(v)
	if err != nil || !bytes.ContainsFunc(data, steers) {
		return data, err
	}
	var safe []byte
	for _, r := range string(data) {
		if steers(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = append(safe, string(r)...)
		}
	}
	return safe, nil
}

// CSV writes rows, with an apostrophe before each cell that a spreadsheet would
// take for a formula.
func CSV(w io.Writer, rows [][]string) error {
	out := csv.NewWriter(w)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Text(cell)
			if strings.IndexAny(strings.TrimSpace(cells[i]), "=+-@＝＋－＠") == 0 {
				cells[i] = "'" + cells[i]
			}
		}
		if err := out.Write(cells); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}
