package storage

import (
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// The texts are those of k8s.io/mount-utils (mount_linux.go), which most drivers use, and the output of mount and mkfs that it quotes.

const (
	badSuperblock = `wrong fs type, bad option, bad superblock on (?P<device>/dev/[^\s,]+)`
	deviceBusy    = `already mounted or (?:mount point|\S+) busy|is apparently in use by the system|unknown filesystem type 'mpath_member'`
)

var filesystemCauses = []stuck.Cause{
	{
		ID: "filesystem.fsck-failed", Stages: stuck.At(stuck.Mount), Certain: true,
		Text: `'fsck' found errors on device (?P<device>/\S+) but could not correct them`,
		Says: "the volume's filesystem is damaged, and the automatic fsck could not repair it",
		Fix: []stuck.Step{
			snapshotFirst,
			{Say: "Check that the disk is not mounted on any node. While the disk is attached to {node}, repair the filesystem there:", Run: "e2fsck -f {device}"},
		},
	},
	{
		ID: "filesystem.damaged", Stages: stuck.At(stuck.Mount), Text: `[sS]tructure needs cleaning|'xfs_repair' found errors|mount\(2\) system call failed: Bad message`,
		Says: "the volume's filesystem is damaged",
		Fix: []stuck.Step{
			snapshotFirst, readKernelLog,
			{Say: "Check that the disk is not mounted on any node. Then run xfs_repair or e2fsck on the device, first with -n, which changes nothing. xfs_repair -L loses the latest writes."},
		},
	},
	{
		ID: "filesystem.duplicate-xfs-uuid", Stages: stuck.At(stuck.Mount), Text: badSuperblock, Check: besideItsCopy,
		Says: "the volume's XFS filesystem has the same UUID as the filesystem of PVC {twin}, which is mounted on {node}",
		Fix: []stuck.Step{
			{Say: "A clone or a restored snapshot keeps the UUID of its original, and is not damaged. On {node}, the kernel log then shows \"duplicate UUID\":", Run: readKernelLog.Run},
			{Say: "Add nouuid to mountOptions of the PV, and of its StorageClass for later copies. Running the pod on another node works too:", Run: "kubectl edit pv {pv}"},
			{Say: "If the kernel gives another reason, such as unknown features or corruption, snapshot the disk before any repair."},
		},
	},
	{
		ID: "filesystem.xfs-refused", Stages: stuck.At(stuck.Mount), Text: `-t xfs .*` + badSuperblock,
		Says: "the kernel of {node} is too old for the volume's XFS filesystem, or refuses the filesystem for another reason",
		Fix: []stuck.Step{
			readKernelLog,
			{Say: "If the kernel log names unknown features, the driver's mkfs.xfs is newer than the kernel. Use nodes with a newer kernel. For new volumes, turn those features off: node.legacyXFS for EBS, mkfsParams for Longhorn."},
			{Say: "If the kernel log says \"duplicate UUID\", add nouuid to the PV's mountOptions. If the log names an unknown option, remove that option from mountOptions."},
			{Say: "If the kernel log reports corruption, snapshot the disk, and then run xfs_repair while the disk is not mounted. Do not format the disk."},
		},
	},
	{
		ID: "filesystem.unknown-data", Stages: stuck.At(stuck.Mount), Certain: true, Text: `already contains unknown data, probably partitions`,
		Says: "the disk has a partition table, or data that looks like one, instead of a filesystem",
		Fix: []stuck.Step{
			snapshotFirst,
			{Say: "On {node}, check what the disk contains:", Run: "lsblk --fs"},
			{Say: "If the data is in a partition, name that partition in the PV. A new encrypted disk can give this error too: if the disk has never contained data, use a new volume."},
		},
	},
	{
		ID: "filesystem.other-type", Stages: stuck.At(stuck.Mount), Certain: true,
		Text: `failed to mount the volume as "\w*", it already contains (?P<found>ext[234]|xfs|btrfs|ntfs|vfat)\.`,
		Says: "the filesystem on the disk is {found}, which is not the fsType of the PV",
		Fix:  []stuck.Step{{Say: "The PV needs fsType {found}. Do not format the disk."}, replacePV},
	},
	{
		ID: "filesystem.bad-superblock", Stages: stuck.At(stuck.Mount), Text: badSuperblock,
		Says: "the disk does not contain the filesystem that the PV names, or a mount option is invalid",
		Fix: []stuck.Step{
			snapshotFirst, readKernelLog,
			{Say: "If the kernel log names an option, remove that option from the PV's mountOptions. Options such as uid and gid do not work with ext4 or XFS; use fsGroup."},
			{Say: "Otherwise compare the PV's fsType with what the disk contains. The disk may have another filesystem, or partitions:", Run: "lsblk --fs {device}"},
			{Say: "If the type is right, the filesystem is damaged, or its first format was interrupted. Run fsck while the disk is not mounted."},
		},
	},
	{
		ID: "filesystem.type-unknown", Stages: stuck.At(stuck.Mount), Text: `unknown filesystem type '(?P<type>[^']+)'`,
		Check: func(c *stuck.Case) stuck.Proof { return likelyIf(c.Value("type") != "mpath_member") },
		Says:  "node {node} has no kernel module or mount helper for filesystem type {type}",
		Fix:   []stuck.Step{{Say: "Check the spelling of the PV's fsType. Then install the client package or the kernel module for {type} on every node that can run the pod."}},
	},
	{
		ID: "filesystem.device-busy", Stages: stuck.At(stuck.Mount), Text: deviceBusy,
		Says: "multipathd or an earlier mount is using the volume's device on {node}",
		Fix: []stuck.Step{
			{Say: "On {node}, check what is using the device:", Run: "lsblk"},
			{Say: "If an mpath device is listed under the device, blacklist the device in /etc/multipath.conf and restart multipathd. If the storage needs multipath, make the driver use the mpath device instead."},
			{Say: "If the device is mounted for a pod that no longer exists, unmount that path, or drain and reboot the node. Do not format the device."},
		},
	},
	{
		ID: "filesystem.device-read-only", Stages: stuck.At(stuck.Mount),
		Text: `cannot mount unformatted disk \S+ as we are manipulating it in read-only mode|failed to mount unformatted volume as read only`,
		Says: "the disk has no filesystem yet, and is mounted read-only", Certain: true,
		Fix: []stuck.Step{{Say: "If the disk is new, use it once from a pod without readOnly, so that it is formatted and filled. If the disk should already contain data, check that the PV names the right disk."}},
	},
	{
		ID: "filesystem.io-error", Stages: stuck.At(stuck.Mount), Text: `can't read superblock on /dev/|(?:\bl?stat |mkfs|format of disk|mount\(2\) system call failed).*(?i:input/output error)`,
		Says: "node {node} gets I/O errors from the disk",
		Fix: []stuck.Step{
			readKernelLog,
			{Say: "Check the connection to the storage system, and that its pool is not full. Then stop all pods that use PVC {pvc}, wait until the disk is detached, and start them again."},
			{Say: "If the errors persist, snapshot the disk before you run fsck."},
		},
	},
	{
		ID: "filesystem.resize-failed", Stages: stuck.At(stuck.Mount), Text: `resize2fs.*(?:Permission denied to resize filesystem|Please run 'e2fsck)`,
		Says: "the volume's filesystem has errors, and cannot be expanded to the PVC's new size until the errors are repaired",
		Fix: []stuck.Step{
			snapshotFirst, readKernelLog,
			{Say: "Stop all pods that use the volume. While the disk is attached to a node and not mounted, run e2fsck -f on it. The kubelet expands the filesystem at the next mount."},
		},
	},
	{
		ID: "filesystem.mkfs-missing", Stages: stuck.At(stuck.Mount), Text: `format of disk .*executable file not found`, Certain: true,
		Says: "the program that formats the volume's fsType is not installed",
		Fix:  []stuck.Step{{Say: "Use an fsType that the driver supports, such as ext4. For a volume that the kubelet formats itself, install the filesystem's tools, such as xfsprogs, on {node}."}},
	},
	{
		ID: "filesystem.fuse-disconnected", Stages: stuck.At(stuck.Mount, stuck.Configuration, stuck.Containers), Text: `(?i)transport endpoint is not connected`,
		Says: "the FUSE process that serves the volume's mount on {node} has exited",
		Fix: []stuck.Step{
			{Say: "That happens when the driver's node plugin restarts or reaches its memory limit. Stop all pods on {node} that use the volume, and start them again."},
			{Say: "If the error persists, unmount the path that the error names with umount -l on {node}. Do not delete the directory."},
		},
	},
}

// besideItsCopy finds another XFS volume on the node that may have the same origin. Nothing in the API shows a UUID, so it proves nothing.
func besideItsCopy(c *stuck.Case) stuck.Proof {
	if c.Claim == nil || !isXFS(c.Volume) && !strings.Contains(c.Error.Text, "-t xfs") {
		return stuck.RuledOut
	}
	var twins []*state.Claim
	for _, other := range claimsMountedOn(c.View, c.Node) {
		volume := state.Volumes.Find(c.View, "", other.Spec.VolumeName)
		sameKind := isXFS(volume) && volume.Spec.CSI.Driver == c.Driver()
		eitherIsACopy := sourceOf(c.Claim) != "" || sourceOf(other) != ""
		if other != c.Claim && sameKind && eitherIsACopy {
			twins = append(twins, other)
		}
	}
	if len(twins) == 0 {
		return stuck.RuledOut
	}
	named := slices.IndexFunc(twins, func(other *state.Claim) bool { return other.Name == sourceOf(c.Claim) })
	c.Set("twin", twins[max(0, named)].Key())
	return stuck.Likely
}

func isXFS(volume *state.Volume) bool {
	return volume != nil && volume.Spec.CSI != nil && volume.Spec.CSI.FSType == "xfs"
}

// sourceOf returns the name of what a PVC was cloned or restored from, or "".
func sourceOf(claim *state.Claim) string {
	for _, source := range []*state.DataSource{claim.Spec.DataSource, claim.Spec.DataSourceRef} {
		if source != nil {
			return source.Name
		}
	}
	return ""
}

func claimsMountedOn(v *state.View, node string) []*state.Claim {
	var claims []*state.Claim
	for _, pod := range v.PodsOn(node) {
		for i := range pod.Spec.Volumes {
			if claim := state.Claims.Find(v, pod.Namespace, pod.ClaimName(&pod.Spec.Volumes[i])); claim != nil && pod.Live() {
				claims = append(claims, claim)
			}
		}
	}
	return claims
}
