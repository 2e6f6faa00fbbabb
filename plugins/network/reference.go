package network

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// The texts are those of containernetworking/cni (pkg/invoke, pkg/skel, pkg/version, pkg/types)
// and of containernetworking/plugins (plugins/main, plugins/ipam, plugins/meta/portmap, pkg/ip).
// That of cni.no-result is containerd's, as bug reports quote it.
var referenceCauses = []stuck.Cause{
	{
		ID: "cni.bridge-has-another-ip", Stages: stuck.At(stuck.Sandbox), Certain: true,
		Text: `(?P<bridge>[\w.-]+)\W* already has an IP address different from`,
		Says: "the node's bridge {bridge} still has the IP of an earlier pod range",
		Fix: []stuck.Step{
			{Say: "This happens when a node rejoins the cluster with another podCIDR, or after a change of network plugin. Drain node {node} first, because pods that still use the bridge will lose their network."},
			{Say: "Then delete the bridge on the node, or reboot the node. The plugin creates the bridge again:", Run: "ip link delete {bridge}"},
			{Say: "If the error comes back, a second file in /etc/cni/net.d uses the same bridge, such as the default configuration of CRI-O, containerd or Podman. Move that file out of the directory."},
		},
	},
	{
		ID: "cni.ipv6-disabled", Stages: stuck.At(stuck.Sandbox),
		Text: `could not add IP address (\S*:\S* )?to \S+ permission denied`,
		Says: "the CNI configuration has an IPv6 range, and IPv6 is disabled on the node",
		Fix: []stuck.Step{
			{Say: "On node {node}, check whether IPv6 is disabled:", Run: "sysctl net.ipv6.conf.all.disable_ipv6 net.ipv6.conf.default.disable_ipv6"},
			{Say: "Set both values to 0, or remove the IPv6 range from the file in /etc/cni/net.d. The default bridge configurations of CRI-O and containerd have an IPv6 range."},
		},
	},
	{
		ID: "cni.no-result", Stages: stuck.At(stuck.Sandbox), Text: `failed to find network info for sandbox`,
		Says: "the CNI configuration that containerd has loaded gives the pod no IP on eth0",
		Fix: []stuck.Step{
			{Say: "containerd uses the first file in alphabetical order. On node {node}, check that the first file belongs to the network plugin. It must not be a loopback-only file, or a file left over from another plugin:", Run: "ls -l /etc/cni/net.d"},
			{Say: "Move the other files out of the directory. Check that the plugin's file has a cniVersion of 0.3.1 or later, and then restart containerd."},
			{Say: "If you use Weave Net with containerd 1.6.0 to 1.6.4, upgrade containerd."},
		},
	},
	{
		ID: "cni.plugin-killed", Stages: cni.AddOrDel, Vague: true,
		Text: `netplugin failed.*signal: killed`,
		Says: "the CNI plugin hangs until the runtime kills it, or is killed because it runs out of memory",
		Fix: []stuck.Step{
			cni.ReadLog,
			{Say: "A CNI plugin usually hangs while it waits for its agent or for the API server. On node {node}, also check the load, and look for messages from the OOM killer:", Run: "journalctl --dmesg --priority warning --since -30min"},
		},
	},
	{
		ID: "cni.reference-plugin-missing", Stages: cni.AddOrDel, Text: pluginNotFound, Check: referencePluginMissing,
		Says: "the standard CNI plugin {plugin} is not in {folder} on the node",
		Fix: []stuck.Step{
			{Say: "Install the standard CNI plugins into {folder} on every node. Use the package kubernetes-cni, or a release of github.com/containernetworking/plugins. Most network plugins do not include them."},
			{Say: "If the standard plugins are in another directory, such as /opt/cni/bin or /usr/lib/cni, set bin_dir in the container runtime's configuration to that directory."},
		},
	},
	{
		ID: "cni.plugin-missing", Stages: cni.AddOrDel, Text: pluginNotFound, Check: otherPluginMissing,
		Says: "the CNI plugin {plugin} is not in {folder} on the node",
		Fix: []stuck.Step{
			{Say: "Check that the DaemonSet of {plugin} runs on node {node}, and installs into {folder}. Charts assume /opt/cni/bin, but k3s, MicroK8s, GKE and Debian's containerd use other directories."},
			cni.Restart("If the directory is correct, restart the plugin's pod, which copies the binary there when it starts:"),
			{Say: "If you have removed {plugin}, also remove it from the files in /etc/cni/net.d, or from the NetworkAttachmentDefinition."},
			{Say: "Since version 1.0, the standard CNI plugins do not include the flannel binary. If you use an older flannel manifest, replace it with the current one."},
		},
	},
	{
		ID: "cni.incompatible-version", Stages: cni.AddOrDel, Certain: true,
		Text: `incompatible CNI versions|does not support config version|unsupported CNI result version`,
		Says: "a CNI plugin on the node does not support the cniVersion in the CNI configuration",
		Fix: []stuck.Step{
			{Say: "On node {node}, upgrade the standard CNI plugins in /opt/cni/bin to version 1.0 or later. If the node runs containerd 1.6.0 to 1.6.3, upgrade containerd too."},
			{Say: "Alternatively, set cniVersion to a version that the error lists as supported. The setting is in /etc/cni/net.d or in the NetworkAttachmentDefinition."},
		},
	},
	{
		ID: "cni.plugin-cannot-run", Stages: cni.AddOrDel, Certain: true,
		Text: `fork/exec (?P<program>\S*/cni/\S+): (exec format error|permission denied|no such file or directory)`,
		Says: "the node cannot run the CNI binary {program}",
		Fix: []stuck.Step{
			{Say: "On node {node}, check that the file is built for the node's CPU, is not empty and is executable, and that its filesystem is not mounted with noexec:", Run: "file {program}"},
			cni.Restart("Install the binary again. If the binary belongs to the network plugin, restart the plugin's pod, which installs it:"),
		},
	},
	{
		// macvlan also passes on netlink's bare error, without the interface's name.
		ID: "cni.master-missing", Stages: stuck.At(stuck.Sandbox), Check: masterMissing,
		Text: `(failed to lookup master \W*(?P<master>\w[\w.@-]*)|type=\W*(macvlan|ipvlan|vlan)\W( name=\S+)? failed \(add\)|error adding container to network \S+)\W*Link not found`,
		Says: "the node does not have {interface}",
		Fix: []stuck.Step{
			{Say: "On node {node}, list the interfaces:", Run: "ip -brief link"},
			{Say: "Set master in the NetworkAttachmentDefinition to one of these interfaces, or create the interface on the node. If only some nodes have the interface, give the pod a nodeSelector for those nodes."},
		},
	},
	{
		ID: "cni.master-busy", Stages: stuck.At(stuck.Sandbox),
		Text: `failed to create (macvlan|ipvlan): device or resource busy`,
		Says: "the master interface of the pod's secondary network is already used in another way",
		Fix: []stuck.Step{
			{Say: "An interface cannot be the master of both macvlan and ipvlan. It cannot be the master of either while it is a port of a bridge or a bond. On node {node}, check what uses the interface:", Run: "ip -details link"},
			{Say: "In the NetworkAttachmentDefinition, set master to the bridge or the bond, or use another interface."},
		},
	},
	{
		ID: "cni.mtu-too-large", Stages: stuck.At(stuck.Sandbox), Certain: true,
		Text: `invalid MTU (?P<mtu>\d+), must be \[0, master MTU\((?P<most>\d+)\)\]`,
		Says: "the pod's secondary network requests MTU {mtu}, but the MTU of the node's interface is only {most}",
		Fix:  []stuck.Step{{Say: "Set mtu in the NetworkAttachmentDefinition to {most} or less, or raise the MTU of the master interface on node {node}."}},
	},
	{
		ID: "cni.dhcp-daemon-missing", Stages: cni.AddOrDel, Text: `error dialing DHCP daemon`, Certain: true,
		Says: "the pod's network gets IPs by DHCP, and the CNI DHCP daemon is not running on the node",
		Fix: []stuck.Step{
			{Say: "Run `/opt/cni/bin/dhcp daemon` on every node, as a DaemonSet or a systemd service. The daemon listens on /run/cni/dhcp.sock, and does not start while an old socket file is there."},
		},
	},
	{
		ID: "cni.dhcp-no-answer", Stages: stuck.At(stuck.Sandbox), Text: `DHCP\.Allocate.*(no more tries|context deadline exceeded)`,
		Says: "no DHCP server responds on the pod's secondary network",
		Fix: []stuck.Step{
			{Say: "Check that the master interface and VLAN in the NetworkAttachmentDefinition lead to a DHCP server that has free leases."},
			{Say: "If node {node} is a virtual machine, allow other MAC addresses on its port: turn on promiscuous mode and forged transmits."},
		},
	},
	{
		ID: "cni.interface-exists", Stages: stuck.At(stuck.Sandbox),
		Text: `container veth name .{0,60}already exists|interface name \S+ already exists`,
		Says: "two CNI plugins try to create an interface of the same name in the pod",
		Fix: []stuck.Step{
			{Say: "On node {node}, check that the first file in /etc/cni/net.d has only one plugin that creates an interface, and that no file is left over from an earlier plugin:", Run: "ls -l /etc/cni/net.d"},
			{Say: "If you use Multus, check that each network in the pod's networks annotation has a different interface name, and that no interface is named eth0."},
		},
	},
	{
		ID: "cni.kernel-module-missing", Stages: stuck.At(stuck.Sandbox),
		Text: `(failed to (make veth pair|create bridge|create macvlan|create ipvlan)|could not add).{0,80}operation not supported`,
		Says: "the node's kernel does not have the module for an interface that the CNI plugin creates",
		Fix: []stuck.Step{
			{Say: "If the kernel of node {node} was upgraded without a reboot, the running kernel has lost its modules. Drain the node, and reboot it."},
			{Say: "Otherwise load the module that the error names, such as veth, bridge or macvlan. It may be in your distribution's package of extra kernel modules."},
		},
	},
	{
		ID: "cni.iptables-unusable", Stages: cni.AddOrDel,
		Text: `can't initialize ip6?tables table|ip6?tables\W*executable file not found|Couldn't load (match|target)|table .nat' is incompatible|` +
			`No chain/target/match by that name|RULE_(INSERT|APPEND) failed`,
		Says: "the CNI plugin cannot use iptables on the node",
		Fix: []stuck.Step{
			{Say: "On node {node}, check that iptables is installed and works:", Run: "iptables --table nat --list --numeric"},
			{Say: "If the kernel was upgraded without a reboot, drain the node and reboot it. Otherwise load the modules that the error names, such as iptable_nat, xt_comment or xt_multiport. Make everything on the node use the same backend, either iptables-nft or iptables-legacy."},
		},
	},
}

const pluginNotFound = `failed to find plugin \W*(?P<plugin>\w[\w.-]*)\W* in path \[(?P<folder>[^\]]+)\]`

var referencePlugins = []string{
	"bandwidth", "bridge", "dhcp", "firewall", "host-device", "host-local", "ipvlan", "loopback", "macvlan", "portmap", "ptp", "sbr", "static", "tuning", "vlan", "vrf",
}

func masterMissing(c *stuck.Case) stuck.Proof {
	c.Set("interface", "the master interface of the pod's secondary network")
	if master := c.Value("master"); master != "" {
		c.Set("interface", "interface "+master+", which is the master of the pod's secondary network")
	}
	return stuck.Proved
}

func referencePluginMissing(c *stuck.Case) stuck.Proof {
	if !slices.Contains(referencePlugins, c.Value("plugin")) {
		return stuck.RuledOut
	}
	return stuck.Proved
}

func otherPluginMissing(c *stuck.Case) stuck.Proof {
	agent := cni.NamedIn(c.View, c.Error.Text)
	if slices.Contains(referencePlugins, c.Value("plugin")) || agent != nil && agent.Removed(c.View, c.Node) {
		return stuck.RuledOut
	}
	return stuck.Proved
}
