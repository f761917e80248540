package results

import (
	"context"
	"time"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/jobs/record"
	"github.com/werkbank-dev/werkbank/shared/server/outbox"
)

// following is the branch whose scans are a target's own.
type following struct {
	Branch string `bson:"branch,omitempty"`
	Named  bool   `bson:"named,omitempty"` // by an operator, so that no scan changes it
}

// followsAfter returns what a target follows once it has had a job.
//
// A push to any branch can claim that this is the default one. So with [record.TrustBranch] that
// claim counts only for a new target. Elsewhere it is refused, since as a mere proposal a default
// branch that was really renamed would leave its target out of date, and nobody would notice.
//
// A branch that an admin has chosen in a trust rule needs no such claim to be a target's first.
func (r *row) followsAfter(s *record.Submission) (following, error) {
	f, o := r.Follows, s.Request.Job.ScannedFrom
	isDefault, signedIn := o.Branch == o.DefaultBranch, s.Trust != record.TrustAll
	switch {
	case f.Named, o.Branch == f.Branch, o.Branch == "", o.ProposalName(o.Branch) != "":
		return f, nil
	case s.Trust == record.TrustChosenBranch && f.Branch == "" && (isDefault || o.DefaultBranch == ""):
		return following{Branch: o.Branch}, nil
	case !isDefault && (f.Branch != "" || signedIn):
		return f, nil
	case signedIn && (f.Branch != "" || r.known()):
		return f, api.Errorf(api.CodeForbidden, "the scan says that %q is the default branch, but the target %q does "+
			"not follow it, and a pipeline cannot change that; name its branch with `werkbank targets follow`",
			o.Branch, r.TargetID)
	}
	return following{Branch: o.Branch}, nil
}

// nameUntrusted returns the proposal that a job is whose token has the role pr.
//
// If the job would otherwise be its target's own, it is judged on all that it finds: the branch must not
// pass the gate because of who scans it. If only a trust rule is in the way, as after the default branch
// was renamed, it is refused, or the target would go out of date and nobody would notice.
func (f following) nameUntrusted(s *record.Submission) (string, error) {
	o := s.Request.Job.ScannedFrom
	followed := o.Branch == f.Branch || o.Branch == o.DefaultBranch && !f.Named
	switch own := followed && o.ProposalName(o.Branch) == ""; {
	case own && s.Trust == record.TrustWithheld:
		return "", api.Errorf(api.CodeForbidden, "a scan of the branch %q should update the target %q, but the run's "+
			"trust rule gives only the role pr; have a rule for ci match %q",
			o.Branch, s.Request.Job.TargetID, "refs/heads/"+o.Branch)
	case own && o.Commit != "":
		return api.OfCommit + o.Commit, nil
	}
	return o.ProposalName(""), nil
}

// Follow has a target follow a branch, which it may do before its first scan.
func (t *Targets) Follow(ctx context.Context, q api.FollowRequest, event api.Event) error {
	entry := outbox.New(event)
	_, err := t.update(ctx, q.TargetID, func(r *row) error {
		r.Follows = following{Branch: q.Branch, Named: true}
		return r.announce(entry)
	})
	return err
}

// Classify sets the Proposal of each submission that is not a scan of its target's own, and lists
// that proposal under the target. It sends no command for a job that does not say where it came from.
func (t *Targets) Classify(ctx context.Context, submissions []record.Submission, now time.Time) error {
	c := classifier{Targets: t, now: now, known: map[string]row{}}
	listed := map[string]bool{}
	for i := range submissions {
		s := &submissions[i]
		job := s.Request.Job
		if job.ScannedFrom == nil {
			continue
		}
		var err error
		if s.Proposal, err = c.nameOf(ctx, s); err != nil {
			return err
		}
		if err := c.placeIfLate(ctx, s); err != nil {
			return err
		}
		c.earlier = submissions[:i+1]
		if id := t.proposalID(job.TargetID, s.Proposal); s.Proposal != "" && !listed[id] {
			listed[id] = true
			if err := t.listProposal(ctx, c.known[job.TargetID], s.Proposal, now); err != nil {
				return err
			}
		}
	}
	return nil
}

// classifier goes through one batch of jobs, of which none is stored yet.
type classifier struct {
	*Targets
	now     time.Time
	known   map[string]row      // the rows that it has read, by target
	earlier []record.Submission // those that it has classified
}

// nameOf returns the proposal that a job's origin belongs to, or "".
func (c *classifier) nameOf(ctx context.Context, s *record.Submission) (_ string, err error) {
	job, origin := s.Request.Job, s.Request.Job.ScannedFrom
	r, known := c.known[job.TargetID]
	if !known {
		r, err = c.read(ctx, job.TargetID)
	}
	if err != nil {
		return "", err
	}
	if s.Trust == record.TrustNothing || s.Trust == record.TrustWithheld {
		c.known[job.TargetID] = r
		return r.Follows.nameUntrusted(s)
	}
	follows, err := r.followsAfter(s)
	if err == nil && follows != r.Follows {
		r, err = c.rewrite(ctx, r, func(r *row) (err error) {
			r.Follows, err = r.followsAfter(s)
			return err
		})
	}
	c.known[job.TargetID] = r
	return origin.ProposalName(r.Follows.Branch), err
}
