package guard

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/eviction"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

// addToChange adds a step to a change, and reports whether the step needs a forecast.
func addToChange(v *state.View, change *forecast.Change, step *check.Step) bool {
	target := step.Target
	switch step.Effect.Kind() {
	case check.RetainEffect:
		change.Retain = append(change.Retain, target.Name)
		return false
	case check.FenceEffect:
		change.Fence = append(change.Fence, target.Name)
		return true
	case check.BindEffect:
		claim, _ := step.Effect.Claim()
		change.Bind = append(change.Bind, forecast.Binding{Volume: target.Name, Claim: claim})
		return true
	}
	if !step.RemovesPod() {
		return false
	}
	pod := steps.PodNow(v, target)
	if pod == nil {
		return false
	}
	change.Evict = append(change.Evict, pod)
	change.StartFirst = step.Replacement.StartsFirst
	return true
}

// foresee completes the forecast of a change with the checks that query the cluster. The step is the last part of the change.
func (g *Guards) foresee(v *state.View, step *check.Step, change forecast.Change, outcome *forecast.Outcome) eviction.Result {
	if step.RemovesPod() {
		pod := change.Evict[len(change.Evict)-1]
		return eviction.Check(v, eviction.Case{Pod: pod, Step: step, Repaired: change.Repaired, MeasuredSince: g.MeasuredSince}, outcome)
	}
	return eviction.Result{Consequences: outcome.Consequences, Warnings: eviction.WarnOfPreemption(v, outcome.Replacements)}
}

func (g *Guards) foreseeDisplaced(v *state.View, step *check.Step) eviction.Result {
	var all eviction.Result
	for _, ref := range step.Displaced() {
		if pod := steps.PodNow(v, ref); pod != nil {
			one := eviction.CheckDisplaced(v, eviction.Case{Pod: pod, Step: step, MeasuredSince: g.MeasuredSince})
			all.Consequences = append(all.Consequences, one.Consequences...)
			all.Warnings = append(all.Warnings, one.Warnings...)
		}
	}
	return all
}

// keepsItsClaims refuses an eviction that deletes a PVC. A fence cannot choose its pods, so its plan retains their PVs instead.
func keepsItsClaims(step *check.Step, outcome *forecast.Outcome) check.Verdict {
	if !step.RemovesPod() || len(outcome.Deleted) == 0 {
		return check.Allow()
	}
	claim := outcome.Deleted[0].Claim
	pod := outcome.Deleted[0].With
	if claim.Terminating() {
		return check.Refuse(
			fmt.Sprintf("PVC %s is Terminating, and removing pod %s would complete the deletion of the PVC", claim.Key(), pod.Key()),
			"save the data first; see `kubectl safety explain volume.terminating-in-use`")
	}
	return check.Refuse(
		fmt.Sprintf("PVC %s belongs to pod %s, and would be deleted with the pod", claim.Key(), pod.Key()),
		"copy the data that you need, then delete the pod yourself")
}

// leadsToNoHarm refuses a step with a consequence that the user may not accept.
// It skips the consequences of earlier steps, which were checked with those steps.
func leadsToNoHarm(step *check.Step, consequences, earlier []api.Consequence) check.Verdict {
	for _, c := range consequences {
		if includes(earlier, c) {
			continue
		}
		if verdict := mayBeAccepted(step, c); !verdict.Allowed() {
			return verdict
		}
	}
	return check.Allow()
}

// mayBeAccepted allows a consequence that a person may confirm.
func mayBeAccepted(step *check.Step, c api.Consequence) check.Verdict {
	effect := step.Effect.Kind()
	survivor, userChose := step.Effect.Survivor()
	switch c.Kind {
	case api.DataErased:
		if effect == check.FenceEffect {
			return check.Refuse(c.Summary, "run repair again, which first sets the reclaim policy of that PV to Retain")
		}
		return check.Refuse(c.Summary, "set the reclaim policy of that PV to Retain, then run repair again")
	case api.SecondWriter:
		if effect == check.BindEffect {
			return check.Refuse(c.Summary, "stop the pod that is using the disk, or leave only one pod that waits for the disk; then run repair again")
		}
		if effect == check.FenceEffect {
			return check.Refuse(c.Summary, "leave only one pod that waits for the disk, then run repair again")
		}
		return check.Refuse(c.Summary, "scale the pod's workload to 0, wait until the pod is gone, and scale the workload up again")
	case api.AddressReissued:
		return check.Refuse(c.Summary, "first re-create the pod whose IP has no allocation record, or add the record; then run repair again")
	case api.UnknownConsequence:
		if userChose && slices.Contains(c.Objects, survivor) {
			return check.Refuse(c.Summary, "run repair with permission to read that owner, or remove the owner reference from the pod that you keep")
		}
	case api.NotRecreated:
		// A fence cannot leave out a pod. With --keep, the user has agreed to lose the evicted pod, but no other pod.
		givenUp := userChose && len(c.Objects) == 1
		if effect != check.FenceEffect && !givenUp {
			return check.Refuse(c.Summary, "fix that, then run repair again; or save the pod's manifest, then delete and create the pod yourself")
		}
	}
	return check.Allow()
}

// includes compares the kind, the objects and the item. It ignores the summary, which may differ from check to check.
func includes(consequences []api.Consequence, c api.Consequence) bool {
	return slices.ContainsFunc(consequences, func(other api.Consequence) bool {
		return other.Kind == c.Kind && other.Item == c.Item && slices.Equal(other.Objects, c.Objects)
	})
}

// Union adds the consequences that are not known yet.
func Union(known, more []api.Consequence) []api.Consequence {
	for _, c := range more {
		if !slices.ContainsFunc(known, func(other api.Consequence) bool { return other.Summary == c.Summary }) {
			known = append(known, c)
		}
	}
	return known
}

// CheckConfirmed says which consequence is not among those that were confirmed, or returns nil.
func CheckConfirmed(confirmed, now []api.Consequence) error {
	for _, c := range now {
		if !includes(confirmed, c) {
			return errors.New("the plan does not list this consequence: " + c.Summary)
		}
	}
	return nil
}
