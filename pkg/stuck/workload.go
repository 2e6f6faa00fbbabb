package stuck

import (
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// OfDeletion returns the wait of an object that is deleted and that finalizers hold, or nil.
func OfDeletion(v *state.View, ref state.Ref, meta *state.Meta) *Wait {
	if !meta.Terminating() {
		return nil
	}
	w := &Wait{Stage: Finalizers, Since: meta.Deleted(), Object: ref}
	if state.Nodes.Is(ref) {
		w.Node = ref.Name
	}
	w.said("Finalizers", strings.Join(meta.Finalizers(), ", "))
	w.Errors = append(w.Errors, Warnings(v, ref)...)
	return w
}

// OfWorkload returns the wait of a workload that lacks pods, has failed or does not go. It returns nil if its pods tell all.
func OfWorkload(v *state.View, ref state.Ref) *Wait {
	workload, _ := v.Workload(ref)
	if workload == nil {
		return nil
	}
	ref.UID = workload.UID.String()
	if workload.Terminating() {
		return OfDeletion(v, ref, &workload.Meta)
	}
	w := &Wait{Stage: Creation, Since: workload.Created, Object: ref}
	for _, condition := range workload.Status.Conditions {
		// A Deployment repeats the ReplicaFailure of its ReplicaSet, which outlasts the events.
		if stage := stageOfCondition[condition.Type]; stage != "" && condition.Status == "True" {
			w.Stage, w.Since = stage, condition.Since
			w.said(condition.Reason, condition.Message)
			return w
		}
	}
	pods := v.PodsOwnedBy(ref)
	refusals := errorsOf(v, &workload.Meta, "FailedCreate")
	if len(refusals) > 0 && !slices.ContainsFunc(pods, func(pod *state.Pod) bool { return pod.Created >= refusals[0].Last }) {
		w.Since, w.Errors = refusals[0].First, refusals
		return w
	}
	if lacksPods(workload, pods) && state.Pods.Whole(v) {
		return w
	}
	return nil
}

var stageOfCondition = map[string]Stage{"ReplicaFailure": Creation, "Failed": Failed}

// lacksPods is false while some pod starts or stops, because a controller may wait for that one.
func lacksPods(workload *state.Workload, pods []*state.Pod) bool {
	wanted := int(workload.Status.Desired)
	if replicas := workload.Spec.Replicas; replicas != nil {
		wanted = int(*replicas)
	}
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *state.Pod) bool { return pod.Finished() && !pod.Terminating() })
	return len(pods) < wanted && !slices.ContainsFunc(pods, func(pod *state.Pod) bool { return !pod.Ready() || pod.Terminating() })
}
