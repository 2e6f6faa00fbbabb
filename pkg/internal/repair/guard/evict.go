package guard

import (
	"errors"
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// mayEvict guards every removal of a pod.
func mayEvict(v *state.View, step *check.Step) check.Verdict {
	pod, presence := state.Pods.Get(v, step.Target.Namespace, step.Target.Name)
	switch {
	case presence == state.Unknown:
		return check.Undecided()
	case presence == state.Absent, pod.UID.String() != step.Target.UID:
		return check.Allow() // The pod is gone, so no eviction is sent. The UID precondition also protects a new pod of the same name.
	}
	return allOf(
		isNotStatic(pod),
		findsItsDataAgain(v, pod),
		leavesItsSurvivor(v, pod, step.Effect),
		hasNoGhost(v, pod),
		stopsForSure(v, pod))
}

func isNotStatic(pod *state.Pod) check.Verdict {
	if pod.Mirror() {
		return check.Refuse(
			fmt.Sprintf("pod %s is a static pod, so an eviction does not stop it", pod.Key()),
			"move the pod's manifest out of the static pod directory on node "+pod.Spec.NodeName)
	}
	return check.Allow()
}

// findsItsDataAgain refuses to remove a pod whose mount may be all that keeps its data from being deleted.
func findsItsDataAgain(v *state.View, pod *state.Pod) check.Verdict {
	for name := range pod.ClaimNames() {
		if err := checkStillBound(v, pod.Namespace, name); err != nil {
			return check.Refuse(
				fmt.Sprintf("pod %s may be all that keeps the data of PVC %s from being lost: %v", pod.Key(), name, err),
				"save the data first; `kubectl safety inspect pod/"+pod.Key()+"` shows the pod's volumes")
		}
	}
	return check.Allow()
}

// checkStillBound says why a PVC no longer leads to its data, or returns nil.
func checkStillBound(v *state.View, namespace, name string) error {
	claim, presence := state.Claims.Get(v, namespace, name)
	switch {
	case presence == state.Absent:
		return errors.New("the PVC has been deleted")
	case presence == state.Unknown, claim.Spec.VolumeName == "":
		return nil
	case claim.Status.Phase == "Lost":
		return errors.New("the PVC is Lost")
	}

	volume, presence := state.Volumes.Get(v, "", claim.Spec.VolumeName)
	switch {
	case presence == state.Unknown:
		return nil
	case presence == state.Absent, volume.Terminating():
		return errors.New("the PVC's PV has been deleted")
	case volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.UID != claim.UID:
		return errors.New("the PVC's PV is bound to another PVC")
	}
	return nil
}

// leavesItsSurvivor refuses an eviction if the pod that --keep chose is gone, is stopping, or is on a node that is not alive.
func leavesItsSurvivor(v *state.View, pod *state.Pod, effect check.Effect) check.Verdict {
	kept, chosen := effect.Survivor()
	if !chosen {
		return check.Allow()
	}
	if err := checkSurvives(v, kept); err != nil {
		return check.Refuse(
			fmt.Sprintf("evicting %s would leave no reachable copy of the pod: %s should be kept, but %v", pod.Key(), kept.Key(), err),
			"keep another pod, or fix that node first")
	}
	return check.Allow()
}

func checkSurvives(v *state.View, kept state.Ref) error {
	survivor, presence := state.Pods.Get(v, kept.Namespace, kept.Name)
	switch {
	case presence == state.Unknown:
		return nil
	case presence == state.Absent, survivor.UID.String() != kept.UID, survivor.Terminating(), survivor.Finished():
		return errors.New("that pod is gone, Terminating or finished")
	}
	return node.CheckAlive(v, survivor.Spec.NodeName)
}

// hasNoGhost refuses to evict a pod while a ghost pod of the same name runs on another node.
func hasNoGhost(v *state.View, pod *state.Pod) check.Verdict {
	// Failed queries are ignored here, because one kubelet that does not answer must not block every eviction.
	for _, seen := range sightingsByName(v.Quietly())[pod.Key()] {
		if seen.pod.UID != pod.UID && seen.node != pod.Spec.NodeName {
			return check.Refuse(
				fmt.Sprintf("another copy of pod %s runs as a ghost pod, and this is the only copy that the API server controls", pod.Key()),
				"stop the ghost pod first; see `kubectl safety explain identity.duplicate`")
		}
	}
	return check.Allow()
}

func stopsForSure(v *state.View, pod *state.Pod) check.Verdict {
	if pod.Spec.NodeName == "" {
		return check.Allow()
	}
	if err := node.CheckAlive(v, pod.Spec.NodeName); err != nil {
		return check.Refuse(
			fmt.Sprintf("evicting %s would not stop the pod: %v", pod.Key(), err),
			"bring the node back, or power it off and fence it (`kubectl safety explain identity.stranded`)")
	}
	return check.Allow()
}
