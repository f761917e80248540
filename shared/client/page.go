package client

import (
	"context"
	"iter"
	"maps"
	"net/url"

	"github.com/werkbank-dev/werkbank/shared/api"
)

// items yields what a list holds, fetching each page when it is needed. An
// error is the last thing that it yields. A filtered page may be empty, so only
// a missing cursor ends the list.
func items[T any](ctx context.Context, c *Client, first request) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		req := first
		req.query = url.Values{}
		maps.Copy(req.query, first.query)
		for {
			page, err := call[api.Page[T]](ctx, c, req)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			switch page.NextCursor {
			case "":
				return
			case req.query.Get("cursor"):
				yield(*new(T), api.Errorf(api.CodeInternal, "the list does not advance: is a cache ignoring the query?"))
				return
			}
			req.query.Set("cursor", page.NextCursor)
		}
	}
}
