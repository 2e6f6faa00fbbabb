package pod

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

var (
	sandboxOrContainers = stuck.At(stuck.Sandbox, stuck.Containers)
	// What runc refuses shows in the sandbox, or in the first start of a container.
	anyStart = stuck.At(stuck.Sandbox, stuck.Containers, stuck.Init, stuck.Running, stuck.Failed)

	storeDamaged = regexp.MustCompile(`failed to (create|prepare|stat) (extraction )?(snapshot|parent).*(no such file|not found|does not exist)|content digest \S+ not found|layer not known`)
)

// The texts are those of containerd, CRI-O and runc, with the errors of crun, D-Bus and the kernel as bug reports quote them.
var runtimeCauses = []stuck.Cause{
	{
		ID: "runtime.pause-image", Stages: stuck.At(stuck.Sandbox), Certain: true,
		Text: `failed to get sandbox image|failed pulling image "[^"]*pause|(?i:error )?creating pod sandbox.*(initializing source|pulling image)`,
		Says: "the runtime on {node} cannot pull its pause image",
		Fix: []stuck.Step{
			{Say: "Let {node} reach that registry, or set the runtime's sandbox image to a mirror and restart the runtime. The runtime pulls the pause image without the pod's imagePullSecrets."},
			{Say: "If the image came with the machine and has been removed, pull it again with credentials, or replace the node. Pin the image, so that garbage collection does not remove it."},
		},
	},
	{
		ID: "runtime.handler-missing", Stages: stuck.At(stuck.Sandbox), Certain: true,
		Text: `no runtime for "[^"]*" is configured|failed to find runtime handler|RuntimeHandler "[^"]*" not supported|runtime \S+ binary not installed`,
		Says: "the runtime on {node} has no handler for the pod's RuntimeClass",
		Fix:  []stuck.Step{{Say: "Install that handler on {node}, add it to the runtime's configuration and restart the runtime. Or give the RuntimeClass a nodeSelector for the nodes that have the handler."}},
	},
	{
		ID: "runtime.cgroup-driver", Stages: sandboxOrContainers, Certain: true,
		Text: `expected cgroupsPath to be of format|cgroup-parent for systemd cgroup should be a valid slice|cri-o configured with \w+ cgroup manager, but`,
		Says: "the kubelet and the runtime on {node} use different cgroup drivers",
		Fix:  []stuck.Step{{Say: "Set both cgroup drivers to systemd: cgroupDriver in the kubelet's configuration, and SystemdCgroup = true in containerd's configuration. Drain the node, and restart containerd and the kubelet."}},
	},
	{
		ID: "runtime.cgroups-leaked", Stages: anyStart,
		Text: `mkdir /sys/fs/cgroup/\S*: (cannot allocate memory|no space left on device)`,
		Says: "the kernel of {node} has run out of memory cgroups, which old kernels leak",
		Fix:  []stuck.Step{{Say: "Drain {node} and reboot it. To prevent the problem, upgrade the kernel, or boot with cgroup.memory=nokmem."}},
	},
	{
		ID: "runtime.seccomp-limit", Stages: anyStart,
		Text: `seccomp.*errno 524`,
		Says: "the kernel of {node} has used up its memory for BPF programs, which some kernels leak",
		Fix:  []stuck.Step{{Say: "Raise the sysctl net.core.bpf_jit_limit on {node} as a workaround, and upgrade the node's kernel."}},
	},
	{
		ID: "runtime.memory-limit-too-low", Stages: anyStart, OnlyCounted: true,
		Text: `container init was OOM-killed|memory limit (\d+ )?too low|[Mm]inimum memory limit|memory\.limit_in_bytes: device or resource busy`,
		Says: "the memory limit is too low for the container to start",
		Fix:  []stuck.Step{{Say: "Raise the limit, and check its unit: 128m means 0.128 bytes, and 128Mi means 128 mebibytes."}},
	},
	{
		ID: "runtime.cpu-limit-refused", Stages: anyStart,
		Text: `cpu\.cfs_(quota|period)_us:\s+invalid argument`,
		Says: "the kernel of {node} refuses the container's CPU limit, which can happen when it is above the limit of the pod's cgroup",
		Fix: []stuck.Step{
			{Say: "Check the unit of the CPU limit, and round it to a multiple of 10m. Then re-create the pod, so that it gets a new cgroup."},
			{Say: "If the problem comes back, upgrade the kernel and runc on {node}. A pod without a CPU limit is not affected."},
		},
	},
	{
		ID: "runtime.keys-used-up", Stages: anyStart, Certain: true,
		Text: `unable to create session key: \w+ quota exceeded`, // The word after "key:" is masked as a possible credential.
		Says: "the kernel of {node} has reached its quota of keyring keys, and each container needs one key",
		Fix: []stuck.Step{
			{Say: "The disk is not full. Raise the sysctls kernel.keys.maxkeys and kernel.keys.maxbytes, and for root kernel.keys.root_maxkeys. If the node is itself a container, do that on its host."},
		},
	},
	{
		ID: "runtime.nested-apparmor", Stages: anyStart,
		Text: `open sysctl \S+ file: reopen fd \d+: permission denied`,
		Says: "node {node} is an LXC container, and the AppArmor profile of its host blocks newer versions of runc",
		Fix: []stuck.Step{
			{Say: "Upgrade LXC, Incus or Proxmox on the host, and restart the node's container. Or run the node in a VM. Do not downgrade runc, because the newer version closes a security hole."},
		},
	},
	{
		ID: "runtime.overlay-unusable", Stages: sandboxOrContainers,
		Text: `failed to mount rootfs component.*(invalid argument|no such device|operation not permitted)`,
		Says: "containerd on {node} cannot use overlayfs for the containers' filesystems",
		Fix: []stuck.Step{
			{Say: "On {node}, check which filesystem holds containerd's data (k3s keeps it under /var/lib/rancher). The filesystem must not be overlayfs, NFS, or ZFS before 2.2:", Run: "findmnt --target /var/lib/containerd"},
			{Say: "Move that directory to ext4 or XFS, or use another snapshotter, such as native or fuse-overlayfs. If the error says \"no such device\", load the kernel module overlay."},
		},
	},
	{
		ID: "runtime.init-dies", Stages: anyStart, Vague: true,
		Text: `final child's (pid|PID) from pipe|read init-p: connection reset by peer`,
		Says: "runc's first process exits immediately: the memory limit is too low, or the kernel of {node} cannot create the namespaces",
		Fix: []stuck.Step{
			{Say: "Check the unit of the pod's memory limit: 128m means 0.128 bytes, and 128Mi means 128 mebibytes."},
			{Say: "If other pods on {node} fail too, look for the OOM killer or a page allocation failure:", Run: "journalctl --dmesg --since -30min"},
			{Say: "Also check the sysctls kernel.pid_max and user.max_user_namespaces. Draining and rebooting the node is a temporary fix. A newer kernel and a newer runc are the permanent fix."},
		},
	},
	{
		ID: "runtime.disk-full", Stages: anyStart, Vague: true,
		Text: `no space left on device`,
		Says: "node {node} has run out of disk space or inodes, or of inotify watches",
		Fix:  []stuck.Step{{Say: "On {node}, check which filesystem is full. If no filesystem is full, raise the sysctl fs.inotify.max_user_watches:", Run: "df --output=target,pcent,ipcent /run /var/lib/kubelet /var/lib/containerd /var/log"}},
	},
	{
		ID: "runtime.out-of-processes", Stages: anyStart, Vague: true,
		Text: `too many open files|fork/exec \S+ resource temporarily unavailable|failed to create new OS thread|pthread_create failed`,
		Says: "node {node} has run out of processes, open files or inotify instances",
		Fix:  []stuck.Step{{Say: "Find the pod that leaks processes, open files or inotify instances. Raise the sysctls fs.inotify.max_user_instances and kernel.pid_max, and the runtime's LimitNOFILE and TasksMax."}},
	},
	{
		ID: "runtime.resolv-conf-missing", Stages: stuck.At(stuck.Sandbox), Certain: true,
		Text: `open (?P<file>\S*resolv\.conf): no such file`,
		Says: "the kubelet's resolvConf, {file}, does not exist on {node}",
		Fix:  []stuck.Step{{Say: "Start systemd-resolved on {node}, or set resolvConf in the kubelet's configuration to the file that the node uses, and restart the kubelet."}},
	},
	{
		ID: "runtime.systemd-hangs", Stages: sandboxOrContainers,
		Text: `(?i:timeout|timed out) waiting for systemd|org\.freedesktop\.systemd1.*(timed out|timeout)|dbus: connection closed|sd-bus call: Connection timed out|The maximum number of (pending replies|active connections)`,
		Says: "systemd or D-Bus on {node} does not answer, so no cgroup can be created",
		Fix:  []stuck.Step{{Say: "On {node}, re-execute systemd, and then restart the kubelet. If that does not help, drain the node and reboot it:", Run: "systemctl daemon-reexec"}},
	},
	{
		ID: "runtime.security-profile-missing", Stages: anyStart, Certain: true,
		Text: `apparmor_parser|apparmor profile not found|cannot load seccomp profile|apparmor failed to apply profile`,
		Says: "node {node} is missing an AppArmor or seccomp profile that the pod needs, or the tool that loads the profile",
		Fix:  []stuck.Step{{Say: "Install the profile, or the apparmor package, on {node}. Then restart the node's container runtime."}},
	},
	{
		ID: "runtime.snapshot-damaged", Stages: stuck.At(stuck.Sandbox, stuck.Images, stuck.Containers),
		Text: storeDamaged.String(),
		Says: "the runtime's image store on {node} is damaged, which can happen after a full disk or a power failure",
		Fix:  []stuck.Step{{Say: "Remove the image on {node} with crictl rmi, so that it is pulled again. If that does not help, drain the node and replace it."}},
	},
	{
		ID: "runtime.name-reserved", Stages: sandboxOrContainers, Vague: true,
		Text: `failed to reserve (sandbox|container) name|name is reserved|name .* is already in use by|[Kk]ubelet may be retrying requests that are timing out`,
		Says: "an earlier attempt timed out and is still running in the runtime, usually because a disk is slow or a CNI plugin hangs",
		Fix: []stuck.Step{
			{Say: "Check the disk of {node} for I/O throttling, and give the disk more IOPS or start fewer pods at the same time. Under CRI-O, relabelling a large volume for SELinux can also cause this error."},
			restartRuntime,
		},
	},
	{
		ID: "runtime.unreachable", Stages: stuck.At(stuck.Sandbox, stuck.Containers, stuck.Stop),
		Text: `dial unix \S*(containerd|crio|docker)\S*\.sock|Cannot connect to the Docker daemon`,
		Says: "the container runtime on {node} is down",
		Fix:  []stuck.Step{readRuntimeLog, restartRuntime},
	},
	{
		ID: "runtime.timeout", Stages: sandboxOrContainers, Vague: true,
		Text: `^[^"]*(context deadline exceeded|operation timeout)`,
		Says: "the runtime on {node} does not finish in time: the node's disk is slow, or a CNI plugin hangs",
		Fix:  []stuck.Step{readRuntimeLog, restartRuntime},
	},
	{
		ID: "runtime.restarts-sandbox", Stages: stuck.At(stuck.Running, stuck.Init), Check: checkSandboxKeepsDying,
		Says: "the pod sandbox keeps being killed, which usually means that the kubelet and the runtime use different cgroup drivers",
		Fix:  []stuck.Step{{Say: "On {node}, check that containerd has SystemdCgroup = true if the kubelet has cgroupDriver: systemd. Then restart containerd."}},
	},
	{
		ID: "runtime.sandbox-hangs", Stages: stuck.At(stuck.Sandbox), Vague: true,
		Says:  "the runtime or a CNI plugin on {node} hangs, or an image pull has been running for so long that its event has expired",
		Check: withoutErrors,
		Fix:   []stuck.Step{readRuntimeLog, {Say: "If pods fail only on this node, cordon the node."}},
	},
}

// checkSandboxKeepsDying goes by an event that a reboot gives too, so it takes several.
func checkSandboxKeepsDying(c *stuck.Case) stuck.Proof {
	const several = 5
	for _, event := range stuck.Events(c.View, &c.Pod.Meta, "SandboxChanged") {
		if event.Count >= several && c.Now().Sub(event.Last()) < 3*stuck.After && c.Pod.Condition(corev1.PodReady).Status != "True" {
			c.Note("The kubelet has reported this event %d times: %s", event.Count, strings.TrimSpace(event.Quote()))
			return stuck.Likely
		}
	}
	return stuck.RuledOut
}
