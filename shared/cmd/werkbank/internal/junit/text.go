package junit

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"
)

// maxTokenBytes limits one tag or one text, since the XML decoder holds each whole.
const maxTokenBytes = 32 << 20

var errLongToken = fmt.Errorf("a tag or a text may have at most %d MiB", maxTokenBytes>>20)

var (
	declaration = regexp.MustCompile(`^\s*<\?xml\s[^>]*\?>`)
	encoding    = regexp.MustCompile(`encoding\s*=\s*["']([^"']*)`)
	reference   = regexp.MustCompile(`^#(?:x([0-9a-fA-F]{1,4})|([0-9]{1,5}));`)

	// colour matches a terminal's escape sequence: as [source] passes it on, and as pytest writes it.
	colour = regexp.MustCompile(`(?:` + string(escape) + `|#x1B)\[[0-9;?]*[A-Za-z]`)
)

// escape stands for the control character ESC, which XML forbids.
const escape = '␛'

// plain returns a text without colours, and without the space around it.
func plain(text string) string {
	if strings.ContainsAny(text, "#"+string(escape)) {
		text = colour.ReplaceAllString(text, "")
	}
	return strings.TrimSpace(text)
}

// source is a report as UTF-8 that XML allows. Writers copy a test's output into their reports
// as it comes, and one stray byte there must not cost the whole report. So a control character
// becomes its symbol, and a byte that is not UTF-8 is read as Windows-1252.
type source struct {
	text    *bufio.Reader
	pending []byte // the rest of the character that is being passed on
	room    [utf8.UTFMax]byte
	left    int // of the token's limit
	total   int
	inCDATA bool
}

func newSource(text io.Reader) (*source, error) {
	in := bufio.NewReader(text)
	head, _ := in.Peek(512) // A later read meets any error again.
	declared := bytes.Clone(declaration.Find(head))
	_, _ = in.Discard(len(declared)) // It has been peeked at.

	// The decoder would refuse any version but 1.0, so it gets only the declaration's line ends.
	text = io.MultiReader(strings.NewReader(strings.Repeat("\n", bytes.Count(declared, []byte("\n")))), in)
	if match := encoding.FindSubmatch(declared); match != nil {
		decoding, err := htmlindex.Get(string(match[1]))
		if err != nil {
			return nil, &Error{1, fmt.Sprintf("the encoding %.40q is not known; save the report as UTF-8", match[1])}
		}
		// These three are often declared of a file that has since been saved as another of them.
		if name, _ := htmlindex.Name(decoding); !strings.HasPrefix(name, "utf-") && name != "windows-1252" {
			text = transform.NewReader(text, decoding.NewDecoder())
		}
	}
	return &source{text: bufio.NewReader(text)}, nil
}

// Read is never called: the decoder prefers ReadByte.
func (s *source) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		if p[n], err = s.ReadByte(); err == nil {
			n++
		}
	}
	return n, err
}

func (s *source) ReadByte() (byte, error) {
	if s.left--; s.left < 0 {
		return 0, errLongToken
	}
	if len(s.pending) == 0 {
		c, err := s.character()
		if err != nil {
			return 0, err
		}
		if s.pending = utf8.AppendRune(s.room[:0], c); s.isStrayEnd(c) {
			s.pending = []byte("&#93;")
		}
	}
	b := s.pending[0]
	s.pending = s.pending[1:]
	return b, nil
}

// isStrayEnd keeps track of CDATA sections, and reports whether c starts a "]]>" that ends none.
// XML forbids that in a text, but Node escapes neither character.
func (s *source) isStrayEnd(c rune) (stray bool) {
	if c == '<' && s.continuesWith("![CDATA[") {
		s.inCDATA = true
	} else if c == ']' && s.continuesWith("]>") {
		stray, s.inCDATA = !s.inCDATA, false
	}
	return stray
}

func (s *source) continuesWith(text string) bool {
	next, _ := s.text.Peek(len(text)) // A later read meets any error again.
	return string(next) == text
}

func (s *source) character() (rune, error) {
	c, size, err := s.text.ReadRune()
	s.total += size
	switch {
	case err != nil:
		return 0, err
	case c == utf8.RuneError && size == 1:
		_ = s.text.UnreadRune()
		b, _ := s.text.ReadByte() // It has just been read.
		return charmap.Windows1252.DecodeByte(b), nil
	case c == '&':
		return s.forbiddenReference(), nil
	}
	return allowed(c), nil
}

// forbiddenReference reads, after an &, a reference such as &#27; to a character that XML forbids,
// and returns what stands for that. Before any other text it returns the &.
func (s *source) forbiddenReference() rune {
	next, _ := s.text.Peek(len("#x0000;"))
	match := reference.FindSubmatch(next)
	if match == nil {
		return '&'
	}
	digits, base := match[1], 16
	if digits == nil {
		digits, base = match[2], 10
	}
	code, _ := strconv.ParseInt(string(digits), base, 32) // It has only digits, and few.
	if allowed(rune(code)) == rune(code) {
		return '&'
	}
	n, _ := s.text.Discard(len(match[0]))
	s.total += n
	return allowed(rune(code))
}

// allowed returns a character or, if XML forbids it, one to stand for it.
func allowed(c rune) rune {
	switch {
	case c < ' ' && c != '\t' && c != '\n' && c != '\r':
		return '␀' + c
	case c == 0xFFFE || c == 0xFFFF:
		return utf8.RuneError
	}
	return c
}
