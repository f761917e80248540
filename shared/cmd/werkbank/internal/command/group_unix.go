//go:build unix

package command

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// shell returns a command that first waits for a line on its standard input, which
// runGroup sends once the guard stands.
func shell(command string) *exec.Cmd {
	return exec.Command("/bin/sh", "-c", `read -r _ && exec /bin/sh -c "$1" </dev/null`, "werkbank-job", command)
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// runGroup runs cmd in a process group of its own, and leaves none of that
// group behind. When ctx ends the group gets SIGTERM, and killAfter to exit.
func runGroup(ctx context.Context, cmd *exec.Cmd, killAfter time.Duration) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	gate, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	signal := func(sig syscall.Signal) bool { return syscall.Kill(-cmd.Process.Pid, sig) == nil }
	defer guard(cmd.Process.Pid, cmd.Dir)()
	defer signal(syscall.SIGKILL)
	fmt.Fprintln(gate) // if the shell is gone, Wait says why

	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	select {
	case err := <-exited:
		return err
	case <-ctx.Done():
	}

	// The shell dies at once; it is its children that may need the time.
	signal(syscall.SIGTERM)
	for deadline := time.Now().Add(killAfter); signal(0) && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	signal(syscall.SIGKILL)
	_ = cmd.Process.Kill() // in case it has left its group
	return <-exited
}

// guard starts a shell that ends a process group and removes its directory if
// the runner dies, even by SIGKILL: it waits on a pipe that only the runner holds.
// Without it a scan would go on beside the job's next attempt.
func guard(group int, dir string) (dismiss func()) {
	cmd := exec.Command("/bin/sh", "-c", `read -r _; kill -s KILL -- "-$1"; rm -rf -- "$2"`, "werkbank-guard", strconv.Itoa(group), dir)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of the reach of Ctrl-C
	if _, err := cmd.StdinPipe(); err != nil || cmd.Start() != nil {
		return func() {} // the job can do without
	}
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}

// exitOf returns an exit code as a shell would give it, and the same in words.
func exitOf(state *os.ProcessState) (int, string) {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), fmt.Sprintf("was ended by signal %d (%v)", status.Signal(), status.Signal())
	}
	return state.ExitCode(), fmt.Sprintf("ended with exit code %d", state.ExitCode())
}
