// Package clip shortens text to a limit in bytes.
package clip

import "strings"

// To returns text if it has at most limit bytes, and otherwise as many of its whole characters as fit.
func To(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "")
}
