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
	ID: "multus.daemon-ineffective", Severity: check.Warning, Title: "A Multus daemon that is Ready, and attaches no new pod",
	Explanation: "A pod made over a minute after Multus started lacks its networks, and Multus has reported on no later pod of that node. " +
		"Another CNI's configuration comes first there, so evicting pods would only loop. Node evidence shows that directly.",
	Silent: "Pods that are older than the daemon, and a node where a later pod went through Multus.",
	Advice: "Restart that node's Multus pod. If that does not help, look at the node's CNI configuration: Cilium's cni.exclusive, for one, moves Multus' file aside.",
	Repair: "Evicts the daemon pod, and waits until the next has run for a minute. Under `--yes` it needs `--only`, because another CNI may undo it at once.",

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
				Summary: "Multus is Ready there, and new pods still get only their first interface.",
				Evidence: []string{fmt.Sprintf("The daemon started at %s. Pod %s, created at %s, did not go through it, and none has since.",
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
		return fmt.Errorf("the cause is the daemon: Multus on %s attaches no new pod, so an eviction cannot help", node)
	}
	return nil
}
