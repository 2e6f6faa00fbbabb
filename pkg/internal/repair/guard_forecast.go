package repair

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// extend adds a step to a change, and reports whether anything can follow from that.
func extend(v *state.View, change *forecast.Change, step *check.Step) bool {
	target := step.Target
	switch {
	case step.Effect.Retains:
		change.Retain = append(change.Retain, target.Name)
	case step.Effect.Fences:
		change.Fence = append(change.Fence, target.Name)
		return true
	case step.Effect.Binds != nil:
		change.Bind = append(change.Bind, forecast.Binding{Volume: target.Name, Claim: *step.Effect.Binds})
		return true
	case step.RemovesPod():
		if pod, presence := state.Pods.Get(v, target.Namespace, target.Name); presence == state.Present && pod.UID == target.UID {
			change.Evict = append(change.Evict, pod)
			return true
		}
	}
	return false
}

// harmless refuses what no confirmation makes right. Consequences of earlier steps have been judged with those.
func harmless(step *check.Step, consequences, earlier []forecast.Consequence) check.Verdict {
	for _, c := range consequences {
		if lift := liftFor(step, c); lift != "" && !listed(earlier, c) {
			return check.Refuse(c.Summary, lift)
		}
	}
	return check.Allow()
}

// keepsItsClaims stops an eviction that deletes a claim. A fence cannot choose its pods, so it saves their volumes instead.
func keepsItsClaims(step *check.Step, outcome *forecast.Outcome) check.Verdict {
	if !step.RemovesPod() || len(outcome.Deleted) == 0 {
		return check.Allow()
	}
	claim, pod := outcome.Deleted[0].Claim, outcome.Deleted[0].With
	if claim.Terminating() {
		return check.Refuse(
			fmt.Sprintf("claim %s is Terminating, and removing pod %s would complete its deletion", claim.Key(), pod.Key()),
			"secure the data first: `kubectl safety explain volume.terminating-in-use`")
	}
	return check.Refuse(
		fmt.Sprintf("claim %s belongs to pod %s, and would be deleted with it", claim.Key(), pod.Key()),
		"copy out what you need, then delete the pod yourself")
}

// liftFor says what to do about a consequence that blocks a step. It is "" for one that a person may accept.
func liftFor(step *check.Step, c forecast.Consequence) string {
	chosenAgainst := step.Effect.Survivor != nil && len(c.Objects) == 1
	switch {
	case c.Kind == forecast.DataErased && step.Effect.Fences:
		return "run repair again, which sets that volume to Retain first"
	case c.Kind == forecast.DataErased:
		return "set that volume's reclaim policy to Retain, then run repair again"
	case c.Kind == forecast.SecondWriter && step.Effect.Binds != nil:
		return "stop the pod that is using the disk, then run repair again"
	case c.Kind == forecast.SecondWriter:
		return "scale its workload to 0, wait until the pod is gone, and scale it back"
	case c.Kind == forecast.AddressReissued:
		return "first re-create the pod whose address has no record, or record it; then run repair again"
	case step.Effect.Survivor != nil && c.Kind == forecast.Unknown && slices.Contains(c.Objects, *step.Effect.Survivor):
		return "run repair with the right to read that owner, or remove the kept pod's owner reference"
	case c.Kind == forecast.NotRecreated && !step.Effect.Fences && !chosenAgainst:
		return "fix that, then run repair again; or save the pod's manifest, then delete and create it yourself"
	}
	return ""
}

// listed goes by the kind and the object that it follows from, because the prose may differ from look to look.
func listed(consequences []forecast.Consequence, c forecast.Consequence) bool {
	return slices.ContainsFunc(consequences, func(other forecast.Consequence) bool {
		return other.Kind == c.Kind && len(other.Objects) > 0 && other.Objects[0] == c.Objects[0]
	})
}

func union(known, more []forecast.Consequence) []forecast.Consequence {
	for _, c := range more {
		if !slices.ContainsFunc(known, func(other forecast.Consequence) bool { return other.Summary == c.Summary }) {
			known = append(known, c)
		}
	}
	return known
}

// unforeseen says which consequence was not among those that were confirmed, or returns "".
func unforeseen(confirmed, now []forecast.Consequence) string {
	for _, c := range now {
		if !listed(confirmed, c) {
			return "the plan does not say that " + c.Summary
		}
	}
	return ""
}
