package identity

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// managers are Kubernetes' own. Autoscalers and clouds have theirs in their plugins.
var managers = []node.Manager{cloudController, gracefulShutdown}

const shutdownTaint = "node.cloudprovider.kubernetes.io/shutdown"

func cloudController(_ *state.View, trace node.Trace) node.Sign {
	switch {
	case trace.Tainted(shutdownTaint):
		return node.Sign{
			Kind: node.MachineOff, Proof: "the cloud provider reports that the machine is shut down (" + shutdownTaint + ")",
			Caveat: "That taint stays until the node is Ready, so the machine may have been started again. A machine that is only suspended still has its mounts when it resumes.",
		}
	case trace.LostByCloud():
		return node.Sign{
			Kind: node.Retiring, Proof: "the cloud controller manager did not find the node's machine",
			Caveat: "The cloud controller manager reports the same for a running machine that is in another account, or outside the cloud.",
		}
	}
	return node.Sign{}
}

func gracefulShutdown(_ *state.View, trace node.Trace) node.Sign {
	// A reboot, and a shutdown that was cancelled, end with NodeReady.
	if last := trace.Event("Shutdown", "NodeReady"); last != nil && last.Reason == "Shutdown" {
		return trace.Announced("the kubelet has reported that the machine is shutting down")
	}
	return node.Sign{}
}
