package calico

import (
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// Canal runs Calico's CNI plugin, which writes its usual annotations, with IPs from host-local. The migration
// from Canal or flannel claims blocks for all nodes first, and then moves one node after another.
// The source is kube-controllers/pkg/controllers/flannelmigration in projectcalico/calico.
const (
	// nodeNetworkLabel is "flannel" on a node that waits, "none" while its pods are removed, and then "calico".
	nodeNetworkLabel = "projectcalico.org/node-network-during-migration"
	nodeMovingLabel  = "projectcalico.org/node-flannel-migration-in-progress"
)

// hostLocalNodes holds the nodes whose pods may have their IPs from host-local.
var hostLocalNodes = state.Derive(func(v *state.View) map[string]bool {
	nodes := map[string]bool{}
	for pod := range state.Pods.Each(v) {
		if isCanal(pod) && !slices.ContainsFunc(v.PodsOn(pod.Spec.NodeName), isCalicoNode) {
			nodes[pod.Spec.NodeName] = true
		}
	}
	for node := range state.Nodes.Each(v) {
		if network := node.Labels().Get(nodeNetworkLabel); network != "" {
			nodes[node.Name] = network != "calico" || node.Labels().Get(nodeMovingLabel) == "true"
		}
	}
	return nodes
})

func isCanal(pod *state.Pod) bool      { return isOfDaemon(pod, "canal") }
func isCalicoNode(pod *state.Pod) bool { return isOfDaemon(pod, "calico-node") }

func isOfDaemon(pod *state.Pod, name string) bool {
	return pod.ControlledBy("DaemonSet") && strings.HasSuffix(pod.Controller().Name, name)
}

// onlyCanal reports a Canal cluster in which no node has moved to Calico's IPAM.
func onlyCanal(v *state.View) bool {
	if systems := cni.Systems(v); !slices.Contains(systems, "Canal") || slices.Contains(systems, "Calico") {
		return false
	}
	return !state.Nodes.Any(v, func(node *state.Node) bool { return node.Labels().Get(nodeNetworkLabel) == "calico" })
}
