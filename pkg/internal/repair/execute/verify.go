package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// verify waits until the steps that jobs have taken show their outcome.
func (x *executor) verify(ctx context.Context, taken map[*plan.Job][]*check.Step) error {
	var jobs []*plan.Job
	limit := x.VerifyTimeout
	for j, steps := range taken {
		if j.Outcome == "" && !x.dryRun {
			jobs = append(jobs, j)
		}
		for _, step := range steps {
			limit = max(limit, x.VerifyTimeout+step.Patience)
		}
	}
	deadline := time.Now().Add(limit)
	for pause := 200 * time.Millisecond; len(jobs) > 0; pause = min(pause*3/2, time.Second) {
		waiting := map[*plan.Job]error{}
		err := x.ForEach(ctx, x.fresh(jobs), jobs,
			func(j *plan.Job, v *state.View) { waiting[j] = cmp.Or(stillRetained(v, j), done(v, taken[j])) },
			func(j *plan.Job, gap state.Gap) { waiting[j] = errors.New(gap.String()) })
		if err != nil {
			return err
		}
		jobs = slices.DeleteFunc(jobs, func(j *plan.Job) bool {
			switch why := waiting[j]; {
			case why == nil:
			case check.IsFatal(why):
				j.Fail(why.Error())
			case time.Now().After(deadline):
				j.Fail(fmt.Sprintf("the repair could not be verified within %s: %v", limit, why))
			default:
				return false
			}
			return true
		})
		if len(jobs) > 0 {
			x.Progress(kube.Remaining("waiting: "+waiting[jobs[0]].Error(), deadline))
			if err := kube.Sleep(ctx, pause); err != nil {
				return err
			}
		}
	}
	return nil
}

func done(v *state.View, steps []*check.Step) error {
	for _, step := range steps {
		if step.Done != nil {
			if err := step.Done(v); err != nil {
				return err
			}
		}
	}
	return nil
}
