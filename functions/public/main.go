// Public is the Lambda function that answers the health check and unknown routes.
package main

import (
	"github.com/werkbank-dev/werkbank/shared/app"
	"github.com/werkbank-dev/werkbank/shared/handler"
)

func main() { app.Serve(handler.Public) }
