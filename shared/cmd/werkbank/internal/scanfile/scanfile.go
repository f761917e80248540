// Package scanfile reads what scanners write: SARIF, or findings as JSON Lines.
package scanfile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/cmd/werkbank/internal/textfile"
	"github.com/werkbank-dev/werkbank/shared/sarif"
)

// maxLineBytes leaves room for a finding that is written with white space.
const maxLineBytes = 4 * api.MaxFindingBytes

// ErrUnknownFormat reports a file that by neither name nor content is a report.
var ErrUnknownFormat = errors.New("neither SARIF nor JSON Lines")

// Scan gathers the files of one scan.
type Scan struct {
	// SARIF holds the SARIF files until [Scan.Flush], since a fingerprint may
	// depend on the results of a later one.
	SARIF sarif.Report

	// Emit is given each finding.
	Emit func(api.Finding) error
}

// Read adds the named file to the scan. A bad line of JSON Lines is an error,
// but the other lines are read all the same.
func (s *Scan) Read(name string, src io.Reader) error {
	text := bufio.NewReaderSize(textfile.NewReader(name, src), maxLineBytes)
	head, _ := text.Peek(maxLineBytes) // a read that failed fails again below
	head = bytes.TrimSpace(head)

	var first map[string]json.RawMessage
	firstLine, _, _ := bytes.Cut(head, []byte("\n"))
	_ = json.Unmarshal(firstLine, &first) // if it is no object, it tells nothing

	switch ext := textfile.Ext(name); {
	case first["fingerprint"] != nil:
		return s.readLines(name, text)
	case first["runs"] != nil:
		return s.readSARIF(name, text)
	case ext == ".jsonl" || ext == ".ndjson":
		return s.readLines(name, text)
	case ext == ".sarif" || ext == ".json" || bytes.HasPrefix(head, []byte("{")):
		return s.readSARIF(name, text)
	}
	if _, err := text.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return fmt.Errorf("%s: %w", name, ErrUnknownFormat)
}

// Flush emits the findings of the SARIF files.
func (s *Scan) Flush() error {
	for f := range s.SARIF.Findings() {
		if err := s.Emit(f); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scan) readSARIF(name string, text io.Reader) error {
	err := s.SARIF.Read(text)
	if fault, ok := errors.AsType[*sarif.Error](err); ok {
		return textfile.Errorf(name, fault.Line, "%s", fault.Cause)
	}
	return err
}

func (s *Scan) readLines(name string, text *bufio.Reader) error {
	var firstFault error
	faults := 0
	for n, more := 1, true; more; n++ {
		line, err := text.ReadSlice('\n')
		tooLong := errors.Is(err, bufio.ErrBufferFull)
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = text.ReadSlice('\n')
		}
		if more = err == nil; !more && !errors.Is(err, io.EOF) {
			return err
		}

		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte(textfile.BOM)))
		if len(line) == 0 && !tooLong {
			continue
		}
		if cause := checkLine(line, tooLong); cause != "" {
			faults++
			firstFault = cmp.Or(firstFault, textfile.Errorf(name, n, "%s", cause))
		} else if err := s.Emit(api.Finding{Raw: bytes.Clone(line)}); err != nil {
			return err
		}
	}
	if faults > 1 {
		return fmt.Errorf("%w (the first of %d bad lines)", firstFault, faults)
	}
	return firstFault
}

// checkLine says why a line is not a JSON object. What the object holds is for
// the service to judge.
func checkLine(line []byte, tooLong bool) string {
	switch {
	case tooLong:
		return fmt.Sprintf("a finding may have at most %d bytes", api.MaxFindingBytes)
	case !utf8.Valid(line):
		return "the text is not UTF-8"
	case line[0] != '{':
		return "a finding must be a JSON object, on one line"
	case !json.Valid(line):
		return json.Unmarshal(line, new(json.RawMessage)).Error()
	default:
		return ""
	}
}
