package handler

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
	"github.com/werkbank-dev/werkbank/shared/sweep"
)

// Sweep is the function that EventBridge runs every minute. It publishes its
// metrics, and then fails if any tenant did, so that the alarm on errors rings.
func Sweep(env *Env) Function[events.EventBridgeEvent, api.SweepReport] {
	return func(ctx context.Context, _ events.EventBridgeEvent) (api.SweepReport, error) {
		ctx, budget, done := invocation(ctx)
		defer done()

		report, err := env.sweep(ctx, budget)
		if err == nil {
			err = cmp.Or(env.publish(report), report.Fault)
		}
		attrs, level := []slog.Attr{
			slog.String("request_id", invocationID(ctx)),
			slog.Int("tenants", report.Tenants),
			slog.Int("requeued", report.Requeued),
			slog.Int("expired", report.Expired),
			slog.Int("cancelled", report.Cancelled),
			slog.Int("unfinished", report.Unfinished),
		}, slog.LevelInfo
		if err != nil {
			attrs, level = append(attrs, errorAttr(err)), slog.LevelError
		}
		env.Log.LogAttrs(ctx, level, "sweep", attrs...)
		return report.SweepReport, err
	}
}

// sweepNow reports what it did unless the database failed it for every tenant.
func sweepNow(ctx context.Context, c *call) (api.SweepReport, error) {
	report, err := c.env.sweep(ctx, c.budget)
	if c.fault = report.Fault; report.Failed == report.Tenants && mongodb.IsUnavailable(report.Fault) {
		err = report.Fault
	}
	return report.SweepReport, err
}

func (e *Env) sweep(ctx context.Context, budget time.Duration) (sweep.Report, error) {
	s, err := e.Store(ctx)
	if err != nil {
		return sweep.Report{}, err
	}
	return sweep.Sweeper{Store: s, Blobs: e.Blobs, Retention: e.Settings.Retention, Now: e.Now}.Run(ctx, budget*2/3)
}

func (e *Env) publish(report sweep.Report) error {
	line, err := report.Metrics(e.Settings.Stage, e.Now())
	if err == nil {
		_, err = e.Metrics.Write(line)
	}
	return err
}
