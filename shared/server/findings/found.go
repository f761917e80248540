package findings

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/werkbank-dev/werkbank/shared/api"
)

// Found is what one scan found, as that scan rated it. It stays on the job's record,
// so the job can be judged on its own result whatever later scans do to the findings.
//
// It is a list of entries, the worst first. Each is a byte of flags, the length of a
// [key] as a varint, and that key. If the list was too long, it ends in a byte of flags
// alone: that of the first entry which was left out.
type Found []byte

// maxFoundBytes holds 50,000 findings, and fits in a record beside the largest result.
const maxFoundBytes = 750_000

// The flags. Their low bits are the rank plus one.
const (
	foundRank       = 1<<3 - 1
	foundSuppressed = 1 << 4
	foundKind       = 1<<3 | 1<<5
)

var foundKinds = map[api.Kind]byte{api.KindGeneral: 0, api.KindDAST: 1 << 3, api.KindTest: 1 << 5}

// FoundBy returns what the intakes of one result found.
func FoundBy(intakes ...*Intake) Found {
	type entry struct {
		flags byte
		id    key
	}
	var entries []entry
	for _, in := range intakes {
		for _, r := range in.reports {
			flags := byte(r.rank+1) | foundKinds[in.kind]
			if r.suppressed {
				flags |= foundSuppressed
			}
			if r.outcome != refused && r.outcome != flaked {
				entries = append(entries, entry{flags, r.id})
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.flags&^foundKind, b.flags&^foundKind) })

	found := Found{}
	for _, e := range entries {
		if found = append(found, e.flags); len(found)+len(e.id) > maxFoundBytes {
			break
		}
		found = append(binary.AppendUvarint(found, uint64(len(e.id))), e.id...)
	}
	return found
}

// rating is how a scan rated a finding.
type rating struct {
	rank       int
	suppressed bool
}

func (r rating) blocks(failOn api.Severity) bool { return !r.suppressed && r.rank <= failOn.Rank() }

// worseThan reports whether r could block a gate that other does not.
func (r rating) worseThan(other rating) bool {
	return !r.suppressed && (other.suppressed || r.rank < other.rank)
}

// read returns the ratings of the findings of a kind, and that of the worst which was left out.
func (f Found) read(kind api.Kind) (ratings map[key]rating, leftOut *rating) {
	ratings = map[key]rating{}
	for len(f) > 0 {
		flags := f[0]
		r := rating{rank: int(flags&foundRank) - 1, suppressed: flags&foundSuppressed != 0}
		size, n := binary.Uvarint(f[1:])
		if n <= 0 || size == 0 || size > uint64(len(f)-1-n) {
			return ratings, &r
		}
		if flags&foundKind == foundKinds[kind] {
			ratings[key(f[1+n:][:size])] = r
		}
		f = f[1+n:][size:]
	}
	return ratings, nil
}
