package repair

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func keepsItsData(v *state.View, pod *state.Pod, _ *check.Step) check.Verdict {
	doomed := v.DoomedClaims(pod)
	if len(doomed) == 0 {
		return check.Allow()
	}
	claim := doomed[0]
	if claim.Terminating() {
		return check.Refuse(
			fmt.Sprintf("claim %s is Terminating, and removing pod %s would complete its deletion", claim.Key(), pod.Key()),
			"secure the data first: `kubectl safety explain volume.terminating-in-use`")
	}
	return check.Refuse(
		fmt.Sprintf("claim %s belongs to pod %s, and would be deleted with it", claim.Key(), pod.Key()),
		"copy out what you need, then delete the pod yourself")
}

// findsItsDataAgain stops the removal of a pod whose mount is the last hold on its data.
func findsItsDataAgain(v *state.View, pod *state.Pod, _ *check.Step) check.Verdict {
	for i := range pod.Spec.Volumes {
		name := pod.ClaimName(&pod.Spec.Volumes[i])
		if name == "" {
			continue
		}
		if why := unbound(v, pod.Namespace, name); why != "" {
			return check.Refuse(
				fmt.Sprintf("pod %s may be the last hold on the data of claim %s: %s", pod.Key(), name, why),
				"secure the data first; `kubectl safety inspect pod/"+pod.Key()+"` shows its volumes")
		}
	}
	return check.Allow()
}

func unbound(v *state.View, namespace, name string) string {
	claim, presence := state.Claims.Get(v, namespace, name)
	switch {
	case presence == state.Absent:
		return "the claim is gone"
	case presence == state.Unknown, claim.Spec.VolumeName == "":
		return ""
	case claim.Status.Phase == "Lost":
		return "the claim is Lost"
	}
	switch pv, presence := state.Volumes.Get(v, "", claim.Spec.VolumeName); {
	case presence == state.Absent, presence == state.Present && pv.Terminating():
		return "its volume has been deleted"
	case presence == state.Present && pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID != claim.UID:
		return "its volume is bound to another claim"
	}
	return ""
}

// staysTheOnlyWriter stops an eviction whose replacement would mount a disk on another node while the pod still writes.
func staysTheOnlyWriter(v *state.View, pod *state.Pod, step *check.Step) check.Verdict {
	if step.Effect.Survivor != nil || !pod.Running() || pod.ControlledBy("StatefulSet") || pod.ControlledBy("DaemonSet") {
		return check.Allow()
	}
	for _, use := range disk.All(v).UsesOf(v, pod) {
		class := use.Source.Class(v)
		if use.Writes() && !use.Source.ManyWriters() && (class == disk.Block || class == disk.Unknown) && !use.Source.Restraint(v).Holds() {
			return check.Refuse(
				fmt.Sprintf("the replacement of %s would start before it has stopped, and nothing keeps its volume %s to one node", pod.Key(), use.Volume.Name),
				"scale its workload to 0, wait until the pod is gone, and scale it back")
		}
	}
	return check.Allow()
}
