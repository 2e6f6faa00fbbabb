package execute

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	maxBatch = 50
	// batchPause is longer than a waiting allocator sleeps between its tries.
	batchPause = 1200 * time.Millisecond
)

// batching is how many jobs to take under one hold of the locks.
type batching struct {
	size int
	// setbacks counts the holds that were lost since the last one in which a step was taken.
	setbacks int
}

func (b *batching) grow() {
	b.size = min(b.size*2, maxBatch)
	b.setbacks = 0
}

// shrink is for a slow server, which needs smaller batches to finish within one hold. It reports whether to try again.
func (b *batching) shrink(madeProgress bool) bool {
	b.size = max(b.size/3, 1)
	if madeProgress {
		b.setbacks = 0
	}
	b.setbacks++
	return b.setbacks < writeAttempts
}

// runLocked takes, in batches, the steps that need these locks.
func (x *executor) runLocked(ctx context.Context, jobs []*plan.Job, locks []state.Ref) error {
	taken := map[*plan.Job][]*check.Step{}
	batch := batching{size: maxBatch}
	for waiting := needing(jobs, locks); len(waiting) > 0; {
		x.Progress(fmt.Sprintf("writing with %s locked: %d left", locks[0], len(waiting)))
		before := stepsTaken(jobs)
		err := x.writeBatch(ctx, waiting[:min(batch.size, len(waiting))], locks, taken)
		lost, lockLost := errors.AsType[*lockError](err)
		switch {
		case err == nil:
			batch.grow()
		case !lockLost, ctx.Err() != nil:
			return err
		case lost.final, !batch.shrink(stepsTaken(jobs) > before):
			for _, j := range needing(jobs, locks) {
				j.Fail(lost.withAdvice())
			}
		}

		waiting = needing(jobs, locks)
		if len(waiting) > 0 && !x.dryRun {
			if err := kube.Sleep(ctx, batchPause); err != nil {
				return err
			}
		}
	}
	return x.verify(ctx, taken)
}

// writeBatch takes all the jobs' consecutive steps under one hold of the locks, and adds them to taken.
func (x *executor) writeBatch(ctx context.Context, jobs []*plan.Job, locks []state.Ref, taken map[*plan.Job][]*check.Step) error {
	return x.underLocks(ctx, locks, func(ctx context.Context, h *hold) error {
		for ; len(jobs) > 0; jobs = needing(jobs, locks) {
			for _, j := range jobs {
				taken[j] = append(taken[j], j.Step())
			}
			if err := x.write(ctx, jobs, h); err != nil {
				return err
			}
		}
		return nil
	})
}

// needing returns the jobs whose next step needs just these locks.
func needing(jobs []*plan.Job, locks []state.Ref) []*plan.Job {
	return filter.Keep(jobs, func(j *plan.Job) bool { return j.Active() && slices.Equal(j.Step().Locks, locks) })
}

func stepsTaken(jobs []*plan.Job) int {
	count := 0
	for _, j := range jobs {
		count += j.Next
	}
	return count
}
