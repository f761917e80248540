// Package joblog keeps one attempt's log on the runner: masked, and in bounded
// memory. It does not use the disk, so the log of a job that filled the disk survives.
package joblog

import (
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/werkbank-dev/werkbank/shared/internal/mask"
)

const pageBytes = 32 << 10

// Log keeps the start and the end of what is written to it, its head and its tail, and
// drops the middle once it passes its limit. An offset counts masked bytes from the start
// of the log, dropped ones included. A Log is safe for concurrent use.
type Log struct {
	half  int64         // half of the limit: the size of the head, and of the tail
	token func() string // may change while the log is written

	mu     sync.Mutex
	masker mask.Stream
	masked []byte   // scratch space
	pages  [][]byte // the head's pages, and then the tail's, which are a ring buffer
	size   int64    // of the whole log, dropped bytes included
	closed bool
}

// New returns a log that keeps limit bytes, a multiple of 64 KiB. It masks the
// secrets, and whatever token returns at the time.
func New(limit int64, secrets mask.Secrets, token func() string) *Log {
	return &Log{half: limit / 2, token: token, masker: mask.Stream{Secrets: secrets.With(token())}}
}

// Write never fails. After [Log.Close] it discards text.
func (l *Log) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return len(text), nil
	}
	l.masker.Add(l.token())
	for piece := range slices.Chunk(text, pageBytes) {
		l.masked = l.masker.Append(l.masked[:0], piece)
		l.keep(l.masked)
	}
	return len(text), nil
}

// Close ends the log. It adds any last bytes that were held back because they looked like
// the start of a secret.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.closed = true
		l.keep(l.masker.Rest())
	}
}

// Mask returns text with the log's secrets masked. It does not add text to the log.
func (l *Log) Mask(text string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.masker.Add(l.token())
	return l.masker.Text(text)
}

// AddSecrets adds secrets to mask from now on.
func (l *Log) AddSecrets(secrets ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.masker.Add(secrets...)
}

// Secrets returns the secrets that the log masks now, to mask them elsewhere too.
func (l *Log) Secrets() mask.Secrets {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.masker.Add(l.token())
	return l.masker.Secrets
}

// Since returns the text from offset on, and the offset at which that text starts. If
// there are more than limit bytes, it returns only the newest. The limit must be at most
// half of the log's own.
func (l *Log) Since(offset int64, limit int) (int64, []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	offset = min(max(offset, l.size-int64(limit), 0), l.size)
	return offset, l.read(nil, offset, l.size)
}

// Tail returns the last n bytes that the log would have if it were closed now.
func (l *Log) Tail(n int) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	text := l.read(nil, max(l.size-min(int64(n), l.half), 0), l.size)
	if !l.closed {
		text = append(text, l.masker.Rest()...)
	}
	return text[max(len(text)-n, 0):]
}

// page returns the memory from an offset of the log to the end of its page, and allocates
// the page on first use. Offsets past the head wrap around within the tail's pages.
func (l *Log) page(offset int64) []byte {
	if offset >= l.half {
		offset = l.half + offset%l.half
	}
	if offset/pageBytes == int64(len(l.pages)) {
		l.pages = append(l.pages, make([]byte, pageBytes))
	}
	return l.pages[offset/pageBytes][offset%pageBytes:]
}

func (l *Log) keep(text []byte) {
	for len(text) > 0 {
		n := copy(l.page(l.size), text)
		text, l.size = text[n:], l.size+int64(n)
	}
}

// read appends the bytes between two offsets to out. None of them may have been dropped.
func (l *Log) read(out []byte, from, to int64) []byte {
	for from < to {
		page := l.page(from)
		page = page[:min(int64(len(page)), to-from)]
		out, from = append(out, page...), from+int64(len(page))
	}
	return out
}

// Kept is what a closed [Log] holds: all of it, or its head, a marker and its tail.
type Kept struct {
	*io.SectionReader
	Gap Gap
}

// Gap describes the middle that a log has dropped. It is zero if nothing was dropped.
type Gap struct {
	At, Bytes int64
	Marker    string // the text that stands for it
}

// Kept closes the log and returns its content, without copying it.
func (l *Log) Kept() Kept {
	l.Close()
	var gap Gap
	if dropped := l.size - 2*l.half; dropped > 0 {
		marker := fmt.Sprintf("\n[werkbank: %d bytes of the log are left out]\n", dropped)
		gap = Gap{At: l.half, Bytes: dropped, Marker: marker}
	}
	return Kept{io.NewSectionReader(keptReader{l, gap}, 0, l.size-gap.Bytes+int64(len(gap.Marker))), gap}
}

// keptReader reads a closed log, with the marker in place of its gap.
type keptReader struct {
	log *Log
	gap Gap
}

// ReadAt does not check for the end of the log. The [io.SectionReader] around it does.
func (r keptReader) ReadAt(p []byte, at int64) (int, error) {
	tail := r.gap.At + int64(len(r.gap.Marker))
	for n := 0; n < len(p); {
		switch offset := at + int64(n); {
		case offset < r.gap.At:
			n += copy(p[n:], r.log.page(offset))
		case offset < tail:
			n += copy(p[n:], r.gap.Marker[offset-r.gap.At:])
		default:
			n += copy(p[n:], r.log.page(offset-tail+r.gap.At+r.gap.Bytes))
		}
	}
	return len(p), nil
}
