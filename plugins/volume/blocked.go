package volume

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

var blocked = &check.Rule{
	ID: "volume.blocked", Severity: check.Warning, Title: "A pod that has waited 5 minutes for a disk that is attached to another node",
	Explanation: "A ReadWriteOnce disk attaches to one node at a time, so the pod waits for as long as the other node uses the disk. " +
		"In a rolling update the wait never ends, because the old pod stops only after the new pod is Ready.",
	Silent: "The rule does not report a wait of less than 5 minutes, a pod that has since started, or a disk whose current pod is stopping. " +
		"A disk on an unreachable node is reported by volume.held-by-dead-node.",
	Advice: "Stop the pod that uses the disk. For a Deployment, use strategy Recreate. Never delete the VolumeAttachment of a disk that is mounted.",

	TwoLooks: true, Inputs: attachmentInputs.With(stuck.Inputs()),
	Check: func(p *check.Pass) {
		for _, d := range disk.All(p.View).Disks {
			for _, use := range d.Uses() {
				if mounting(use.Pod) && use.Mounted() && p.Now().Sub(use.Pod.Created) >= stuck.After {
					reportBlocked(p, d, use)
				}
			}
		}
	},
}

// Kubernetes 1.37 says "Waiting for detach" where 1.34 says "Multi-Attach error". The last wording is Ceph's.
var heldElsewhere = regexp.MustCompile(`Multi-Attach error|Waiting for detach|is still being used`)

// refusalOf returns the event that says why a pod does not get a disk, or nil.
func refusalOf(v *state.View, use disk.Use) *state.Event {
	for _, event := range slices.Concat(recentEvents(v, use.Pod, "FailedAttachVolume"), recentEvents(v, use.Pod, "FailedMount")) {
		if heldElsewhere.MatchString(event.Message) && use.Source.Volume != nil && strings.Contains(event.Message, strconv.Quote(use.Source.Volume.Name)) {
			return event
		}
	}
	return nil
}

// nodesHolding goes by attachments, because the event that says so is sent once and expires within the hour.
func nodesHolding(v *state.View, d *disk.Disk, use disk.Use) []string {
	at := disk.Placements(v)[d]
	if at == nil || use.Source.Restraint(v) != disk.ByAttach || slices.Contains(at.Nodes(), use.Pod.Spec.NodeName) {
		return nil
	}
	return at.Nodes()
}

// handingOver reports a disk whose last pod is stopping, and is not stuck at that.
func handingOver(v *state.View, d *disk.Disk) bool {
	return slices.ContainsFunc(d.Uses(), func(use disk.Use) bool { return use.Pod.Terminating() && v.Now().Sub(use.Pod.Deleted()) < stuck.After })
}

func reportBlocked(p *check.Pass, d *disk.Disk, use disk.Use) {
	pod, nodes := use.Pod, nodesHolding(p.View, d, use)
	events := p.View
	if len(nodes) > 0 {
		events = p.Quietly() // The attachments are proof enough.
	}
	refusal := refusalOf(events, use)
	young := refusal != nil && p.Now().Sub(refusal.First()) < stuck.After
	dead := slices.ContainsFunc(nodes, func(name string) bool { return node.StoppedReporting(p.View, state.Nodes.Find(p.View, "", name)) })
	unproved := len(nodes) == 0 && refusal == nil
	if unproved || dead {
		return
	}
	// A handover takes a few minutes.
	if young || handingOver(p.View, d) {
		return
	}
	f := d.Finding()
	f.Subject, f.Objects, f.Nodes = pod.Key(), append(f.Objects, state.Pods.Ref(pod)), append([]string{pod.Spec.NodeName}, nodes...)
	f.Holders = []check.Holder{{Pod: pod.Key(), UID: pod.UID.String(), Node: pod.Spec.NodeName, State: "waiting"}}
	f.Evidence = []string{fmt.Sprintf("The pod was created at %s, and has not started on %s.", pod.Created, pod.Spec.NodeName)}
	if refusal != nil {
		f.Evidence = append(f.Evidence, fmt.Sprintf("At %s, Kubernetes reported: %s", refusal.Last(), refusal.Quote()))
	}
	explainsTheWait(&f, pod)
	if refusal != nil {
		f.Since = refusal.First()
	}
	holder := "a client outside this cluster, or by a node where no pod uses it"
	if len(nodes) > 0 {
		holder = "node " + nodes[0]
		if state.Nodes.Gone(p.View, "", nodes[0]) {
			holder, f.Advice = holder+", which no longer exists", goneNodeAdvice(p, disk.Placements(p.View)[d].Attachments...)
		}
	}
	for _, other := range d.Uses() {
		if holding := other.Pod; holding.Running() && holding.Spec.NodeName != pod.Spec.NodeName {
			holder = fmt.Sprintf("pod %s on %s", holding.Key(), holding.Spec.NodeName)
			f.Objects = append(f.Objects, state.Pods.Ref(holding))
			f.Holders = append(f.Holders, check.Holder{Pod: holding.Key(), UID: holding.UID.String(), Node: holding.Spec.NodeName, State: "running"})
			if f.Advice == nil {
				f.Advice = changeOwner(p, disk.User{Use: other})
			}
		}
	}
	f.Summary = fmt.Sprintf("The pod cannot start: disk %s is in use by %s.", d.Name(), holder)
	if f.Advice == nil {
		addCause(p, &f, pod)
	}
	p.Report(f)
}
