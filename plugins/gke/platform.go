package gke

import (
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	autopilotName = "GKE Autopilot"
	// autopilotNodes starts the name of each of its nodes.
	autopilotNodes = "gk3-"
	// autopilotAuthorizer is in the reason of what it refuses.
	autopilotAuthorizer = "GKE Warden authz"
)

func service(node *state.Node, refusal string) platform.Service {
	switch {
	case strings.HasPrefix(node.Name, autopilotNodes), strings.Contains(refusal, autopilotAuthorizer):
		return platform.Service{Name: autopilotName, ClosesKubelets: true}
	case strings.Contains(node.Status.Info.KubeletVersion, "-gke."):
		return platform.Service{Name: "GKE"}
	}
	return platform.Service{}
}

func autopilotMachine(node *state.Node) *platform.Platform {
	if !strings.HasPrefix(node.Name, autopilotNodes) {
		return nil
	}
	return platform.WithoutLogin(node.Name, autopilotName, func(settings check.Settings) []check.Advice {
		return []check.Advice{
			check.Say("Replace the machine of node " + node.Name + " by draining the node. GKE removes an empty node. If GKE does not remove this node, open a support case:"),
			settings.Kubectl("drain", node.Name, "--ignore-daemonsets"),
		}
	})
}
