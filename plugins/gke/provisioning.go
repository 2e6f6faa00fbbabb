package gke

import (
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	nodePoolLabel    = "cloud.google.com/gke-nodepool"
	provisionedPools = "nap-"
)

// nodesOnDemand knows Autopilot by the names of its nodes, and node auto-provisioning by those of its pools.
var nodesOnDemand = forecast.Provisioners.Provide(func(v *state.View, _ *state.Pod) *forecast.Provisioner {
	for node := range state.Nodes.Each(v) {
		if strings.HasPrefix(node.Name, autopilotNodes) {
			return &forecast.Provisioner{Name: autopilotName}
		}
		if strings.HasPrefix(node.Labels().Get(nodePoolLabel), provisionedPools) {
			return &forecast.Provisioner{Name: "GKE's node auto-provisioning"}
		}
	}
	return nil
})
