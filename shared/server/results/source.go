package results

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/document"
	"github.com/werkbank-dev/werkbank/shared/server/files"
	"github.com/werkbank-dev/werkbank/shared/server/findings"
	"github.com/werkbank-dev/werkbank/shared/server/jobs"
)

// item is one entry among a result's findings: the finding, or what is wrong with it.
type item struct {
	place   int // among all of the result's entries, blank lines too
	kind    api.Kind
	finding bson.Raw
	fault   error // reads on from the entry's name
	further int   // how many more entries the fault stands for
}

// source reads a result's findings, as often as a delivery needs.
type source struct {
	bucket files.Bucket
	tenant string
	result jobs.Result

	inline map[api.Kind]int // how many entries the result itself has
	kept   []item           // the blob's, if it is small enough to keep
	large  bool             // it has turned out not to be
}

func (t *Targets) sourceOf(bucket files.Bucket, job *jobs.Scan) *source {
	return &source{bucket: bucket, tenant: t.tenant, result: job.Result, inline: map[api.Kind]int{}}
}

// maxKeptBytes is the size up to which a blob is read only once.
const maxKeptBytes = 8 << 20

// nameOf returns what to call the entry at a place.
func (s *source) nameOf(place int) string {
	for _, kind := range api.Kinds() {
		if place < s.inline[kind] {
			return fmt.Sprintf("result.%s[%d]", kind.List(), place)
		}
		place -= s.inline[kind]
	}
	return fmt.Sprintf("result.findings_blob line %d", place+1)
}

// items yields the entries of the result's own lists, and then the lines of its blob.
func (s *source) items(ctx context.Context) iter.Seq2[item, error] {
	return func(yield func(item, error) bool) {
		place := 0
		for _, kind := range api.Kinds() {
			for i, value := range document.Read("", s.result.Doc).Values(kind.List()) {
				it, isObject := item{place: place, kind: kind}, false
				if it.finding, isObject = value.DocumentOK(); !isObject {
					it.fault = errors.New("is not an object")
				}
				if place, s.inline[kind] = place+1, max(s.inline[kind], i+1); !yield(it, nil) {
					return
				}
			}
		}
		if s.kept == nil && s.result.FindingsBlob != "" {
			s.readBlob(ctx, place, yield)
			return
		}
		for _, it := range s.kept {
			if !yield(it, nil) {
				return
			}
		}
	}
}

func (s *source) readBlob(ctx context.Context, firstPlace int, yield func(item, error) bool) {
	blob := &blobReader{source: s, ctx: ctx}
	defer blob.close()
	in, kept := lines{in: bufio.NewReaderSize(blob, maxLineBytes)}, []item{}
	for {
		it, err := in.item()
		it.place = firstPlace + min(in.number, api.MaxFindingsBlobLines+1) - 1
		switch {
		case errors.Is(err, io.EOF):
			s.kept = kept
			return
		case errors.Is(err, api.ErrNotFound):
			yield(item{place: it.place + 1, fault: errors.New("and what follows is lost: the blob is gone")}, nil)
			return
		case !yield(it, err) || err != nil:
			return
		case blob.offset <= maxKeptBytes && !s.large:
			kept = append(kept, it)
		default:
			kept, s.large = nil, true
		}
	}
}

// entries yields the items of a kind that have no fault.
func (s *source) entries(ctx context.Context, kind api.Kind) iter.Seq2[findings.Entry, error] {
	return func(yield func(findings.Entry, error) bool) {
		for it, err := range s.items(ctx) {
			wanted := err != nil || it.fault == nil && it.kind == kind
			if wanted && !yield(findings.Entry{Place: it.place, Finding: it.finding}, err) {
				return
			}
		}
	}
}

// stallTimeout ends the reading of a blob that sends nothing. One that does send
// may take as long as the caller has.
const stallTimeout = 5 * time.Second

var errStalled = api.Errorf(api.CodeUnavailable, "the blob store sent nothing for %v; try again", stallTimeout)

// blobReader reads a result's blob. If the stream breaks after it has sent something,
// it opens another from there. The time between reads does not count as a stall.
type blobReader struct {
	*source
	ctx context.Context

	body          io.ReadCloser
	stream        context.Context // of body
	cancel        context.CancelCauseFunc
	offset, start int64 // in the blob: now, and where body began
}

func (b *blobReader) Read(p []byte) (n int, err error) {
	if b.body == nil {
		b.stream, b.cancel = context.WithCancelCause(b.ctx)
	}
	cancel := b.cancel
	defer time.AfterFunc(stallTimeout, func() { cancel(errStalled) }).Stop()
	if b.body == nil {
		b.start = b.offset
		b.body, err = b.bucket.Open(b.stream, b.tenant, b.result.FindingsBlob, b.offset)
	}
	if err == nil {
		n, err = b.body.Read(p)
		b.offset += int64(n)
	}
	switch {
	case err == nil || errors.Is(err, io.EOF):
	case errors.Is(context.Cause(b.stream), errStalled):
		err = errStalled
	case b.offset > b.start && b.ctx.Err() == nil:
		b.close()
		err = nil
	}
	return n, err
}

func (b *blobReader) close() {
	if b.body != nil {
		_ = b.body.Close() // Nothing was written.
	}
	if b.body = nil; b.cancel != nil {
		b.cancel(nil)
	}
}

// maxLineBytes leaves a finding within its limit room for spaces and \u escapes.
const maxLineBytes = 8 * api.MaxFindingBytes

// lines reads JSON Lines in constant memory.
type lines struct {
	in     *bufio.Reader
	number int // of the line last read
}

// item returns the next line that is not blank, or [io.EOF]. All lines past the
// limit come as one fault.
func (l *lines) item() (item, error) {
	text, tooLong, err := l.next()
	var it item
	switch {
	case err != nil:
		return it, err
	case l.number > api.MaxFindingsBlobLines:
		it.fault = fmt.Errorf("is past the limit of %d lines", api.MaxFindingsBlobLines)
		for _, _, err = l.next(); err == nil; _, _, err = l.next() {
			it.further++
		}
		if !errors.Is(err, io.EOF) {
			return it, err
		}
	case tooLong:
		it.fault = fmt.Errorf("is past the limit of %d bytes", api.MaxFindingBytes)
	default:
		it.finding, err = document.FromJSON("finding", text)
		it.finding, it.kind = unwrap(it.finding)
		if worded, ok := errors.AsType[*api.Error](err); ok {
			it.fault = errors.New("cannot be stored: " + strings.ToValidUTF8(worded.Message, "?"))
		}
	}
	return it, nil
}

// unwrap returns the entry that a line of a blob holds, and its kind.
func unwrap(line bson.Raw) (bson.Raw, api.Kind) {
	for _, kind := range api.Kinds() {
		if entry, is := line.Lookup(kind.Line()).DocumentOK(); is && kind.Line() != "" {
			if members, _ := line.Elements(); len(members) == 1 { // It has been parsed.
				return entry, kind
			}
		}
	}
	return line, api.KindGeneral
}

// next returns the next line that is not blank. The text is good until the next
// call, and is not returned at all if the line is too long to hold.
func (l *lines) next() (text []byte, tooLong bool, err error) {
	for {
		text, err = l.in.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			tooLong = true
			continue
		}
		if err != nil && (!errors.Is(err, io.EOF) || len(text) == 0 && !tooLong) {
			return nil, false, err
		}
		l.number++
		if text = bytes.TrimSpace(document.Text(text)); tooLong || len(text) > 0 {
			return text, tooLong, nil
		}
	}
}
