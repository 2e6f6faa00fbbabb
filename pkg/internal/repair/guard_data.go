package repair

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// findsItsDataAgain stops the removal of a pod whose mount is the last hold on its data.
func findsItsDataAgain(v *state.View, pod *state.Pod) check.Verdict {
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
