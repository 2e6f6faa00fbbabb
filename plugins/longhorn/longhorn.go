// Package longhorn knows when Longhorn lets a node be drained, and that its instance managers serve their node's volumes.
package longhorn

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/veto"
)

const (
	driver          = "driver.longhorn.io"
	componentLabel  = "longhorn.io/component"
	instanceManager = "instance-manager"
)

// Plugin has no rules of its own. The drain rules and the guards ask it.
func Plugin() check.Plugin {
	kinds := []*state.Kind{replicas.Kind, settings.Kind, attachments.Kind, storageNodes.Kind}
	return check.Plugin{
		Name: "longhorn", Title: "When Longhorn lets a node be drained",
		Words: slices.Concat([]string{group, drainPolicySetting, schedulable}, replicaStates, drainPolicies, slices.Collect(maps.Keys(pinnedComponents))),
		Provides: []state.Provision{
			forecast.Operators.Provide(forecast.Operator{Group: group, Answer: answerEviction, Fate: fateOf, Outage: outageOf, Kinds: kinds}),
			node.FailoverAccounts.Provide("longhorn-service-account"),
			veto.OnRemoval(neverEvict),
		},
		Reads: check.Inputs{OnDemand: append(disk.Inputs().Kinds(), kinds...)},
	}
}

func isInstanceManager(pod *state.Pod) bool {
	return pod.Labels().Get(componentLabel) == instanceManager || pod.ControlledBy("InstanceManager")
}

// pinnedComponents are those whose pods Longhorn binds to the node or disk that they serve, each with the kind of its owner.
var pinnedComponents = map[string]string{
	instanceManager:             "InstanceManager",
	"backing-image-manager":     "BackingImageManager",
	"backing-image-data-source": "BackingImageDataSource",
}

// fateOf knows that a pinned pod never moves. It comes back on its node, if that still needs it.
func fateOf(_ *state.View, pod *state.Pod) forecast.Fate {
	for component, owner := range pinnedComponents {
		if pod.Labels().Get(componentLabel) == component || pod.ControlledBy(owner) {
			return forecast.NotMissed
		}
	}
	return forecast.UpToItsController
}

// neverEvict does not rely on the budget, which Longhorn leaves out on some nodes for the sake of the cluster autoscaler.
func neverEvict(pod *state.Pod) check.Verdict {
	if !isInstanceManager(pod) || pod.Finished() {
		return check.Allow()
	}
	return check.Refuse(
		fmt.Sprintf("pod %s is Longhorn's instance manager, and evicting it would stop every engine and replica on %s", pod.Key(), pod.Spec.NodeName),
		"drain the node, so that Longhorn detaches its volumes first")
}
