package distribution

import (
	"regexp"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// These distributions run the kubelet within a systemd unit of their own.

func k3s(node *state.Node) *platform.Platform {
	if !hasVersionSuffix(node, "k3s") {
		return nil
	}
	unit := "k3s-agent"
	if isServer(node) {
		unit = "k3s"
	}
	on := inUnit(unit)
	on.Commands[platform.RuntimeLog] = tail("/var/lib/rancher/k3s/agent/containerd/containerd.log")
	// Which of the two it reads depends on its release, and on whether it runs its own flannel.
	on.Commands[platform.ListCNIConfig] = "ls -l /var/lib/rancher/k3s/agent/etc/cni/net.d /etc/cni/net.d"
	return on
}

func rke2(node *state.Node) *platform.Platform {
	if !hasVersionSuffix(node, "rke2") {
		return nil
	}
	unit := "rke2-agent"
	if isServer(node) {
		unit = "rke2-server"
	}
	on := inUnit(unit)
	on.Commands[platform.KubeletLog] = tail("/var/lib/rancher/rke2/agent/logs/kubelet.log")
	on.Commands[platform.RuntimeLog] = tail("/var/lib/rancher/rke2/agent/containerd/containerd.log")
	on.Commands[platform.AskRuntime] = "" // Its crictl is not on the PATH, and is not configured.
	return on
}

func k0s(node *state.Node) *platform.Platform {
	if !hasVersionSuffix(node, "k0s") {
		return nil
	}
	unit := "k0sworker"
	if isServer(node) || node.Labels().Get("node.k0sproject.io/role") == "control-plane" {
		unit = "k0scontroller"
	}
	on := inUnit(unit)
	on.Commands[platform.AskRuntime] = "" // It has no crictl.
	return on
}

const microK8sLabel = "microk8s.io/cluster"

func microK8s(node *state.Node) *platform.Platform {
	if !node.Labels().Has(microK8sLabel) {
		return nil
	}
	const runtime = "snap.microk8s.daemon-containerd"
	on := inUnit("snap.microk8s.daemon-kubelite")
	on.Commands[platform.RestartRuntime] = check.Shell("systemctl", "restart", runtime)
	on.Commands[platform.RuntimeLog] = journal(runtime)
	on.Commands[platform.ListCNIConfig] = "ls -l /var/snap/microk8s/current/args/cni-network"
	on.Commands[platform.AskRuntime] = "" // It has no crictl.
	return on
}

func hasVersionSuffix(node *state.Node, distribution string) bool {
	return strings.Contains(node.Status.Info.KubeletVersion, "+"+distribution)
}

func isServer(node *state.Node) bool {
	return node.Labels().Has("node-role.kubernetes.io/control-plane") || node.Labels().Has("node-role.kubernetes.io/etcd")
}

// inUnit is the platform of a distribution whose one unit runs the kubelet and containerd. Containers outlive that unit.
func inUnit(unit string) *platform.Platform {
	systemctl := func(verb string) check.CommandLine { return check.Shell("systemctl", verb, unit) }
	return &platform.Platform{
		Commands: map[platform.Task]check.CommandLine{
			platform.StopKubelet:    systemctl("stop"),
			platform.StartKubelet:   systemctl("start"),
			platform.RestartKubelet: systemctl("restart"),
			platform.RestartRuntime: systemctl("restart"),
			platform.KubeletLog:     journal(unit),
			platform.RuntimeLog:     journal(unit),
		},
		StopPod: killCgroup,
	}
}

func journal(unit string) check.CommandLine {
	return check.Shell("journalctl", "-u", unit, "--since", "-30min")
}

func tail(file string) check.CommandLine { return check.Shell("tail", "-n", "200", file) }

// killCgroup needs no runtime. The name of the pod's cgroup has its UID, with underscores under systemd.
func killCgroup(uid string) []check.Advice {
	pattern := "pod" + strings.ReplaceAll(regexp.QuoteMeta(uid), "-", "[-_]")
	return []check.Advice{{Command: check.Shell("grep", "-lE", pattern) + " /proc/[0-9]*/cgroup | cut -d/ -f3 | xargs -r kill -KILL"}}
}
