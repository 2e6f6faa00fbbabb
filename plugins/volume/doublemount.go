package volume

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/ruleid"
)

var doubleMount = &check.Rule{
	ID: "volume.double-mount", Severity: check.Critical, Title: "A single-node disk that is in use on two nodes",
	Explanation: "When two nodes mount one block device, its filesystem is corrupted, regardless of the access modes. " +
		"Kubernetes prevents this only for attachable ReadWriteOnce volumes, and only for pods that are in the API. " +
		"After a force delete, Kubernetes detaches the disk from an unreachable node, which may still be writing. " +
		"The finding is only a warning for a shared filesystem, for a hostPath volume without node affinity, if no pod can write, or if nothing shows that the " +
		"volume is a block device.",
	Silent: "The rule does not report pods on the same node, pods that have not started or have finished, a volume that no container mounts, or the pods of one VM. " +
		"It skips a disk that is moving between nodes and has a Multi-Attach or Waiting for detach event. " +
		"It also skips the same local path on two nodes, and multi-node volumes that are raw block devices, file shares or cluster filesystems.",
	Advice: "Stop all but one of the pods that write to the disk. Take a snapshot of the disk, and then check its filesystem.",
	Repair: keepRepair,

	TwoLooks: true, Supersedes: []string{doubleAttach.ID, unenforcedRWO.ID, orphanMount.ID}, Writes: keepRights(),
	Origins: []check.Origin{check.FromCluster, check.FromDrain}, Inputs: writerInputs.With(forecast.Inputs()),
	Check: func(p *check.Pass) {
		reportDrainWriters(p)
		for d, users := range disk.Shared(p.View) {
			if len(disk.Nodes(users)) > 1 && (d.Exclusive() || localFilesystemWritten(p.View, d, users)) {
				reportDoubleMount(p, d, users)
			}
		}
	},
}

// localFilesystemWritten reports a filesystem such as ext4 that is written while another node has it mounted.
func localFilesystemWritten(v *state.View, d *disk.Disk, users []disk.User) bool {
	local := slices.ContainsFunc(users, func(user disk.User) bool { return user.Source.LocalFilesystem() })
	if !local || len(disk.Writing(users)) == 0 {
		return false
	}
	class := d.Class(v)
	return class == disk.Block || class == disk.Unknown
}

func reportDoubleMount(p *check.Pass, d *disk.Disk, users []disk.User) {
	f := d.SharedFinding(users)
	nodes := strings.Join(f.Nodes, " and ")
	f.Severity = check.Warning
	switch class := d.Class(p.View); {
	case class == disk.NodeDirectory:
		f.Summary = fmt.Sprintf("The volume is in use on %s, and each node has its own data at that path.", nodes)
	case class == disk.SharedFilesystem:
		f.Summary = fmt.Sprintf("The volume is ReadWriteOnce and in use on %s. The filesystem supports that, but the application may not.", nodes)
	case len(disk.Writing(users)) == 0:
		f.Summary = fmt.Sprintf("The volume is ReadWriteOnce and mounted on %s, but only for reading.", nodes)
	case class == disk.Unknown:
		f.Summary = fmt.Sprintf("The disk is mounted on %s at the same time. If the disk is a block device, this corrupts its filesystem.", nodes)
		f.Evidence = append(f.Evidence, unknownClass(d))
		if !d.Exclusive() {
			f.Confidence = check.Suspected
		}
	default:
		f.Severity, f.Summary = check.Critical, fmt.Sprintf("The disk is mounted on %s at the same time, which corrupts its filesystem.", nodes)
		f.Harm = check.TwoWriters
	}
	unread := d.Sources[0].Unread
	if len(disk.Nodes(disk.Certain(users))) < 2 || unread {
		f.Confidence = check.Suspected
	}
	if !unread {
		f.Evidence = append(f.Evidence, "Kubernetes did not prevent this because "+whyNotStopped(p, users)+".")
	}
	offerKeep(p, &f, d, users, func(survivor, other disk.User) bool { return other.Node != survivor.Node })
	for _, user := range users {
		if user.Pod == nil {
			f.Cause.Symptoms = append(f.Cause.Symptoms, suspectedGhosts(users)...)
			f.Advice = append(silentWriterAdvice(p, user.Node), afterwards(p, d)...)
		}
		if m := user.Mounting; m != nil {
			f.Explains(orphanMount.ID, user.Node)
			f.Advice = append(unmountAdvice(p, m), afterwards(p, d)...)
			m.Node.Supports(p, &f)
		}
	}
	f.Evidence = append(f.Evidence, mountPoints(p.View, d, users)...)
	p.Report(f)
}

// mountPoints names where the users have the disk, if node evidence shows it for any of them.
func mountPoints(v *state.View, d *disk.Disk, users []disk.User) []string {
	var sentences []string
	shown := map[string]bool{}
	for _, m := range disk.Mountings(v)[d] {
		sentences, shown[m.Node.Name] = append(sentences, m.Sentence()), true
	}
	for _, user := range users {
		if len(shown) > 0 && !shown[user.Node] && user.Claim != nil && user.Source.Driver != "" && !user.Source.Raw {
			sentences = append(sentences, fmt.Sprintf("On %s, the kubelet mounts the disk at pods/%s/volumes/kubernetes.io~csi/%s/mount under its root directory.",
				user.Node, user.Pod.UID, user.Claim.Spec.VolumeName))
		}
	}
	return sentences
}

// suspectedGhosts are the findings that tell of the same mount from the side of the pod that has moved on.
func suspectedGhosts(users []disk.User) []check.Symptom {
	var ghosts []check.Symptom
	for _, user := range users {
		if user.Pod != nil {
			ghosts = append(ghosts, check.Symptom{Rule: ruleid.SuspectedGhost, Subject: user.Pod.Key()})
		}
	}
	return ghosts
}

func silentWriterAdvice(p *check.Pass, node string) []check.Advice {
	return []check.Advice{
		check.Say("First power off " + node + ", or bring its kubelet back, which then stops the deleted pod. " +
			"After you have verified that the machine is powered off, add the out-of-service taint:"),
		p.Kubectl("taint", "node", node, corev1.TaintNodeOutOfService+"=nodeshutdown:NoExecute"),
	}
}

func unknownClass(d *disk.Disk) string {
	if d.Sources[0].Unread {
		return "The PVC is ReadWriteOnce. Its PV could not be read, and may be a file share."
	}
	return fmt.Sprintf("Nothing in the API shows whether %s provides block devices or file shares.", d.Sources[0].Type)
}

func whyNotStopped(p *check.Pass, users []disk.User) string {
	const forced = "the disk was detached by force, or from a node that was assumed to be down, while a pod was still running there"
	first := users[0].Source
	switch restraint := first.Restraint(p.Quietly()); {
	case slices.ContainsFunc(users, func(user disk.User) bool { return user.Mounting != nil }):
		return "the mount remained after its pod was deleted, and no controller tracks it"
	case slices.ContainsFunc(users, func(user disk.User) bool { return user.Pod == nil }):
		return forced
	case slices.ContainsFunc(users, func(user disk.User) bool { return user.Ghost }):
		return "one of the pods is not in the API, and no controller tracks it"
	case restraint == disk.NeverAttached:
		return "this type of volume is never attached, and ReadWriteOnce is enforced only when a volume is attached"
	case slices.ContainsFunc(users, func(user disk.User) bool {
		return user.Source.AttachName != first.AttachName || user.Source.Exclusive() != first.Exclusive()
	}):
		return "the disk is referenced in more than one way, and Kubernetes checks each reference separately"
	case restraint == disk.ManyNodeMode:
		return "no access mode restricts the disk to one node, although " + cmp.Or(first.FSType, "its filesystem") + " cannot be shared"
	case restraint == disk.AttachSkipped:
		return "CSIDriver " + first.Driver + " has attachRequired: false, which turns off the ReadWriteOnce check"
	}
	return forced
}
