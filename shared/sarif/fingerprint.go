package sarif

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Stored findings, and their triage, are found again by what this file
// computes. A change to it closes them all and opens them anew.

type digest = [sha256.Size]byte

// hash digests parts in such a way that their boundaries count.
func hash(parts ...string) digest {
	var data []byte
	for _, part := range parts {
		data = append(binary.AppendUvarint(data, uint64(len(part))), part...)
	}
	return sha256.Sum256(data)
}

// evidenceOf digests a result's own fingerprints and its snippet, or returns
// zero if it has neither. The fingerprints alone will not do: some tools give
// one to several results, or the same placeholder to all.
func evidenceOf(res *result, snippet string) digest {
	var parts []string
	for _, prints := range []map[string]any{res.Fingerprints, res.PartialFingerprints} {
		for _, name := range slices.Sorted(maps.Keys(prints)) {
			if value := prints[name]; value != nil && value != "" {
				parts = append(parts, name, fmt.Sprint(value))
			}
		}
	}
	snippet = fold(unnumbered(snippet))
	if len(parts) == 0 && snippet == "" {
		return digest{}
	}
	return hash(append(parts, snippet)...)
}

var lineLabel = regexp.MustCompile(`^\s*(\d+):(?:\s|$)`)

// unnumbered takes the line numbers out of a snippet that has them, as gosec's
// may: "68: if err != nil {\n69: ...".
func unnumbered(snippet string) string {
	var code strings.Builder
	next := -1
	for line := range strings.Lines(strings.TrimSpace(snippet)) {
		label := lineLabel.FindStringSubmatch(line)
		if label == nil {
			return snippet
		}
		n, err := strconv.Atoi(label[1])
		if err != nil || next >= 0 && n != next {
			return snippet
		}
		next = n + 1
		code.WriteString(line[len(label[0]):])
	}
	return code.String()
}

func fold(text string) string { return strings.Join(strings.Fields(text), " ") }

// identify digests what makes the entry the same flaw from one scan to the next.
func (e *entry) identify(evidence digest, roots []string) digest {
	if evidence != (digest{}) {
		return hash(e.scanner, e.ruleID, e.path, "evidence", string(evidence[:]))
	}
	return hash(e.scanner, e.ruleID, e.path, "message", e.placeless(roots))
}

var (
	lineMention = regexp.MustCompile(`(?i)\b(lines?):? ?\d+(?: ?[-–] ?\d+)?`)
	position    = regexp.MustCompile(`^(?::\d+)+`)
)

// placeless returns the message without what it says of the scanned root and of
// line numbers: "line 12", "main.go:12:5".
func (e *entry) placeless(roots []string) string {
	text := lineMention.ReplaceAllString(fold(e.message), "$1")
	for _, root := range roots {
		text = strings.ReplaceAll(text, root+"/", "")
	}
	if e.path == "" || isURL(e.path) {
		return text
	}
	parts := strings.SplitAfter(text, path.Base(e.path))
	for i := 1; i < len(parts); i++ {
		parts[i] = position.ReplaceAllString(parts[i], "")
	}
	return strings.Join(parts, "")
}

// numberTies tells apart the entries that share an identity, by their order in
// the file that was scanned.
func numberTies(entries []*entry) {
	sorted := slices.Clone(entries)
	slices.SortStableFunc(sorted, func(a, b *entry) int {
		if c := bytes.Compare(a.identity[:], b.identity[:]); c != 0 {
			return c
		}
		return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(a.column, b.column), cmp.Compare(a.message, b.message))
	})
	for i, e := range sorted {
		e.occurrence = 0
		if i > 0 && sorted[i-1].identity == e.identity {
			e.occurrence = sorted[i-1].occurrence + 1
		}
	}
}

// fingerprint leaves the first occurrence unnumbered, so that a finding keeps
// its fingerprint when a twin appears below it.
func (e *entry) fingerprint() string {
	sum := hex.EncodeToString(e.identity[:16])
	if e.occurrence == 0 {
		return sum
	}
	return sum + ":" + strconv.Itoa(e.occurrence+1)
}
