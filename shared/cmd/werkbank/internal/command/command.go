// Package command does a job by running the shell command that the operator
// gave for its type. Nothing from a job ever becomes part of a command line: the
// command finds the job and its inputs in a fresh directory.
package command

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/runner"
)

const (
	// AnyType is the type whose command takes the jobs that no other does.
	AnyType = "*"

	// exitTryAgain is EX_TEMPFAIL of sysexits.h.
	exitTryAgain = 75
)

// Config is what the operator decides.
type Config struct {
	Commands  map[string]string // by job type
	WorkDir   string            // holds the jobs' directories; empty for the system's temporary one
	Environ   []string          // the runner's own environment
	Token     string            // kept from the commands
	KillAfter time.Duration     // from SIGTERM to SIGKILL
}

// Executor runs commands.
type Executor struct{ config Config }

// New returns an executor. Where the system allows, it also closes this
// process's memory and environment to the other processes of its user.
func New(config Config) (*Executor, error) {
	if err := hideProcess(); err != nil {
		return nil, fmt.Errorf("making the runner non-dumpable: %w", err)
	}
	// Better to stop now than to fail every job in the queue.
	probe, err := newWorkspace(config.WorkDir)
	if err != nil {
		return nil, fmt.Errorf("the work directory is not usable: %w", err)
	}
	config.Environ = withoutToken(config.Environ, config.Token)
	config.Commands = maps.Clone(config.Commands)
	for jobType, command := range config.Commands {
		config.Commands[jobType] = anchor(command)
	}
	return &Executor{config}, probe.remove()
}

// withoutToken drops Werkbank's token variables, and any other that holds token.
func withoutToken(environ []string, token string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		if name = strings.ToUpper(name); strings.HasPrefix(name, "WERKBANK_") && strings.HasSuffix(name, "_TOKEN") {
			return true
		}
		// A short token, as in a test, may be part of any value by chance.
		return token != "" && value == token || len(token) >= 16 && strings.Contains(value, token)
	})
}

// anchor lets "./scan.sh" mean the script in the runner's directory, though the
// command runs in the job's.
func anchor(command string) string {
	command = strings.TrimSpace(command)
	program := command
	if end := strings.IndexAny(command, " \t\r\n;&|<>"); end >= 0 {
		program = command[:end]
	}
	if _, err := os.Stat(program); err != nil || !strings.Contains(program, "/") || filepath.IsAbs(program) {
		return command
	}
	path, err := filepath.Abs(program)
	if err != nil {
		return command
	}
	return quote(path) + command[len(program):]
}

// Run is a [runner.Func].
func (e *Executor) Run(ctx context.Context, task *runner.Task) (api.Result, error) {
	command, ok := e.config.Commands[task.Job.Type]
	if !ok {
		command, ok = e.config.Commands[AnyType]
	}
	if !ok {
		return api.Result{}, fmt.Errorf("this runner has no command for type %.100q, only for %q",
			task.Job.Type, slices.Sorted(maps.Keys(e.config.Commands)))
	}

	dir, err := newWorkspace(e.config.WorkDir)
	if err != nil {
		return api.Result{}, runner.Retryable(err)
	}
	defer func() {
		if err := dir.remove(); err != nil {
			task.Log.Warn("the job's directory could not be removed", "error", err)
		}
	}()
	if err := dir.fill(ctx, task); err != nil {
		return api.Result{}, err
	}

	var log tail
	cmd := shell(command)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir.path, &log, &log
	cmd.Env = append(slices.Clone(e.config.Environ),
		"PWD="+dir.path,
		"WERKBANK_JOB_FILE="+dir.join(jobFile),
		"WERKBANK_INPUT_DIR="+dir.join(inputDir),
		"WERKBANK_OUTPUT_DIR="+dir.join(outputDir),
		"WERKBANK_JOB_ID="+task.Job.ID,
		"WERKBANK_TENANT="+task.Tenant,
		"WERKBANK_ATTEMPT="+strconv.Itoa(task.Attempt),
	)
	cmd.WaitDelay = time.Second // for a background process that still holds the log open
	err = runGroup(ctx, cmd, e.config.KillAfter)
	if cmd.ProcessState == nil {
		return api.Result{}, runner.Retryable(fmt.Errorf("starting the command: %w", err))
	}
	if cause := context.Cause(ctx); errors.Is(cause, runner.ErrStopped) || errors.Is(cause, runner.ErrLeaseLost) {
		return api.Result{}, cause // no result will be reported
	}

	// Whatever a command found counts, even if it then failed.
	scanned, outputErr := dir.collect(task)
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return api.Result{Scanned: scanned}, outputErr
	}
	return failure(cmd.ProcessState, &log, outputErr)
}

// failure describes a command that did not exit with zero.
func failure(state *os.ProcessState, log *tail, outputErr error) (api.Result, error) {
	code, how := exitOf(state)
	details, err := api.Marshal(struct {
		ExitCode int    `json:"exit_code"`
		LogTail  string `json:"log_tail"`
	}{code, log.last(tailBytes)})
	if err != nil {
		return api.Result{}, err
	}

	// The history keeps the first KiB of an error, and the last lines say the most.
	err = errors.New(strings.TrimSpace("the command " + how + "\n" + log.last(900)))
	if code == exitTryAgain {
		err = runner.Retryable(err)
	}
	return api.Result{Raw: details}, errors.Join(err, outputErr)
}
