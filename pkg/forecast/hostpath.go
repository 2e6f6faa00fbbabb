package forecast

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// These list the paths through which a pod reaches its node, and that hold no application's data. Any other may.
// An entry is a pattern for path.Match, and /var/run is read as /run.
var (
	// systemTrees are safe with all that is below them.
	systemTrees = []string{
		"/proc", "/sys", "/boot", "/lib/modules", "/usr/lib/modules", "/usr/src/kernels", "/usr/src/linux*", "/usr/share/zoneinfo",
		// Devices that store nothing. Disks and /dev/shm do.
		"/dev/null", "/dev/zero", "/dev/*random", "/dev/kmsg", "/dev/log", "/dev/fuse", "/dev/kvm", "/dev/net", "/dev/vhost-*", "/dev/vfio",
		"/dev/dri", "/dev/nvidia*", "/dev/infiniband", "/dev/snd", "/dev/bus", "/dev/input", "/dev/tty*", "/dev/video*", "/dev/hugepages",
		// The machine's identity and settings.
		"/etc/localtime", "/etc/timezone", "/etc/hostname", "/etc/hosts", "/etc/resolv.conf", "/etc/machine-id", "/var/lib/dbus/machine-id",
		"/etc/*-release", "/usr/lib/os-release", "/etc/passwd", "/etc/group",
		// CA bundles.
		"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ca-certificates", "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem",
		"/usr/share/ca-certificates", "/usr/local/share/ca-certificates",
		// The kubelet, the container runtime, the network plugins and the init system.
		"/etc/kubernetes", "/etc/cni", "/opt/cni", "/var/lib/cni", "/var/lib/containerd", "/var/lib/docker/containers",
		"/var/lib/kubelet/pods", "/var/lib/kubelet/plugins*", "/var/lib/kubelet/device-plugins", "/var/lib/kubelet/pod-resources",
		"/var/log/pods", "/var/log/containers", "/var/log/journal", "/run/log/journal",
		"/run/containerd", "/run/crio", "/run/docker", "/run/netns", "/run/xtables.lock", "/run/systemd", "/run/udev", "/run/dbus",
	}
	// systemFolders are safe as a whole, although a path below them may not be.
	systemFolders = []string{"/dev", "/var/lib/kubelet"}
	// observedFolders are those that agents read as a whole. A pod that can write there may keep files of its own.
	observedFolders = []string{"/var/log", "/run", "/etc/ssl", "/etc/pki", "/usr/src", "/var/lib/docker"}
)

// hostData returns the hostPath volumes through which a pod may read or write an application's data. A DaemonSet's belong to the node.
func hostData(pod *state.Pod) []*state.PodVolume {
	if pod.ControlledBy("DaemonSet") {
		return nil
	}
	var volumes []*state.PodVolume
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; volume.InTree().HostPath != nil && mountsHostData(pod, volume) {
			volumes = append(volumes, volume)
		}
	}
	return volumes
}

func mountsHostData(pod *state.Pod, volume *state.PodVolume) bool {
	for container := range pod.Spec.AllContainers() {
		for _, mount := range container.Mounts {
			if mount.Name == volume.Name && !isSystemPath(volume.InTree().HostPath, mount) {
				return true
			}
		}
	}
	return false
}

func isSystemPath(host *state.PathSource, mount state.Mount) bool {
	name := path.Join(host.Path, mount.SubPath, mount.SubPathExpr)
	if strings.HasPrefix(name+"/", "/var/run/") {
		name = strings.TrimPrefix(name, "/var")
	}
	switch {
	case host.Type == string(corev1.HostPathSocket), host.Type == string(corev1.HostPathCharDev):
		return true
	case path.Ext(name) == ".sock", path.Ext(name) == ".socket":
		return true
	case slices.Contains(systemFolders, name), mount.ReadOnly && slices.Contains(observedFolders, name):
		return true
	}
	for ; path.Dir(name) != name; name = path.Dir(name) {
		for _, pattern := range systemTrees {
			if matches, _ := path.Match(pattern, name); matches {
				return true
			}
		}
	}
	return false
}
