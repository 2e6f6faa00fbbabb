// Package pod finds the pods that the runtime, a node or a finalizer blocks, and explains any wait under `inspect`.
// It provides the causes that are Kubernetes' own, or the container runtime's.
package pod

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// Plugin returns the pod rules.
func Plugin() check.Plugin {
	causes := slices.Concat(creationCauses, schedulingCauses, imageCauses, configurationCauses, runtimeCauses, programCauses, endingCauses, nodeCauses)
	return check.Plugin{
		Name: "pod", Title: "Pods that cannot start or stop",
		Rules:    []*check.Rule{nodeNotReady, notStarting, heldByFinalizer, staleReady, anyWait},
		Provides: []state.Provision{stuck.Causes.Provide(causes...)},
		Reads:    check.Inputs{OnDemand: []*state.Kind{state.Namespaces.Kind, state.MutatingWebhooks.Kind, state.ValidatingWebhooks.Kind}},
	}
}
