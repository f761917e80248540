// Heartbeat is the Lambda function that renews a runner's lease.
package main

import (
	"github.com/werkbank-dev/werkbank/shared/app"
	"github.com/werkbank-dev/werkbank/shared/handler"
)

func main() { app.Serve(handler.Heartbeat) }
