package repair

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// evict guards every removal of a pod.
func (g *guards) evict(v *state.View, step *check.Step) check.Verdict {
	pod, presence := state.Pods.Get(v, step.Target.Namespace, step.Target.Name)
	switch {
	case presence == state.Unknown:
		return check.Undecided()
	case presence == state.Absent, pod.UID != step.Target.UID:
		return check.Allow() // Nothing will be sent, and the UID precondition would stop it.
	}
	return all(notStatic(pod), findsItsDataAgain(v, pod), leavesASurvivor(v, pod, step), stopsForSure(v, pod))
}

func notStatic(pod *state.Pod) check.Verdict {
	if pod.Mirror() {
		return check.Refuse(
			fmt.Sprintf("%s is a static pod, which no eviction stops", pod.Key()),
			"move its manifest out of the static pod folder on node "+pod.Spec.NodeName)
	}
	return check.Allow()
}

func leavesASurvivor(v *state.View, pod *state.Pod, step *check.Step) check.Verdict {
	if kept := step.Effect.Survivor; kept != nil {
		survivor, presence := state.Pods.Get(v, kept.Namespace, kept.Name)
		var why string
		switch {
		case presence == state.Unknown:
		case presence == state.Absent, survivor.UID != kept.UID, survivor.Terminating(), survivor.Finished():
			why = "it is gone or on its way out"
		default:
			why = notLive(v, survivor.Spec.NodeName)
		}
		if why != "" {
			return check.Refuse(
				fmt.Sprintf("evicting %s would leave no reachable copy: %s was to be kept, but %s", pod.Key(), kept.Key(), why),
				"keep another pod, or deal with that node first")
		}
	}
	// Kubelets that were silent or not asked are no reason to hold up every eviction.
	quiet := v.Quietly()
	if slices.ContainsFunc(sightingsByName(quiet)[pod.Key()], func(seen sighting) bool {
		return seen.pod.UID != pod.UID && seen.node != pod.Spec.NodeName
	}) {
		return check.Refuse(
			fmt.Sprintf("another copy of %s runs outside the API's control, and this is the only one within it", pod.Key()),
			"stop the ghost first: `kubectl safety explain identity.duplicate`")
	}
	return check.Allow()
}

func stopsForSure(v *state.View, pod *state.Pod) check.Verdict {
	if pod.Spec.NodeName == "" {
		return check.Allow()
	}
	if why := notLive(v, pod.Spec.NodeName); why != "" {
		return check.Refuse(
			fmt.Sprintf("evicting %s would not stop it: %s", pod.Key(), why),
			"bring the node back, or power it off and fence it (`kubectl safety explain identity.stranded`)")
	}
	return check.Allow()
}
