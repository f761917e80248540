package findings

import (
	"fmt"
	"hash/maphash"
	"slices"
	"unique"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/document"
)

// match is the stored form of [api.Match].
type match struct {
	Subject  string   `bson:"subject"`
	Keys     []string `bson:"keys,omitempty"`
	Position string   `bson:"position,omitempty"`
	Aliases  []string `bson:"aliases,omitempty"`
}

// readMatch returns a finding's match, or nil. Findings are open, so a member of
// that name and another shape is the runner's own, and no fault.
func readMatch(doc bson.Raw) (*match, error) {
	if doc == nil {
		return nil, nil
	}
	fields := document.Read("", doc)
	m := &match{
		Subject: fields.String("subject"), Keys: fields.Strings("keys"), Position: fields.String("position"),
		Aliases: fields.Strings("aliases"),
	}
	tooLong := func(text string) bool { return len(text) > api.MaxMatchKeyBytes }
	switch {
	case fields.Err() != nil || m.Subject == "" || len(m.Keys) == 0 && m.Position == "":
		return nil, nil //nolint:nilerr // See above.
	case max(len(m.Keys), len(m.Aliases)) > api.MaxMatchKeys || tooLong(m.Subject) || tooLong(m.Position) ||
		slices.ContainsFunc(m.Keys, tooLong) || slices.ContainsFunc(m.Aliases, tooLong):
		return nil, fmt.Errorf("has a match past the limit of %d keys or aliases, or of %d bytes for a value",
			api.MaxMatchKeys, api.MaxMatchKeyBytes)
	}
	m.Keys = distinct(m.Keys)
	return m, nil
}

// clue is one piece of evidence that two findings are the same: the hash of their
// subject with a key or with their position, or the hash of an alias.
type clue uint64

var clueSeed = maphash.MakeSeed()

// matchClues is a finding's match in memory: the subject, and hashes of the rest. No position is zero.
// Findings may share one, so it is never changed.
type matchClues struct {
	subject  string
	keys     []clue
	position clue
	aliases  []clue
}

var noMatch = &matchClues{}

func (m *matchClues) sameMatch(other *matchClues) bool {
	return m.subject == other.subject && m.position == other.position &&
		slices.Equal(m.keys, other.keys) && slices.Equal(m.aliases, other.aliases)
}

func (t *traits) setMatch(m *match) {
	if m == nil {
		return
	}
	clueOf := func(key, position string) clue {
		return clue(maphash.Comparable(clueSeed, [3]string{m.Subject, key, position}))
	}
	t.matchClues = &matchClues{subject: m.Subject, keys: make([]clue, len(m.Keys))}
	for i, key := range m.Keys {
		t.keys[i] = clueOf(key, "")
	}
	if m.Position != "" {
		t.position = clueOf("", m.Position)
	}
	t.aliases = make([]clue, len(m.Aliases))
	for i, alias := range m.Aliases {
		t.aliases[i] = clue(maphash.String(clueSeed, alias))
	}
}

// clues returns the keys and the position together.
func (t *traits) clues() []clue {
	if t.position == 0 {
		return t.keys
	}
	return append(slices.Clip(t.keys), t.position)
}

// pairByAliases pairs what subjects have left over: findings whose file was moved, or whose
// code was reformatted or edited. Added is those of the newer side that have no partner, and
// gone those of the older side that the newer no longer has. It returns, for each of added,
// its partner or nil, and marks the partners as paired.
//
// Two findings of one scope are partners if they share an alias, and neither shares one with
// a third. So a verdict can safely pass from one to the other.
func pairByAliases(added []*traits, gone []*stored) []*stored {
	byScope := map[unique.Handle[Scope]][]int{}
	var scopes []unique.Handle[Scope]
	for i, t := range added {
		if byScope[t.scope] == nil {
			scopes = append(scopes, t.scope)
		}
		byScope[t.scope] = append(byScope[t.scope], i)
	}

	partners := make([]*stored, len(added))
	for _, scope := range scopes {
		free := freeFor(scope.Value(), gone)
		newer, older := holders{}, holders{}
		for _, i := range byScope[scope] {
			newer.add(i, added[i].aliases)
		}
		for j, f := range free {
			older.add(j, f.aliases)
		}
		for _, i := range byScope[scope] {
			if j := older.only(added[i].aliases); j >= 0 && newer.only(free[j].aliases) == i {
				partners[i], free[j].paired = free[j], true
			}
		}
	}
	return partners
}

// holders says of each clue which finding has it, by its index, or that several do.
type holders map[clue]int

const several = -1

func (h holders) add(finding int, clues []clue) {
	for _, c := range clues {
		if other, had := h[c]; had && other != finding {
			h[c] = several
		} else {
			h[c] = finding
		}
	}
}

// only returns the one finding that has any of the clues, or -1 if none or several do.
func (h holders) only(clues []clue) int {
	found := -1
	for _, c := range clues {
		if finding, had := h[c]; had {
			if finding == several || found >= 0 && found != finding {
				return -1
			}
			found = finding
		}
	}
	return found
}

// side is a finding that may be paired.
type side struct {
	clues  []clue
	favour bool // it wins a tie with one that is not favoured
}

// pairByClues returns, for each of left, the index of its partner in right, or -1.
// Two are partners if each shares more clues with the other than with any third.
// A clue that several of left have tells nothing. Of right's that tie, a favoured
// one wins, and then one with exactly the same clues.
func pairByClues(left, right []side) []int {
	owner := holders{}
	for i, l := range left {
		owner.add(i, l.clues)
	}

	ofLeft, ofRight := make([]contest, len(left)), make([]contest, len(right))
	for j, r := range right {
		shared := map[int]int{}
		for _, c := range r.clues {
			if i, ok := owner[c]; ok && i != several {
				shared[i]++
			}
		}
		for i, n := range shared {
			ofLeft[i].enter(j, n, r.favour, n == len(r.clues) && n == len(left[i].clues))
			ofRight[j].enter(i, n)
		}
	}

	partners := make([]int, len(left))
	for i := range left {
		if partners[i] = ofLeft[i].winner(); partners[i] >= 0 && ofRight[partners[i]].winner() != i {
			partners[i] = -1
		}
	}
	return partners
}

// contest finds the one entrant with the best score.
type contest struct {
	best, score int
	tied        bool
}

// enter scores an entrant by its clues, and then by each tie-break in turn.
func (c *contest) enter(entrant, clues int, tieBreaks ...bool) {
	score := clues
	for _, wins := range tieBreaks {
		if score *= 2; wins {
			score++
		}
	}
	if score >= c.score {
		*c = contest{entrant, score, score == c.score}
	}
}

// winner is -1 if there was no entrant, or a tie.
func (c *contest) winner() int {
	if c.score == 0 || c.tied {
		return -1
	}
	return c.best
}
