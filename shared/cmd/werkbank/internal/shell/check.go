package shell

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/werkbank-dev/werkbank/shared/internal/joblog"
	"github.com/werkbank-dev/werkbank/shared/internal/mask"
)

const (
	// probeBytes is the size of the test file that a healthy work directory must have room for.
	probeBytes = 4 << 20

	// ampleBytes is the free space that is enough for any reasonable job. If a job fills
	// a disk that has this much free without it, the job is to blame and not the host.
	ampleBytes = 1 << 30
)

// Check serves as the runner's check of its host. It does what any job would: it makes a
// directory, writes to it and starts a command, which is the operator's own check if there
// is one. It also makes sure that the programs exist that a failed command may have lacked.
func (e *Executor) Check(ctx context.Context) error {
	removeAbandoned(e.config.WorkDir)
	dir, err := newWorkspace(e.config.WorkDir)
	if err != nil {
		return fmt.Errorf("the work directory is not usable: %w", err)
	}
	defer dir.remove() //nolint:errcheck // the next check removes what is left
	if err := dir.probe(); err != nil {
		return fmt.Errorf("the work directory is not usable: %w", err)
	}

	if size, free := capacity(dir.path); e.diskWasFull.Load() && free < min(ampleBytes, size/2) {
		return fmt.Errorf("a job ran out of room, and the work directory has only %d of %d MiB free",
			free>>20, size>>20)
	}
	e.diskWasFull.Store(false)

	if err := e.checkSuspects(ctx, dir); err != nil {
		return err
	}
	if e.config.Check == "" {
		return e.runCheck(ctx, dir, "exit 0")
	}
	if err := e.runCheck(ctx, dir, e.config.Check); err != nil {
		return fmt.Errorf("--check failed: %w", err)
	}
	return nil
}

// runCheck runs a command that belongs to no job, confined as a job's is. If it fails, the
// error has its last output. The command may also read the files in readable.
func (e *Executor) runCheck(ctx context.Context, dir workspace, command string, readable ...string) error {
	secrets := mask.Secrets{}.With(mask.InEnviron(e.Visible())...).With(e.config.Mask...)
	log := joblog.New(64<<10, secrets, e.config.Token)
	guard, err := startGuard(dir, e.config.KillAfter)
	if err != nil {
		return err
	}
	defer guard.stop()
	end, err := guard.run(ctx, e.launch(command, dir, "", e.environ, nil, readable...), log)
	if err != nil || end.Code == 0 && ctx.Err() == nil {
		return err
	}
	how := end.String()
	if ctx.Err() != nil {
		how = "took too long"
	}
	return e.commandError(end, how, log.Tail(tailBytes), 300)
}

// probe tests that a file can be written in the directory. The file's bytes are random, so
// that it takes up room even on a file system that compresses.
func (w workspace) probe() error {
	file, err := os.CreateTemp(w.path, "probe")
	if err != nil {
		return err
	}
	size, _ := capacity(w.path)
	_, err = io.CopyN(file, rand.Reader, min(probeBytes, size/4))
	return errors.Join(err, file.Close(), os.Remove(file.Name()))
}

func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
