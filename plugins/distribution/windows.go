package distribution

import (
	"regexp"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// windows has its commands in PowerShell. Where the kubelet's log is depends on who set the node up.
func windows(node *state.Node) *platform.Platform {
	if !node.Windows() {
		return nil
	}
	on := &platform.Platform{
		NoLinuxShell: true,
		Note:         "Node " + node.Name + " runs Windows. Run commands on the node in PowerShell, as an administrator.",
	}
	if hasVersionSuffix(node, "rke2") || hasVersionSuffix(node, "k0s") {
		// Their one service also runs containerd, without which nothing can stop a pod.
		on.EndMachine = func(check.Settings) []check.Advice {
			return []check.Advice{check.Say("Reboot " + node.Name + " from PowerShell on the node:"), check.Command("Restart-Computer", "-Force")}
		}
		return on
	}
	on.StopPod = stopInPowerShell
	on.Commands = map[platform.Task]check.CommandLine{
		// -Force also stops the services that depend on the kubelet, as kube-proxy may.
		platform.StopKubelet:    "Stop-Service kubelet -Force",
		platform.StartKubelet:   "Start-Service kubelet; (Get-Service kubelet).DependentServices | Start-Service",
		platform.RestartKubelet: "Restart-Service kubelet -Force",
	}
	return on
}

// notInAUID matches what PowerShell might act on. It does not quote as a POSIX shell does.
var notInAUID = regexp.MustCompile(`[^\w-]`)

func stopInPowerShell(uid string) []check.Advice {
	label := check.CommandLine("io.kubernetes.pod.uid=" + notInAUID.ReplaceAllString(uid, "_"))
	return []check.Advice{
		{Command: "crictl ps --quiet --label " + label + " | ForEach-Object { crictl stop $_ }"},
		{Command: "crictl pods --quiet --label " + label + " | ForEach-Object { crictl stopp $_; crictl rmp $_ }"},
	}
}
