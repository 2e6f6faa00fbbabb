package volume

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/ruleid"
)

var heldByDeadNode = &check.Rule{
	ID: "volume.held-by-dead-node", Severity: check.Warning, Title: "A ReadWriteOnce disk that is still attached to an unreachable node",
	Explanation: "A Terminating pod on an unreachable node still counts as running. Its disk is never detached, so the replacement pod waits indefinitely. " +
		"If the old pod is force-deleted, Kubernetes force-detaches the disk six minutes later, even if the node is still writing to it. " +
		"A local volume cannot move to another node at all.",
	Silent: "The rule does not report a node that still renews its Lease, or a disk that no pod is waiting to move. " +
		"It reports a node that has been NotReady for less than 5 minutes only if a forced detach is about to happen.",
	Advice: "Bring the node back, or power off the machine and fence the node (add the out-of-service taint).",
	Repair: steps.FenceDescription,

	TwoLooks: true, Inputs: attachmentInputs.With(steps.FenceInputs()), Writes: steps.FenceRights(),
	Check: func(p *check.Pass) {
		reportTiedToDeadNodes(p)
		for d, at := range disk.Placements(p.View) {
			for _, name := range at.Nodes() {
				record := state.Nodes.Find(p.View, "", name)
				if !d.Exclusive() || !node.StoppedReporting(p.View, record) {
					continue
				}
				if p.Now().Sub(record.ReadyCondition().Since) < 5*time.Minute && !facesForcedDetach(d, record) {
					continue
				}
				var waiting []disk.Use
				for _, u := range d.Uses() {
					if waitsForDisk(u.Pod, name) {
						waiting = append(waiting, u)
					}
				}
				if len(waiting) > 0 {
					p.Report(heldFinding(p, d, at, record, waiting))
				}
			}
		}
	},
}

// waitsForDisk reports a pod that cannot finish terminating on the dead node, or cannot start on another node.
func waitsForDisk(pod *state.Pod, deadNode string) bool {
	if pod.Spec.NodeName == deadNode {
		return pod.Terminating()
	}
	return pod.Spec.NodeName != "" && pod.Status.Phase() == "Pending" && !pod.Running()
}

// reportTiedToDeadNodes finds the pods that no fence can help, because their volume is on the node itself.
func reportTiedToDeadNodes(p *check.Pass) {
	for _, d := range disk.All(p.View).Disks {
		for _, u := range d.Uses() {
			if u.Source.Node == "" || u.Pod.Spec.NodeName != "" || u.Pod.Terminating() || u.Pod.Finished() {
				continue
			}
			record := state.Nodes.Find(p.View, "", u.Source.Node)
			if !node.StoppedReporting(p.View, record) {
				continue
			}
			f := d.Finding()
			f.Objects, f.Nodes = append(f.Objects, state.Nodes.Ref(record), state.Pods.Ref(u.Pod)), []string{record.Name}
			f.Summary = fmt.Sprintf("Pod %s cannot be scheduled: its PV %s exists only on %s, which has stopped reporting.", u.Pod.Key(), u.Source.Volume.Name, record.Name)
			f.Evidence = []string{fmt.Sprintf("The node affinity of the PV allows only %s, which has not been Ready since %s.", record.Name, record.ReadyCondition().Since)}
			f.Evidence = append(f.Evidence, node.Known(p.View, record.Name)...)
			explainsTheWait(&f, u.Pod)
			f.Explains(ruleid.NodeNotReady, record.Name)
			if silent := node.SilentSince(record); silent != 0 {
				f.Since = max(silent, u.Pod.Created)
			}
			f.Advice = []check.Advice{
				check.Say("Bring " + record.Name + " back, or restore the data from a backup or a replica into a new PVC."),
				check.Say("If the node is fenced (has the out-of-service taint), remove the taint after the node has rebooted:"), p.Safety("repair"),
			}
			p.Report(f)
		}
	}
}

// forcedDetachAfter is how long the attach/detach controller waits for a node that is not Ready to unmount.
const forcedDetachAfter = 6 * time.Minute

// facesForcedDetach reports a disk that is still mounted on a node, where the API has no pod left that needs it.
func facesForcedDetach(d *disk.Disk, node *state.Node) bool {
	needed := slices.ContainsFunc(d.Uses(), func(u disk.Use) bool { return u.Pod.Spec.NodeName == node.Name && !u.Pod.Finished() })
	return !needed && !node.Fenced() && slices.ContainsFunc(node.Status.VolumesInUse, d.HasAttachName)
}

// warnOfForcedDetach counts from the successor's creation, because nothing records when the old pod was deleted.
func warnOfForcedDetach(f *check.Finding, node *state.Node, waiting []disk.Use) {
	first := slices.MinFunc(waiting, func(a, b disk.Use) int { return cmp.Compare(a.Pod.Created, b.Pod.Created) })
	at := first.Pod.Created.Add(forcedDetachAfter)
	f.Details["forcedDetachAt"] = at.String()
	f.Summary = fmt.Sprintf("The disk is mounted on %s, which has stopped reporting, and Kubernetes will detach it by force from about %s.", node.Name, at)
	f.Fold.Subject, f.Fold.Summary = "mounts of node "+node.Name, "disks are mounted on this unreachable node, and Kubernetes will detach them by force."
	f.Evidence = append(f.Evidence, fmt.Sprintf("The pod that used the disk on that node was deleted, "+
		"so Kubernetes will detach the disk by force from about %s, unless kube-controller-manager runs with --disable-force-detach-on-timeout.", at))
	f.Advice = []check.Advice{check.Say(fmt.Sprintf("Before that time, power off %s or scale the workload to 0. "+
		"If the node is unreachable but still running, two nodes will write to the disk.", node.Name))}
}

func heldFinding(p *check.Pass, d *disk.Disk, at *disk.Placement, node *state.Node, waiting []disk.Use) check.Finding {
	f := d.Finding()
	f.Objects = append(f.Objects, state.Nodes.Ref(node))
	f.Nodes = []string{node.Name}
	f.Explains(ruleid.NodeNotReady, node.Name)
	f.Fingerprint = fmt.Sprint(f.Objects)
	f.Since = heldSince(node, waiting)
	f.Summary = fmt.Sprintf("The disk is attached to %s, which has stopped reporting, so its pod cannot move to another node.", node.Name)
	f.Fold = check.Fold{Subject: "node " + node.Name, Summary: "disks are attached to this unreachable node, so their pods cannot move."}
	f.Evidence = []string{fmt.Sprintf("Node %s has not been Ready since %s, and its Lease is not being renewed.", node.Name, node.ReadyCondition().Since)}
	if facesForcedDetach(d, node) {
		warnOfForcedDetach(&f, node, waiting)
	}
	for _, u := range waiting {
		holder := check.Holder{Pod: u.Pod.Key(), UID: u.Pod.UID.String(), Node: u.Pod.Spec.NodeName, State: "waiting"}
		if holder.Node == node.Name {
			holder.State = "terminating"
		}
		explainsTheWait(&f, u.Pod)
		f.Objects, f.Holders = append(f.Objects, state.Pods.Ref(u.Pod)), append(f.Holders, holder)
	}
	steps.OfferFence(p, &f, node, func(p *check.Pass) *check.Repair {
		return steps.Fence(p, node, check.Step{
			Action: check.Wait, Target: state.Nodes.Ref(node), Why: "until the node's disks are detached",
			Done: func(v *state.View) error { return detachedFrom(v, d, at, node.Name) },
		})
	})
	return f
}

// heldSince is when a pod began to wait for the disk of an unreachable node, at the latest. It is 0 if that is not proved.
func heldSince(record *state.Node, waiting []disk.Use) state.Time {
	silent := node.SilentSince(record)
	if silent == 0 || record.Fenced() { // After a fence, the disk is about to be detached.
		return 0
	}
	var began []state.Time
	for _, u := range waiting {
		began = append(began, max(u.Pod.Created, u.Pod.Deleted()))
	}
	return max(silent, slices.Min(began))
}

func detachedFrom(v *state.View, d *disk.Disk, at *disk.Placement, name string) error {
	still := false
	for _, attachment := range at.Attachments {
		if attachment.Spec.NodeName == name {
			_, presence := state.Attachments.Get(v, "", attachment.Name)
			still = still || presence != state.Absent
		}
	}
	if node, _ := state.Nodes.Get(v, "", name); node != nil {
		for _, attached := range node.Status.VolumesAttached {
			still = still || d.HasAttachName(attached.Name)
		}
	}
	if still {
		return fmt.Errorf("disk %s is still attached to %s", d.Name(), name)
	}
	return nil
}

func nodeFinding(node *state.Node, summary string, evidence ...string) check.Finding {
	return check.Finding{Subject: node.Name, Objects: []state.Ref{state.Nodes.Ref(node)}, Nodes: []string{node.Name}, Summary: summary, Evidence: evidence}
}
