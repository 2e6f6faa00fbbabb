package identity

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/ruleid"
)

// handOver is longer than a node takes to report that it has let go of a disk.
const handOver = time.Minute

var suspectedGhost = &check.Rule{
	ID: ruleid.SuspectedGhost, Severity: check.Warning, Title: "Signs of a ghost pod on a node that cannot be inspected",
	Explanation: "If a kubelet cannot be queried, the API may still show signs of a ghost pod (deleted from the API, but still running). " +
		"One sign is that the node still has a disk in use whose pod has moved to another node. " +
		"Another is that events show an earlier StatefulSet pod of the same name running, and never being stopped. " +
		"A stuck unmount looks the same, so this finding is always suspected.",
	Silent: "The rule does not report nodes that were inspected, that are fenced or that `--powered-off` names. " +
		"It also skips the first minute of a disk's move between nodes, a disk that a pod on that node uses, and Killing events.",
	Advice: "Bring the node's kubelet back or grant permission for nodes/proxy, and scan again. Or make sure that the machine is powered off.",

	TwoLooks: true, Supersedes: []string{pastDuplicate.ID}, Inputs: kubeletInputs.With(check.Inputs{OnDemand: []*state.Kind{state.Volumes.Kind}}),
	Check: func(p *check.Pass) {
		answers := node.Kubelets(p.View)
		unseen := map[string]*state.Node{}
		for _, record := range state.Nodes.All(p.View) {
			_, seen := answers.Running[record.Name]
			if seen || slices.Contains(answers.Blind, record) || noDeletedPodRan(p.Quietly(), record.Name) {
				continue
			}
			if !record.Virtual() && !node.Fenced(p.Quietly(), record) && !confirmedOff(p.View, record.Name) {
				unseen[record.Name] = record
			}
		}
		if len(unseen) > 0 {
			diskHints(p, unseen)
			eventHints(p, unseen)
		}
	},
}

func suspect(p *check.Pass, pod *state.Pod, node, sign string) {
	p.Report(suspicion(p, pod, node, sign))
}

func suspicion(p *check.Pass, pod *state.Pod, node, sign string) check.Finding {
	return check.Finding{
		Subject: pod.Key(), Confidence: check.Suspected, Objects: []state.Ref{state.Pods.Ref(pod)}, Nodes: []string{node, pod.Spec.NodeName},
		Harm:     harmOfASignOn(p.View, node),
		Summary:  fmt.Sprintf("An earlier copy of the pod may still be running on %s, which could not be inspected.", node),
		Fold:     check.Fold{Subject: "node " + node, Summary: "pods may have an earlier copy on this node, which could not be inspected."},
		Evidence: []string{sign},
		Advice: append([]check.Advice{check.Say("Bring the node's kubelet back or grant permission for nodes/proxy, and scan again. " +
			"Or make sure that the machine is powered off.")}, evidence.CollectAdvice(p.Settings, node)...),
	}
}

// harmOfASignOn leaves out a kubelet that reports to the API server. That stops a deleted pod, even if we may not ask it.
func harmOfASignOn(v *state.View, name string) check.Harm {
	v = v.Quietly()
	if node.Reports(state.Nodes.Find(v, "", name)) || !node.Of(v, name).MayHidePods() {
		return ""
	}
	return check.RunsTwice
}

func diskHints(p *check.Pass, unseen map[string]*state.Node) {
	for _, node := range slices.Sorted(maps.Keys(unseen)) {
		for _, name := range unseen[node].Status.VolumesInUse {
			d := disk.Named(p.View, name)
			if d == nil || !d.Exclusive() || d.ExplainedOn(p.View, unseen[node]) {
				continue
			}
			for _, use := range d.Uses() {
				if pod := use.Pod; pod.Spec.NodeName != "" && !pod.Finished() && p.Now().Sub(pod.Created) > handOver && state.Pods.Whole(p.View) {
					// The pod that had the disk there may have had another name.
					f := suspicion(p, pod, node, fmt.Sprintf("Node %s still has %s in use, although no pod on that node uses it and this pod is on %s.", node, name, pod.Spec.NodeName))
					f.Summary = fmt.Sprintf("The pod's disk %s may still be in use for writing on %s, which could not be inspected.", d.Name(), node)
					f.Fold.Summary, f.Details = "pods may have a ghost pod or a leftover mount on this node, which could not be inspected.", map[string]string{"disk": d.Name()}
					p.Report(f)
				}
			}
		}
	}
}

func eventHints(p *check.Pass, unseen map[string]*state.Node) {
	if !state.Pods.Any(p.View, func(pod *state.Pod) bool { return pod.ControlledBy("StatefulSet") }) {
		return
	}
	for _, reason := range []string{"Started", "Unhealthy"} {
		events, _ := state.Events.Select(p.View, state.WithReason(reason))
		for _, event := range events {
			node, successor := unseen[event.Host()], state.Pods.Find(p.View, event.About.Namespace, event.About.Name)
			if node == nil || event.About.Kind != state.Pods.Name || successor == nil || !successor.ControlledBy("StatefulSet") ||
				event.About.UID == "" || event.About.UID == successor.UID.String() {
				continue
			}
			stopped, known := toldToStop(p.View, event)
			switch {
			case event.Last().Sub(successor.Created) > clockSlack && event.Last() > stopped:
				suspect(p, successor, node.Name, fmt.Sprintf("Node %s reported %s for UID %s at %s, after the replacement pod was created at %s.",
					node.Name, reason, event.About.UID, event.Last(), successor.Created))
			case known && stopped == 0 && !node.Ready():
				suspect(p, successor, node.Name, fmt.Sprintf("Node %s reported %s for UID %s at %s, never reported stopping that pod, and is no longer Ready.",
					node.Name, reason, event.About.UID, event.Last()))
			}
		}
	}
}

// clockSlack allows for the node's clock, and for a probe that fails as a pod shuts down.
const clockSlack = 10 * time.Second

// toldToStop returns when the kubelet last said that it was killing the event's pod, or 0.
func toldToStop(v *state.View, about *state.Event) (last state.Time, known bool) {
	events, known := state.Events.Select(v, state.About(about.About.Name))
	for _, event := range events {
		if event.Reason == "Killing" && event.About.UID == about.About.UID {
			last = max(last, event.Last())
		}
	}
	return last, known
}

// noDeletedPodRan reports fresh evidence in which every pod that ran is still in the API.
func noDeletedPodRan(v *state.View, name string) bool {
	node := evidence.Of(v, name)
	if node == nil || node.Old {
		return false
	}
	sandboxes, known := evidence.Sandboxes.Of(v, node)
	return known && !slices.ContainsFunc(sandboxes, func(sandbox evidence.Sandbox) bool {
		pod := state.Pods.Find(v, sandbox.Namespace, sandbox.Name)
		return len(sandbox.Containers) > 0 && !sandbox.Static && (pod == nil || pod.UID.String() != sandbox.UID)
	})
}
