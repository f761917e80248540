package stack

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/werkbank-dev/werkbank/shared/route"
)

// Sweep invokes the sweep function once, as its schedule does, and waits for it.
func (s *Stack) Sweep(ctx context.Context) error {
	event, err := json.Marshal(events.EventBridgeEvent{
		Version:    "0",
		ID:         rand.Text(),
		DetailType: "Scheduled Event",
		Source:     "aws.events",
		AccountID:  "000000000000",
		Time:       time.Now().UTC().Truncate(time.Second),
		Region:     region,
		Resources:  []string{"arn:aws:events:" + region + ":000000000000:rule/werkbank-sweep"},
		Detail:     json.RawMessage("{}"),
	})
	if err != nil {
		return err
	}
	_, err = s.Functions[route.Sweeper].Invoke(ctx, event)
	return err
}

func (s *Stack) scheduleSweep(every time.Duration) {
	s.background(func(ctx context.Context) {
		for ticks := time.Tick(every); ; {
			select {
			case <-ticks:
				if err := s.Sweep(ctx); err != nil && ctx.Err() == nil {
					s.log.Error("the scheduled sweep failed", "error", err)
				}
			case <-ctx.Done():
				return
			}
		}
	})
}

// background runs task until the stack closes, which ends its context.
func (s *Stack) background(task func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		task(ctx)
	}()
	s.onClose(func() error {
		cancel()
		<-done
		return nil
	})
}
