package command

import "strings"

// tailBytes is how much of a command's log is kept.
const tailBytes = 16 << 10

// tail keeps the end of what is written to it.
type tail struct{ buf []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.buf = append(t.buf, p...)
	if len(t.buf) > 4*tailBytes {
		t.buf = append(t.buf[:0], t.buf[len(t.buf)-2*tailBytes:]...)
	}
	return len(p), nil
}

// last returns up to n of the last bytes as text, from the start of a line if
// there is one among them.
func (t *tail) last(n int) string {
	text := strings.TrimSpace(string(t.buf))
	if len(text) > n {
		text = text[len(text)-n:]
		if _, lines, ok := strings.Cut(text, "\n"); ok {
			text = lines
		}
	}
	return strings.ToValidUTF8(text, "?")
}
