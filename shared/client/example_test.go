package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/client"
)

// Upload some source code, and enqueue a scan of it.
func Example() {
	ctx := context.Background()
	c, err := client.New(os.Getenv("WERKBANK_URL"), os.Getenv("WERKBANK_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	archive, err := os.Open("shop.tar.gz")
	if err != nil {
		log.Fatal(err)
	}
	source, err := c.UploadBlob(ctx, "acme", archive)
	archive.Close()
	if err != nil {
		log.Fatal(err)
	}

	_, err = c.Enqueue(ctx, "acme", api.EnqueueRequest{Job: api.Job{
		ID: "scan-1", Type: "gosec", TargetID: "shop", Executor: "shell",
		Inputs: map[string]api.Input{"source": {Blob: source}},
	}})
	switch {
	case errors.Is(err, api.ErrConflict):
		fmt.Println("another job is called scan-1")
	case client.Temporary(err):
		fmt.Println("no answer; it is safe to send the job again")
	case err != nil:
		log.Fatal(err)
	}
}

func ExampleClient_Findings() {
	c, err := client.New(os.Getenv("WERKBANK_URL"), os.Getenv("WERKBANK_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	query := api.FindingQuery{TargetID: "shop", State: api.StateOpen, MinSeverity: api.SeverityHigh}
	for f, err := range c.Findings(context.Background(), "acme", query) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s:%d: %s\n", f.FilePath, f.LineNumber, f.Title)
	}
}
