// Package export copies all of a tenant's data into a directory, through the API.
package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/client"
	"github.com/werkbank-dev/werkbank/shared/internal/retry"
)

// Counts says how much was exported.
type Counts struct {
	Jobs      int `json:"jobs"`
	Findings  int `json:"findings"`
	Targets   int `json:"targets"`
	Events    int `json:"events"`
	Blobs     int `json:"blobs"`
	Logs      int `json:"logs"`
	Artifacts int `json:"artifacts"`
}

// marker is in the directory until the export is whole.
const marker = "INCOMPLETE"

type export struct {
	Counts
	client *client.Client
	tenant string
	dir    *os.Root // No name from the service can lead out of it.
	missed []error  // files that could not be saved; they do not stop the rest
}

// Tenant exports a tenant into a directory that is empty or does not exist.
func Tenant(ctx context.Context, c *client.Client, tenant, dir string) (Counts, error) {
	// First of all, so that a wrong tenant or a token that would get only a part leaves nothing.
	blobs, err := c.ListBlobs(ctx, tenant, api.PageQuery{Limit: 1})
	if err != nil {
		return Counts{}, err
	}
	e := &export{client: c, tenant: tenant}
	parts := []func(context.Context) error{e.jobs, e.findings, e.targets, e.events, e.blobs}
	if _, err := c.GetTenant(ctx, tenant); errors.Is(err, api.ErrNotFound) && len(blobs.Items) > 0 {
		parts = []func(context.Context) error{e.blobs} // It has never had a job.
	} else if err != nil {
		return Counts{}, err
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return Counts{}, fmt.Errorf("%s is not empty", dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Counts{}, err
	}
	if e.dir, err = os.OpenRoot(dir); err != nil {
		return Counts{}, err
	}
	defer e.dir.Close()
	if err := e.dir.WriteFile(marker, nil, 0o600); err != nil {
		return Counts{}, err
	}

	for _, part := range parts {
		if err = part(ctx); err != nil {
			break
		}
	}
	if err := errors.Join(append(e.missed, err)...); err != nil {
		return e.Counts, fmt.Errorf("the export is incomplete: %w", err)
	}
	return e.Counts, e.dir.Remove(marker)
}

func (e *export) findings(ctx context.Context) error {
	for name, list := range map[string]func(context.Context, string, api.FindingQuery) (api.Page[api.Finding], error){
		"findings.jsonl": e.client.ListFindings, "dast-findings.jsonl": e.client.ListDASTFindings,
	} {
		if err := e.lines(name, &e.Findings, func(write func(any) error) error {
			return each(ctx, func(q api.PageQuery) (api.Page[api.Finding], error) {
				return list(ctx, e.tenant, api.FindingQuery{PageQuery: q})
			}, func(f api.Finding) error { return write(f) })
		}); err != nil {
			return err
		}
	}
	return nil
}

func (e *export) targets(ctx context.Context) error {
	return e.lines("targets.jsonl", &e.Targets, func(write func(any) error) error {
		return each(ctx, func(q api.PageQuery) (api.Page[api.Target], error) { return e.client.ListTargets(ctx, e.tenant, q) },
			func(listed api.Target) error {
				whole, err := retry.Briefly(ctx, func() (api.Target, error) {
					return e.client.GetTarget(ctx, e.tenant, api.TargetQuery{TargetID: listed.TargetID})
				})
				if err != nil {
					return err
				}
				return write(whole)
			})
	})
}

func (e *export) events(ctx context.Context) error {
	return e.lines("events.jsonl", &e.Events, func(write func(any) error) error {
		return each(ctx, func(q api.PageQuery) (api.Page[api.Event], error) {
			page, err := e.client.ListEvents(ctx, e.tenant, api.EventQuery{PageQuery: q})
			if !page.More {
				page.NextCursor = ""
			}
			return api.Page[api.Event]{Items: page.Items, NextCursor: page.NextCursor}, err
		}, func(event api.Event) error { return write(event) })
	})
}

func (e *export) blobs(ctx context.Context) error {
	return each(ctx, func(q api.PageQuery) (api.Page[api.StoredBlob], error) { return e.client.ListBlobs(ctx, e.tenant, q) },
		func(b api.StoredBlob) error {
			return e.save(ctx, path.Join("blobs", strings.TrimPrefix(b.Blob, "sha256:")), &e.Blobs, func(w io.Writer) error {
				return e.client.DownloadBlob(ctx, e.tenant, b.Blob, w)
			})
		})
}

// each visits the items of a list. Unlike the client's iterators it asks again for
// a page that fails, since an export may run for hours.
func each[T any](ctx context.Context, list func(api.PageQuery) (api.Page[T], error), visit func(T) error) error {
	for q := (api.PageQuery{Limit: api.MaxPageLimit}); ; {
		page, err := retry.Briefly(ctx, func() (api.Page[T], error) { return list(q) })
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			if err := visit(item); err != nil {
				return err
			}
		}
		if q.Cursor = page.NextCursor; q.Cursor == "" {
			return nil
		}
	}
}
