// Package store is all of the service's data behind one MongoDB client, and the
// version of the format that it is kept in.
package store

import (
	"context"
	"sync/atomic"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/auth"
	"github.com/werkbank-dev/werkbank/shared/dispatch"
	"github.com/werkbank-dev/werkbank/shared/mongodb"
	"github.com/werkbank-dev/werkbank/shared/presence"
	"github.com/werkbank-dev/werkbank/shared/route"
	"github.com/werkbank-dev/werkbank/shared/setting"
	"github.com/werkbank-dev/werkbank/shared/tenant"
)

// FormatVersion is the version of the stored format that this build reads and
// writes. docs/storage.md describes it.
const FormatVersion = 1

// Store is the service's data. It is safe for concurrent use.
type Store struct {
	Tenants  *tenant.Registry
	Dispatch *dispatch.Dispatcher
	Runners  *presence.Roster
	Tokens   *auth.Tokens

	meta     *mongo.Collection
	prepared atomic.Bool
}

// New returns the store under the settings' prefix. It sends no command.
func New(client *mongo.Client, settings setting.Values) *Store {
	control := client.Database(route.ControlDatabaseName(settings.Database))
	tenants := tenant.NewRegistry(control, settings)
	return &Store{
		Tenants:  tenants,
		Dispatch: dispatch.New(control, tenants),
		Runners:  presence.New(control),
		Tokens:   auth.NewTokens(control),
		meta:     mongodb.Committed(control.Collection(route.MetaCollection)),
	}
}

type format struct {
	ID      string `bson:"_id"`
	Version int    `bson:"version"`
}

// Prepare must succeed before anything is written. It checks the format and, in
// a new deployment, sets up the control database. After one success it is free.
func (s *Store) Prepare(ctx context.Context) error {
	if err := s.CheckFormat(ctx); err != nil || s.prepared.Load() {
		return err
	}
	// The version goes in last, so whoever finds it can count on the indexes.
	for _, ensure := range []func(context.Context) error{s.Tenants.EnsureIndexes, s.Dispatch.EnsureIndexes, s.Runners.EnsureIndexes} {
		if err := ensure(ctx); err != nil {
			return err
		}
	}
	if _, err := s.meta.InsertOne(ctx, format{"format", FormatVersion}); err != nil && !mongodb.IsDuplicate(err) {
		return err
	}
	return s.CheckFormat(ctx)
}

// Reprepare is [Store.Prepare] without the memory of its success, for a process
// that may have outlived a reset of the data or an upgrade of the format.
func (s *Store) Reprepare(ctx context.Context) error {
	s.prepared.Store(false)
	return s.Prepare(ctx)
}

// CheckFormat refuses data in a format that this build does not know. It only reads.
func (s *Store) CheckFormat(ctx context.Context) error {
	if s.prepared.Load() {
		return nil
	}
	var stored format
	switch err := s.meta.FindOne(ctx, bson.M{"_id": "format"}).Decode(&stored); {
	case mongodb.IsAbsent(err):
		return nil
	case err != nil:
		return err
	case stored.Version != FormatVersion:
		return api.Errorf(api.CodeUnavailable, "the data is in format %d, and this build of the service reads format %d", stored.Version, FormatVersion)
	}
	s.prepared.Store(true)
	return nil
}

// SweepStart returns the tenant at which a sweep should start, if one was saved.
func (s *Store) SweepStart(ctx context.Context) (string, error) {
	var saved struct {
		Start string `bson:"start"`
	}
	if err := s.meta.FindOne(ctx, bson.M{"_id": "sweep"}).Decode(&saved); !mongodb.IsAbsent(err) {
		return saved.Start, err
	}
	return "", nil
}

// SaveSweepStart is for a sweep that ran out of time before this tenant.
func (s *Store) SaveSweepStart(ctx context.Context, tenant string) error {
	_, err := s.meta.UpdateByID(ctx, "sweep", bson.M{"$set": bson.M{"start": tenant}}, options.UpdateOne().SetUpsert(true))
	return err
}
