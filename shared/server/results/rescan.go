package results

import (
	"context"
	"slices"
	"time"

	"github.com/werkbank-dev/werkbank/shared/server/jobs"
)

// maxScansBack is how many of a type's jobs are searched for a complete scan.
const maxScansBack = 1000

// LatestComplete returns the last in line of a target's own complete scans of these types, or nil.
// It also returns the jobs of those types that stand in line after that scan, the last first.
func (t *Targets) LatestComplete(
	ctx context.Context, target string, types []string, now time.Time,
) (complete *jobs.Scan, newer []*jobs.Scan, _ error) {
	r, err := t.read(ctx, target)
	if err != nil {
		return nil, nil, err
	}
	var line []*jobs.Scan
	for _, jobType := range types {
		some, err := t.jobs.BackTo(ctx, target, jobType, isComplete, maxScansBack, now)
		if err != nil {
			return nil, nil, err
		}
		line = append(line, some...)
	}
	line = slices.DeleteFunc(line, func(job *jobs.Scan) bool { return job.Status.Final() && r.disowns(job) })
	slices.SortStableFunc(line, func(a, b *jobs.Scan) int { return b.Order.CompareDue(a.Order) })
	if i := slices.IndexFunc(line, isComplete); i >= 0 {
		return line[i], line[:i], nil
	}
	return nil, line, nil
}
