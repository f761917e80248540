package results

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/werkbank-dev/werkbank/shared/api"
	"github.com/werkbank-dev/werkbank/shared/server/findings"
)

// A target's findings are changed by one process at a time: the one that has its
// turn. A turn is a lease on the target's row. Its holder renews it while it works,
// so a process that dies holds up the next for turnTime at most.
const (
	turnTime   = 10 * time.Second
	renewEvery = turnTime / 4
)

// turnState is a target's latest turn.
type turnState struct {
	// Fence numbers the turns. It follows the clock too, so that it never falls behind
	// the numbers on the findings, even if the control database is lost.
	Fence int64     `bson:"fence"`
	Until time.Time `bson:"until"`
	// Unfinished stays true unless the holder gets to the end of its work.
	Unfinished bool `bson:"unfinished"`

	// FenceTo is the number that all open findings must get before any work is done, or zero once they have it.
	// A turn that did not finish may still have a write on its way, and a later number shuts that write out.
	FenceTo int64 `bson:"fence_to,omitempty"`
	// Quiet marks a turn that follows an unfinished one, until it first changes a finding. If it stops before
	// that, it leaves no write to shut out, so the next turn goes on towards the same FenceTo. Were each to
	// start again with a new number, a target with too many findings to fence in one turn would never finish.
	Quiet bool `bson:"quiet,omitempty"`
}

// next returns the turn that follows.
func (s turnState) next(now time.Time) turnState {
	next := turnState{
		Fence: max(s.Fence+1, now.UnixMilli()), Until: now.Add(turnTime), Unfinished: true,
		FenceTo: s.FenceTo, Quiet: s.Unfinished,
	}
	if s.Unfinished && !s.Quiet {
		next.FenceTo = next.Fence
	}
	return next
}

// ErrBusy says that another process has the target's turn. The work can be tried again.
var ErrBusy = fmt.Errorf("%w",
	api.Errorf(api.CodeUnavailable, "another result of the target is being stored; try again"))

// errDeleted says that the target was deleted during a turn, which must start again.
var errDeleted = errors.New("the target has been deleted meanwhile")

// Patience is how a caller waits for a turn.
type Patience struct {
	Clock func() time.Time
	// Until is when to give up with [ErrBusy], by the real clock. Zero does not wait at all.
	Until time.Time
}

// turn is a turn that this process holds.
type turn struct {
	*Targets
	clock func() time.Time
	row   row // as it was last written
	// stale means that the row's counts may be wrong, so that all findings are counted when the work is done.
	stale bool
	// tally is the counts after the work, if it has changed them and the row is not stale.
	tally *findings.Tally
}

// work is what is done in a turn. It may return a change of the row, which is written together
// with the end of the turn.
type work func(*turn) (finish func(*row), err error)

// inTurn waits for a target's turn, and does work in it.
func (t *Targets) inTurn(ctx context.Context, id string, p Patience, do work) error {
	for wait := 5 * time.Millisecond; ; wait = min(wait*3/2, 250*time.Millisecond) {
		held, err := t.take(ctx, id, p.Clock)
		if err == nil {
			err = held.run(ctx, do)
		}
		if errors.Is(err, errDeleted) {
			continue
		} else if !errors.Is(err, ErrBusy) || time.Until(p.Until) < wait {
			return err
		}
		select {
		case <-time.After(wait/2 + rand.N(wait)): //nolint:gosec // Jitter is no secret.
		case <-ctx.Done():
			return err
		}
	}
}

func (t *Targets) take(ctx context.Context, id string, clock func() time.Time) (_ *turn, err error) {
	held := &turn{Targets: t, clock: clock}
	held.row, err = t.update(ctx, id, func(r *row) error {
		now := clock()
		if r.Turn.Until.After(now) {
			return ErrBusy
		}
		held.stale, r.Turn = r.Turn.Unfinished, r.Turn.next(now)
		return nil
	})
	return held, err
}

func (h *turn) run(ctx context.Context, do work) error {
	var finish func(*row)
	err := h.clearUp(ctx)
	if err == nil {
		finish, err = do(h)
	}
	if err == nil {
		err = h.end(ctx, finish)
	}
	if err != nil {
		// Let the next process in at once. If this fails too, the turn runs out by itself.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = h.rows.UpdateOne(ctx, bson.M{"_id": h.row.ID, "turn.fence": h.row.Turn.Fence},
			bson.M{"$set": bson.M{"turn.until": time.Time{}}, "$inc": bson.M{"version": 1}})
	}
	return err
}

// end writes the outcome of the turn to the row, and lets the next process in.
func (h *turn) end(ctx context.Context, finish func(*row)) error {
	now := h.clock()
	if h.stale || h.tally != nil && h.row.lapsed(now) {
		tally, err := h.recount(ctx, &h.row, now)
		if h.tally = &tally; err != nil {
			return err
		}
	}
	return h.change(ctx, func(r *row) error {
		r.Deleting, r.Turn.Unfinished, r.Turn.Until = false, false, time.Time{}
		if finish != nil {
			finish(r)
		}
		if h.tally != nil {
			r.setCounted(*h.tally, now)
			// A triage has written the row meanwhile. Counting again here might never end while more keep coming.
			r.Unsure = r.Version != h.row.Version
		}
		return nil
	})
}

// clearUp does what earlier turns have left: it shuts out one that did not finish, removes the
// findings of a target that has been deleted, and finishes a retirement.
func (h *turn) clearUp(ctx context.Context) error {
	if err := h.fence(ctx); err != nil {
		return err
	}
	for _, store := range h.storesOf(h.row.TargetID) {
		if h.row.Deleting {
			if err := h.keep(ctx); err != nil {
				return err
			}
			if err := store.Delete(ctx, h.row.TargetID, h.row.Turn.Fence); err != nil {
				return err
			}
		}
	}
	if h.row.Deleting && h.row.HasProposals {
		if err := h.deleteProposals(ctx, h.row.TargetID); err != nil {
			return err
		}
	}
	h.stale = h.stale || h.row.Deleting
	if h.row.Retiring != nil {
		_, err := h.finishRetirement(ctx)
		return err
	}
	return nil
}

// fence keeps the turns that did not finish from changing the open findings.
func (h *turn) fence(ctx context.Context) error {
	if h.row.Turn.FenceTo == 0 {
		return nil
	}
	for _, store := range h.storesOf(h.row.TargetID) {
		if err := store.Fence(ctx, h.row.TargetID, h.row.Turn.FenceTo); err != nil {
			return err
		}
	}
	return h.change(ctx, func(r *row) error {
		r.Turn.Until, r.Turn.FenceTo = h.clock().Add(turnTime), 0
		return nil
	})
}

// keep renews the turn, if that is due, and ends its being quiet. Call it before each write to the findings.
func (h *turn) keep(ctx context.Context) error {
	now := h.clock()
	if h.row.Turn.Until.Sub(now) > turnTime-renewEvery && !h.row.Turn.Quiet {
		return nil
	}
	return h.change(ctx, func(r *row) error {
		r.Turn.Until, r.Turn.Quiet = now.Add(turnTime), false
		return nil
	})
}

// change writes the row, unless the turn has passed on or the target has been deleted.
func (h *turn) change(ctx context.Context, change func(*row) error) error {
	written, err := h.rewrite(ctx, h.row, func(r *row) error {
		if r.Turn.Fence != h.row.Turn.Fence {
			return ErrBusy
		} else if !r.DeletedAt.Equal(h.row.DeletedAt) {
			return errDeleted
		}
		return change(r)
	})
	if err == nil {
		h.row = written
	}
	return err
}
