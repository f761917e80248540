package display

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
)

// largeTransfer is the size from which a transfer gets a bar.
const largeTransfer = 8 << 20

// Progress is a bar that counts the bytes written to it. It shows only on a
// terminal, and only for a large transfer.
type Progress struct {
	terminal io.Writer
	bar      *progressbar.ProgressBar
}

// NewProgress returns a bar that is drawn on w.
func NewProgress(w io.Writer) *Progress {
	if !IsTerminal(w) {
		return &Progress{}
	}
	return &Progress{terminal: w}
}

// Start begins a transfer of size bytes, in place of any before it.
func (p *Progress) Start(label string, size int64) {
	p.Clear()
	if p.terminal == nil || size < largeTransfer {
		return
	}
	p.bar = progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(p.terminal),
		progressbar.OptionSetDescription(Line(label)),
		progressbar.OptionShowBytes(true),
		progressbar.OptionUseIECUnits(true),
		progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionClearOnFinish(),
	)
}

// Write counts data. A bar that cannot be drawn is no reason to fail a transfer.
func (p *Progress) Write(data []byte) (int, error) {
	if p.bar != nil {
		_ = p.bar.Add(len(data))
	}
	return len(data), nil
}

// Clear takes the bar off the screen.
func (p *Progress) Clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
