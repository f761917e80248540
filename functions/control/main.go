// Control is the Lambda function that serves applications and operators.
package main

import (
	"github.com/werkbank-dev/werkbank/shared/app"
	"github.com/werkbank-dev/werkbank/shared/app/forwarding"
	"github.com/werkbank-dev/werkbank/shared/handler"
)

func main() { app.Serve(forwarding.Events(handler.Control)) }
