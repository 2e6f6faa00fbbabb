package volume

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// wokenFor holds the UID of the pod whose PVC was last freed. Only its change matters.
const wokenFor = "kubectl-safety.github.io/woken-for"

// setWaitingFor returns the StatefulSet that wants a pod of this name and has none, or nil.
func setWaitingFor(v *state.View, pod state.Ref) *state.Workload {
	name, ordinal, numbered := state.SplitOrdinal(pod.Name)
	if !state.Pods.Is(pod) || !numbered {
		return nil
	}
	set, presence := state.StatefulSets.Get(v, pod.Namespace, name)
	if presence != state.Present || set.Terminating() || !set.HasMember(ordinal) {
		return nil
	}
	if _, presence := state.Pods.Get(v, pod.Namespace, pod.Name); presence != state.Absent {
		return nil
	}
	return set
}

// wake changes a StatefulSet, because its controller does not watch PVCs and would not notice that it can start the pod now.
func wake(planned *state.Workload, pod state.Ref) check.Step {
	return check.Step{
		Action: check.Patch, Target: state.StatefulSets.Ref(planned), Item: wokenFor,
		Why: "The annotation makes the StatefulSet controller start pod " + pod.Name, Risk: "The pod starts with the data that it had before the scale-down.",
		Prepare: func(v *state.View) (*check.Write, error) {
			set := setWaitingFor(v, pod)
			if set == nil || set.UID != planned.UID || set.Annotations.Get(wokenFor) == pod.UID {
				return nil, nil
			}
			return &check.Write{Annotations: map[string]string{wokenFor: pod.UID}}, nil
		},
	}
}
