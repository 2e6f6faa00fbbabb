package volume

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/ruleid"
)

var orphanMount = &check.Rule{
	ID: "volume.orphan-mount", Severity: check.Warning, Title: "A disk that is mounted on a node where no pod uses it",
	Explanation: "An unmount failed, and the pod was force-deleted. If the driver attaches its volumes, the disk cannot move to another node. " +
		"Otherwise the next pod mounts the disk on another node, and no API object shows the old mount. Node evidence or the node's volumesInUse confirms the finding. " +
		"If the only sign is the kubelet's count of pods that it could not clean up, the finding is suspected.",
	Silent: "The rule does not report disks that are moving between nodes, Terminating pods, ghost pods, or nodes that are not Ready. " +
		"It ignores the kubelet's count unless a pod with such a disk recently left the node.",
	Advice: "Stop the process that keeps the mount busy and unmount the disk, or drain and reboot the node. Never delete the mount directory: that deletes the data on the disk.",

	TwoLooks: true,
	Inputs:   writerInputs.With(check.Inputs{OnDemand: []*state.Kind{state.Events.Kind}, Readings: []*check.Reading{uncleanedPods.Reading}}),
	Check: func(p *check.Pass) {
		for d := range disk.Mountings(p.View) {
			for _, m := range disk.Orphaned(p.View, d) {
				f := orphanFinding(d, m.Node.Name)
				f.Evidence, f.Advice = append(f.Evidence, m.Sentence()), unmountAdvice(p, m)
				m.Node.Supports(p, &f)
				p.Report(f)
			}
		}
		for _, node := range state.Nodes.All(p.View) {
			if node.Ready() {
				reportInUseWithoutPod(p, node)
			}
		}
		reportUncleanedPods(p)
	},
}

func orphanFinding(d *disk.Disk, node string) check.Finding {
	f := d.Finding()
	f.Objects, f.Nodes = append(f.Objects, d.Claims()...), []string{node}
	f.Summary = fmt.Sprintf("The disk is still mounted on %s, where no pod uses it.", node)
	f.Holders = []check.Holder{{Node: node, State: "mounted, without a pod"}}
	f.Fold = check.Fold{Subject: "node " + node, Summary: "disks are still mounted on this node, where no pod uses them."}
	for _, use := range d.Uses() {
		if pod := use.Pod; mounting(pod) {
			f.Objects = append(f.Objects, state.Pods.Ref(pod))
			f.Evidence = append(f.Evidence, fmt.Sprintf("Pod %s has waited on %s since %s.", pod.Key(), pod.Spec.NodeName, pod.Created))
			f.Explains(blocked.ID, pod.Key())
			explainsTheWait(&f, pod)
			f.Explains(ruleid.SuspectedGhost, pod.Key())
		}
	}
	return f
}

func reportInUseWithoutPod(p *check.Pass, record *state.Node) {
	for _, name := range record.Status.VolumesInUse {
		d := disk.Named(p.View, name)
		if d == nil || d.ExplainedOn(p.View, record) {
			continue
		}
		haunted := slices.ContainsFunc(node.Ghosts(p.Quietly()), func(ghost node.Ghost) bool { return ghost.Node == record.Name })
		if haunted || !state.Pods.Whole(p.View) || !hasLasted(p.View, d, record.Name) {
			continue
		}
		f := orphanFinding(d, record.Name)
		f.Evidence = append(f.Evidence, fmt.Sprintf("Node %s is Ready, and lists %s in volumesInUse.", record.Name, disk.QuoteAttachName(name)))
		f.Advice = slices.Concat([]check.Advice{check.Say(neverDelete)}, evidence.CollectAdvice(p.Settings, record.Name))
		if _, answered := node.Kubelets(p.Quietly()).Running[record.Name]; !answered {
			f.Confidence = check.Suspected
			f.Evidence = append(f.Evidence, "The node's kubelet did not report which pods it runs, so a ghost pod may be using the disk.")
		}
		p.Report(f)
	}
}

// hasLasted rules out a hand-over. Nothing records when the last pod left, so it goes by who waits, and by the kubelet's events.
func hasLasted(v *state.View, d *disk.Disk, node string) bool {
	if slices.ContainsFunc(d.Uses(), func(use disk.Use) bool {
		return mounting(use.Pod) && v.Now().Sub(use.Pod.Created) > disk.UnmountReported
	}) {
		return true
	}
	stops, known := stoppedPods(v)[node], eventsKnown(v)
	return known && !slices.ContainsFunc(stops, func(event *state.Event) bool { return v.Now().Sub(event.Last()) < disk.UnmountReported })
}

func eventsKnown(v *state.View) bool {
	read, _ := v.Ask(state.Need{Verb: state.List, Kind: state.Events.Kind, Scope: state.WithReason("Killing")})
	return read.Outcome == state.Complete || read.Outcome == state.Unproven
}

// stoppedPods holds, by node, the Killing events of pods that are gone.
var stoppedPods = state.Derive(func(v *state.View) map[string][]*state.Event {
	byNode := map[string][]*state.Event{}
	events, _ := state.Events.Select(v, state.WithReason("Killing"))
	for _, event := range events {
		if pod := state.Pods.Find(v, event.About.Namespace, event.About.Name); pod == nil || pod.UID.String() != event.About.UID {
			byNode[event.Host()] = append(byNode[event.Host()], event)
		}
	}
	return byNode
})

const neverDelete = "Do not delete the pod's directory on the node: that deletes the data on the disk. Do not delete the VolumeAttachment: that lets two nodes write to the disk."

// unmountAdvice deletes nothing: whatever is under a mount point is the disk's data.
func unmountAdvice(p *check.Pass, m *disk.Mounting) []check.Advice {
	node, paths := m.Node.Name, m.Paths()
	advice := []check.Advice{check.Say(neverDelete), check.Say("On " + node + ", find the process that keeps the mount busy, " +
		"and stop it:"), check.Command("fuser", "-vm", paths[0]), check.Say("Then unmount the disk:")}
	for _, path := range paths {
		advice = append(advice, check.Command("umount", path))
	}
	advice = platform.Fit(p.View, node, advice)
	return append(advice, check.Say("If that fails, drain the node and reboot it:"), p.Kubectl("drain", node, "--ignore-daemonsets"))
}
