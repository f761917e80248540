package bench

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/localdev/rig/servicetest"
	"github.com/werkbank-dev/werkbank/shared/route"
)

const succeeded = `{"status":"succeeded"}`

// runnerLabels are those of every runner here.
var runnerLabels = []string{"kvm=true", "arch=amd64", "site=a", "os=linux"}

// cycles returns a round in which callers lease and complete n jobs, each caller
// on the tenant that tenantOf gives it.
func cycles(b *testing.B, service *servicetest.Service, callers, n int, tenantOf func(int) string) round {
	all, shares := make([]*caller, callers), map[string]int{}
	for i := range all {
		all[i] = newCaller(b, service)
		shares[tenantOf(i)] += n / callers
	}
	return func() time.Duration {
		for tenant, share := range shares {
			all[0].fill(tenant, share)
		}
		return timed(callers, n, func(i int) { all[i].complete(all[i].lease(tenantOf(i)), succeeded) })
	}
}

func BenchmarkOneTenant(b *testing.B) {
	for _, test := range []struct {
		callers, jobs int
		least         float64
	}{{1, 100, 0.9}, {8, 400, 0.8}, {64, 640, 0.8}} {
		name := fmt.Sprintf("callers: %d", test.callers)
		b.Run(name, func(b *testing.B) {
			service := newService(b)
			bases := make([]*baseline, test.callers)
			for i := range bases {
				bases[i] = newBaseline(b, service, "acme")
			}
			compare(b, "lease + complete on one tenant; "+name, target{leastRate: test.least}, 15,
				cycles(b, service, test.callers, test.jobs, func(int) string { return "acme" }),
				func() time.Duration {
					bases[0].fill(test.jobs)
					return timed(test.callers, test.jobs, func(i int) { bases[i].complete(bases[i].lease(), nil) })
				})
		})
	}
}

func BenchmarkEightTenants(b *testing.B) {
	const callers, jobs = 8, 400
	service, tenantOf := newService(b), func(i int) string { return fmt.Sprint("t", i) }
	updates, bases := make([]func(), callers), make([]*baseline, callers)
	for i := range callers {
		updates[i] = newBaseline(b, service, "floor"+tenantOf(i)).floor()
		bases[i] = newBaseline(b, service, tenantOf(i))
	}
	floor := func() time.Duration { return timed(callers, jobs, func(i int) { updates[i](); updates[i]() }) }

	compare(b, "lease + complete, 8 callers on 8 tenants, against the floor", target{leastRate: 0.7}, 15,
		cycles(b, service, callers, jobs, tenantOf), floor)
	compare(b, "(the baseline itself against that floor)", target{leastRate: 0.7}, 15, func() time.Duration {
		for _, base := range bases {
			base.fill(jobs / callers)
		}
		return timed(callers, jobs, func(i int) { bases[i].complete(bases[i].lease(), nil) })
	}, floor)
}

func BenchmarkBacklog(b *testing.B) {
	service := newService(b)
	c, base := newCaller(b, service), newBaseline(b, service, "long")
	for lane := range 20 {
		c.fill("long", 5000, fmt.Sprint("gpu=", lane))
		c.fill("short", 5, fmt.Sprint("gpu=", lane))
		base.fill(5000, fmt.Sprint("gpu=", lane))
	}
	leases := func(tenant string) round {
		return func() time.Duration {
			c.fill(tenant, 50)
			return timed(1, 50, func(int) { c.lease(tenant) })
		}
	}
	compare(b, "lease behind 100,000 unrunnable jobs", target{leastRate: 30}, 7, leases("long"), func() time.Duration {
		base.fill(3)
		return timed(1, 3, func(int) { base.lease() })
	})
	compare(b, "the same, against its own time behind 100", target{mostTime: 1.5}, 15, leases("long"), leases("short"))
}

func BenchmarkHeartbeat(b *testing.B) {
	service := newService(b)
	c, base := newCaller(b, service), newBaseline(b, service, "acme")
	update := base.floor()
	floor := func() time.Duration { return timed(1, 100, func(int) { update() }) }

	// Use several leases. Two heartbeats of one lease in the same millisecond would write nothing new.
	c.fill("acme", 10)
	var bodies []string
	for range 10 {
		bodies = append(bodies, "{"+c.lease("acme")+"}")
	}
	n := 0
	compare(b, "heartbeat, against one bare update", target{mostTime: 1.3}, 21, func() time.Duration {
		return timed(1, 100, func(int) { n++; c.call(route.Heartbeat.Route, "", bodies[n%len(bodies)], 200) })
	}, floor)
}

func BenchmarkFindings(b *testing.B) {
	service := newService(b)
	c, base := newCaller(b, service), newBaseline(b, service, "acme")
	found := func() (all []bson.M) {
		for i := range 1000 {
			all = append(all, bson.M{
				"fingerprint": rand.Text(), "scanner": "gosec", "rule_id": "G101", "title": "Hard-coded credentials",
				"severity":    "high",
				"description": strings.Repeat("What is wrong, and why. ", 6), "file_path": "cmd/server/main.go",
				"line_number": i,
			})
		}
		return all
	}
	baseline := func() time.Duration {
		base.fill(1)
		held, findings := base.lease(), found()
		return timed(1, 1, func(int) { base.complete(held, findings) })
	}
	compare(b, "complete with 1,000 new findings", target{leastRate: 15}, 9, func() time.Duration {
		c.fill("acme", 1)
		lease, result := c.lease("acme"), encode(bson.M{"status": "succeeded", "findings": found()})
		return timed(1, 1, func(int) { assert.Contains(b, c.complete(lease, result), `"new":1000`) })
	}, baseline)

	same := encode(bson.M{"status": "succeeded", "scanned": []string{"gosec"}, "findings": found()})
	scan := func(says string) time.Duration {
		job := newJob()
		job.Job.TargetID = "rescanned"
		c.enqueue("acme", job)
		lease := c.lease("acme")
		return timed(1, 1, func(int) { assert.Contains(b, c.complete(lease, same), says) })
	}
	scan(`"new":1000`)
	compare(b, "a scan that finds the same 1,000 again", target{leastRate: 11}, 9,
		func() time.Duration { return scan(`"new":0`) }, baseline)
}
