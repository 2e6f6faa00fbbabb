// Package distribution knows the Kubernetes distributions and operating systems on which the usual commands do not work.
// Those of a cloud are in its plugin.
package distribution

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Plugin has no rules of its own. Advice that needs a node's machine asks it.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "distribution", Title: "Node commands for each operating system and Kubernetes distribution",
		Words: []string{"Talos", "Bottlerocket", "k3s", "rke2", "k0s", "k0sproject.io", microK8sLabel, openShiftLabel},
		// The operating system comes first, because RKE2 and k0s also run on Windows.
		Provides: []state.Provision{platform.Platforms.Provide(windows, talos, bottlerocket, k3s, rke2, k0s, microK8s, openShift)},
	}
}
