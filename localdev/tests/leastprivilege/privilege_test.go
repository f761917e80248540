package leastprivilege

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/werkbank-dev/werkbank/shared/route"
	"github.com/werkbank-dev/werkbank/shared/server/spec"
)

func TestThePrivilegesSufficeForEveryRoute(t *testing.T) {
	t.Parallel()
	d := startCluster(t).deploy(t, spec.Functions(spec.AllParts))

	j := d.travel(t, everything...)

	assert.Empty(t, d.refusals(t))
	require.Empty(t, j.mishap)
	for _, r := range route.All() {
		assert.True(t, j.called(r), "no scene calls %s", r.Name)
	}
}

// The first function to be called sets up the control database, and the first to
// name a tenant adopts the database that another program made for it.
func TestAnyFunctionCanBeTheFirst(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	for _, f := range spec.Functions(spec.AllParts) {
		if f.Privileges == nil {
			continue
		}
		t.Run(f.Name, func(t *testing.T) {
			require.Contains(t, firstCalls, f.Name)
			d := c.deploy(t, spec.Functions(spec.AllParts))

			j := d.travel(t, func(j *journey) { j.insertForeign(foreignTenant, "job") }, firstCalls[f.Name])

			assert.Empty(t, d.refusals(t))
			assert.Empty(t, j.mishap)
			if f.Name != route.Authorizer && f.Name != route.SignIn {
				jobs := d.collection(foreignTenant, spec.JobsCollection)
				indexes, err := jobs.Indexes().ListSpecifications(t.Context())
				require.NoError(t, err)
				assert.Greater(t, len(indexes), 1, "the database was not adopted")
			}
		})
	}
}

func TestAMissingPrivilegeIsFound(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	for _, missing := range []struct{ function, collection, action string }{
		{route.Authorizer, spec.TokensCollection, "find"},
		{route.Leaser, spec.RunnersCollection, "update"},
		{route.Heartbeater, spec.JobsCollection, "update"},
		{route.Completer, spec.DASTFindingsCollection, "insert"},
		{route.Transfer, spec.JobsCollection, "find"},
		{route.Control, spec.FindingsCollection, "createIndex"},
		{route.Sweeper, spec.JobsCollection, "remove"},
	} {
		t.Run(missing.function+" without "+missing.action+" on "+missing.collection, func(t *testing.T) {
			d := c.deploy(t, without(missing.collection, missing.action, missing.function))

			j := d.travel(t, everything...)

			refusals := d.refusals(t)
			require.NotEmpty(t, refusals, j.mishap)
			assert.Contains(t, refusals[0], `"`+missing.collection+`"`)
		})
	}
}
