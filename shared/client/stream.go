package client

import (
	"context"
	"errors"
	"fmt"
	"hash"
	"io"
	"sync"
	"time"
)

// stallTimeout ends a transfer in which nothing moves. One that does move may
// take as long as it needs.
const stallTimeout = time.Minute

var errStalled = fmt.Errorf("no data moved for %v", stallTimeout)

// watch returns a context that ends once nothing has been written to moved for
// stallTimeout.
func watch(ctx context.Context) (_ context.Context, moved watchdog, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	return ctx, watchdog{timer}, func() {
		cancel(nil)
		timer.Stop()
	}
}

type watchdog struct{ timer *time.Timer }

func (w watchdog) feed() { w.timer.Reset(stallTimeout) }

func (w watchdog) Write(p []byte) (int, error) {
	w.feed()
	return len(p), nil
}

// uploadBody reads content for a PUT. If that has changed since it was summed,
// it holds back the last bytes, so that no store can accept them.
type uploadBody struct {
	blob  string
	left  int64
	sum   hash.Hash
	moved watchdog

	mu      sync.Mutex
	content io.Reader // nil once closed
}

func (b *uploadBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.content == nil {
		return 0, io.ErrClosedPipe
	}
	if b.left == 0 {
		return 0, io.EOF
	}
	n, err := b.content.Read(p[:min(int64(len(p)), b.left)])
	b.left -= int64(n)
	b.sum.Write(p[:n])
	b.moved.feed()
	if (b.left == 0 || errors.Is(err, io.EOF)) && blobName(b.sum) != b.blob {
		return 0, fmt.Errorf("changed during the upload: %w", ErrCorrupt)
	}
	return n, err
}

// Close gives content back to the caller. A transport may go on reading a body
// after it has returned the reply, when the caller is already trying again.
func (b *uploadBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.content = nil
	return nil
}
