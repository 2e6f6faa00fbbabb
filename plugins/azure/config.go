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
	ID: "azure.orphan", Severity: check.Warning, Title: "A NodeNetworkConfig whose node is gone",
	Explanation: "Garbage collection should have deleted it with its Node. It holds addresses, and a new node of the same name would load it.",
	Silent:      "A config that is being deleted or goes between the two looks, and a node that exists but is stopped.",
	Advice:      "Run `kubectl safety repair`, and see why garbage collection is not running.",
	Repair:      "Deletes the config, after a fresh read shows that the Node is still gone. It needs `--powered-off NODE`, unless the machine is shown to be gone.",

	TwoLooks: true, Inputs: inputs, Writes: rights(),
	Check: func(p *check.Pass) {
		for _, c := range configs.All(p.View) {
			if c.owner() == nil || c.owner().Name != c.Name || c.Terminating() || !state.Nodes.Gone(p.View, "", c.Name) {
				continue
			}
			p.Report(check.Finding{
				Subject: c.Name, Objects: []state.Ref{configs.Ref(c)}, Summary: "This node is gone, and its NodeNetworkConfig is not.",
				Evidence: []string{fmt.Sprintf("Its owner, Node uid %s, is not found by a read made after the config's.", c.owner().UID)},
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
			return nil, fmt.Errorf("there is a node %s again; run repair again", c.Name)
		}
		return prepare(v)
	}
	return step
}

var configStuck = &check.Rule{
	ID: "azure.stuck", Severity: check.Warning, Title: "A NodeNetworkConfig that Azure does not finish deleting",
	Explanation: "Its finalizer has held it for over 10 minutes. It is critical if a node of that name exists, because that node cannot get a config of its own.",
	Silent:      "Recent deletions.",
	Advice:      "Ask Azure support. Do not strip the finalizer: it is what releases the addresses.",

	Supersedes: []string{missing.ID}, Inputs: inputs,
	Check: func(p *check.Pass) {
		for _, c := range configs.All(p.View) {
			if !c.Terminating() || p.Now().Sub(c.Deleted()) < overdue || len(c.Finalizers()) == 0 {
				continue
			}
			f := check.Finding{
				Subject: c.Name, Objects: []state.Ref{configs.Ref(c)}, Summary: "Its NodeNetworkConfig is stuck being deleted.",
				Evidence: []string{fmt.Sprintf("It was deleted at %s, and is held by %s.", c.Deleted(), strings.Join(c.Finalizers(), ", "))},
			}
			if node := state.Nodes.Find(p.View, "", c.Name); node != nil {
				f.Severity, f.Nodes, f.Objects = check.Critical, []string{node.Name}, append(f.Objects, state.Nodes.Ref(node))
				f.Summary += " Until it is gone the node gets no new one."
			}
			p.Report(f)
		}
	},
}

var missing = &check.Rule{
	ID: "azure.missing", Severity: check.Warning, Title: "A node that runs CNS and has no addresses",
	Explanation: "The node is labelled for a pod network and has had 10 minutes, but has no NodeNetworkConfig, or one without a network container.",
	Silent:      "New nodes, and nodes without the podnetwork-type label or without CNS, such as node-subnet, kubenet and virtual nodes.",
	Advice:      support,

	TwoLooks: true, Inputs: inputs,
	Check: func(p *check.Pass) {
		for _, node := range state.Nodes.All(p.View) {
			if !node.Labels().Has("kubernetes.azure.com/podnetwork-type") || p.Now().Sub(node.Created) < overdue || cnsAmong(p.PodsOn(node.Name)) == nil {
				continue
			}
			c := configs.Find(p.View, namespace, node.Name)
			evidence := "Its NodeNetworkConfig has no network container."
			if c == nil {
				if _, presence := configs.Get(p.View, namespace, node.Name); presence != state.Absent {
					continue
				}
				evidence = "It has no NodeNetworkConfig."
			} else if len(c.Status.Containers) > 0 || stale(c, node) || p.Now().Sub(c.Created) < lasting {
				continue
			}
			p.Report(check.Finding{
				Subject: node.Name, Objects: []state.Ref{state.Nodes.Ref(node)}, Nodes: []string{node.Name},
				Summary: "Azure has given this node no pod addresses.", Evidence: []string{evidence},
			})
		}
	},
}

var ncMismatch = &check.Rule{
	ID: "azure.nc-mismatch", Severity: check.Warning, Title: "A network container that does not fit its node",
	Explanation: "For over 5 minutes, it has been for another node address, a pod on the node has had an address outside it, or another node's has overlapped it.",
	Silent:      "A shared subnet, an IPv6 container with an IPv4 node address, hostNetwork pods, secondary interfaces, and an overlap with a stale config.",
	Advice:      support,

	TwoLooks: true, Inputs: inputs,
	Check: func(p *check.Pass) {
		settled := slices.DeleteFunc(slices.Collect(served(p.View)), func(c working) bool { return p.Now().Sub(c.Created) < lasting })
		overlaps := overlapping(settled)
		for _, c := range settled {
			var evidence []string
			overlap, overlapped := overlaps[c.Name]
			if overlapped {
				evidence = append(evidence, fmt.Sprintf("Its range %s overlaps %s of node %s.", overlap.own.Prefix, overlap.other.Prefix, overlap.other.Node))
			}
			if err := sameMachine(c.config, c.node); err != nil {
				evidence = append(evidence, fmt.Sprintf("Its %v.", err))
			}
			ranges := c.ranges()
			for _, use := range addressed(p.PodsOn(c.Name)) {
				hasFamily := slices.ContainsFunc(ranges, func(prefix netip.Prefix) bool { return prefix.Addr().Is4() == use.IP.Is4() })
				if hasFamily && use.Pod.Running() && p.Now().Sub(use.Pod.Started()) > lasting && !within(ranges, use.IP) {
					evidence = append(evidence, fmt.Sprintf("Pod %s has %s, which is in none of its network containers.", use.Pod.Key(), use.IP))
				}
			}
			if len(evidence) > 0 {
				f := c.finding("Its NodeNetworkConfig does not fit it. "+evidence[0], evidence...)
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
