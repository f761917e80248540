// Werkbank is the command line of the Werkbank job queue: it enqueues jobs, runs
// them, and reads their findings. See docs/cli.md, or run it with --help.
package main

import (
	"context"
	"os"

	"github.com/werkbank-dev/werkbank/shared/cmd/werkbank/internal/cli"
)

// version is set by the linker.
var version = "devel"

func main() {
	os.Exit(cli.Run(context.Background(), cli.Process{
		Version: version,
		Args:    os.Args[1:],
		Environ: os.Environ(),
		Stdin:   os.Stdin,
		Stdout:  os.Stdout,
		Stderr:  os.Stderr,
	}))
}
