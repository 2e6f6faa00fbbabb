package forecast

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// FenceTaint is the taint that a fence sets.
func FenceTaint() state.Taint {
	return state.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: string(corev1.TaintEffectNoExecute)}
}

// RemovedByFence reports a pod that does not outlast the fence of its node.
func RemovedByFence(pod *state.Pod) bool {
	_, evicted := evictedBy(pod, upstreamTaint(FenceTaint()))
	return pod.Terminating() || evicted
}

// EvictedAfter returns how long a pod stays on a node that has a NoExecute taint. It is false if the pod stays for ever.
func EvictedAfter(pod *state.Pod, taintKey string) (time.Duration, bool) {
	return evictedBy(pod, corev1.Taint{Key: taintKey, Effect: corev1.TaintEffectNoExecute})
}

// evictedBy goes by the first toleration that matches, as Kubernetes does.
func evictedBy(pod *state.Pod, taint corev1.Taint) (time.Duration, bool) {
	for _, toleration := range pod.Spec.Tolerations {
		if tolerates(upstreamTolerations([]state.Toleration{toleration}), taint) {
			return time.Duration(ptr.Deref(toleration.Seconds, 0)) * time.Second, toleration.Seconds != nil
		}
	}
	return 0, true
}
