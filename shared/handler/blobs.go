package handler

import (
	"cmp"
	"context"

	"github.com/werkbank-dev/werkbank/shared/api"
)

// blobRequest tells a missing size from that of an empty file.
type blobRequest struct {
	Blob string `json:"blob"`
	Size *int64 `json:"size"`
}

func (r blobRequest) check() (api.BlobRequest, error) {
	if r.Size == nil {
		return api.BlobRequest{}, api.Invalidf("size is required")
	}
	request := api.BlobRequest{Blob: r.Blob, Size: *r.Size}
	return request, request.Validate()
}

// putBlob needs no database, so a job's inputs can go up before the tenant exists.
func putBlob(ctx context.Context, c *call, r blobRequest) (api.Upload, error) {
	request, err := r.check()
	if err != nil {
		return api.Upload{}, err
	}
	return c.env.Blobs.Upload(ctx, c.tenant, request, c.now)
}

func getBlob(ctx context.Context, c *call) (api.Download, error) {
	blob := c.param("blob")
	if err := api.ValidateBlob("blob", blob); err != nil {
		return api.Download{}, err
	}
	return c.env.Blobs.Download(ctx, c.tenant, blob, c.now)
}

type uploadRequest struct {
	api.LeaseRef
	blobRequest
}

func upload(ctx context.Context, c *call, r uploadRequest) (api.Upload, error) {
	request, err := r.check()
	if err := cmp.Or(c.enterLease(r.LeaseRef), err); err != nil {
		return api.Upload{}, err
	}
	if _, err := c.heldJob(ctx, r.LeaseRef); err != nil {
		return api.Upload{}, err
	}
	return c.env.Blobs.Upload(ctx, c.tenant, request, c.now)
}

func download(ctx context.Context, c *call, r api.DownloadRequest) (api.Download, error) {
	if err := cmp.Or(c.enterLease(r.LeaseRef), r.Validate()); err != nil {
		return api.Download{}, err
	}
	job, err := c.heldJob(ctx, r.LeaseRef)
	if err != nil {
		return api.Download{}, err
	}
	for _, input := range job.Inputs {
		if input.Blob == r.Blob {
			return c.env.Blobs.Download(ctx, c.tenant, r.Blob, c.now)
		}
	}
	return api.Download{}, api.Errorf(api.CodeForbidden, "the job's inputs do not name the blob %s", r.Blob)
}

// heldJob returns the job that ref holds, or [api.ErrLeaseLost].
func (c *call) heldJob(ctx context.Context, ref api.LeaseRef) (job api.Job, err error) {
	t, err := c.openLease(ctx, ref)
	if err == nil {
		job, c.runner, err = t.Jobs.Held(ctx, ref)
	}
	return job, err
}
