// Werkbank-dev runs all of Werkbank on this machine: the real function binaries
// behind a gateway, with MongoDB, a blob store and the sweep's schedule.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// version is set by the linker.
var version = "unknown"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once, and its children with it.

	root := stackCommand()
	root.AddCommand(s3Command())
	if err := root.ExecuteContext(ctx); err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "werkbank-dev:", err)
		os.Exit(1)
	}
}
