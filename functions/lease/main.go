// Lease is the Lambda function that hands a runner its next job.
package main

import (
	"github.com/werkbank-dev/werkbank/shared/app"
	"github.com/werkbank-dev/werkbank/shared/handler"
)

func main() { app.Serve(handler.Lease) }
