package karpenter

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	nodePoolLabel = "karpenter.sh/nodepool"
	// provisionerLabel is what the alpha API set in its place.
	provisionerLabel  = "karpenter.sh/provisioner-name"
	capacityTypeLabel = "karpenter.sh/capacity-type"
	appName           = "karpenter"
)

// nodeGroupLabels mark the node groups that Karpenter usually runs beside, and does not grow.
var nodeGroupLabels = []string{"eks.amazonaws.com/nodegroup", "eks.amazonaws.com/capacityType", "alpha.eksctl.io/nodegroup-name"}

// provisioner goes by the whole cluster, because Karpenter makes a node for any pod that is Pending.
func provisioner(v *state.View, _ *state.Pod) *forecast.Provisioner { return installed(v) }

var installed = state.Derive(func(v *state.View) *forecast.Provisioner {
	nodes, controllers := state.Nodes.Where(v, isOfKarpenter), state.Pods.Where(v, isController)
	if len(nodes) == 0 && len(controllers) == 0 {
		return nil
	}
	isSet := func(key string) bool {
		return slices.ContainsFunc(nodes, func(node *state.Node) bool { return node.Labels().Has(key) })
	}
	poolLabel := nodePoolLabel
	if isSet(provisionerLabel) && !isSet(nodePoolLabel) {
		poolLabel = provisionerLabel
	}
	return &forecast.Provisioner{
		Name: "Karpenter", Pods: controllers, Labels: state.TagsOf(state.Tag{Key: capacityTypeLabel}, state.Tag{Key: poolLabel}),
		// A NodePool that takes over from a node group may copy its labels.
		Lacks: slices.DeleteFunc(slices.Clone(nodeGroupLabels), isSet),
	}
})

// isOfKarpenter leaves out the nodes of EKS Auto Mode. They have Karpenter's labels, but do not show that the cluster has a Karpenter of its own.
func isOfKarpenter(node *state.Node) bool {
	if node.Labels().Get("eks.amazonaws.com/compute-type") == "auto" {
		return false
	}
	return node.Labels().Has(nodePoolLabel) || node.Labels().Has(provisionerLabel) || slices.Contains(node.Finalizers(), terminationFinalizer)
}

func isController(pod *state.Pod) bool {
	return pod.Labels().Get("app.kubernetes.io/name") == appName && !pod.Finished() && !pod.Terminating()
}
