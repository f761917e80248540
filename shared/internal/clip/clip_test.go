package clip_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/werkbank-dev/werkbank/shared/internal/clip"
)

func TestNoCharacterIsSplit(t *testing.T) {
	for limit, want := range []string{"", "a", "a", "aä", "aä", "aä", "aä€", "aä€"} {
		assert.Equal(t, want, clip.To("aä€", limit), "at %d bytes", limit)
	}
}
