package aws

import (
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func isEKS(node *state.Node) bool { return strings.Contains(node.Status.Info.KubeletVersion, "-eks-") }

const autoMode = "EKS Auto Mode"

func isOfAutoMode(node *state.Node) bool {
	return node.Labels().Get(computeTypeLabel) == "auto" || strings.Contains(node.Status.Info.OSImage, "EKS Auto")
}

func isFargate(node *state.Node) bool { return node.Labels().Get(computeTypeLabel) == "fargate" }

func eks(node *state.Node, _ string) platform.Service {
	if isEKS(node) || node.Labels().Has(computeTypeLabel) {
		return platform.Service{Name: "EKS"}
	}
	return platform.Service{}
}

// managedMachine knows the machines that AWS runs for its users.
func managedMachine(node *state.Node) *platform.Platform {
	switch {
	case isOfAutoMode(node):
		return platform.WithoutLogin(node.Name, autoMode, func(settings check.Settings) []check.Advice { return deleteNodeClaim(settings, node) })
	case isFargate(node):
		return platform.WithoutLogin(node.Name, "Fargate", func(check.Settings) []check.Advice {
			return []check.Advice{check.Say("Fargate replaces the machine of node " + node.Name + " together with the node's only pod. " +
				"If that pod is deleted and the Node stays, ask AWS Support to terminate the machine.")}
		})
	}
	return nil
}

func deleteNodeClaim(settings check.Settings, node *state.Node) []check.Advice {
	replace := "Replace the machine of node " + node.Name + ". When the node's NodeClaim is deleted, EKS drains the node, terminates the machine, and starts a new machine."
	for _, owner := range node.Owners() {
		if owner.Kind == "NodeClaim" {
			return []check.Advice{check.Say(replace), settings.Kubectl("delete", "nodeclaim/"+owner.Name)}
		}
	}
	return []check.Advice{check.Say(replace + " Find the node's NodeClaim with this command, and delete it:"), settings.Kubectl("get", "nodeclaims")}
}
