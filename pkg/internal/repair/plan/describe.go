package plan

import (
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// StepKey is what makes two steps the same write.
type StepKey struct {
	action check.Action
	target state.Ref
	item   string
}

// describe lists the steps of jobs, with the questions and holds that they imply.
func describe(jobs []*Job) []api.Step {
	var steps []api.Step
	index := map[StepKey]int{}
	items := map[StepKey]bool{}
	add := func(step api.Step, item string) {
		key := StepKey{action: step.Action, target: step.Target}
		if step.Action == check.Wait || item == "" {
			key.item = step.Why
		}
		if _, ok := index[key]; !ok {
			index[key], steps = len(steps), append(steps, step)
		}
		if whole := (StepKey{step.Action, step.Target, item}); item != "" && !items[whole] {
			items[whole] = true
			steps[index[key]].Items = append(steps[index[key]].Items, item)
		}
	}
	for _, j := range jobs {
		for _, q := range j.Questions {
			add(q.step(), q.IP.String())
		}
	}
	for depth, more := 0, true; more; depth++ {
		more = false
		for _, j := range jobs {
			if depth >= len(j.Repair.Steps) {
				continue
			}
			more = true
			step := j.Repair.Steps[depth]
			for _, lock := range step.Locks {
				add(api.Step{
					Action: api.Hold, Target: lock, Why: "The lock keeps IP allocators from making changes between the check and the write.",
					Risk: "New pods wait for an IP for up to " + HoldLimit.String() + " at a time.",
				}, "")
			}
			add(api.Step{Action: step.Action, Target: step.Target, Affects: step.Affects, Why: step.Why, Risk: step.Risk}, step.Item)
		}
	}
	return steps
}

// HoldLimit is the longest that an allocator's Lease is held at a time.
const HoldLimit = 10 * time.Second
