// Package autoscaler knows the ordinary work of the cluster autoscaler.
package autoscaler

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const scaleDownTaint = "ToBeDeletedByClusterAutoscaler"

// Plugin has no rules of its own. The node model and the forecast ask it.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "autoscaler", Title: "Which nodes the cluster autoscaler adds and removes",
		Words:    []string{scaleDownTaint, candidateTaint, imageName, statusName},
		Provides: []state.Provision{node.Managers.Provide(scaledDown), forecast.Provisioners.Provide(provisioner)},
		Reads:    check.Inputs{ConfigMaps: []string{statusName}},
	}
}

func scaledDown(_ *state.View, trace node.Trace) node.Sign {
	last := trace.Event("ScaleDown", "ScaleDownFailed")
	goneAfterScaleDown := trace.Node == nil && last != nil && last.Reason == "ScaleDown"
	if trace.Tainted(scaleDownTaint) || goneAfterScaleDown {
		return trace.Announced("the cluster autoscaler has scaled down the node")
	}
	return node.Sign{}
}
