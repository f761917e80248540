// Sweep is the Lambda function that recovers the work of dead runners, every minute.
package main

import (
	"github.com/werkbank-dev/werkbank/shared/app"
	"github.com/werkbank-dev/werkbank/shared/app/forwarding"
	"github.com/werkbank-dev/werkbank/shared/handler"
)

func main() { app.Serve(forwarding.Events(handler.Sweep)) }
