package storage

import (
	"regexp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// The texts are from Kubernetes: pkg/volume (hostpath, local, csi, util/operationexecutor) and pkg/kubelet/volumemanager.
// The one on shared mounts is the container runtime's.

var kubeletCauses = []stuck.Cause{
	{
		ID: "kubelet.docker-socket-missing", Stages: stuck.At(stuck.Mount), Certain: true,
		Text: `hostPath type check failed[:,] (?P<path>\S*/docker(?:shim)?\.sock) is not a`,
		Says: "the pod mounts the Docker socket {path}, which {node} does not have",
		Fix: []stuck.Step{
			{Say: "Since Kubernetes 1.24 most nodes run containerd or CRI-O. Remove the volume, or configure the workload for that runtime's socket. To build images, use a builder that needs no Docker socket."},
		},
	},
	{
		ID: "kubelet.hostpath-type", Stages: stuck.At(stuck.Mount), Certain: true, Text: `hostPath type check failed[:,] (?P<path>.+?) is not a (?P<type>[a-zA-Z ]*[a-zA-Z])`,
		Says: "hostPath {path} is missing on {node}, or is not a {type}",
		Fix: []stuck.Step{
			{Say: "Look at the path on {node}. With kind, minikube or Docker Desktop, the node is a container or a VM, not your computer:", Run: "ls -ld {path}"},
			{Say: "Create the path on the node, correct the path or the type, or keep the pod on nodes that have the path. With type DirectoryOrCreate the kubelet creates a directory."},
		},
	},
	{
		ID: "kubelet.local-path-missing", Stages: stuck.At(stuck.Mount), Certain: true, Text: `(?:NewMounter|NewBlockVolumeMapper) initialization failed.* path "(?P<path>[^"]+)" does not exist`,
		Says: "the kubelet on {node} cannot find {path}, the path of the local PV",
		Fix: []stuck.Step{
			{Say: "If the path had data, mount its disk again on {node}. For a new volume, create the directory yourself, because Kubernetes does not create it. Check the path on the node:", Run: "ls -ld {path}"},
			{Say: "If the path exists, the kubelet may run in a container, as with RKE, Talos or kind. Add the path to the kubelet's extra mounts."},
		},
	},
	{
		ID: "kubelet.node-affinity", Stages: stuck.At(stuck.Mount), Certain: true, Text: `Volume\.NodeAffinity check failed.*(?i:no matching NodeSelectorTerms)`,
		Says: "the nodeAffinity of the PV does not allow {node}",
		Fix: []stuck.Step{
			{Say: "Compare the PV's nodeAffinity with the labels of {node}:", Run: showVolume.Run},
			{Say: "Remove nodeName from the pod's template, so that the scheduler chooses the node. If the node has lost a label, put it back."},
		},
	},
	{
		ID: "kubelet.selinux-conflict", Stages: stuck.At(stuck.Mount), Certain: true,
		Text: `conflicting SELinux labels of volume|already mounted to a different pod with a different SELinux label`,
		Says: "another pod on {node} has mounted the volume with a different SELinux label",
		Fix: []stuck.Step{
			{Say: "Give all pods that share the volume the same securityContext.seLinuxOptions.level."},
			{Say: "Or set securityContext.seLinuxChangePolicy: Recursive in all of these pods, which is how volumes were labelled before Kubernetes 1.37. A privileged pod that shares the volume needs this too."},
		},
	},
	{
		ID: "kubelet.read-write-once-pod", Stages: stuck.At(stuck.Mount), Certain: true, Text: `uses the ReadWriteOncePod access mode and is already in use by another pod`,
		Says: "another pod uses the volume, and the volume's access mode is ReadWriteOncePod",
		Fix: []stuck.Step{
			{Say: "Check which pod uses the PVC, under \"Used By\":", Run: "kubectl describe pvc {pvc} --namespace {namespace}"},
			{Say: "Stop that pod, or give this pod its own PVC. A Deployment needs strategy Recreate, and one replica."},
		},
	},
	{
		ID: "kubelet.volume-mode", Stages: stuck.At(stuck.Mount), Certain: true, Text: `has volumeMode (?P<mode>\w+), but is specified in (?P<list>\w+)`,
		Says: "the PVC has volumeMode {mode}, but the pod lists the volume under {list}",
		Fix:  []stuck.Step{{Say: "List a Block volume under volumeDevices, and a Filesystem volume under volumeMounts."}},
	},
	{
		ID: "kubelet.pvc-deleted", Stages: stuck.At(stuck.Mount), Certain: true, Text: `error processing PVC \S*?(?P<pvc>[\w.-]+)"?: PVC is being deleted`,
		Says: "PVC {pvc} is being deleted",
		Fix: []stuck.Step{
			{Say: "The PVC is deleted when the last pod that uses it is deleted. To keep the data, set the reclaim policy of its PV to Retain before you stop any pod."},
			{Say: "Then stop the pods that use the PVC, and create a new PVC."},
		},
	},
	{
		ID: "kubelet.pvc-not-bound", Stages: stuck.At(stuck.Mount), Text: `error processing PVC \S*?(?P<pvc>[\w.-]+)"?: PVC is not bound`,
		Says: "the pod sets nodeName and so skips the scheduler, but PVC {pvc} is waiting for the scheduler to select a node",
		Fix: []stuck.Step{
			{Say: "A StorageClass with WaitForFirstConsumer provisions a volume only when the scheduler picks a node. Replace nodeName with a nodeSelector on kubernetes.io/hostname."},
			{Say: "If the PVC has other errors, correct those:", Run: "kubectl describe pvc {pvc} --namespace {namespace}"},
		},
	},
	{
		ID: "kubelet.volume-listed-twice", Stages: stuck.At(stuck.Mount), Check: listedTwice,
		Says: "the pod's volumes {first} and {second} have the same PVC or volumeHandle, so the kubelet mounts only one and waits for the other",
		Fix: []stuck.Step{
			{Say: "List a PVC once under volumes. One volume can have several volumeMounts, each with its own subPath."},
			{Say: "Give each PV its own volumeHandle. For NFS, SMB and Azure Files any unique text works. For EFS, add the path or the access point."},
			replacePV,
		},
	},
	{
		ID: "kubelet.plugin-removed", Stages: stuck.At(stuck.Mount), Text: `no volume plugin matched`,
		Says: "the kubelet on {node} has no plugin for this type of volume",
		Fix: []stuck.Step{
			{Say: "Kubernetes 1.26 removed the glusterfs volume type, and 1.31 removed rbd and cephfs. Install the CSI driver for the storage, and use the same data through a new CSI PV with reclaim policy Retain."},
			{Say: "For a flexVolume, check that its driver is in the kubelet's --volume-plugin-dir on {node}."},
		},
	},
	{
		ID: "kubelet.fsgroup-fails", Stages: stuck.At(stuck.Mount), Text: `applyFSGroup failed for vol.*(?:operation not permitted|permission denied|no such file or directory|read-only file system|input/output error)`,
		Says: "the kubelet cannot change the group of the volume's files to the pod's fsGroup",
		Fix: []stuck.Step{
			{Say: "Set fsGroupChangePolicy: OnRootMismatch in the pod's securityContext. That helps if the volume has many files, or if another pod changes them at the same time."},
			{Say: "If the change is not permitted, the file server squashes root. Set the group on the server and use supplementalGroups in place of fsGroup, or give the CSIDriver fsGroupPolicy: None."},
			{Say: "After an I/O error, or if the filesystem is read-only, read the kernel log on {node}. The disk may be unreachable or damaged."},
		},
	},
	{
		ID: "kubelet.fsgroup-slow", Stages: stuck.At(stuck.Mount), Vague: true, Check: changesOwnership,
		Says: "the kubelet is still changing the group of every file in the volume to the pod's fsGroup",
		Fix: []stuck.Step{
			{Say: "On {node}, check whether the kubelet is changing the ownership of the files:", Run: "journalctl -u kubelet --since -2h --grep ownership"},
			{Say: "Let the kubelet finish, because a new pod starts again from the first file. Then set fsGroupChangePolicy: OnRootMismatch in the pod's securityContext."},
		},
	},
	{
		ID: "kubelet.mount-not-shared", Stages: stuck.At(stuck.Containers, stuck.Running, stuck.Init), Certain: true,
		Text: `is mounted on "?(?P<path>/[^\s"]*)"? but it is not a shared (?:or slave )?mount`,
		Says: "the pod uses mountPropagation, and {path} is not a shared mount on {node}",
		Fix: []stuck.Step{
			{Say: "Make the mount shared on {node}, now and at every boot. With k3d, Docker Desktop or WSL, the node is a container or a VM:", Run: "mount --make-rshared {path}"},
			{Say: "If the mount is already shared, remove MountFlags=slave from the runtime's systemd unit. If the pod works without mountPropagation, as node-exporter does, remove that field instead."},
		},
	},
	{
		ID: "kubelet.unmount-hangs", Stages: stuck.At(stuck.Unmount), Vague: true, Check: onFileServer,
		Says: "the pod's volume cannot be unmounted while the file server does not answer",
		Fix: []stuck.Step{
			{Say: "On {node}, check whether the unmount fails:", Run: "journalctl -u kubelet --since -30min --grep UnmountVolume"},
			{Say: "Bring the file server back at the same IP, and the pod then finishes terminating. If the server is permanently gone, unmount the path with umount -f -l, or drain and reboot the node."},
			{Say: "Do not delete the pod's directory on the node. If a volume is still mounted there, that deletes the volume's files, and the data is lost."},
		},
	},
}

// failsSilently reports that the kubelet has said nothing, or only that its wait has timed out.
func failsSilently(c *stuck.Case) bool {
	return !slices.ContainsFunc(c.Errors, func(e stuck.Error) bool { return !onlyGaveUp.MatchString(e.Text) })
}

// listedTwice finds two volumes of the pod that have one name in the kubelet. It is never Proved, because newer kubelets cope with that.
func listedTwice(c *stuck.Case) stuck.Proof {
	if c.Pod == nil || !failsSilently(c) {
		return stuck.RuledOut
	}
	byHandle := map[[2]string]string{}
	for i := range c.Pod.Spec.Volumes {
		listed := &c.Pod.Spec.Volumes[i]
		claim := state.Claims.Find(c.View, c.Pod.Namespace, c.Pod.ClaimName(listed))
		if claim == nil {
			continue
		}
		handle := [2]string{"", claim.Name}
		if volume := state.Volumes.Find(c.View, "", claim.Spec.VolumeName); volume != nil && volume.Spec.CSI != nil {
			handle = [2]string{volume.Spec.CSI.Driver, volume.Spec.CSI.Handle}
		}
		if first, seen := byHandle[handle]; seen {
			c.Set("first", first)
			c.Set("second", listed.Name)
			return stuck.Likely
		}
		byHandle[handle] = listed.Name
	}
	return stuck.RuledOut
}

// changesOwnership explains a mount that reports no error, of a disk that is attached.
func changesOwnership(c *stuck.Case) stuck.Proof {
	if c.Pod == nil || c.Claim == nil || !failsSilently(c) {
		return stuck.RuledOut
	}
	security := c.Pod.Spec.SecurityContext
	if security == nil || security.FSGroup == nil {
		return stuck.RuledOut
	}
	if len(stuck.Events(c.View, &c.Pod.Meta, "VolumePermissionChangeInProgress")) > 0 {
		return stuck.Proved
	}
	attached := c.Attachment != nil && c.Attachment.Status.Attached
	return likelyIf(attached && security.FSGroupChangePolicy != "OnRootMismatch" && c.Claim.Spec.VolumeMode != "Block")
}

var (
	onlyGaveUp       = regexp.MustCompile(stuck.KubeletGaveUp)
	fileServerDriver = regexp.MustCompile(`nfs|smb|cephfs|efs\.csi|file\.csi\.azure|filestore`)
)

func onFileServer(c *stuck.Case) stuck.Proof {
	return likelyIf(nfsServerOf(c) != "" || fileServerDriver.MatchString(c.Driver()))
}
