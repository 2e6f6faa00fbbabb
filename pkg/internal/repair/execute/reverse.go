package execute

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// reverseLimit is how long putting things back may take, which Ctrl-C does not cut short.
// An overloaded API server is a common reason for a repair to fail, so the limit leaves time for several writes to time out.
const reverseLimit = 3 * time.Minute

var errReverseTimedOut = fmt.Errorf("the cluster did not complete the change within %.0f minutes", reverseLimit.Minutes())

// reverse puts back what the jobs have begun and not completed.
func (x *executor) reverse(ctx context.Context, jobs []*plan.Job) error {
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), reverseLimit, errReverseTimedOut)
	defer cancel()
	var failures []error
	for _, j := range jobs {
		reached := j.Repair.Steps[:min(j.Next+1, len(j.Repair.Steps))]
		for _, step := range reached {
			if step.Reverse != nil && j.Wrote {
				failures = append(failures, x.reverseStep(ctx, j, step))
			}
		}
	}
	return errors.Join(failures...)
}

func (x *executor) reverseStep(ctx context.Context, j *plan.Job, step check.Step) error {
	back := &plan.Job{Finding: j.Finding, Rule: j.Rule}
	jobs := []*plan.Job{back}
	err := x.ForEach(ctx, x.fresh(jobs), jobs,
		func(back *plan.Job, v *state.View) { back.Repair, back.Consequences = x.planReversal(v, step) },
		func(back *plan.Job, gap state.Gap) { back.Fail(gap.String()) })
	switch {
	case err != nil, back.Outcome != "":
	case back.Repair == nil:
		return nil
	case back.Repair.Block != nil:
		back.Fail(back.Repair.Block.Reason)
	default:
		err = x.run(ctx, jobs)
	}
	if err != nil {
		back.Fail(err.Error())
	}

	reason := j.Reason
	if j.Outcome == api.Repaired {
		reason = "the eviction was no longer needed"
	}
	if back.Outcome != "" {
		j.Fail(reason + "; " + step.Target.String() + " is still running but was not put back under its controller, because " + back.Reason + "; run repair again")
	} else {
		j.Fail(reason + "; " + step.Target.String() + " was put back under its controller")
	}
	return err
}

// planReversal blocks what leads to a loss. The plan has shown none of those, so only --accept covers one.
func (x *executor) planReversal(v *state.View, step check.Step) (*check.Repair, []api.Consequence) {
	repair := step.Reverse(v)
	if repair == nil {
		return nil, nil
	}
	foreseen := x.Guards().Judge(v, repair.Steps, nil).Consequences
	for _, c := range foreseen {
		if !x.Attest.Accepts(c.Kind) {
			return check.Blocked(c.Summary, ""), nil
		}
	}
	return repair, foreseen
}
