package execute

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/guard"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	// writeAttempts bounds how often a write is rebuilt after losing a race.
	writeAttempts = 6
	// budgetPatience lets a PodDisruptionBudget catch up with the last replacement.
	budgetPatience = 2 * time.Second
)

// run takes jobs through their steps: unlocked ones one by one, locked ones in batches.
func (x *executor) run(ctx context.Context, jobs []*plan.Job) error {
	for {
		for _, j := range jobs {
			for j.Active() && len(j.Step().Locks) == 0 {
				step := j.Step()
				if err := x.write(ctx, []*plan.Job{j}, nil); err != nil {
					return err
				}
				if err := x.verify(ctx, map[*plan.Job][]*check.Step{j: {step}}); err != nil {
					return err
				}
			}
		}
		first := slices.IndexFunc(jobs, (*plan.Job).Active)
		if first < 0 {
			return nil
		}
		locks := jobs[first].Step().Locks
		if err := x.runLocked(ctx, jobs, locks); err != nil {
			return err
		}
	}
}

// fresh returns a state in which everything but whole lists is read again.
// Kubelets other than those of the given jobs keep their answers.
func (x *executor) fresh(jobs []*plan.Job) *state.State {
	return x.look.Fork(x.Runner.Source.Now(), func(need state.Need) bool {
		if need.Verb == state.RunningPods {
			return !slices.ContainsFunc(jobs, func(j *plan.Job) bool { return slices.Contains(j.Finding.Nodes, need.Name) })
		}
		return need == source.WholeList(need.Kind)
	})
}

// write makes each job's current write and moves it on, or ends the job. A
// write that loses a race, or whose reply is lost, is never just sent again: it
// is built again from fresh reads, and may turn out to be done or refused.
func (x *executor) write(ctx context.Context, jobs []*plan.Job, h *hold) error {
	for attempt := 1; len(jobs) > 0; attempt++ {
		requests, err := x.prepare(ctx, jobs)
		if err != nil {
			return err
		}
		if err := x.send(ctx, requests, h); err != nil {
			return err
		}
		jobs = nil
		pause := time.Duration(attempt) * 50 * time.Millisecond
		for _, r := range requests {
			for _, j := range r.jobs {
				if x.settle(j, r, attempt == writeAttempts) {
					jobs = append(jobs, j)
				}
			}
			// A write without a reply may still land, so it gets time to, unless allocators wait for our Lease.
			mayStillLand := r.result == api.Uncertain && h == nil
			if r.result == api.OverBudget || mayStillLand {
				pause = budgetPatience
			}
		}
		if len(jobs) > 0 {
			if err := kube.Sleep(ctx, pause); err != nil {
				return err
			}
		}
	}
	return nil
}

// settle records what a reply means for a job, and reports whether to try again.
func (x *executor) settle(j *plan.Job, r *request, last bool) bool {
	switch {
	case r.result == api.Applied && x.dryRun && !announces(j.Step()):
		j.Outcome = api.Accepted
	case r.result == api.Applied:
		j.Next++
	case r.result != api.Rejected && !last:
		return true
	case r.result == api.OverBudget:
		j.Stop(fmt.Sprintf("a PodDisruptionBudget does not allow evicting %s now; run repair again when it does", r.target.Key()))
	default:
		j.Fail(fmt.Sprintf("could not %s %s: %v", r.action, r.target, r.err))
	}
	return false
}

// prepare builds the requests for the jobs' current steps, from fresh reads.
func (x *executor) prepare(ctx context.Context, jobs []*plan.Job) ([]*request, error) {
	type prepared struct {
		write *check.Write
		err   error
	}
	results := map[*plan.Job]prepared{}
	guards := x.Guards()
	err := x.ForEach(ctx, x.fresh(jobs), jobs,
		func(j *plan.Job, v *state.View) {
			write, err := x.prepareWrite(v, guards, j)
			results[j] = prepared{write: write, err: err}
		},
		func(j *plan.Job, gap state.Gap) {
			j.Fail("the check just before the write could not be made: " + gap.String())
		})
	if err != nil {
		return nil, err
	}
	var requests []*request
	for _, j := range jobs {
		switch result := results[j]; {
		case j.Outcome != "":
		case result.err != nil:
			j.Stop(result.err.Error())
		case result.write == nil:
			j.Next++
		default:
			requests = join(requests, j, result.write)
		}
	}
	return requests, nil
}

// prepareWrite builds a job's current write, and guards it just before it is sent. It returns nil if there is nothing to write.
func (x *executor) prepareWrite(v *state.View, guards *guard.Guards, j *plan.Job) (*check.Write, error) {
	step := j.Step()
	if step.Prepare == nil {
		return nil, nil
	}
	write, err := step.Prepare(v)
	if write == nil || err != nil {
		return nil, err
	}
	if err := stillRetained(v, j); err != nil {
		return nil, err
	}
	toJudge := []check.Step{withoutNodeChecks(*step)}
	if step.Reverse != nil {
		toJudge = j.Repair.Steps[j.Next:] // It does no more than prepare the steps that follow.
	}
	judged := guards.Judge(v, toJudge, nil)
	if block := judged.Obstacle(); block != nil {
		return nil, errors.New(block.Reason)
	}
	if err := guard.CheckConfirmed(j.Consequences, judged.Consequences); err != nil {
		return nil, err
	}
	if x.dryRun {
		return write, nil // A dry run has stored no announcement.
	}
	return write, stillAnnounced(v, j)
}

// withoutNodeChecks spares the release of a pod's IP from asking every node at each write.
// The recheck has, and no node can have taken the IP since without changing its entry.
func withoutNodeChecks(step check.Step) check.Step {
	release := step.Effect.Release()
	if release == nil {
		return step
	}
	if release.Holder != "" || len(step.Locks) > 0 {
		step.Effect = check.Effect{}
	}
	return step
}

func announces(step *check.Step) bool { return step.Effect.Kind() == check.AnnounceEffect }

// stillAnnounced fails if what a job has told other runs has been withdrawn or overruled.
func stillAnnounced(v *state.View, j *plan.Job) error {
	for _, step := range j.Repair.Steps[:j.Next] {
		if !announces(&step) {
			continue
		}
		if write, err := step.Prepare(v); err != nil {
			return err
		} else if write != nil {
			return fmt.Errorf("someone else has reverted the change to %s", step.Target)
		}
	}
	return nil
}
