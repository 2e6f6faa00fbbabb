package multus

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

var daemonIneffective = &check.Rule{
	ID: "multus.daemon-ineffective", Severity: check.Warning, Title: "A Multus pod that is Ready but attaches no networks to new pods",
	Explanation: "A pod that was created more than a minute after Multus started does not have its networks, and Multus has annotated no later pod on that node. " +
		"The configuration of another CNI plugin takes precedence on the node, so re-created pods would have the same problem. Node evidence shows this directly.",
	Silent: "The rule does not report pods that are older than the Multus pod, or a node where Multus has set up a later pod.",
	Advice: "Restart the node's Multus pod. If that does not help, check the node's CNI configuration. For example, Cilium's cni.exclusive setting renames Multus' configuration file.",
	Repair: "The repair evicts the Multus pod, and waits until its replacement has run for a minute. With `--yes`, the repair also needs `--only`, because another CNI plugin may undo the fix immediately.",

	TwoLooks: true, Inputs: inputs.With(check.Inputs{OnDemand: []*state.Kind{state.Events.Kind}}), Writes: steps.EvictRights(),
	Check: func(p *check.Pass) {
		for _, node := range state.Nodes.All(p.View) {
			pods := unserved(p.View, p.PodsOn(node.Name))
			if len(pods) == 0 {
				continue
			}
			running := daemon.On(p.View, node.Name)
			f := check.Finding{
				Subject: node.Name, Objects: []state.Ref{state.Pods.Ref(running)}, Nodes: []string{node.Name}, Fingerprint: running.UID.String(),
				Summary: "Multus is Ready on node " + node.Name + ", but new pods still get only their primary interface.",
				Evidence: []string{fmt.Sprintf("Multus started at %s. It did not set up pod %s, which was created at %s, or any later pod.",
					daemon.Started(running), pods[0].Key(), pods[0].Created)},
				Plan: func(*check.Pass) *check.Repair {
					repair := daemon.Restart("multus", running)
					repair.NeedsApproval = true
					return repair
				},
			}
			for _, pod := range pods {
				f.Objects = append(f.Objects, state.Pods.Ref(pod))
			}
			daemon.Explain(p.View, &f, node.Name)
			p.Report(f)
		}
		daemon.ReportUnchained(p, "multus")
	},
}

// unserved returns, of one node's pods, those that Multus should have attached, unless it has reported on a later one.
func unserved(v *state.View, pods []*state.Pod) []*state.Pod {
	var lastServed state.Time
	for _, pod := range pods {
		if address.HasInterfaces(pod) {
			lastServed = max(lastServed, pod.Created)
		}
	}
	return slices.DeleteFunc(daemon.NewerPods(pods), func(pod *state.Pod) bool {
		return pod.Created <= lastServed || len(pod.IPs()) == 0 || pod.Finished() || len(allRequests(v, pod)) == 0 || !cni.Judged(v, pod)
	})
}

// serves says why a new pod on a node would not be attached either, or returns nil.
func serves(v *state.View, node string) error {
	if pods, _ := state.Pods.Select(v, state.OnNode(node)); len(unserved(v, pods)) > 0 {
		return fmt.Errorf("the Multus daemon on node %s attaches no networks to new pods, so an eviction cannot help", node)
	}
	return nil
}
