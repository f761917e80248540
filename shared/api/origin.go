package api

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"strconv"
	"strings"
	"unicode"
)

// Origin says where a job's source came from. Every field is optional. The service goes by it to
// tell a scan of the target's own branch from a proposal, such as a pull request.
type Origin struct {
	// Repository is the address of the repository's web page, without credentials.
	Repository string `json:"repository,omitzero"`
	// Forge says how to link to a line there. If it is empty, findings have no links.
	Forge Forge `json:"forge,omitzero"`
	// Directory is what was scanned, from the repository's root. Findings' paths start inside it.
	Directory string `json:"directory,omitzero"`

	Commit string `json:"commit,omitzero"` // in full, as lower-case hex
	Dirty  bool   `json:"dirty,omitzero"`  // what was scanned differs from that commit

	Branch        string `json:"branch,omitzero"` // of a pull request, the one that it comes from
	DefaultBranch string `json:"default_branch,omitzero"`
	Tag           string `json:"tag,omitzero"`
	PullRequest   int    `json:"pull_request,omitzero"`
	MergeQueue    bool   `json:"merge_queue,omitzero"` // Branch is a merge queue's

	// Ancestors are commits that Commit is known to descend from, nearest first.
	Ancestors []string `json:"ancestors,omitzero"`
	// LockFiles has the SHA-256, in hex, of each lock file, by its path from Directory.
	LockFiles map[string]string `json:"lock_files,omitzero"`
}

// What the name of a proposal starts with.
const (
	OfPullRequest = "pr/"
	OfMergeQueue  = "queue/"
	OfBranch      = "branch/"
	OfTag         = "tag/"
	OfCommit      = "commit/"
)

// ProposalName returns the name of the proposal that a scan from o is, or "", if its target follows this branch.
// The service also makes a proposal of a commit which that branch, or that proposal, has passed.
func (o Origin) ProposalName(followed string) string {
	switch {
	case o.MergeQueue:
		return OfMergeQueue + cmp.Or(o.Branch, o.Commit)
	case o.PullRequest > 0:
		return OfPullRequest + strconv.Itoa(o.PullRequest)
	case o.Tag != "":
		return OfTag + o.Tag
	case o.Branch == "" && o.Commit != "":
		return OfCommit + o.Commit
	case o.Branch != "" && o.Branch != followed:
		return OfBranch + o.Branch
	}
	return ""
}

// The limits of an [Origin]. Any other text of it may have [MaxNameBytes].
const (
	MaxRefBytes  = 500 // the name of a branch or a tag
	MaxAncestors = 200
	MaxLockFiles = 100
)

// Forge is a kind of host for repositories.
type Forge string

// The forges to which findings can link.
const (
	ForgeGitHub Forge = "github"
	ForgeGitLab Forge = "gitlab"
	ForgeGitea  Forge = "gitea"
)

// fileViews has what each forge puts between a repository's address and a commit, to show a file.
var fileViews = map[Forge]string{ForgeGitHub: "blob", ForgeGitLab: "-/blob", ForgeGitea: "src/commit"}

// Validate checks the origin as an enqueue does.
func (o Origin) Validate() error {
	const at = "job.scanned_from."
	switch {
	case len(o.Ancestors) > MaxAncestors || len(o.LockFiles) > MaxLockFiles:
		return Invalidf("job.scanned_from may list %d ancestors and %d lock files", MaxAncestors, MaxLockFiles)
	case o.PullRequest < 0:
		return Invalidf(at + "pull_request must be a positive number")
	case o.MergeQueue && o.Branch == "" && o.Commit == "":
		return Invalidf(at + "merge_queue needs a branch or a commit")
	case o.Commit != "" && !isCommit(o.Commit):
		return Invalidf(at + "commit " + mustBeCommit)
	case o.Directory != "" && !isInside(o.Directory):
		return Invalidf(at+"directory must be a path inside the repository, of at most %d bytes", MaxNameBytes)
	case o.Repository != "" && !isWebPage(o.Repository):
		return Invalidf(at+"repository must be an http or https URL of at most %d bytes, "+
			"without credentials, a query or a fragment", MaxNameBytes)
	}
	for i, commit := range o.Ancestors {
		if !isCommit(commit) {
			return Invalidf(at+"ancestors[%d] "+mustBeCommit, i)
		}
	}
	for name, sum := range o.LockFiles {
		if !isInside(name) || !isHex(sum, 64) {
			return Invalidf(at+"lock_files must have paths inside the directory, of at most %d bytes, "+
				"each with its SHA-256 as 64 lower-case hex digits", MaxNameBytes)
		}
	}
	return cmp.Or(
		oneOf(at+"forge", o.Forge, ForgeGitHub, ForgeGitLab, ForgeGitea),
		validateRef(at+"branch", o.Branch),
		validateRef(at+"default_branch", o.DefaultBranch),
		validateRef(at+"tag", o.Tag),
	)
}

const mustBeCommit = "must be a whole commit id: 40 or 64 lower-case hex digits"

func isCommit(id string) bool { return isHex(id, 40) || isHex(id, 64) }

func isHex(text string, digits int) bool {
	return len(text) == digits && strings.Trim(text, "0123456789abcdef") == ""
}

// isInside reports whether a path stays inside the directory that it starts from.
func isInside(name string) bool {
	return name != "" && len(name) <= MaxNameBytes && fs.ValidPath(path.Clean(name))
}

func isWebPage(address string) bool {
	u, err := url.Parse(address)
	return err == nil && len(address) <= MaxNameBytes && (u.Scheme == "http" || u.Scheme == "https") &&
		u.Host != "" && u.User == nil && !strings.ContainsAny(address, "?# ")
}

func validateRef(field, name string) error {
	if len(name) > MaxRefBytes || strings.ContainsFunc(name, unicode.IsControl) {
		return Invalidf("%s may have at most %d bytes, and no control character", field, MaxRefBytes)
	}
	return nil
}

// Link returns the address of a line of a scanned file, or of the whole file for the line 0. It is
// empty unless the origin shows which file of which commit that is.
func (o Origin) Link(file string, line int) string {
	view := fileViews[o.Forge]
	if view == "" || o.Dirty || o.Commit == "" || !isWebPage(o.Repository) || !isInside(file) {
		return ""
	}
	var link strings.Builder
	fmt.Fprintf(&link, "%s/%s/%s", strings.TrimRight(o.Repository, "/"), view, o.Commit)
	for name := range strings.SplitSeq(path.Join(o.Directory, file), "/") {
		link.WriteString("/" + url.PathEscape(name))
	}
	if line > 0 {
		fmt.Fprintf(&link, "#L%d", line)
	}
	return link.String()
}
