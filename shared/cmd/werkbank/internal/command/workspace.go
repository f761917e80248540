package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/runner"
)

// What a job's directory holds.
const (
	jobFile   = "job.json"
	inputDir  = "inputs"
	sourceDir = "src" // empty, for the command to unpack into
	outputDir = "output"
)

// workspace is the directory of one attempt.
type workspace struct {
	path string // absolute and free of links, as a scanner would report it
}

func newWorkspace(parent string) (workspace, error) {
	if parent != "" {
		if err := os.MkdirAll(parent, 0o700); err != nil {
			return workspace{}, err
		}
	}
	path, err := os.MkdirTemp(parent, "werkbank-job-")
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	return workspace{path}, err
}

func (w workspace) join(names ...string) string {
	return filepath.Join(w.path, filepath.Join(names...))
}

// fill writes the job and downloads its inputs.
func (w workspace) fill(ctx context.Context, task *runner.Task) error {
	job, err := api.Marshal(task.Job)
	if err != nil {
		return err
	}
	if err := errors.Join(
		os.WriteFile(w.join(jobFile), append(job, '\n'), 0o600),
		os.Mkdir(w.join(inputDir), 0o700),
		os.Mkdir(w.join(sourceDir), 0o700),
		os.Mkdir(w.join(outputDir), 0o700),
	); err != nil {
		return runner.Retryable(err)
	}

	for _, name := range slices.Sorted(maps.Keys(task.Job.Inputs)) {
		if !meansBlob(task.Job.Inputs[name]) {
			continue
		}
		if !isFileName(name) {
			return fmt.Errorf("input %.300q cannot be the name of a file", name)
		}
		path := w.join(inputDir, name)
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("input %q has the same name as another, on this file system", name)
		}
		if err := task.Download(ctx, name, path); err != nil {
			return err
		}
	}
	return nil
}

// meansBlob reports whether an input has a "blob" member, even a wrong one.
// Other inputs are for the command to read in the job.
func meansBlob(input api.Input) bool {
	var members map[string]json.RawMessage
	return json.Unmarshal(input.Raw, &members) == nil && members["blob"] != nil
}

// isFileName reports whether name stays in its directory, and could not be
// taken for an option after a shell has expanded a *.
func isFileName(name string) bool {
	return filepath.IsLocal(name) && name != "." && name[0] != '-' && len(name) <= 255 &&
		!strings.ContainsAny(name, `/\`) && !strings.ContainsFunc(name, unicode.IsControl)
}

// remove deletes the directory, and what the command made read-only in it, as
// Go does its module cache.
func (w workspace) remove() error {
	if os.RemoveAll(w.path) == nil {
		return nil
	}
	root, err := os.OpenRoot(w.path)
	if err != nil {
		return err
	}
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = root.Chmod(name, 0o700) // RemoveAll reports what this could not mend
		}
		return nil
	})
	root.Close()
	return os.RemoveAll(w.path)
}
