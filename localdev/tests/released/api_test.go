package released

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/werkbank-dev/werkbank/localdev/rig/releasetest"
	"github.com/werkbank-dev/werkbank/localdev/rig/stacktest"
)

const (
	apidiffPackage = "golang.org/x/exp/cmd/apidiff"
	apidiffVersion = "v0.0.0-20261211212107-2c960c75c82f"
)

// userPackages is the directories under shared/ that users import.
var userPackages = []string{"api", "client", "runner", "sarif"}

var (
	// markdownCode matches a block of Go, any other block, or a span of code.
	markdownCode = regexp.MustCompile("(?s)```go\n(.*?)```|```.*?```|`([^`]+)`")

	qualifiedName = regexp.MustCompile(`\b([a-z]+\.)[A-Z]`)

	// changedName matches a line of apidiff's report, such as "- (*Client).Lease: removed".
	// It captures the last name, or the interface's if a method was added to one.
	changedName = regexp.MustCompile(`^- (?:(\w+)\.\w+: added|[^:]*?(\w+)[:,])`)
)

// shownNames returns every identifier in the code that a module's user docs and Example
// tests show. It does not resolve them, so a field that is shown counts on every type.
// A package that qualifies an exported name is there with its dot, as "api.".
func shownNames(t *testing.T, root string) map[string]bool {
	names := map[string]bool{}
	add := func(code string) {
		for _, qualified := range qualifiedName.FindAllStringSubmatch(code, -1) {
			names[qualified[1]] = true
		}
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile("", -1, len(code)), []byte(code), nil, 0)
		for _, kind, text := s.Scan(); kind != token.EOF; _, kind, text = s.Scan() {
			if kind == token.IDENT {
				names[text] = true
			}
		}
	}
	files := os.DirFS(root)
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md", "shared/*/example*_test.go"} {
		paths, err := fs.Glob(files, pattern)
		require.NoError(t, err)
		for _, path := range paths {
			text, err := fs.ReadFile(files, path)
			require.NoError(t, err)
			switch {
			case path == "docs/development.md" || path == "docs/architecture.md": // These are for contributors.
			case strings.HasSuffix(path, ".go"):
				add(string(text))
			default:
				for _, code := range markdownCode.FindAllStringSubmatch(string(text), -1) {
					add(code[1] + code[2])
				}
			}
		}
	}
	return names
}

// brokenNames compares a package in two copies of a module. It returns apidiff's line
// for each incompatible change to a name that the old copy shows to its users.
func brokenNames(t *testing.T, oldRoot, newRoot, pkg string) (broken []string) {
	apidiff := func(dir string, args ...string) string {
		cmd := exec.Command(stacktest.Tool(t, apidiffPackage, apidiffVersion), args...)
		// apidiff compiles the package. These are the programs' flags, so it can use their build cache.
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0",
			"GOFLAGS=-trimpath -buildvcs=false "+os.Getenv("GOFLAGS"))
		return stacktest.Run(t, cmd)
	}
	old, shown := filepath.Join(t.TempDir(), "old"), shownNames(t, oldRoot)
	apidiff(oldRoot, "-w", old, "./shared/"+pkg)
	for line := range strings.Lines(apidiff(newRoot, "-incompatible", old, "./shared/"+pkg)) {
		match := changedName.FindStringSubmatch(line)
		require.NotNil(t, match, "cannot read this line from apidiff: %s", line)
		if shown[pkg+"."] && shown[match[1]+match[2]] {
			broken = append(broken, line)
		}
	}
	return broken
}

func TestTheGoNamesThatTheLatestReleaseShowsStillHold(t *testing.T) {
	t.Parallel()
	release := releasetest.Latest().Source(t)
	require.Subset(t, shownNames(t, release), []string{"Retryable", "api.", "client.", "runner."})
	for _, pkg := range userPackages {
		assert.Empty(t, brokenNames(t, release, stacktest.Root(t), pkg), pkg)
	}
}

func TestABrokenGoAPIIsNoticed(t *testing.T) {
	t.Parallel()
	shown := fstest.MapFS{
		"docs/guide.md": {Data: []byte("Call `api.Renamed()`, not Prose.\n```go\nvar _ Iface = Signature()\n```\n" +
			"```sh\nShell\n```\nA `Struct` has a `Method`, and `Grown` is comparable.")},
		"docs/development.md":        {Data: []byte("`Internal`")},
		"shared/api/example_test.go": {Data: []byte("package api\n// Comment\nvar _ = Struct{Field: 1}")},
	}
	changes := []struct {
		name, old, changed string
		breaks             bool
	}{
		{"Renamed", "func Renamed() {}", "func Other() {}", true},
		{"Signature", "func Signature() {}", "func Signature(int) {}", true},
		{"Iface", "type Iface interface{ A() }", "type Iface interface{ A(); B() }", true},
		{"Field", "type Struct struct{ Field, Hidden int }", "type Struct struct{}", true},
		{"Hidden", "", "", false},
		{"Method", "func (*Struct) Method() {}", "", true},
		{"Grown", "type Grown struct{ A int }", "type Grown struct{ A int; B []int }", true},
		{"Prose", "func Prose() {}", "", false},
		{"Shell", "func Shell() {}", "", false},
		{"Internal", "func Internal() {}", "", false},
		{"Comment", "func Comment() {}", "", false},
	}
	old, changed := "package api", "package api"
	for _, c := range changes {
		old, changed = old+"\n"+c.old, changed+"\n"+c.changed
	}
	module := func(source string) string {
		root, files := t.TempDir(), maps.Clone(shown)
		files["go.mod"] = &fstest.MapFile{Data: []byte("module example.com/m\n")}
		files["shared/api/api.go"] = &fstest.MapFile{Data: []byte(source)}
		require.NoError(t, os.CopyFS(root, files))
		return root
	}

	broken := strings.Join(brokenNames(t, module(old), module(changed), "api"), "")

	for _, c := range changes {
		assert.Equal(t, c.breaks, strings.Contains(broken, c.name), "%s in:\n%s", c.name, broken)
	}
}
