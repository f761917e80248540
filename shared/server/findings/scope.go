package findings

import (
	"path"
	"slices"
	"time"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
)

// Scope is what a scan looks for: the work of one scanner, in one type of job, in one
// category. A scan matches and closes only the findings of its own scopes.
//
// A part that is not known fits any. The type is not known of a stored finding whose
// job is gone, and the category is not known unless a result gives its coverage.
type Scope struct {
	Scanner     string `bson:"scanner"`
	Type        string `bson:"type,omitempty"`
	Category    string `bson:"category,omitempty"`
	HasType     bool   `bson:"has_type,omitempty"`
	HasCategory bool   `bson:"has_category,omitempty"`
}

// Fits reports whether the two could be the same scope.
func (s Scope) Fits(other Scope) bool {
	return s.Scanner == other.Scanner &&
		(s.Type == other.Type || !s.HasType || !other.HasType) &&
		(s.Category == other.Category || !s.HasCategory || !other.HasCategory)
}

// Sighting is one look at a target: an attempt of a job that has ended.
type Sighting struct {
	JobID   string       `bson:"job_id,omitempty"`
	EndedAt time.Time    `bson:"ended_at,omitempty"`
	Commit  string       `bson:"commit,omitempty"` // not kept on a finding
	Order   record.Order `bson:",inline"`
}

// IsZero reports whether there was no such look.
func (s Sighting) IsZero() bool { return s.JobID == "" }

// Scan is the attempt whose findings are being stored.
type Scan struct {
	Sighting
	TargetID, Type, AttemptID string

	// Coverage is what the result says that it looked at. Excluded is what its job
	// left out on purpose.
	Coverage []Coverage
	Excluded api.Paths
	// Categorised has the scanners whose runs the result lists, even if its job failed. A
	// finding of theirs that names no category is known to be of the run that has none.
	Categorised map[string]bool

	// HasTests is true if the result reports tests. They ran on Bench, and Inputs is a digest of the job's.
	HasTests bool
	Bench    record.Bench
	Inputs   string
	// Witnesses is set if the findings are to be stored, and not only compared.
	Witnesses Witnesses

	Origin api.Origin
	// Rescan says that the job has the source of an earlier scan: see [record.Rescan].
	// Behind says that a scan of newer source had ended by then, without being complete.
	Rescan, Behind bool
	// Untouched has the lock files that a proposal has left as they were.
	Untouched map[string]bool
	// Additions is set if only those are to be stored. TargetID is then the proposal's id.
	Additions *Additions

	// Past is what the target's row knows of its scopes, before this scan.
	Past Past
	// Fence is the number of this turn at the target. See [Store.Fence].
	Fence int64
}

// Coverage is an [api.Coverage] with its scope.
type Coverage struct {
	Scope  Scope
	Unread []string
	Failed bool
}

// ScopeState is what a target's row keeps of one scope. With it, a rescan need not
// write the findings that it sees again: each is marked as "current", which means that
// it was last seen by its scope's Last scan, whichever that is by now.
type ScopeState struct {
	Scope Scope `bson:",inline"`
	// Last is the latest scan that reported or covered anything in the scope.
	Last Sighting `bson:"last,omitempty"`
	// Whole is the latest scan that covered the scope and could close findings.
	// If it left paths out on purpose, it is Partial.
	Whole   Sighting `bson:",inline"`
	Partial bool     `bson:"partial,omitempty"`
	// Rivals are the other such scans that left nothing out, and that none of them follows:
	// for example one that was due before Whole, but began after it.
	Rivals []Sighting `bson:"rivals,omitempty"`

	// For the gate: the first scan that claimed to cover the scope, and the latest
	// such scan if that was not complete, or lacked the scope's category.
	Since  Sighting `bson:"since,omitempty"`
	Broken Sighting `bson:"broken,omitempty"`
}

// maxRivals bounds a row's size. Without one of them, a finding stays open until the next scan.
const maxRivals = 16

// unlimited returns the scans that covered the whole scope and left no path out.
func (s *ScopeState) unlimited() []Sighting {
	if s.Whole.IsZero() || s.Partial {
		return slices.Clone(s.Rivals)
	}
	return append([]Sighting{s.Whole}, s.Rivals...)
}

// NoteWhole records a scan that has covered the scope and could close findings.
func (s *ScopeState) NoteWhole(scan *Scan) {
	known, partial := s.unlimited(), len(scan.Excluded) > 0
	if !partial && !slices.Contains(known, scan.Sighting) {
		known = append([]Sighting{scan.Sighting}, known...)
	}
	if scan.Order.CompareDue(s.Whole.Order) >= 0 {
		s.Whole, s.Partial = scan.Sighting, partial
	}
	s.Rivals = nil
	for _, rival := range known {
		follows := func(other Sighting) bool { return other.Order.Follows(rival.Order) }
		if rival != s.Whole && !slices.ContainsFunc(known, follows) && len(s.Rivals) < maxRivals {
			s.Rivals = append(s.Rivals, rival)
		}
	}
}

// Past is the states of a target's scopes.
type Past []ScopeState

// Last returns the latest scan of a scope, which is zero if it has had none.
func (p Past) Last(scope Scope) Sighting {
	for i := range p {
		if p[i].Scope == scope {
			return p[i].Last
		}
	}
	return Sighting{}
}

// overruledBy returns a scan that follows s and has covered all of a scope, if there is
// one. Whatever s reports there, and that scan did not, has been fixed since.
func (s *Scan) overruledBy(scope Scope) (later Sighting, overruled bool) {
	for i := range s.Past {
		// A run of one category says nothing of a finding whose category is not known.
		p := &s.Past[i]
		covers := p.Scope.HasType && p.Scope.Fits(scope) && (scope.HasCategory || !p.Scope.HasCategory)
		for _, whole := range p.unlimited() {
			if covers && whole.Order.Follows(s.Order) {
				return whole, true
			}
		}
		// A rescan yields to newer source even if that scan left paths out, since the next rescan will too.
		if s.Rescan && covers && p.Whole.Order.Follows(s.Order) {
			return p.Whole, true
		}
	}
	return Sighting{}, false
}

// Advance returns the scan's Past with s as the Last scan of those of these scopes in
// which it is no earlier than the one before. A target has room for [api.MaxScopes].
func (s *Scan) Advance(scopes []Scope) Past {
	next := slices.Clone(s.Past)
	for _, scope := range scopes {
		i := slices.IndexFunc(next, func(p ScopeState) bool { return p.Scope == scope })
		if i < 0 && len(next) < api.MaxScopes {
			i, next = len(next), append(next, ScopeState{Scope: scope})
		}
		if i >= 0 && s.Order.NoEarlier(next[i].Last.Order) {
			next[i].Last = s.Sighting
		}
	}
	return next
}

// closes reports whether s shows that an open finding which it lacks has been fixed.
func (s *Scan) closes(f *stored) bool { return f.sought && s.Order.Follows(f.seen.Value().Order) }

// seeks reports whether s looked where it would have found a finding of this scope and file.
func (s *Scan) seeks(scope Scope, file string) bool {
	looked := false
	for _, c := range s.Coverage {
		if !c.Scope.Fits(scope) {
			continue
		}
		// A finding whose category is not known may belong to any run that fits it.
		if c.Failed || slices.Contains(c.Unread, path.Clean(file)) {
			return false
		}
		looked = true
	}
	return looked && !s.Excluded.Match(file)
}
