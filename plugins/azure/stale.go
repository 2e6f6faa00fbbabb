package azure

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var staleOwner = &check.Rule{
	ID: "azure.stale-owner", Severity: check.Critical, Title: "A NodeNetworkConfig of an earlier node with the same name",
	Explanation: "A node was replaced by one with the same name, and the old node's NodeNetworkConfig is still there. A fixed CNS waits for ever. " +
		"An older one loads it, and its address table is corrupted when the new config arrives.",
	Silent: "A config whose owner has the Node's UID, however old; one that is being deleted; and one without an owner.",
	Advice: "Run `kubectl safety repair`. Deleting the config alone is not enough: CNS must be restarted after the new one has arrived.",
	Repair: "Deletes the config, waits for its successor, then restarts that node's CNS. If no successor appears, CNS is left alone. " +
		"If live pods use the old addresses there is only advice.",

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
		Summary: "Its NodeNetworkConfig belongs to an earlier node of that name, so new pods there get no sound address.",
		Details: map[string]string{"ownerUID": c.owner().UID.String(), "nodeUID": node.UID.String()},
		Evidence: []string{fmt.Sprintf("The config (created %s) is owned by Node uid %s. The Node of that name (created %s) has uid %s.",
			c.Created, c.owner().UID, node.Created, node.UID)},
	}
	if err := unused(c, p.PodsOn(node.Name)); err != nil {
		f.Evidence = append(f.Evidence, fmt.Sprintf("It is not safe to delete: %v.", err))
		f.Advice = []check.Advice{check.Say("Move the pods off the node, then run `kubectl safety repair`:"), p.Kubectl("drain", node.Name, "--ignore-daemonsets"),
			check.Say("A drain leaves DaemonSet pods. If one of those has an old address, reimage or replace the node instead.")}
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
		if within(ranges, use.IP) {
			return fmt.Errorf("pod %s uses its address %s", use.Pod.Key(), use.IP)
		}
	}
	return nil
}
