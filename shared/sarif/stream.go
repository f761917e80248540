package sarif

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Error says where and why a file is not SARIF.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// stream walks a JSON text one value at a time, and knows the line it is on.
type stream struct {
	dec *json.Decoder
	src *lineCounter
	raw json.RawMessage // the last value read, until the next
}

type lineCounter struct {
	io.Reader
	newlines int
}

func (c *lineCounter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.newlines += bytes.Count(p[:n], []byte("\n"))
	return n, err
}

func newStream(src io.Reader) *stream {
	counter := &lineCounter{Reader: src}
	dec := json.NewDecoder(counter)
	dec.UseNumber() // so that a token too large for a float is no error of its own
	return &stream{dec: dec, src: counter}
}

// object calls member with each name in an object, to read that member's value.
func (s *stream) object(what string, member func(name string) error) error {
	if token, err := s.dec.Token(); err != nil {
		return s.explain(err)
	} else if token != json.Delim('{') {
		return s.errorf(0, "%s must be a JSON object", what)
	}
	return s.rest(func() error {
		token, err := s.dec.Token()
		if err != nil {
			return s.explain(err)
		}
		name, _ := token.(string)
		return member(name)
	})
}

// array calls element to read each element of an array, and reports false if
// it finds null instead of one.
func (s *stream) array(what string, element func() error) (bool, error) {
	token, err := s.dec.Token()
	switch {
	case err != nil:
		return false, s.explain(err)
	case token == nil:
		return false, nil
	case token != json.Delim('['):
		return false, s.errorf(0, "%s must be a JSON array", what)
	}
	return true, s.rest(element)
}

// rest reads what is left of the open object or array, and its end.
func (s *stream) rest(next func() error) error {
	for s.dec.More() {
		if err := next(); err != nil {
			return err
		}
	}
	_, err := s.dec.Token()
	return s.explain(err)
}

// value decodes the next value into v.
func (s *stream) value(what string, v any) error {
	if err := s.dec.Decode(&s.raw); err != nil {
		return s.explain(err)
	}
	// The decoder would quietly turn such bytes into U+FFFD.
	if !utf8.Valid(s.raw) {
		at := 0
		for line := range bytes.Lines(s.raw) {
			if !utf8.Valid(line) {
				break
			}
			at += len(line)
		}
		return s.errorAt(at, "the text is not UTF-8")
	}
	err := json.Unmarshal(s.raw, v)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return s.errorAt(int(wrong.Offset), "%s must be %s, not %.40s", memberPath(what, wrong.Field), kindOf(wrong.Type), wrong.Value)
	}
	return err
}

// skip passes over the next value, however large, in constant memory.
func (s *stream) skip() error {
	for depth := 0; ; {
		token, err := s.dec.Token()
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
		if err != nil || depth == 0 {
			return s.explain(err)
		}
	}
}

// memberPath spells a path of Go fields as SARIF does its members.
func memberPath(path, fields string) string {
	for field := range strings.FieldsFuncSeq(fields, func(r rune) bool { return r == '.' }) {
		rest := strings.TrimLeftFunc(field, unicode.IsUpper)
		path += "." + strings.ToLower(field[:len(field)-len(rest)]) + rest
	}
	return path
}

func kindOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number"
	case reflect.Slice:
		return "an array"
	default:
		return "an object"
	}
}

// explain gives one of the decoder's errors its line.
func (s *stream) explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return &Error{Line: s.src.newlines + 1, Cause: "the file ends before the report does"}
	}
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return err
	}
	// The decoder stays at the start of the value that it could not read, and its
	// offsets leave out the tokens. Reading that value alone finds the place.
	ahead, _ := io.ReadAll(s.dec.Buffered())
	lines := 0
	if again, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(ahead, new(json.RawMessage))); ok && again.Error() == syntax.Error() {
		lines = bytes.Count(ahead[:max(again.Offset-1, 0)], []byte("\n"))
	}
	return s.errorf(lines, "%v", syntax)
}

// errorAt reports a fault at an offset in the value that was just read.
func (s *stream) errorAt(offset int, format string, args ...any) error {
	return s.errorf(-bytes.Count(s.raw[min(offset, len(s.raw)):], []byte("\n")), format, args...)
}

// errorf reports a fault some lines after the one that the decoder is on.
func (s *stream) errorf(lines int, format string, args ...any) error {
	ahead, _ := io.ReadAll(s.dec.Buffered())
	return &Error{
		Line:  s.src.newlines - bytes.Count(ahead, []byte("\n")) + 1 + lines,
		Cause: fmt.Sprintf(format, args...),
	}
}
