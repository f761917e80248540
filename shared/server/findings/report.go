package findings

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"strconv"
	"unique"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/document"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
)

// traits is what a reported finding and a stored one are compared by. A scan has
// hundreds of thousands in memory at once, so what they have in common is shared and not copied.
type traits struct {
	scope       unique.Handle[Scope]
	fingerprint string
	digest      string // of all its own fields
	line        int64
	rating
	*matchClues // never nil
}

// traitsOf reads a finding's traits, but for its digest and its match.
func traitsOf(finding *document.Fields, scope Scope) traits {
	return traits{
		scope:       unique.Make(scope),
		matchClues:  noMatch,
		fingerprint: finding.String("fingerprint"),
		line:        finding.Int("line_number"),
		rating:      rating{RankOf(finding), finding.Bool("suppressed")},
	}
}

// RankOf reads a finding's severity, which may be a word or a score.
func RankOf(finding *document.Fields) int {
	if score, isNumber := finding.Number("severity"); isNumber {
		return api.Severity(strconv.FormatFloat(score, 'f', -1, 64)).Rank()
	}
	return api.Severity(finding.String("severity")).Rank()
}

// report is one finding of a result. It does not hold the finding's fields, since a
// result may have hundreds of thousands.
type report struct {
	traits
	place   int // among all of the result's entries
	id      key // that it is stored under
	partner *stored
	outcome outcome
	write   bool // its fields are to be written

	linked    bool // the scan has a link to its line
	inherited bool // it is in one of the scan's untouched lock files
}

// outcome is what a scan made of a report.
type outcome string

const (
	added    outcome = "new"
	seen     outcome = "seen"
	worsened outcome = "worsened" // seen, and now more severe or no longer suppressed
	reopened outcome = "reopened"
	refused  outcome = "refused" // by the database

	// Only for tests. Neither is counted in a summary.
	flaked   outcome = "flaked"   // it passed when it was run again, so its finding starts as fixed
	unproven outcome = "unproven" // see [Intake.unproven]
)

// check returns the report of a finding, or why it cannot be stored. The error reads
// on from the finding's name.
func (in *Intake) check(place int, finding bson.Raw) (*report, error) {
	if size, over := document.CheckSize(finding, api.MaxFindingBytes); over {
		return nil, fmt.Errorf("is %d bytes; the limit is %d bytes", size, api.MaxFindingBytes)
	}
	fields := document.Read("", finding).Indexed()
	switch fingerprint := fields.String("fingerprint"); {
	case fields.Err() != nil:
		return nil, errors.New("has a fingerprint that is not a string")
	case len(fingerprint) > api.MaxNameBytes:
		return nil, fmt.Errorf("has a fingerprint of %d bytes; the limit is %d bytes", len(fingerprint),
			api.MaxNameBytes)
	case fingerprint == "" && in.kind != api.KindDAST:
		return nil, errors.New("has no fingerprint")
	}
	scanner, category := fields.String("scanner"), fields.String("scan_category")
	if max(len(scanner), len(category)) > api.MaxNameBytes {
		return nil, fmt.Errorf("has a scanner or a scan_category past the limit of %d bytes", api.MaxNameBytes)
	}
	scope := Scope{Scanner: scanner, Type: in.scan.Type, HasType: true, Category: category}
	// A test has no category: one finding stands for it on every bench.
	scope.HasCategory = in.tests == nil && (category != "" || in.scan.Categorised[scanner])
	r := &report{traits: traitsOf(fields, scope), place: place}
	file := fields.String("file_path")
	r.linked, r.inherited = in.scan.Origin.Link(file, 0) != "", in.scan.Untouched[path.Clean(file)]
	content := ownFields(finding, in.scan.TargetID)
	if mark := in.scan.Additions.markOf(r); mark != nil {
		content = fmt.Append(content, *mark) // So a change of the mark is written too.
	}
	sum := sha256.Sum256(content)
	r.digest = hex.EncodeToString(sum[:12])

	if r.fingerprint == "" {
		r.id = hashKey(in.scan.TargetID, in.scan.JobID, string(document.Canonical(finding)))
		return r, nil
	}
	r.id = in.idOf(in.scan.TargetID, r.fingerprint)
	m, err := readMatch(fields.Document("match"))
	r.setMatch(m)
	return r, err
}

// idOf returns the id of a new finding. It includes the kind, so that an id names one finding of any kind.
func (s *Store) idOf(target, fingerprint string) key {
	if s.kind == api.KindGeneral {
		return hashKey(target, fingerprint)
	}
	return hashKey(target, fingerprint, string(s.kind))
}

// ownFields returns a reported finding as it is stored, but for its _id and tracking.
func ownFields(finding bson.Raw, target string) bson.Raw {
	own := document.Without(record.WithoutSecret(finding), "_id", "tracking")
	return document.WithString(own, "target_id", target)
}
