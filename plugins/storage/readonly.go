package storage

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var readOnly = &check.Rule{
	ID: "storage.read-only", Severity: check.Warning, Title: "A volume that has become read-only while a pod writes to it",
	Explanation: "After an I/O error, for example during a short storage outage, the kernel makes a filesystem read-only. The filesystem stays read-only when the storage is back, and a restart of the container " +
		"keeps the same mount. This rule needs node evidence. If the mount itself has the ro option, that may be intended, so the finding is only suspected, and is reported only if the pod is not Ready.",
	Silent: "A volume is not reported if the pod or the PV marks it readOnly or mounts it with ro. ReadOnlyMany volumes, shared filesystems and nodes without node evidence are not reported either.",
	Advice: "Fix the storage first. Then stop every pod on the node that uses the volume, so that it is unmounted, and start the pods again.",

	NotInGate: true, Inputs: disk.Inputs().With(disk.Mounts.Inputs()),
	Check: func(p *check.Pass) {
		for d, mountings := range disk.Mountings(p.View) {
			for _, mounting := range mountings {
				reportReadOnly(p, d, mounting)
			}
		}
	},
}

func reportReadOnly(p *check.Pass, d *disk.Disk, mounting *disk.Mounting) {
	// A pod's mount is made from the node's, so it cannot be writable if that one was mounted read-only.
	stagedReadOnly := slices.ContainsFunc(mounting.Mounts, func(mount disk.Mount) bool { return mount.PodUID == "" && mount.ReadOnly })
	for _, mount := range mounting.Mounts {
		if !mount.ReadOnly && !mount.FilesystemReadOnly {
			continue
		}
		use, found := writerOf(d, mount)
		if !found || d.Class(p.View) == disk.SharedFilesystem {
			continue
		}
		// The kernel leaves the options of a mount as they were. So "ro" there may be the driver's own choice.
		byKernel := !mount.ReadOnly && !stagedReadOnly
		if !byKernel && use.Pod.Ready() {
			continue
		}
		f := readOnlyFinding(p, d, use)
		f.Evidence = []string{fmt.Sprintf("At %s, %s was read-only on %s.", mounting.Node.Time, mount.Path, mounting.Node.Name)}
		if !byKernel {
			f.Confidence = check.Suspected
			f.Evidence = append(f.Evidence, "The pod is not Ready, and does not ask for a read-only volume.")
		}
		mounting.Node.Supports(p, &f)
		p.Report(f)
	}
}

// writerOf returns the use of a mount by a pod that means to write through it.
func writerOf(d *disk.Disk, mount disk.Mount) (disk.Use, bool) {
	for _, use := range d.Uses() {
		pod, modes := use.Pod, use.Source.Modes
		// The kubelet tells a driver only the first access mode.
		forReaders := len(modes) > 0 && modes[0] == string(corev1.ReadOnlyMany)
		byOption := use.Source.Volume != nil && slices.Contains(use.Source.Volume.Spec.MountOptions, "ro")
		meansToWrite := use.Writes() && !forReaders && !byOption
		isEnding := pod.Finished() || pod.Terminating()
		if pod.RuntimeUID().String() == mount.PodUID && meansToWrite && !isEnding {
			return use, true
		}
	}
	return disk.Use{}, false
}

func readOnlyFinding(p *check.Pass, d *disk.Disk, use disk.Use) check.Finding {
	pod, node := use.Pod, use.Pod.Spec.NodeName
	volume := "volume " + use.Volume.Name
	objects := []state.Ref{state.Pods.Ref(pod)}
	if use.Claim != nil {
		volume, objects = "PVC "+use.Claim.Name, append(objects, state.Claims.Ref(use.Claim))
	}
	recreate := p.Kubectl("delete", "pod", pod.Name, "--namespace", pod.Namespace)
	if pod.Controller() == nil {
		recreate = check.Say("No controller owns the pod, so save its manifest before you delete it.")
	}
	return check.Finding{
		Subject: pod.Key() + "/" + use.Volume.Name, Objects: objects, Nodes: []string{node},
		Summary: fmt.Sprintf("Pod %s cannot write to %s, because the volume's filesystem has become read-only on %s.", pod.Name, volume, node),
		Fold:    check.Fold{Subject: "node " + node, Summary: "volumes have become read-only on this node."},
		Advice: platform.Fit(p.View, node, []check.Advice{
			check.Say("On " + node + ", find the I/O error that made the filesystem read-only, and check that the storage is reachable and not full:"),
			check.Command("journalctl", "--dmesg", "--grep", "I/O error|read-only"),
			check.Say("Then snapshot disk " + d.Name() + ", and re-create the pod, so that the volume is checked and mounted again. Restarting the container is not enough."),
			recreate,
			check.Say("If the volume stays read-only, scale every workload that uses it to 0 until the volume is unmounted. Do not remount the volume read-write: the filesystem may need fsck."),
		}),
	}
}
