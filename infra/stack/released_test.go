package stack_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/werkbank-dev/werkbank/infra/config"
	"github.com/werkbank-dev/werkbank/infra/stack"
	"github.com/werkbank-dev/werkbank/localdev/rig/releasetest"
	"github.com/werkbank-dev/werkbank/localdev/rig/stacktest"
)

// deployed is a stage in each database mode. It may use only keys that every release knows.
var deployed = map[string]map[string]any{
	"flex":      {"atlasOrgId": orgID},
	"dedicated": {"database": "dedicated", "atlasOrgId": orgID},
	"existing": {
		"database": "existing", "mongodbUriSecretArn": uriSecret, "mongodbIamAuth": "true",
		"vpcId": "vpc-0123abcd", "subnetIds": "subnet-0123abcd,subnet-4567abcd",
	},
}

// updatedInPlace is the properties of stateful resources that may change. Add one
// only if CloudFormation's reference says that its update needs no replacement,
// and the update loses nothing. A change to how a secret is generated, for example,
// would replace the token in use.
var updatedInPlace = map[string][]string{
	"AWS::Logs::LogGroup": {"RetentionInDays"},
	"AWS::S3::Bucket":     {"CorsConfiguration"},
}

// placeholderGo answers a release's `go build -o FILE` with a file like those of [placeholderCode].
// That saves compiling the release's functions for Lambda, which takes minutes.
const placeholderGo = `#!/bin/sh -e
while [ "$1" != -o ]; do shift; done
mkdir -p "$(dirname "$2")"
echo "$2" >"$2"
`

// releasedTemplate returns what a release's own CDK app makes of a context. It
// fails the test unless the stack has that name.
func releasedTemplate(t *testing.T, r releasetest.Release, context map[string]any, stackName string) (tpl template) {
	t.Helper()
	merged := featureFlags(t, r.Source(t))
	maps.Copy(merged, context)
	encoded, err := json.Marshal(merged)
	require.NoError(t, err)

	dir := r.Cached(t, fmt.Sprintf("template-%x", sha256.Sum256(encoded)), func(dir string) {
		app := r.Cached(t, "infra", func(dir string) {
			stacktest.Run(t, exec.Command("go", "build", "-C", r.Source(t), "-buildvcs=false", "-o", dir, "./infra"))
		})
		path := t.TempDir()
		//nolint:gosec // It must be executable.
		require.NoError(t, os.WriteFile(filepath.Join(path, "go"), []byte(placeholderGo), 0o700))
		synth := exec.Command(filepath.Join(app, "infra"))
		synth.Dir = r.Source(t)
		synth.Env = append(os.Environ(), "CDK_CONTEXT_JSON="+string(encoded), "CDK_OUTDIR="+dir,
			"CDK_DEFAULT_REGION=eu-central-1", "PATH="+path+":"+os.Getenv("PATH"))
		stacktest.Run(t, synth)
	})
	data, err := os.ReadFile(filepath.Join(dir, stackName+".template.json"))
	require.NoError(t, err, "the release has no stack of that name")
	require.NoError(t, json.Unmarshal(data, &tpl))
	return tpl
}

// stateful returns the resources that an upgrade must keep: those that outlast
// the stack, and those that an output names, since operators have passed that on.
func (tpl template) stateful() map[string]resource {
	outputs := fmt.Sprint(tpl.Outputs)
	kept := maps.Clone(tpl.Resources)
	maps.DeleteFunc(kept, func(id string, r resource) bool {
		return !strings.HasPrefix(r.DeletionPolicy, "Retain") && !strings.Contains(outputs, "${"+id)
	})
	return kept
}

// endangered says which stateful resources a deploy of next might replace or remove.
func (tpl template) endangered(t *testing.T, next template) (dangers []string) {
	for id, old := range tpl.stateful() {
		r := next.Resources[id]
		if r.Type != old.Type || r.DeletionPolicy != old.DeletionPolicy {
			dangers = append(dangers, id+" is gone, or has another type or deletion policy")
		} else if was, is := old.fixedProperties(t), r.fixedProperties(t); was != is {
			dangers = append(dangers, fmt.Sprintf("%s changes from %s to %s", id, was, is))
		}
	}
	return dangers
}

// fixedProperties returns all but those in updatedInPlace, as JSON with sorted keys.
func (r resource) fixedProperties(t *testing.T) string {
	properties := map[string]any{}
	if r.Properties != nil {
		require.NoError(t, json.Unmarshal(r.Properties, &properties))
	}
	maps.DeleteFunc(properties, func(name string, _ any) bool { return slices.Contains(updatedInPlace[r.Type], name) })
	encoded, err := json.Marshal(properties)
	require.NoError(t, err)
	return string(encoded)
}

func TestAnUpgradeReplacesNothingStateful(t *testing.T) {
	for mode, context := range deployed {
		t.Run(mode, func(t *testing.T) {
			cfg, err := config.Parse(context, "eu-central-1")
			require.NoError(t, err)
			s := stack.NewService(newApp(t), cfg, placeholderCode(t))
			next := templateOf(t, s)

			releasetest.Each(t, func(t *testing.T, r releasetest.Release) {
				assert.Empty(t, releasedTemplate(t, r, context, *s.StackName()).endangered(t, next))
			})
		})
	}
}

func TestAReplacementIsNoticed(t *testing.T) {
	old := synth(t, "flex").template
	set := func(property string) func(*resource) {
		return func(r *resource) {
			r.Properties = json.RawMessage(strings.Replace(string(r.Properties), "{", "{"+property+",", 1))
		}
	}
	for _, tc := range []struct {
		resourceType string
		change       func(*resource)
		dangerous    bool
	}{
		{"MongoDB::Atlas::FlexCluster", func(r *resource) { *r = resource{} }, true},
		{"MongoDB::Atlas::Project", func(r *resource) { r.DeletionPolicy = "Delete" }, true},
		{"AWS::ApiGateway::RestApi", func(r *resource) { *r = resource{} }, true},
		{"AWS::SecretsManager::Secret", set(`"Name":"token"`), true},
		{"AWS::S3::Bucket", set(`"BucketName":"blobs"`), true},
		{"AWS::S3::Bucket", set(`"CorsConfiguration":{}`), false},
		{"AWS::Lambda::Function", func(r *resource) { *r = resource{} }, false},
	} {
		next := template{Resources: map[string]resource{}}
		for id, r := range old.Resources {
			if r.Type == tc.resourceType {
				tc.change(&r)
			}
			next.Resources[id] = r
		}
		assert.Equal(t, tc.dangerous, len(old.endangered(t, next)) > 0, tc.resourceType)
	}
}
