// Transfer is the Lambda function that gives a runner the URLs of its job's blobs.
package main

import (
	"github.com/werkbank-dev/werkbank/shared/app"
	"github.com/werkbank-dev/werkbank/shared/handler"
)

func main() { app.Serve(handler.Transfer) }
