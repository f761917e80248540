package joblog_test

import (
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/werkbank-dev/werkbank/shared/internal/joblog"
	"github.com/werkbank-dev/werkbank/shared/internal/mask"
)

const limit = 128 << 10

func TestALogKeepsItsHeadAndItsTail(t *testing.T) {
	t.Parallel()
	var numbers []byte
	for i := range 100_000 {
		numbers = fmt.Appendln(numbers, i)
	}
	for _, size := range []int{0, 1, limit / 2, limit - 1, limit, limit + 1, 3*limit + 77} {
		text, log := numbers[:size], joblog.New(limit, mask.Secrets{}, func() string { return "" })
		for piece := range slices.Chunk(text, 40_001) {
			_, _ = log.Write(piece)
		}
		offset, newest := log.Since(0, 1000)
		assert.EqualValues(t, max(size-1000, 0), offset)
		assert.Equal(t, string(text[offset:]), string(newest))

		kept := log.Kept()
		content, err := io.ReadAll(kept)
		require.NoError(t, err)
		assert.Len(t, content, min(size, limit)+len(kept.Gap.Marker))
		assert.Equal(t, size > limit, kept.Gap.Marker != "")
		head, tail := text[:kept.Gap.At], text[kept.Gap.At+kept.Gap.Bytes:]
		assert.Equal(t, string(head)+kept.Gap.Marker+string(tail), string(content), size)
	}
}

func TestALogIsMaskedAsTheTokenChanges(t *testing.T) {
	t.Parallel()
	token := "first"
	log := joblog.New(limit, mask.Secrets{}.With("hunter2"), func() string { return token })
	token = "second"
	fmt.Fprint(log, "first second hun")
	fmt.Fprint(log, "ter2 hunt")

	offset, text := log.Since(9, 1000)
	assert.Equal(t, []any{int64(9), "[masked] [masked] "}, []any{offset, string(text)})
	assert.Equal(t, "] hunt", string(log.Tail(6)))
	log.Close()
	fmt.Fprint(log, "er2")
	assert.Equal(t, "] hunt", string(log.Tail(6)))
	assert.Equal(t, "a [masked]", log.Mask("a second"))
}
