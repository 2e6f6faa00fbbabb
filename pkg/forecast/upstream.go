package forecast

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// The scheduler's helpers take upstream's types, so our records are turned back into those.

var upstreamNodes = state.Derive(func(v *state.View) []*corev1.Node {
	var nodes []*corev1.Node
	for _, node := range state.Nodes.All(v) {
		nodes = append(nodes, upstreamNode(node))
	}
	return nodes
})

// upstreamNode has one condition, Ready, and its cordon as a taint.
func upstreamNode(node *state.Node) *corev1.Node {
	upstream := &corev1.Node{}
	upstream.Name, upstream.Labels = node.Name, asMap(node.Labels())
	upstream.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionStatus(node.ReadyCondition().Status)}}
	for _, taint := range node.Spec.Taints {
		upstream.Spec.Taints = append(upstream.Spec.Taints, upstreamTaint(taint))
	}
	if node.Spec.Unschedulable {
		upstream.Spec.Taints = append(upstream.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	return upstream
}

func upstreamTaint(taint state.Taint) corev1.Taint {
	return corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)}
}

func upstreamTolerations(tolerations []state.Toleration) []corev1.Toleration {
	var upstream []corev1.Toleration
	for _, t := range tolerations {
		upstream = append(upstream, corev1.Toleration{Key: t.Key, Operator: corev1.TolerationOperator(t.Operator), Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
	}
	return upstream
}

func asMap(tags state.Tags) map[string]string {
	entries := make(map[string]string, tags.Len())
	for _, tag := range tags.All() {
		entries[tag.Key] = tag.Value
	}
	return entries
}
