package distribution

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const openShiftLabel = "node.openshift.io/os_id"

func openShift(node *state.Node) *platform.Platform {
	if !node.Labels().Has(openShiftLabel) {
		return nil
	}
	return &platform.Platform{
		Commands: map[platform.Task]check.CommandLine{
			platform.RestartRuntime: "systemctl restart crio",
			platform.ListCNIConfig:  "ls -l /etc/kubernetes/cni/net.d",
		},
		Note: "Log in to " + node.Name + " over SSH, as the user core. A shell from oc debug needs the kubelet, and closes when the kubelet stops.",
	}
}
