package jobs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/internal/clip"
	"github.com/werkbank-dev/werkbank/shared/server/document"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
	"github.com/werkbank-dev/werkbank/shared/server/outbox"
)

// This file is what follows the end of a job: its events are published, and once retention has passed,
// its files and its record are deleted.

// announcing returns the fields that put an event in a job's outbox. [Queue.Outbox] adds the
// tenant and the job's id, so one update can announce the change of many jobs.
func announcing(event api.EventType, by api.Actor, now time.Time) bson.M {
	return bson.M{
		outbox.Field:        outbox.With(api.Event{Type: event, At: now, By: by}),
		record.EventPending: bson.NewObjectID(),
	}
}

// Outbox is the source of the unpublished events of the jobs with these ids, or of all jobs if there
// are no ids. It leaves out a job whose findings are pending, and what a majority does not have yet.
//
// Every write that gives a job an event also gives it a new mark in event_pending. An ending needs
// only that mark, since its event is made from the record. A marked job is neither retried nor deleted.
func (q *Queue) Outbox(ids ...string) outbox.Source {
	filter := with(byEvent.Partial, bson.M{record.FindingsPending: bson.M{"$ne": true}})
	index := byEvent
	if len(ids) > 0 {
		filter[record.JobID], index = bson.M{"$in": ids}, byID
	}
	return func(ctx context.Context, store func([]outbox.Entry) error) (bool, error) {
		docs, err := mongodb.Collect[bson.Raw](ctx)(q.jobs.Committed().Find(ctx, filter, options.Find().
			SetHint(index.Keys).SetLimit(outbox.Batch).SetBatchSize(outbox.Batch+1).SetProjection(eventFields)))
		if err != nil || len(docs) == 0 {
			return false, err
		}
		var entries []outbox.Entry
		var recordIDs, marks []bson.RawValue
		for _, doc := range docs {
			r := record.Decode(doc)
			entries = append(entries, q.eventsOf(r, outbox.Of(doc))...)
			recordIDs, marks = append(recordIDs, r.ID), append(marks, doc.Lookup(record.EventPending))
		}
		if err := store(entries); err != nil {
			return false, err
		}
		// A job with a new mark has a new event, so it keeps its outbox until the next time.
		sameMark := bson.M{"$eq": bson.A{of(record.EventPending), pick(marks, recordIDs, record.ID)}}
		_, err = q.jobs.UpdateMany(ctx, bson.M{record.ID: bson.M{"$in": recordIDs}, "$expr": sameMark},
			bson.M{"$unset": bson.M{record.EventPending: "", outbox.Field: ""}},
			options.UpdateMany().SetHint(byRecordID.Keys))
		return len(docs) == outbox.Batch, err
	}
}

// eventsOf returns a marked job's events: those in its outbox, and then its ending if it has ended.
func (q *Queue) eventsOf(r record.Record, entries []outbox.Entry) []outbox.Entry {
	if r.Status.Final() {
		entries = append(entries, outbox.Entry{Key: string(r.EventPending.Value), Event: api.Event{
			Type:            api.EventJobEnded,
			At:              r.UpdatedAt,
			Status:          r.Status,
			JobType:         clip.To(r.Job.Type, api.MaxNameBytes),
			TargetID:        clip.To(r.Job.TargetID, api.MaxNameBytes),
			Proposal:        r.Proposal,
			FindingsSummary: (*api.FindingsSummary)(r.Summary),
			NewFindings:     newFindingsOf(r),
			TestsSummary:    (*api.TestsSummary)(r.Tests),
			WaitedSecs:      seconds(r.Waited + r.LastWait()),
			RanSecs:         seconds(r.Ran),
		}})
	}
	for i := range entries {
		e := &entries[i]
		e.Key = record.Digest(fmt.Sprintf("%q %q %q", q.tenant, r.ID.Value, e.Key))
		e.Event.Tenant, e.Event.JobID = q.tenant, clip.To(r.Job.ID, api.MaxNameBytes)
	}
	return entries
}

func newFindingsOf(r record.Record) (found *api.NewFindings) {
	if r.NewFindings == nil || json.Unmarshal(document.ToJSON(r.NewFindings), &found) != nil {
		return nil
	}
	return found
}

func seconds(d time.Duration) *float64 { return new(float64(d.Milliseconds()) / 1000) }

var eventFields = with(lastAttempt, only(
	record.JobID, record.Type, record.TargetID, record.Status, record.CreatedAt, record.UpdatedAt, record.RunAt,
	record.FindingsSummary, record.EventPending, record.WaitedMS, record.RanMS, outbox.Field, record.Proposal,
	record.NewFindings, record.Tests,
))

// aged matches the jobs that ended before cutoff, and that no schedule has needed since.
func aged(cutoff time.Time) bson.M {
	return bson.M{
		record.Status:    ended,
		record.UpdatedAt: bson.M{"$lt": cutoff},
		record.NeededAt:  bson.M{"$not": bson.M{"$gte": cutoff}},
	}
}

func purgeable(cutoff time.Time) bson.M {
	return with(aged(cutoff), bson.M{record.FindingsPending: bson.M{"$ne": true}, record.EventPending: nil})
}

// Purge deletes the jobs that ended before cutoff, except those whose findings or events are
// pending, or that still have files. With nothing to delete it is one read.
func (q *Queue) Purge(ctx context.Context, cutoff time.Time) error {
	bare := with(purgeable(cutoff), bson.M{record.HasFiles: bson.M{"$ne": true}})
	return q.jobs.DeleteAll(ctx, bare, options.Find().SetHint(byEnd.Keys))
}

// purgeAtOnce is how many jobs' files are removed at a time.
const purgeAtOnce = 16

// PurgeFiles must come before [Queue.Purge] with the same cutoff. It calls remove for each job that
// is about to go and has logs or artifacts.
//
// The job may be retried meanwhile, or another sweep may delete it and free its id. So remove must
// list the files first, then call claim, and delete those files only if that reports true. A claim
// takes the files off the record, unless the job has changed. A later attempt's are not on the list.
func (q *Queue) PurgeFiles(
	ctx context.Context, cutoff time.Time, remove func(jobID string, claim func() (bool, error)) error,
) error {
	old := with(purgeable(cutoff), bson.M{record.HasFiles: true})
	cursor, err := q.jobs.Find(ctx, old, options.Find().SetHint(byEnd.Keys).SetProjection(only(record.JobID)))
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(purgeAtOnce)
	for failed.Err() == nil && cursor.Next(ctx) {
		r := record.Decode(bytes.Clone(cursor.Current))
		unchanged := with(old, bson.M{record.ID: r.ID})
		claim := func() (bool, error) {
			result, err := q.jobs.UpdateOne(ctx, unchanged, bson.A{bson.M{"$unset": bson.A{
				record.History + "." + record.AttemptFiles, record.Earlier + "." + record.AttemptFiles,
			}}})
			return err == nil && result.MatchedCount == 1, err
		}
		group.Go(func() error {
			if err := remove(r.Job.ID, claim); err != nil {
				return err
			}
			_, err := q.jobs.WithoutMajority().UpdateOne(ctx, unchanged, bson.M{"$unset": bson.M{record.HasFiles: ""}})
			return err
		})
	}
	return cmp.Or(group.Wait(), cursor.Err(), ctx.Err())
}

// NeededBlobs returns the blobs that are the input of a job that has not ended, or
// hold findings that are still to be stored.
func (q *Queue) NeededBlobs(ctx context.Context) (map[string]bool, error) {
	needed := map[string]bool{}
	// A job that changes state during a read can be missed by it. Reading the jobs in flight both
	// before and after the queued ones catches a job that moves either way.
	flying := bson.M{record.Status: inFlight}
	for _, filter := range []bson.M{flying, {record.Status: api.StatusQueued}, flying, {record.FindingsPending: true}} {
		if err := q.noteBlobs(ctx, filter, needed); err != nil {
			return nil, err
		}
	}
	return needed, nil
}

// BlobsOf returns the blobs that these jobs name.
func (q *Queue) BlobsOf(ctx context.Context, ids []string) ([]string, error) {
	named := map[string]bool{}
	err := q.noteBlobs(ctx, bson.M{record.JobID: bson.M{"$in": ids}}, named)
	return slices.Collect(maps.Keys(named)), err
}

func (q *Queue) noteBlobs(ctx context.Context, filter bson.M, named map[string]bool) error {
	cursor, err := q.jobs.Find(ctx, filter, options.Find().SetBatchSize(1000).
		SetProjection(only(record.Job+".inputs", record.Result+".findings_blob")))
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)
	for cursor.Next(ctx) {
		if blob, ok := cursor.Current.Lookup(record.Result, "findings_blob").StringValueOK(); ok {
			named[blob] = true
		}
		job, _ := cursor.Current.Lookup(record.Job).DocumentOK()
		for _, blob := range record.InputBlobs(job) {
			named[blob] = true
		}
	}
	return cursor.Err()
}
