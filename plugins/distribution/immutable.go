package distribution

import (
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// These operating systems have no shell, and are run through an API.

// talos can restart its kubelet, and cannot stop it.
func talos(node *state.Node) *platform.Platform {
	if !strings.HasPrefix(node.Status.Info.OSImage, "Talos") {
		return nil
	}
	target := node.Name
	if ips := node.InternalIPs(); len(ips) > 0 {
		target = ips[0].String()
	}
	talosctl := func(words ...string) check.CommandLine {
		return check.Shell(append([]string{"talosctl", "--nodes", target}, words...)...)
	}
	return &platform.Platform{
		Commands: map[platform.Task]check.CommandLine{
			platform.RestartKubelet: talosctl("service", "kubelet", "restart"),
			platform.KubeletLog:     talosctl("logs", "kubelet", "--tail", "200"),
			platform.RuntimeLog:     talosctl("logs", "cri", "--tail", "200"),
			platform.KernelLog:      talosctl("dmesg"),
			platform.ListCNIConfig:  talosctl("list", "--long", "/etc/cni/net.d"),
		},
		NoLinuxShell: true,
		Note:         "Node " + node.Name + " runs Talos, which has no shell. Run talosctl on your own computer.",
		EndMachine: func(check.Settings) []check.Advice {
			return []check.Advice{check.Say("Reboot " + node.Name + ":"), {Command: talosctl("reboot")}}
		},
	}
}

// bottlerocket has systemd behind a container that is off by default, and no crictl.
func bottlerocket(node *state.Node) *platform.Platform {
	if !strings.HasPrefix(node.Status.Info.OSImage, "Bottlerocket") {
		return nil
	}
	return &platform.Platform{
		Commands: map[platform.Task]check.CommandLine{platform.AskRuntime: ""},
		Note: "Node " + node.Name + " runs Bottlerocket. To get a shell on the node, open a session to its control container, " +
			"run enter-admin-container, and then run sudo sheltie.",
		EndMachine: func(check.Settings) []check.Advice {
			return []check.Advice{check.Say("Reboot " + node.Name + " in your cloud's console, or from its control container:"), check.Command("apiclient", "reboot")}
		},
	}
}
