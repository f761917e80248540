// Authorizer is the Lambda function that checks bearer tokens for API Gateway.
package main

import (
	"github.com/werkbank-dev/werkbank/shared/app"
	"github.com/werkbank-dev/werkbank/shared/handler"
)

func main() { app.Serve(handler.Authorizer) }
