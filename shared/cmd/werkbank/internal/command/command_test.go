package command

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Commands themselves are tested through the program, against the real service.

func TestWithoutToken(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef"
	assert.Equal(t, []string{"WERKBANK_URL=u", "SONAR_TOKEN=s"}, withoutToken([]string{
		"WERKBANK_URL=u", "WERKBANK_TOKEN= " + token, "WERKBANK_ADMIN_TOKEN=a", "HEADER=Bearer " + token, "SONAR_TOKEN=s",
	}, token))
	assert.Equal(t, []string{"PATH=/bin"}, withoutToken([]string{"PATH=/bin", "COPY=bin"}, "bin"))
}

func TestAnchor(t *testing.T) {
	t.Parallel()
	here, err := filepath.Abs("tail.go")
	require.NoError(t, err)
	for _, rest := range []string{"", " -v", "\ntrue", "\t-v", "; true", "&&true", ">output/a.sarif"} {
		assert.Equal(t, quote(here)+rest, anchor(" ./tail.go"+rest))
	}
	for _, command := range []string{"tail.go", "./inputs/program", here} {
		assert.Equal(t, command, anchor(command))
	}
}

func TestIsFileName(t *testing.T) {
	t.Parallel()
	assert.True(t, isFileName("firmware v2 (größer).bin"))
	for _, name := range []string{"", ".", "..", "../job.json", "a/b", `a\b`, "/etc/passwd", "-rf", "a\nb", "a\x00", strings.Repeat("x", 256)} {
		assert.False(t, isFileName(name), name)
	}
}

func TestTailStaysSmall(t *testing.T) {
	t.Parallel()
	var log tail
	for i := range 100_000 {
		fmt.Fprintln(&log, "line", i)
	}
	assert.Less(t, cap(log.buf), 8*tailBytes)
	assert.Equal(t, "line 99998\nline 99999", log.last(25))
	assert.Greater(t, len(log.last(tailBytes)), tailBytes-20)
}

func TestRemoveTakesReadOnlyDirectoriesToo(t *testing.T) {
	t.Parallel()
	dir, err := newWorkspace(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(dir.join("cache", "module"), 0o700))
	require.NoError(t, os.Chmod(dir.join("cache"), 0o400))
	require.NoError(t, dir.remove())
	assert.NoDirExists(t, dir.path)
}
