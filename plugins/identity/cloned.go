package identity

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// stillFlapping allows for the kubelet's limit of one event in 5 minutes.
const stillFlapping = 15 * time.Minute

var clonedNode = &check.Rule{
	ID: "identity.cloned-node", Severity: check.Critical, Title: "Two machines that use one node name",
	Explanation: "A cloned or restored machine has the name and credentials of another machine. Both kubelets run every pod of that Node, but the API shows each pod only once. " +
		"Each kubelet sees the boot ID of the other machine in the Node, and repeatedly reports a reboot.",
	Silent: "The rule does not report real reboots, however many there are. Their boot IDs follow one another and never alternate.",
	Advice: "Find both machines, and power off the one that should not have this name. Then check the data of the node's stateful pods.",

	Inputs: check.Inputs{Lists: []*state.Kind{state.Nodes.Kind}, OnDemand: []*state.Kind{state.Events.Kind, state.Pods.Kind}},
	Check: func(p *check.Pass) {
		for _, record := range state.Nodes.All(p.View) {
			var reboots []*state.Event
			for _, event := range node.Events(p.View, record.Name) {
				if event.Reason == "Rebooted" && bootOf(event) != "" && p.Now().Sub(event.Last()) < stillFlapping {
					reboots = append(reboots, event)
				}
			}
			reportAlternating(p, record, reboots)
		}
	},
}

func bootOf(event *state.Event) string {
	_, id, _ := strings.Cut(event.Message, "boot id: ")
	return id
}

// reportAlternating looks for two boot ids that were each reported after the other had begun to be.
func reportAlternating(p *check.Pass, node *state.Node, reboots []*state.Event) {
	for i, one := range reboots {
		for _, other := range reboots[i+1:] {
			if bootOf(one) != bootOf(other) && one.First() < other.Last() && other.First() < one.Last() {
				p.Report(clonedFinding(p, node, one, other))
				return
			}
		}
	}
}

func clonedFinding(p *check.Pass, node *state.Node, reboots ...*state.Event) check.Finding {
	f := check.Finding{
		Subject: node.Name, Objects: []state.Ref{state.Nodes.Ref(node)}, Nodes: []string{node.Name},
		Summary: fmt.Sprintf("Two machines report as node %s, so each of its pods may run twice.", node.Name),
		Advice: platform.Fit(p.View, node.Name, slices.Concat(saveEvidence(p), []check.Advice{
			check.Say("Cordon the node, so that no new pods are scheduled to it:"), p.Kubectl("cordon", node.Name),
			check.Say("Identify the two machines. On each possible machine, compare the output of this command with the boot IDs above:"), check.Command("cat", "/proc/sys/kernel/random/boot_id"),
			check.Say("Power off the machine that should not have this name. Do not delete the Node: both kubelets would register it again."),
			check.Say("Check the data of the node's stateful pods, and then uncordon the node:"), p.Kubectl("uncordon", node.Name),
		})),
	}
	for _, event := range reboots {
		f.Evidence = append(f.Evidence, fmt.Sprintf("A kubelet reported boot ID %s from %s until %s.", bootOf(event), event.First(), event.Last()))
	}
	for _, pod := range p.Quietly().PodsOn(node.Name) {
		if !pod.Finished() {
			f.Objects = append(f.Objects, state.Pods.Ref(pod))
		}
	}
	return f
}
