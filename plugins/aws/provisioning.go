package aws

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// nodesOnDemand knows that Fargate makes nodes only for the pods of its profiles, and Auto Mode for any pod.
var nodesOnDemand = forecast.Provisioners.Provide(func(v *state.View, pod *state.Pod) *forecast.Provisioner {
	if node := state.Nodes.Find(v, "", pod.Spec.NodeName); node != nil && isFargate(node) {
		return &forecast.Provisioner{Name: "Fargate"}
	}
	if hasAutoMode(v) {
		return autoModeProvisioner
	}
	return nil
})

// autoModeProvisioner is a Karpenter that AWS runs. It does not grow managed node groups.
var autoModeProvisioner = &forecast.Provisioner{
	Name:   autoMode,
	Labels: state.TagsOf(state.Tag{Key: computeTypeLabel, Value: "auto"}, state.Tag{Key: "karpenter.sh/nodepool"}),
	Lacks:  []string{"eks.amazonaws.com/nodegroup"},
}

var hasAutoMode = state.Derive(func(v *state.View) bool { return state.Nodes.Any(v, isOfAutoMode) })
