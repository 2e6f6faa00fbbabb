package azure

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var staleOwner = &check.Rule{
	ID: "azure.stale-owner", Severity: check.Critical, Title: "A NodeNetworkConfig of an earlier node with the same name",
	Explanation: "A node was replaced by a node with the same name, and the old node's NodeNetworkConfig still exists. A fixed release of Azure CNS waits indefinitely. " +
		"An older release loads the old NodeNetworkConfig, and its IP table is corrupted when the new NodeNetworkConfig arrives.",
	Silent: "The rule does not report a NodeNetworkConfig whose owner has the UID of the current Node, however old it is. It also skips a NodeNetworkConfig that is being deleted or has no owner.",
	Advice: "Run `kubectl safety repair`. Deleting the NodeNetworkConfig is not enough: CNS must also be restarted after the new NodeNetworkConfig has been created.",
	Repair: "The repair deletes the NodeNetworkConfig, waits for its replacement, and then restarts the node's CNS pod. If no replacement appears, CNS is not restarted. " +
		"If running pods use the old IPs, the finding only gives advice.",

	TwoLooks: true, Inputs: inputs, Writes: rights(), Resume: resumeRestart,
	Check: func(p *check.Pass) {
		for _, c := range configs.All(p.View) {
			node := state.Nodes.Find(p.View, "", c.Name)
			if stale(c, node) && state.Nodes.Confirm(p.View, node) {
				p.Report(staleFinding(p, c, node))
			}
		}
	},
}

func stale(c *config, node *state.Node) bool {
	return node != nil && c.owner() != nil && c.owner().Name == node.Name && c.owner().UID != node.UID && !c.Terminating()
}

func staleFinding(p *check.Pass, c *config, node *state.Node) check.Finding {
	f := check.Finding{
		Subject: node.Name, Nodes: []string{node.Name}, Objects: []state.Ref{configs.Ref(c), state.Nodes.Ref(node)},
		Summary: "The NodeNetworkConfig of node " + node.Name + " belongs to an earlier node of the same name, so new pods on the node get no IP, or an invalid one.",
		Details: map[string]string{"ownerUID": c.owner().UID.String(), "nodeUID": node.UID.String()},
		Evidence: []string{fmt.Sprintf("The NodeNetworkConfig (created %s) is owned by the Node with UID %s. The current Node of that name (created %s) has UID %s.",
			c.Created, c.owner().UID, node.Created, node.UID)},
	}
	if err := unused(c, p.PodsOn(node.Name)); err != nil {
		f.Evidence = append(f.Evidence, fmt.Sprintf("The NodeNetworkConfig is not safe to delete: %v.", err))
		f.Advice = []check.Advice{check.Say("Move the pods off the node, then run `kubectl safety repair`:"), p.Kubectl("drain", node.Name, "--ignore-daemonsets"),
			check.Say("A drain does not evict DaemonSet pods. If a DaemonSet pod has an old IP, reimage or replace the node instead.")}
		return f
	}
	f.Plan = func(p *check.Pass) *check.Repair {
		repair := restartAfterSuccessor(p, node)
		if repair.Block == nil {
			repair.Title = "Replace the stale NodeNetworkConfig of " + node.Name
			repair.Steps = append([]check.Step{deleteConfig(c)}, repair.Steps...)
		}
		return repair
	}
	return f
}

// unused says which live pod has an address of the config, or returns nil.
func unused(c *config, pods []*state.Pod) error {
	ranges := c.ranges()
	for _, use := range addressed(pods) {
		if address.InAny(ranges, use.IP) {
			return fmt.Errorf("pod %s uses IP %s from the old NodeNetworkConfig", use.Pod.Key(), use.IP)
		}
	}
	return nil
}
