// Package textfile reads text as people and their tools save it: gzipped, with a
// byte-order mark, in UTF-16 or UTF-32, with any kind of line end.
package textfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// BOM is the byte-order mark. Files joined with cat have one in mid-text.
const BOM = "\uFEFF"

// Error is a fault on one line of a file.
type Error struct {
	File  string
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("%s: line %d: %s", e.File, e.Line, e.Cause) }

// Errorf returns an [*Error] with a formatted cause.
func Errorf(file string, line int, format string, args ...any) error {
	return &Error{File: file, Line: line, Cause: fmt.Sprintf(format, args...)}
}

// Ext returns the extension of a file's name, in lower case and without any .gz.
func Ext(name string) string {
	return filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
}

// NewReader returns the text of the named file with \n for each line end, and
// without a byte-order mark. A read that fails gives an [*Error].
//
// Text in no other known encoding is passed on as it is. Whether it is UTF-8 is
// for the caller to check, who knows how much a bad line spoils.
func NewReader(name string, src io.Reader) io.Reader {
	return &reader{name: name, src: src}
}

type reader struct {
	name     string
	src      io.Reader
	decoding bool
	newlines int
	afterCR  bool
	err      error
}

func (r *reader) Read(p []byte) (int, error) {
	if !r.decoding {
		r.decoding = true
		r.src, r.err = decode(r.src)
	}
	n := 0
	for n == 0 && r.err == nil && len(p) > 0 {
		n, r.err = r.src.Read(p)
		n = r.unifyLineEnds(p[:n])
	}
	switch {
	case r.err == nil || errors.Is(r.err, io.EOF):
		return n, r.err
	case errors.Is(r.err, io.ErrUnexpectedEOF):
		return n, Errorf(r.name, r.newlines+1, "the compressed file is cut short")
	default:
		return n, Errorf(r.name, r.newlines+1, "%v", r.err)
	}
}

// unifyLineEnds rewrites text in place, and returns its new length.
func (r *reader) unifyLineEnds(text []byte) int {
	n := 0
	for _, c := range text {
		skip := c == '\n' && r.afterCR
		if r.afterCR = c == '\r'; skip {
			continue
		}
		if c == '\r' || c == '\n' {
			c = '\n'
			r.newlines++
		}
		text[n] = c
		n++
	}
	return n
}

func decode(src io.Reader) (io.Reader, error) {
	in := bufio.NewReader(src)
	head, err := in.Peek(4)
	if bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		var unzipped io.Reader
		if unzipped, err = gzip.NewReader(in); err != nil {
			return nil, err
		}
		in = bufio.NewReader(unzipped)
		head, err = in.Peek(4)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(head) == "PK\x03\x04" {
		return nil, errors.New("this is a zip archive; unpack it first")
	}
	if enc := encodingOf(string(head)); enc != nil {
		in = bufio.NewReader(enc.NewDecoder().Reader(in))
	}
	if head, err = in.Peek(len(BOM)); string(head) == BOM {
		_, err = in.Discard(len(BOM))
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return in, err
}

// encodingOf tells a wide encoding from a file's first four bytes: by its mark,
// or by the zeros that go with the ASCII with which JSON and YAML begin.
func encodingOf(head string) encoding.Encoding {
	switch {
	case head == "\xff\xfe\x00\x00":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case head == "\x00\x00\xfe\xff":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case strings.HasPrefix(head, "\xff\xfe"), len(head) > 1 && head[0] != 0 && head[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case strings.HasPrefix(head, "\xfe\xff"), len(head) > 1 && head[0] == 0 && head[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	default:
		return nil
	}
}
