package model

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/werkbank-dev/werkbank/shared/api"
)

// observation is one call with the answer that it got.
type observation struct {
	jobID string // empty if it says something of every job
	text  string

	// fits makes the call on the model, and reports whether that answers the same.
	fits func(*job) bool
}

// observe returns the observation that a call on one job got an answer.
func observe[T any](jobID, call string, got T, model func(*job) T) observation {
	return observation{jobID, fmt.Sprintf("%s → %+v", call, got), func(j *job) bool {
		return reflect.DeepEqual(model(j), got)
	}}
}

func sawEnqueue(r api.EnqueueRequest, now time.Time, got answer[api.EnqueueAck]) observation {
	return observe(r.Job.ID, "enqueue", got, func(j *job) answer[api.EnqueueAck] { return j.enqueue(r, now) })
}

// sawLease does not ask whether it was the job's turn: that is a matter of
// several jobs, and is left to the test that makes one call at a time.
func sawLease(poll api.LeaseRequest, now time.Time, got offer) observation {
	return observe(got.JobID, "lease", got, func(j *job) offer {
		if j.suits(poll, now) {
			j.grant(poll, got.Token, now)
		} else if !j.repeats(poll) {
			return offer{}
		}
		return j.offer()
	})
}

// sawBatchedLease compares only the token. The rest of a batch's answer is not read
// in the step that takes the job, so a cancel may already show in it.
func sawBatchedLease(poll api.LeaseRequest, now time.Time, got offer) observation {
	return observe(got.JobID, "batched lease", got.Token, func(j *job) string {
		if j.suits(poll, now) {
			j.grant(poll, got.Token, now)
		} else if !j.repeats(poll) {
			return ""
		}
		return j.lease.token
	})
}

// sawLeftOut is for a lease that a batch took, and that no answer had.
func sawLeftOut(poll api.LeaseRequest, now time.Time, jobID, token string) observation {
	return observation{jobID, "batched lease → left out", func(j *job) bool {
		if !j.suits(poll, now) {
			return false
		}
		j.grant(poll, token, now)
		j.lease.leftOut = true
		return true
	}}
}

// sawNoJob holds each job to have been out of the poll's reach at some moment.
func sawNoJob(poll api.LeaseRequest, now time.Time) observation {
	return observation{"", "lease → none", func(j *job) bool { return !j.suits(poll, now) && !j.repeats(poll) }}
}

func sawHeartbeat(r api.HeartbeatRequest, now time.Time, got answer[api.HeartbeatAck]) observation {
	return observe(r.JobID, "heartbeat "+r.LeaseToken, got, func(j *job) answer[api.HeartbeatAck] {
		return j.heartbeat(r, now)
	})
}

func sawComplete(r api.CompleteRequest, now time.Time, got answer[api.CompleteAck]) observation {
	return observe(r.JobID, "complete "+r.LeaseToken, got, func(j *job) answer[api.CompleteAck] {
		return ok(j.complete(r.LeaseToken, r.Result, now))
	})
}

func sawRelease(r api.LeaseRef, now time.Time, got answer[api.ReleaseAck]) observation {
	return observe(r.JobID, "release "+r.LeaseToken, got, func(j *job) answer[api.ReleaseAck] {
		return j.release(r.LeaseToken, now)
	})
}

func sawCancel(id string, now time.Time, got answer[api.CancelAck]) observation {
	return observe(id, "cancel", got, func(j *job) answer[api.CancelAck] { return j.cancel(now) })
}

func sawRetry(id string, now time.Time, got answer[view]) observation {
	return observe(id, "retry", got, func(j *job) answer[view] { return j.retry(now) })
}

func sawGet(id string, got answer[view]) observation { return observe(id, "get", got, (*job).get) }

// sawEndings is for all of a job's events, read once its calls are over.
func sawEndings(id string, got []ending) observation {
	return observe(id, "events", got, (*job).published)
}

func sawSweep(now time.Time) observation {
	return observation{"", "sweep", func(j *job) bool { j.sweep(now); return true }}
}

// timed is an observation with the moments between which it took effect.
type timed struct {
	observation
	began, ended int64
}

type history []timed

// of returns the calls that concern a job.
func (h history) of(jobID string) history {
	return slices.DeleteFunc(slices.Clone(h), func(o timed) bool { return o.jobID != "" && o.jobID != jobID })
}

func (h history) jobs() []string {
	var ids []string
	for _, o := range h {
		if o.jobID != "" && !slices.Contains(ids, o.jobID) {
			ids = append(ids, o.jobID)
		}
	}
	return ids
}

var oneJob = porcupine.Model{
	Init: func() any { return job{} },
	Step: func(state, input, _ any) (bool, any) {
		j := state.(job)
		fits := input.(observation).fits(&j)
		return fits, j
	},
	Equal: reflect.DeepEqual,
}

// check says whether the calls on one job are linearizable.
func (h history) check() porcupine.CheckResult {
	operations := make([]porcupine.Operation, len(h))
	for i, o := range h {
		operations[i] = porcupine.Operation{Input: o.observation, Call: o.began, Return: o.ended}
	}
	return porcupine.CheckOperationsTimeout(oneJob, operations, 2*time.Minute)
}

// blame shortens a history that is not linearizable. It ends at the first lull by
// which that shows, and has the calls on every job only since the lull before.
func (h history) blame() history {
	h = slices.SortedFunc(slices.Values(h), func(a, b timed) int { return cmp.Compare(a.began, b.began) })
	var lull, busyUntil int64
	for i, o := range h {
		if o.began > busyUntil {
			if h[:i].check() == porcupine.Illegal {
				h = h[:i]
				break
			}
			lull = busyUntil
		}
		busyUntil = max(busyUntil, o.ended)
	}
	return slices.DeleteFunc(h, func(o timed) bool { return o.jobID == "" && o.ended <= lull })
}

func (h history) String() string {
	var lines strings.Builder
	for _, o := range h {
		fmt.Fprintf(&lines, "%5d–%-5d %s\n", o.began, o.ended, o.text)
	}
	return lines.String()
}
