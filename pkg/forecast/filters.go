package forecast

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// requirements is what a pod requires of a node, whatever else runs there. Equal requirements have equal JSON.
type requirements struct {
	// NodeName bypasses the scheduler. If it is set, only what the kubelet enforces counts.
	NodeName    string
	Selector    state.Tags
	Affinity    *corev1.NodeSelector
	Tolerations []state.Toleration
	Volumes     []volumeAffinity
}

// volumeAffinity is where one of a pod's PVs can be mounted.
type volumeAffinity struct {
	name string
	// local is a PV on a node's own disk.
	local bool
	Nodes *corev1.NodeSelector
}

func requirementsOf(spec *state.PodSpec) requirements {
	needs := requirements{NodeName: spec.NodeName, Selector: spec.NodeSelector, Tolerations: spec.Tolerations}
	if spec.Affinity != nil && spec.Affinity.Node != nil {
		needs.Affinity = spec.Affinity.Node.Required
	}
	return needs
}

// filter returns a function that says why a node would not run the pod, or returns "".
func (needs requirements) filter() func(*corev1.Node) string {
	affinity := nodeaffinity.NewRequiredNodeAffinity(asMap(needs.Selector), &corev1.Affinity{
		NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: needs.Affinity},
	})
	tolerations := upstreamTolerations(needs.Tolerations)
	volumes := make([]*nodeaffinity.LazyErrorNodeSelector, len(needs.Volumes))
	for i, volume := range needs.Volumes {
		volumes[i] = nodeaffinity.NewLazyErrorNodeSelector(volume.Nodes)
	}
	scheduled := needs.NodeName == ""
	return func(node *corev1.Node) string {
		if matches, _ := affinity.Match(node); !matches || !scheduled && needs.NodeName != node.Name {
			return "does not match the pod's node selector or affinity"
		}
		for i, volume := range volumes {
			if matches, _ := volume.Match(node); !matches {
				return "does not match the node affinity of PV " + needs.Volumes[i].name
			}
		}
		for _, taint := range node.Spec.Taints {
			enforced := taint.Effect == corev1.TaintEffectNoExecute || taint.Effect == corev1.TaintEffectNoSchedule && scheduled
			switch {
			case !enforced, tolerates(tolerations, taint):
			case taint.Key == corev1.TaintNodeUnschedulable:
				return "is cordoned"
			default:
				return "has the taint " + taint.ToString()
			}
		}
		return ""
	}
}

// Selects reports a node that a pod's nodeSelector and node affinity allow.
func Selects(pod *state.Pod, node *state.Node) bool {
	needs := requirementsOf(&pod.Spec)
	// This may run for every pair of a pod and a node, so the node is converted only for an affinity.
	if slices.ContainsFunc(needs.Selector.All(), func(label state.Tag) bool { return node.Labels().Get(label.Key) != label.Value }) {
		return false
	}
	return needs.Affinity == nil || Allows(needs.Affinity, node)
}

// Allows reports a node that a selector takes, such as that of a PV.
func Allows(selector *corev1.NodeSelector, node *state.Node) bool {
	matches, _ := nodeaffinity.NewLazyErrorNodeSelector(selector).Match(upstreamNode(node))
	return matches
}

// KeepsOff reports a taint that keeps the scheduler from placing a pod on the node.
func KeepsOff(taint state.Taint, pod *state.Pod) bool {
	return taint.Effect != string(corev1.TaintEffectPreferNoSchedule) && !tolerates(upstreamTolerations(pod.Spec.Tolerations), upstreamTaint(taint))
}

func tolerates(tolerations []corev1.Toleration, taint corev1.Taint) bool {
	return scheduling.TolerationsTolerateTaint(logr.Discard(), tolerations, &taint, true)
}
