package jobs

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/internal/clip"
	"github.com/werkbank-dev/werkbank/shared/server/document"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
	"github.com/werkbank-dev/werkbank/shared/server/mongodb"
)

// Lane is what a job needs of a runner, as one value to index: a JSON array of the job's folded
// labels and then its type, such as ["gpu","Type:gosec"]. A lease looks only at the head of each
// lane that its runner can take, so its cost does not depend on the backlog.
//
// Stored data may also have an untyped lane, such as ["gpu"], which holds jobs of any type.
// They are leased from there until [Queue.AssignLanes] has moved them.
type Lane string

// laneless stands for another program's records, until they are assigned a lane.
const laneless Lane = ""

// typeMark starts the last item of a lane. It has a capital, so no folded label starts with it.
const typeMark = "Type:"

// LaneOf returns the lane of a job with these labels and this type.
func LaneOf(labels []string, jobType string) Lane {
	// A job's type has no limit. One that is cut here is still longer than any that a poll may name.
	jobType = clip.To(strings.ToValidUTF8(jobType, "\uFFFD"), api.MaxNameBytes+utf8.UTFMax)
	return encodeLane(append(api.FoldLabels(labels), typeMark+jobType))
}

func untypedLane(labels []string) Lane { return encodeLane(api.FoldLabels(labels)) }

func encodeLane(items []string) Lane {
	encoded, _ := api.Marshal(items) // Strings always encode.
	return Lane(encoded)
}

// Needs returns the lane's folded labels and, unless it is untyped, its type.
func (l Lane) Needs() (labels []string, jobType string, typed bool) {
	labels = []string{}
	_ = json.Unmarshal([]byte(l), &labels) // Only laneless fails, and it has none.
	if last := len(labels) - 1; last >= 0 && strings.HasPrefix(labels[last], typeMark) {
		return labels[:last], labels[last][len(typeMark):], true
	}
	return labels, "", false
}

// ID names the lane in the API. The lane itself can be too long for a URL.
func (l Lane) ID() string { return record.Digest(string(l)) }

func (l Lane) untyped() bool {
	_, _, typed := l.Needs()
	return !typed
}

// valid reports whether the lane is one that the service writes, or an untyped one.
func (l Lane) valid() bool {
	labels, jobType, _ := l.Needs()
	return l == LaneOf(labels, jobType) || l == untypedLane(labels)
}

// Ability is which of an executor's jobs a runner can take.
type Ability struct {
	Labels []string `bson:"labels"` // as [api.FoldLabels] returns them
	Types  []string `bson:"types"`  // sorted; a runner that names none takes any
}

// AbilityOf returns the ability of a poll's runner.
func AbilityOf(r api.LeaseRequest) Ability {
	return Ability{api.FoldLabels(r.Labels), slices.Compact(slices.Sorted(slices.Values(r.Types)))}
}

// Lacks returns those of the folded labels that the runner does not have.
func (a Ability) Lacks(labels []string) []string {
	return slices.DeleteFunc(slices.Clone(labels), func(label string) bool { return slices.Contains(a.Labels, label) })
}

// Takes reports whether the runner takes jobs of a type.
func (a Ability) Takes(jobType string) bool {
	return len(a.Types) == 0 || slices.Contains(a.Types, jobType)
}

// Suits reports whether the runner can take the lane's jobs, or some of them if it is untyped.
func (a Ability) Suits(lane Lane) bool {
	labels, jobType, typed := lane.Needs()
	return len(a.Lacks(labels)) == 0 && (!typed || a.Takes(jobType))
}

// typeFilter matches the records whose type the runner takes. No index serves it, so it is only
// for records whose lane does not tell their type.
func (a Ability) typeFilter() bson.M {
	if len(a.Types) == 0 {
		return nil
	}
	isText := bson.M{"$eq": bson.A{bson.M{"$type": of(record.Type)}, "string"}}
	return bson.M{"$expr": bson.M{"$in": bson.A{cond(isText, of(record.Type), ""), mongodb.Literal(a.Types)}}}
}

// The most that is worth naming in a query.
const (
	maxEnumerated = 7   // labels, of which every subset is named
	maxNamedLanes = 512 // those subsets times the types
)

// Lanes returns a condition on a lane that an index can serve. It matches every lane that suits
// the runner.
//
// For a runner with many labels or types it compares only the start of a lane, and so matches
// too many. The caller must check each match with [Ability.Suits].
func (a Ability) Lanes() bson.M {
	startsAs := func(lane Lane, end string) bson.Regex {
		return bson.Regex{Pattern: "^" + regexp.QuoteMeta(strings.TrimSuffix(string(lane), end))}
	}
	anyType := func(labels []string) bson.Regex { return startsAs(LaneOf(labels, ""), `"]`) }
	if len(a.Labels) > maxEnumerated {
		starts := bson.A{untypedLane(nil), anyType(nil)}
		for _, label := range a.Labels {
			starts = append(starts, startsAs(untypedLane([]string{label}), "]"))
		}
		return bson.M{"$in": starts}
	}
	subsets := [][]string{nil}
	for _, label := range a.Labels {
		for _, subset := range subsets {
			subsets = append(subsets, append(slices.Clip(subset), label))
		}
	}
	var lanes bson.A
	for _, subset := range subsets {
		lanes = append(lanes, untypedLane(subset))
		if len(a.Types) == 0 || len(subsets)*len(a.Types) > maxNamedLanes {
			lanes = append(lanes, anyType(subset))
			continue
		}
		for _, jobType := range a.Types {
			lanes = append(lanes, LaneOf(subset, jobType))
		}
	}
	return bson.M{"$in": lanes}
}

// suitableLanes returns the lanes that suit a runner, among the queued records that match filter.
func (q *Queue) suitableLanes(ctx context.Context, filter bson.M, runner Ability) ([]Lane, error) {
	return q.lanes(ctx, filter, runner.Suits)
}

// lanes returns the wanted lanes, among the queued records that match filter.
func (q *Queue) lanes(ctx context.Context, filter bson.M, wanted func(Lane) bool) (lanes []Lane, err error) {
	// MongoDB answers a sort and a group on the same key by skipping through the index, one entry
	// for each lane.
	cursor, err := q.jobs.Aggregate(ctx, bson.A{
		bson.M{"$match": filter},
		bson.M{"$sort": mongodb.Keys(record.Lane)},
		bson.M{"$group": bson.M{"_id": of(record.Lane)}},
	}, options.Aggregate().SetHint(byLane.Keys).SetBatchSize(laneBatch))
	if err != nil {
		return nil, err
	}
	defer cursor.Close(ctx)
	for cursor.Next(ctx) {
		// A missing lane is returned as laneless. Any other value that is not a lane of ours is
		// skipped, until the sweep repairs its records.
		found := document.Read("", cursor.Current)
		lane := Lane(found.String("_id"))
		if (!found.Has("_id") || strings.HasPrefix(string(lane), "[")) && wanted(lane) {
			lanes = append(lanes, lane)
		}
	}
	return lanes, cursor.Err()
}

// laneBatch is how many lanes are held in memory at a time.
const laneBatch = 2000

// Ready says that a lane holds a job which is due at RunAt.
type Ready struct {
	Executor string
	Lane     Lane
	RunAt    time.Time
}

// readyOf returns where a job waits, or nil if it is not queued or is parked.
func readyOf(r record.Record) *Ready {
	if r.Status != api.StatusQueued || r.Parked {
		return nil
	}
	// A record without a valid lane is about to be assigned that of its job.
	lane := LaneOf(r.Job.Labels, r.Job.Type)
	if stored := Lane(r.Lane); stored != lane && stored.valid() {
		lane = stored
	}
	return &Ready{Executor: r.Job.Executor, Lane: lane, RunAt: r.RunAt}
}

// readyFields is the projection that [readyOf] needs.
var readyFields = only(record.JobID, record.Status, record.Executor, record.Lane, record.Labels, record.Type,
	record.RunAt, record.ConcurrencyKey, record.Parked)

// NextDue returns the earliest time at which a job in the lane is due, or false
// if it has none, parked jobs apart. It reads one index key for each priority in use.
func (q *Queue) NextDue(ctx context.Context, executor string, lane Lane) (time.Time, bool, error) {
	heads, err := all(ctx)(q.jobs.Aggregate(ctx, bson.A{
		bson.M{"$match": with(queued(executor), bson.M{record.Lane: lane, record.Rank: unparked})},
		bson.M{"$sort": mongodb.Keys(record.Rank, record.RunAt)},
		bson.M{"$group": bson.M{"_id": of(record.Rank), record.RunAt: bson.M{"$first": of(record.RunAt)}}},
		bson.M{"$sort": mongodb.Keys(record.RunAt)},
		bson.M{"$limit": 1},
	}, options.Aggregate().SetHint(byLane.Keys)))
	if len(heads) == 0 {
		return time.Time{}, false, err
	}
	return heads[0].RunAt, true, err
}

// NextDues is [Queue.NextDue] for each of the claim's Lanes. It first finds, in one command,
// which of them hold jobs, and leaves the empty ones out.
func (q *Queue) NextDues(ctx context.Context, c Claim) (map[Lane]time.Time, error) {
	lanes, dues := c.Lanes, map[Lane]time.Time{}
	if len(lanes) > 1 {
		var err error
		filter := with(queued(c.Executor), bson.M{record.Lane: bson.M{"$in": lanes}})
		if lanes, err = q.suitableLanes(ctx, filter, c.Ability); err != nil {
			return nil, err
		}
	}
	for _, lane := range lanes {
		if runAt, waiting, err := q.NextDue(ctx, c.Executor, lane); err != nil {
			return nil, err
		} else if waiting {
			dues[lane] = runAt
		}
	}
	return dues, nil
}

func queued(executor string) bson.M {
	return bson.M{record.Status: api.StatusQueued, record.Executor: executor}
}

// CountDue counts the jobs in a lane that could be leased now. It stops at limit, and reads one
// index key for each job that it counts.
func (q *Queue) CountDue(ctx context.Context, executor string, lane Lane, limit int, now time.Time) (int, error) {
	n, err := q.jobs.CountDocuments(ctx, due(Claim{Executor: executor}, []Lane{lane}, now),
		options.Count().SetHint(byLane.Keys).SetLimit(int64(limit)))
	return int(n), err
}
