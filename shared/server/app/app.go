// Package app is a function's cold start: its settings, secrets, logger and one
// MongoDB client. It connects to nothing until a request needs it.
package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/auth"
	"github.com/werkbank-dev/werkbank/shared/server/events"
	"github.com/werkbank-dev/werkbank/shared/server/files"
	"github.com/werkbank-dev/werkbank/shared/server/httpapi"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
	"github.com/werkbank-dev/werkbank/shared/server/service"
	"github.com/werkbank-dev/werkbank/shared/server/spec"
	"github.com/werkbank-dev/werkbank/shared/server/store"
)

// Serve runs a function under Lambda, and does not return. With a wrong setting
// it says which and exits.
func Serve[In, Out any](function func(*httpapi.Env) httpapi.Function[In, Out], extras ...Extra) {
	awsConfig := sync.OnceValues(func() (aws.Config, error) { return config.LoadDefaultConfig(context.Background()) })
	env, err := newEnv(os.Getenv, os.Stdout, wallClock, awsConfig)
	if err != nil {
		slog.New(slog.NewJSONHandler(os.Stderr, nil)).Error("cannot start", "error", err.Error())
		os.Exit(1)
	}
	for _, add := range extras {
		add(env, awsConfig)
	}
	fit(lambdacontext.MemoryLimitInMB)
	lambda.Start(function(env))
}

// wallClock returns the time without Go's monotonic reading, so that the difference of two
// times is by the wall clock. Lambda freezes a process between requests, and the monotonic
// clock may stand still meanwhile. A cache would then take an hour-old entry for fresh.
func wallClock() time.Time { return time.Now().Round(0) }

// AWSConfig returns the SDK's configuration. It is loaded on first use.
type AWSConfig = func() (aws.Config, error)

// Extra is what only some functions have, such as an AWS service. A function
// names its own, because each SDK that is linked makes every cold start slower.
type Extra func(*httpapi.Env, AWSConfig)

// Bucket gives a function the bucket of files.
func Bucket(open func(spec.Settings, AWSConfig) files.Bucket) Extra {
	return func(env *httpapi.Env, config AWSConfig) { env.Files = open(env.Settings, config) }
}

// Bus gives a function the bus that events are forwarded to.
func Bus(open func(spec.Settings, AWSConfig) events.Forward) Extra {
	return func(env *httpapi.Env, config AWSConfig) { env.Forward = open(env.Settings, config) }
}

// Issuers gives a function the issuers' keys. It must follow [Bucket].
func Issuers(open func(spec.Settings, files.Bucket) auth.Issuers) Extra {
	return func(env *httpapi.Env, _ AWSConfig) { env.Issuers = open(env.Settings, env.Files) }
}

// SetsUp lets a function's requests set up a new deployment. The function must have the bucket.
func SetsUp(env *httpapi.Env, _ AWSConfig) { env.SetsUp = true }

// oneCoreMB is the memory at which Lambda gives a function one whole processor.
const oneCoreMB = 1769

// smallMB is the memory of the functions that never hold much.
const smallMB = 256

// fit tells Go the size of the function, which it cannot see.
func fit(megabytes int) {
	if megabytes == 0 {
		return
	}
	debug.SetMemoryLimit(int64(megabytes) << 20 * 6 / 10) // Without a limit, it might collect garbage too late.
	if megabytes > smallMB {
		debug.SetGCPercent(50) // It may hold all of a scan's findings, and would otherwise take twice their memory.
	}
	if megabytes <= oneCoreMB {
		runtime.GOMAXPROCS(1) // Threads that share a processor only spend it on waking each other.
	}
}

func newEnv(
	getenv func(string) string, out io.Writer, now func() time.Time, awsConfig AWSConfig,
) (*httpapi.Env, error) {
	settings, err := spec.LoadSettings(getenv)
	if err != nil {
		return nil, err
	}
	secrets := newSecrets(getenv, awsConfig, now)
	env := &httpapi.Env{
		Service:     service.Service{Settings: settings, Patience: spec.GatewayTimeout, Clock: now},
		Log:         slog.New(slog.NewJSONHandler(out, nil)),
		Metrics:     out,
		RunnerToken: secrets.named(spec.RunnerToken),
		AdminToken:  secrets.named(spec.AdminToken),
	}
	env.Store = (&database{uri: secrets.named(spec.MongoURI), env: env}).connect
	return env, nil
}

// database holds the process's one client.
type database struct {
	uri auth.Secret
	env *httpapi.Env

	mu    sync.Mutex
	store *store.Store
}

// connect returns the store. If it fails, the next call tries again.
func (d *database) connect(ctx context.Context) (*store.Store, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.store == nil {
		client, err := d.newClient(ctx)
		if err != nil {
			unreachable := api.Errorf(api.CodeUnavailable, "the database cannot be reached; try again")
			return nil, fmt.Errorf("%w: %w", unreachable, err)
		}
		d.store = store.New(client, d.env.Settings, d.env.Files)
	}
	return d.store, nil
}

func (d *database) newClient(ctx context.Context) (*mongo.Client, error) {
	if d.uri == nil {
		return nil, fmt.Errorf("neither %s nor %[1]s%s is set", spec.MongoURI, spec.ARNSuffix)
	}
	uri, err := d.uri(ctx)
	if err != nil {
		return nil, err
	}
	opts := mongodb.Options(uri)
	if d.env.Settings.MongoIAM {
		// The driver takes the role's keys from the variables that Lambda sets.
		opts.SetAuth(options.Credential{AuthMechanism: "MONGODB-AWS", AuthSource: "$external"})
	}
	client, err := mongo.Connect(opts)
	if err != nil {
		// The driver's own words may quote the URI, password and all.
		return nil, errors.New(spec.MongoURI + " is not a valid connection string, or its host cannot be looked up")
	}
	return client, nil
}
