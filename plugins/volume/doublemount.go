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
	ID: "volume.double-mount", Severity: check.Critical, Title: "A disk in use on two nodes, which only one may have",
	Explanation: "Two kernels that mount one block device corrupt its filesystem, whatever its access modes say. Kubernetes prevents that only for attachable " +
		"ReadWriteOnce volumes, and only for pods that it knows: after a force delete it detaches the disk from a silent node, which may go on writing. " +
		"It is a warning for shared filesystems, for a hostPath without node affinity, where no pod can write, and where nothing shows that the volume is a block device.",
	Silent: "Pods on one node, pods that have not started or have finished, a volume that no container mounts, the pods of one VM, " +
		"a hand-over with its Multi-Attach or Waiting for detach event, " +
		"the same local path on two nodes, and many-node volumes that are raw devices, shares or cluster filesystems.",
	Advice: "Stop all writers but one, snapshot the disk, then check its filesystem.",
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
		f.Summary = fmt.Sprintf("The volume is ReadWriteOnce and in use on %s. The filesystem copes; the application may not.", nodes)
	case len(disk.Writing(users)) == 0:
		f.Summary = fmt.Sprintf("The volume is ReadWriteOnce and mounted on %s, though only for reading.", nodes)
	case class == disk.Unknown:
		f.Summary = fmt.Sprintf("The disk is mounted on %s at once. If it is a block device, that corrupts its filesystem.", nodes)
		f.Evidence = append(f.Evidence, unknownClass(d))
		if !d.Exclusive() {
			f.Confidence = check.Suspected
		}
	default:
		f.Severity, f.Summary = check.Critical, fmt.Sprintf("The disk is mounted on %s at once, which corrupts its filesystem.", nodes)
		f.Harm = check.TwoWriters
	}
	unread := d.Sources[0].Unread
	if len(disk.Nodes(disk.Certain(users))) < 2 || unread {
		f.Confidence = check.Suspected
	}
	if !unread {
		f.Evidence = append(f.Evidence, "Kubernetes did not stop it because "+whyNotStopped(p, users)+".")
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
			sentences = append(sentences, fmt.Sprintf("On %s, the kubelet mounts it under its root, at pods/%s/volumes/kubernetes.io~csi/%s/mount.",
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
		check.Say("First power " + node + " off, or bring its kubelet back, which then stops the deleted pod. Once you have seen that the machine is off, tell Kubernetes:"),
		p.Kubectl("taint", "node", node, corev1.TaintNodeOutOfService+"=nodeshutdown:NoExecute"),
	}
}

func unknownClass(d *disk.Disk) string {
	if d.Sources[0].Unread {
		return "Its claim is ReadWriteOnce. Its PersistentVolume could not be read, and may be a file share."
	}
	return fmt.Sprintf("Nothing in the API shows whether %s makes block devices or file shares.", d.Sources[0].Type)
}

func whyNotStopped(p *check.Pass, users []disk.User) string {
	const forced = "the disk was detached by force, or from a node taken for dead, while a pod there still ran"
	first := users[0].Source
	switch restraint := first.Restraint(p.Quietly()); {
	case slices.ContainsFunc(users, func(user disk.User) bool { return user.Mounting != nil }):
		return "the mount outlived its pod, and no controller counts it"
	case slices.ContainsFunc(users, func(user disk.User) bool { return user.Pod == nil }):
		return forced
	case slices.ContainsFunc(users, func(user disk.User) bool { return user.Ghost }):
		return "one writer is not in the API, and no controller counts it"
	case restraint == disk.NeverAttached:
		return "this kind of volume is never attached, and ReadWriteOnce is enforced only on attach"
	case slices.ContainsFunc(users, func(user disk.User) bool {
		return user.Source.AttachName != first.AttachName || user.Source.Exclusive() != first.Exclusive()
	}):
		return "the disk is named in more than one way, and each name is judged alone"
	case restraint == disk.ManyNodeMode:
		return "no access mode keeps it to one node, though " + cmp.Or(first.FSType, "its filesystem") + " cannot be shared"
	case restraint == disk.AttachSkipped:
		return "CSIDriver " + first.Driver + " has attachRequired: false, which turns the check off"
	}
	return forced
}
