package plan

import (
	"cmp"
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/guard"
)

// Permit is everything that a confirmed repair allows.
type Permit struct {
	writes map[StepKey]bool
	// removals are the other objects that a step removes.
	removals     map[StepKey]bool
	consequences []api.Consequence
}

// PermitOf reads a repair as it was shown to the user.
func PermitOf(repair *api.PlannedRepair) *Permit {
	permit := &Permit{writes: map[StepKey]bool{}, removals: map[StepKey]bool{}, consequences: repair.Consequences}
	for _, step := range repair.Steps {
		if len(step.Items) == 0 {
			permit.writes[StepKey{action: step.Action, target: step.Target}] = true
		}
		for _, item := range step.Items {
			permit.writes[StepKey{action: step.Action, target: step.Target, item: item}] = true
		}
		for _, object := range step.Affects {
			permit.removals[StepKey{action: step.Action, target: object}] = true
		}
	}
	return permit
}

// Check says what a job would do or lead to that was not confirmed, or returns nil.
func (p *Permit) Check(j *Job) error {
	for _, step := range j.Repair.Steps {
		if step.Action != check.Wait && !p.writes[StepKey{action: step.Action, target: step.Target, item: step.Item}] {
			return fmt.Errorf("the repair would now %s %s, which the plan does not cover", step.Action, step.Target)
		}
		for _, object := range step.Affects {
			if !p.removals[StepKey{action: step.Action, target: object}] {
				return fmt.Errorf("the repair would now also remove %s, which the plan does not list", object)
			}
		}
	}
	return guard.CheckConfirmed(p.consequences, j.Consequences)
}

// keepPermitted returns the jobs that the saved plan permits, and adds its other repairs to the plan as dropped.
func (s *Session) keepPermitted(plan *Plan, jobs []*Job) []*Job {
	permits := map[*api.PlannedRepair]*Permit{}
	for _, saved := range s.Saved.Repairs {
		permits[saved] = PermitOf(saved)
	}
	accounted := map[*api.PlannedRepair]bool{}
	for _, blocked := range plan.Blocked {
		accounted[s.Saved.Covering(blocked.Finding)] = true
	}

	var permitted []*Job
	whyDropped := map[*api.PlannedRepair]string{}
	for _, j := range jobs {
		saved := s.Saved.Covering(j.Finding.ID)
		if saved == nil {
			permitted = append(permitted, j) // It puts back what a killed run of this plan has left.
		} else if saved.Findings[j.Finding.ID] != j.Finding.Proof() {
			whyDropped[saved] = "the finding now involves different objects than when the plan was made"
		} else if err := permits[saved].Check(j); err != nil {
			whyDropped[saved] = err.Error()
		} else {
			accounted[saved] = true
			permitted = append(permitted, j)
		}
	}
	for _, saved := range s.Saved.Repairs {
		if !accounted[saved] && len(s.Only) == 0 {
			dropped := *saved
			dropped.Outcome = api.Dropped
			dropped.Notes = []string{cmp.Or(whyDropped[saved], "a new scan no longer shows the finding")}
			plan.add(Repair{PlannedRepair: &dropped})
		}
	}
	return permitted
}
