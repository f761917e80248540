package handler

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"regexp"
	"sync"
	"time"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/route"
)

// log writes the request's one line. It names the route, never the path or the
// body, so no token can be in it.
func (c *call) log(ctx context.Context, took time.Duration) {
	attrs := []slog.Attr{
		slog.String("request_id", c.id),
		slog.String("route", cmp.Or(c.route.Name, route.CatchAll.Name)),
		slog.Int("status", c.status),
		slog.Float64("ms", float64(took.Microseconds())/1000),
		slog.String("credential", c.caller.Credential),
		slog.String("tenant", clip(c.tenant)),
		slog.String("job", clip(c.job)),
		slog.String("runner", clip(c.runner)),
	}
	level := slog.LevelInfo
	if c.fault != nil {
		attrs = append(attrs, errorAttr(c.fault))
		if c.status >= http.StatusInternalServerError {
			level = slog.LevelError
		} else if c.status < http.StatusBadRequest {
			level = slog.LevelWarn
		}
	}
	c.env.Log.LogAttrs(ctx, level, "request", attrs...)
}

func clip(text string) string { return text[:min(len(text), api.MaxNameBytes)] }

// errorAttr is how every error is logged. MongoDB's own errors may quote a filter
// or a record, so whatever has the shape of a token goes: ours, or the UUID of a
// lease that the original service handed out.
func errorAttr(err error) slog.Attr {
	return slog.String("error", tokenShape().ReplaceAllString(err.Error(), "[token]"))
}

var tokenShape = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[A-Z2-7]{26,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
})
