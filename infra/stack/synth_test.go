package stack_test

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/assertions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/jsii-runtime-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/werkbank-dev/werkbank/infra/bundle"
	"github.com/werkbank-dev/werkbank/infra/config"
	"github.com/werkbank-dev/werkbank/infra/stack"
	"github.com/werkbank-dev/werkbank/shared/server/spec"
)

// No test here is parallel: CDK is one Node.js process, behind a client that is
// not safe for concurrent use.
func TestMain(m *testing.M) {
	defer jsii.Close()
	m.Run()
}

const (
	orgID        = "0123456789abcdef01234567"
	uriSecret    = "arn:aws:secretsmanager:eu-central-1:111122223333:secret:uri-AbCdEf"    //nolint:gosec // An ARN.
	adminSecret  = "arn:aws:secretsmanager:eu-central-1:111122223333:secret:admin-AbCdEf"  //nolint:gosec // An ARN.
	runnerSecret = "arn:aws:secretsmanager:eu-central-1:111122223333:secret:runner-AbCdEf" //nolint:gosec // An ARN.
	secretsKey   = "arn:aws:kms:eu-central-1:111122223333:key/1234abcd"                    //nolint:gosec // An ARN.
	eventBus     = "arn:aws:events:eu-central-1:111122223333:event-bus/scans"
	issuers      = "https://id.example.com/realms/acme,https://token.actions.githubusercontent.com"
	certificate  = "arn:aws:acm:eu-central-1:111122223333:certificate/1234abcd"
)

// stages is the deployments under test. Between them they take every branch.
var stages = map[string]map[string]any{
	"flex": {"atlasOrgId": orgID},
	"dedicated": {
		"stage": "big", "database": "dedicated", "atlasOrgId": orgID, "atlasProfile": "team",
		"atlasInstanceSize": "M30", "availabilityZones": "eu-central-1a,eu-central-1c",
		"maxConcurrency": "40", "rateLimit": "900", "alarmEmail": "ops@example.com",
		"domainName": "jobs.example.com", "certificateArn": certificate, "hostedZoneId": "Z0123456789",
		"databasePrefix": "scan", "dbNameLimit": "60", "maxAttempts": "7", "pollInterval": "11s",
		"deadlineGrace": "12m", "retryBase": "13s", "retention": "14h", "authCacheTtl": "15s", "maxJobWait": "1h",
		"logRetentionDays": "90", "blobRetention": "16h", "eventRetention": "17h", "maxPollInterval": "18s",
		"console": "false", "eventBusArn": eventBus, "oidcIssuers": issuers, "oidcClientId": "scanner",
	},
	"existing": {
		"stage": "own", "database": "existing", "mongodbUriSecretArn": uriSecret, "runnerApi": "false",
		"setGatewayLogRole": "false", "eventBusArn": eventBus,
		"domainName": "jobs.example.com", "certificateArn": certificate,
	},
	"existing in a VPC": {
		"stage": "vpc", "database": "existing", "mongodbUriSecretArn": uriSecret, "mongodbIamAuth": "true",
		"vpcId": "vpc-0123abcd", "subnetIds": "subnet-0123abcd,subnet-4567abcd",
		"adminTokenSecretArn": adminSecret, "runnerTokenSecretArn": runnerSecret, "secretsKmsKeyArn": secretsKey,
		"oidcIssuers": issuers,
	},
	"throwaway": {
		"stage": "test", "atlasOrgId": orgID, "deleteData": "true", "scopedRunnersOnly": "true",
		"eventBusArn": eventBus, "oidcIssuers": issuers,
	},
}

// A stage is one of stages, synthesised.
type stage struct {
	template
	cfg      config.Config
	findings []string // CDK's and cdk-nag's errors and warnings
}

var synthesised = map[string]stage{}

func synth(t *testing.T, name string) stage {
	t.Helper()
	if _, ok := synthesised[name]; !ok {
		cfg, err := config.Parse(stages[name], "eu-central-1")
		require.NoError(t, err)
		s := stack.NewService(newApp(t), cfg, placeholderCode(t))
		synthesised[name] = stage{templateOf(t, s), cfg, findingsOf(s)}
	}
	return synthesised[name]
}

func eachStage(t *testing.T, test func(*testing.T, stage)) {
	for _, name := range slices.Sorted(maps.Keys(stages)) {
		t.Run(name, func(t *testing.T) { test(t, synth(t, name)) })
	}
}

// newApp returns an app with the feature flags that a real synth has.
func newApp(t *testing.T) awscdk.App {
	t.Helper()
	_, err := exec.LookPath("node")
	require.NoError(t, err, "CDK needs Node.js; `make test` installs it")
	return awscdk.NewApp(&awscdk.AppProps{Context: new(featureFlags(t, "../..")), Outdir: new(t.TempDir())})
}

// featureFlags returns the context in the cdk.json at root.
func featureFlags(t *testing.T, root string) map[string]any {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, "cdk.json"))
	require.NoError(t, err)
	var file struct{ Context map[string]any }
	require.NoError(t, json.Unmarshal(data, &file))
	return file.Context
}

// placeholderCode stands in for the binaries, of which a template holds only hashes.
func placeholderCode(t *testing.T) map[string]string {
	t.Helper()
	code := map[string]string{}
	for _, f := range spec.Functions(spec.AllParts) {
		code[f.Name] = t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(code[f.Name], bundle.Handler), []byte(f.Name), 0o600))
	}
	return code
}

func templateOf(t *testing.T, s awscdk.Stack) (tpl template) {
	t.Helper()
	data, err := json.Marshal(assertions.Template_FromStack(s, nil).ToJSON())
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &tpl))
	return tpl
}

func findingsOf(s awscdk.Stack) (findings []string) {
	annotations := assertions.Annotations_FromStack(s)
	for _, m := range slices.Concat(
		*annotations.FindError(new("*"), assertions.Match_AnyValue()),
		*annotations.FindWarning(new("*"), assertions.Match_AnyValue()),
	) {
		// The assertions package still returns a deprecated type.
		//nolint:staticcheck,nolintlint // From its cache, the linter forgets that it is deprecated.
		findings = append(findings, render(m.Entry.Data))
	}
	return findings
}

func TestNagAndCDKFindNothing(t *testing.T) {
	eachStage(t, func(t *testing.T, s stage) { assert.Empty(t, s.findings) })
	assert.Empty(t, findingsOf(stack.NewActivation(newApp(t), "eu-central-1")))
}

func TestNagStopsTheSynthOfACarelessResource(t *testing.T) {
	app := newApp(t)
	awss3.NewBucket(stack.NewActivation(app, "eu-central-1"), new("Careless"), nil)

	require.Panics(t, func() { app.Synth(nil) })

	report, err := os.ReadFile(filepath.Join(*app.Outdir(), "validation-report.json"))
	require.NoError(t, err)
	assert.Contains(t, string(report), "AwsSolutions-S1")
}

func TestTwoStagesShareNoName(t *testing.T) {
	names := func(s stage) (names []text) {
		for _, r := range s.Resources {
			var p struct {
				Name, FunctionName, AlarmName, DashboardName, BucketName, LogGroupName, RoleName, TopicName text
			}
			if r.Properties != nil {
				require.NoError(t, json.Unmarshal(r.Properties, &p))
			}
			if r.Type == "MongoDB::Atlas::FlexCluster" || r.Type == "MongoDB::Atlas::CustomDBRole" {
				continue // These are named within the stage's own project.
			}
			for _, name := range []text{
				p.Name, p.FunctionName, p.AlarmName, p.DashboardName,
				p.BucketName, p.LogGroupName, p.RoleName, p.TopicName,
			} {
				if name != "" && name[0] != '$' {
					names = append(names, name)
				}
			}
		}
		return names
	}

	prod, test := names(synth(t, "flex")), names(synth(t, "throwaway"))

	require.NotEmpty(t, prod)
	for _, name := range prod {
		assert.NotContains(t, test, name)
	}
}

func TestDestroyKeepsDataUnlessAsked(t *testing.T) {
	precious := []string{
		"MongoDB::Atlas::Project", "MongoDB::Atlas::FlexCluster", "MongoDB::Atlas::Cluster",
		"AWS::S3::Bucket", "AWS::SecretsManager::Secret", "AWS::Logs::LogGroup",
	}
	eachStage(t, func(t *testing.T, s stage) {
		want, emptiers := []string{"Retain", "RetainExceptOnCreate"}, 0
		if s.cfg.DeleteData {
			want, emptiers = []string{"Delete"}, s.count("AWS::S3::Bucket")
		}
		for id, r := range s.Resources {
			if slices.Contains(precious, r.Type) {
				assert.Contains(t, want, r.DeletionPolicy, id)
			}
		}
		assert.Equal(t, emptiers, s.count("Custom::S3AutoDeleteObjects"))
	})
}
