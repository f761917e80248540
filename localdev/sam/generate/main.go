// Generate writes the SAM template to the current directory.
package main

import (
	"log"
	"os"

	"github.com/werkbank-dev/werkbank/localdev/sam"
)

func main() {
	template, err := sam.Template()
	if err == nil {
		err = os.WriteFile("template.yaml", template, 0o644) //nolint:gosec // A source file, for all to read.
	}
	if err != nil {
		log.Fatal(err)
	}
}
