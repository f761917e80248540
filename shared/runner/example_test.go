package runner_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/client"
	"github.com/werkbank-dev/werkbank/shared/runner"
)

// findKeys looks for a private key in a firmware image.
func findKeys(ctx context.Context, task *runner.Task) (api.Result, error) {
	dir, err := os.MkdirTemp("", "firmware-")
	if err != nil {
		return api.Result{}, runner.Retryable(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "image")
	if err := task.Download(ctx, "image", path); err != nil {
		return api.Result{}, err
	}
	image, err := os.ReadFile(path)
	if err != nil {
		return api.Result{}, err
	}

	result := api.Result{Scanned: []string{"keyfinder"}}
	if at := bytes.Index(image, []byte("PRIVATE KEY-----")); at >= 0 {
		result.Findings = append(result.Findings, api.Finding{
			Fingerprint: "keyfinder/private-key",
			Scanner:     "keyfinder",
			Severity:    api.SeverityCritical,
			Title:       fmt.Sprintf("Private key at offset %#x", at),
		})
	}
	return result, nil
}

// A whole runner, which drains at the first signal and releases at the second.
func Example() {
	c, err := client.New(os.Getenv("WERKBANK_URL"), os.Getenv("WERKBANK_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	r, err := runner.New(c, runner.Config{Executor: "firmware", Concurrency: 4}, findKeys)
	if err != nil {
		log.Fatal(err)
	}

	ctx, release := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		r.Drain()
		<-signals
		release()
	}()
	if err := r.Run(ctx); err != nil {
		log.Fatal(err)
	}
}

// Work that a later attempt can take up where this one stopped.
func ExampleTask_SetProgress() {
	type progress struct {
		Batch int `json:"batch"`
	}
	var _ runner.Func = func(ctx context.Context, task *runner.Task) (api.Result, error) {
		var p progress
		if task.Progress != nil {
			if err := json.Unmarshal(task.Progress, &p); err != nil {
				return api.Result{}, err
			}
		}
		for p.Batch < 100 && ctx.Err() == nil {
			task.Log.Info("provisioning", "batch", p.Batch)
			p.Batch++
			if err := task.SetProgress(p); err != nil {
				return api.Result{}, err
			}
		}
		return api.Result{}, ctx.Err()
	}
}
