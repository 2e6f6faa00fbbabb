package node

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// retirement says how a node that cannot be asked was taken out of service, or returns "" if it may have left pods behind.
// The weaker the sign of an orderly end, the more pods it takes into account.
func retirement(v *state.View, trace Trace, sign Sign) string {
	switch {
	case sign.Kind == Retiring && !leftBehind(v, trace, Stateful):
		return sign.Proof
	case hasWork(v, trace.Name):
		return ""
	case cordonedInTime(trace) && !leftBehind(v, trace, Stateful):
		return "it was drained while its kubelet was still working"
	case trace.Deleted != 0 && kubeletWasHeard(v, trace) && !leftBehind(v, trace, anyWork):
		return "its kubelet stopped its pods before its Node was deleted"
	}
	return ""
}

// hasWork reports a pod that a drain would have removed, and that the API still has on the node.
func hasWork(v *state.View, name string) bool {
	return slices.ContainsFunc(v.PodsOn(name), needsDraining)
}

func needsDraining(pod *state.Pod) bool { return pod.Live() && !partOfItsNode(pod) }

func partOfItsNode(pod *state.Pod) bool { return pod.Mirror() || pod.ControlledBy("DaemonSet") }

// cordonedInTime reports a cordon that the kubelet was there to see. One that came after it fell silent has stopped nothing.
func cordonedInTime(trace Trace) bool {
	if trace.Node == nil {
		// Only the kubelet sends these.
		last := trace.Event("NodeNotSchedulable", "NodeSchedulable")
		return last != nil && last.Reason == "NodeNotSchedulable"
	}
	if !trace.Node.Spec.Unschedulable {
		return false
	}
	if trace.Node.Ready() {
		return true
	}
	return !slices.ContainsFunc(trace.Node.Spec.Taints, func(taint state.Taint) bool {
		return taint.Key == corev1.TaintNodeUnschedulable && taint.Added > trace.Node.ReadyCondition().Since
	})
}

// kubeletWasHeard reports a kubelet that worked within the span that events cover. If it had been
// silent for longer, the pods that were taken from it meanwhile would have left no trace.
func kubeletWasHeard(v *state.View, trace Trace) bool {
	fromIt := func(event *state.Event) bool { return event.Host() == trace.Name }
	return slices.ContainsFunc(trace.events, fromIt) || len(podHistory(v).stopsOn[trace.Name]) > 0
}
