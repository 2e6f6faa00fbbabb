package azure

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// overdue is far longer than Azure takes to make or release a config.
const overdue = 10 * time.Minute

var orphan = &check.Rule{
	ID: "azure.orphan", Severity: check.Warning, Title: "A NodeNetworkConfig whose node no longer exists",
	Explanation: "Garbage collection should have deleted the NodeNetworkConfig with its Node. The NodeNetworkConfig still reserves IPs, and a new node of the same name would load it.",
	Silent:      "The rule does not report a NodeNetworkConfig that is being deleted or is deleted between the two checks, or a node that exists but is stopped.",
	Advice:      "Run `kubectl safety repair`, and find out why garbage collection is not running.",
	Repair:      "The repair checks again that the Node does not exist, and then deletes the NodeNetworkConfig. It needs `--powered-off NODE`, unless there is evidence that the machine no longer exists.",

	TwoLooks: true, Inputs: inputs, Writes: rights(),
	Check: func(p *check.Pass) {
		for _, c := range configs.All(p.View) {
			if c.owner() == nil || c.owner().Name != c.Name || c.Terminating() || !state.Nodes.Gone(p.View, "", c.Name) {
				continue
			}
			p.Report(check.Finding{
				Subject: c.Name, Objects: []state.Ref{configs.Ref(c)}, Summary: "Node " + c.Name + " no longer exists, but its NodeNetworkConfig still does.",
				Evidence: []string{fmt.Sprintf("The owner, the Node with UID %s, was not found when it was looked up after the NodeNetworkConfig was read.", c.owner().UID)},
				Plan: func(*check.Pass) *check.Repair {
					return &check.Repair{Title: "Delete the orphaned NodeNetworkConfig " + c.Name, NodeWide: true, Steps: []check.Step{deleteOrphan(c)}}
				},
			})
		}
	},
}

// deleteOrphan stands back for a namesake node, whose CNS would also need a restart.
func deleteOrphan(c *config) check.Step {
	step := deleteConfig(c)
	prepare := step.Prepare
	step.Prepare = func(v *state.View) (*check.Write, error) {
		if _, presence := state.Nodes.Get(v, "", c.Name); presence == state.Present {
			return nil, fmt.Errorf("a node named %s exists again; run repair again", c.Name)
		}
		return prepare(v)
	}
	return step
}

var configStuck = &check.Rule{
	ID: "azure.stuck", Severity: check.Warning, Title: "A NodeNetworkConfig that Azure does not finish deleting",
	Explanation: "A finalizer has blocked the deletion of the NodeNetworkConfig for more than 10 minutes. The finding is critical if a node of that name exists, because that node cannot get its own NodeNetworkConfig.",
	Silent:      "The rule does not report recent deletions.",
	Advice:      "Contact Azure support. Do not remove the finalizer, because Azure relies on it to release the IPs.",

	Supersedes: []string{missing.ID}, Inputs: inputs,
	Check: func(p *check.Pass) {
		for _, c := range configs.All(p.View) {
			if !c.Terminating() || p.Now().Sub(c.Deleted()) < overdue || len(c.Finalizers()) == 0 {
				continue
			}
			f := check.Finding{
				Subject: c.Name, Objects: []state.Ref{configs.Ref(c)}, Summary: "NodeNetworkConfig " + c.Name + " is stuck being deleted.",
				Evidence: []string{fmt.Sprintf("The deletion was requested at %s, and is blocked by %s.", c.Deleted(), strings.Join(c.Finalizers(), ", "))},
			}
			if node := state.Nodes.Find(p.View, "", c.Name); node != nil {
				f.Severity, f.Nodes, f.Objects = check.Critical, []string{node.Name}, append(f.Objects, state.Nodes.Ref(node))
				f.Summary += " The node cannot get a new NodeNetworkConfig until the old one is deleted."
			}
			p.Report(f)
		}
	},
}

var missing = &check.Rule{
	ID: "azure.missing", Severity: check.Warning, Title: "A node that runs Azure CNS and has no pod IPs",
	Explanation: "The node is labelled for a pod network and is more than 10 minutes old, but it has no NodeNetworkConfig, or its NodeNetworkConfig has no network container.",
	Silent:      "The rule does not report new nodes, or nodes without the podnetwork-type label or without CNS, such as node-subnet, kubenet and virtual nodes.",
	Advice:      support,

	TwoLooks: true, Inputs: inputs,
	Check: func(p *check.Pass) {
		for _, node := range state.Nodes.All(p.View) {
			if !node.Labels().Has("kubernetes.azure.com/podnetwork-type") || p.Now().Sub(node.Created) < overdue || cnsAmong(p.PodsOn(node.Name)) == nil {
				continue
			}
			c := configs.Find(p.View, namespace, node.Name)
			evidence := "The node's NodeNetworkConfig has no network container."
			if c == nil {
				if _, presence := configs.Get(p.View, namespace, node.Name); presence != state.Absent {
					continue
				}
				evidence = "The node has no NodeNetworkConfig."
			} else if len(c.Status.Containers) > 0 || stale(c, node) || p.Now().Sub(c.Created) < lasting {
				continue
			}
			p.Report(check.Finding{
				Subject: node.Name, Objects: []state.Ref{state.Nodes.Ref(node)}, Nodes: []string{node.Name},
				Summary: "Azure has assigned no pod IPs to node " + node.Name + ".", Evidence: []string{evidence},
			})
		}
	},
}

var ncMismatch = &check.Rule{
	ID: "azure.nc-mismatch", Severity: check.Warning, Title: "A network container that does not match its node",
	Explanation: "For more than 5 minutes, one of these has been true: the network container is for another node IP, a pod on the node has an IP outside the network container, or the network container of another node overlaps it.",
	Silent:      "The rule does not report a shared subnet, an IPv6 network container with an IPv4 node IP, hostNetwork pods, secondary interfaces, or an overlap with a stale NodeNetworkConfig.",
	Advice:      support,

	TwoLooks: true, Inputs: inputs,
	Check: func(p *check.Pass) {
		settled := slices.DeleteFunc(slices.Collect(served(p.View)), func(c working) bool { return p.Now().Sub(c.Created) < lasting })
		overlaps := overlapping(settled)
		for _, c := range settled {
			var evidence []string
			overlap, overlapped := overlaps[c.Name]
			if overlapped {
				evidence = append(evidence, fmt.Sprintf("The node's range %s overlaps the range %s of node %s.", overlap.own.Prefix, overlap.other.Prefix, overlap.other.Node))
			}
			if err := sameMachine(c.config, c.node); err != nil {
				evidence = append(evidence, fmt.Sprintf("The node's %v.", err))
			}
			ranges := c.ranges()
			for _, use := range addressed(p.PodsOn(c.Name)) {
				hasFamily := slices.ContainsFunc(ranges, func(prefix netip.Prefix) bool { return prefix.Addr().Is4() == use.IP.Is4() })
				if hasFamily && use.Pod.Running() && p.Now().Sub(use.Pod.Started()) > lasting && !address.InAny(ranges, use.IP) {
					evidence = append(evidence, fmt.Sprintf("Pod %s has IP %s, which is in none of the node's network containers.", use.Pod.Key(), use.IP))
				}
			}
			if len(evidence) > 0 {
				f := c.finding("The NodeNetworkConfig of node "+c.Name+" does not match the node. "+evidence[0], evidence...)
				f.Nodes = append(f.Nodes, overlap.other.Node)
				p.Report(f)
			}
		}
	},
}

// rangeOverlap is a node's range, and that of another node which has some of its addresses.
type rangeOverlap struct{ own, other address.Range }

// overlapping is by node.
func overlapping(all []working) map[string]rangeOverlap {
	var ranges []address.Range
	for _, c := range all {
		for _, prefix := range c.ranges() {
			ranges = append(ranges, address.Range{Prefix: prefix, Node: c.Name})
		}
	}
	found := map[string]rangeOverlap{}
	for inner, outer := range address.Overlaps(ranges) {
		found[inner.Node] = rangeOverlap{own: inner, other: outer}
	}
	return found
}
