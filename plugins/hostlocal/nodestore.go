package hostlocal

import (
	"net/netip"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// nodeStore is one network of one node, with what else that node shows.
type nodeStore struct {
	*network
	node      *evidence.Node
	sandboxes []evidence.Sandbox
}

// storesOf leaves out the networks that no pod is seen to use: Podman and nerdctl keep theirs in the same folder.
func storesOf(v *state.View, node *evidence.Node) []nodeStore {
	networks, _ := store.Of(v, node)
	sandboxes, known := evidence.Sandboxes.Of(v, node)
	var stores []nodeStore
	for _, n := range networks {
		if n == nil || !known {
			continue
		}
		s := nodeStore{network: n, node: node, sandboxes: sandboxes}
		if n.Primary || slices.ContainsFunc(n.Entries, func(e entry) bool { return s.lists(e.Sandbox) }) {
			stores = append(stores, s)
		}
	}
	return stores
}

func allStores(p *check.Pass) []nodeStore {
	nodes := evidence.All(p.View)
	if len(nodes) == 0 {
		p.Skip("the rule needs node evidence (see `kubectl safety collect --help`)")
	}
	var stores []nodeStore
	for _, node := range nodes {
		stores = append(stores, storesOf(p.View, node)...)
	}
	return stores
}

// lists reports a sandbox that the runtime has, also a stopped one.
func (s nodeStore) lists(id string) bool {
	return slices.ContainsFunc(s.sandboxes, func(sandbox evidence.Sandbox) bool { return sandbox.ID == id })
}

// shown reports an address that a sandbox, or a pod of the node that has not finished, says it has.
func (s nodeStore) shown(v *state.View, ip netip.Addr) bool {
	pods, whole := state.Pods.Select(v, state.OnNode(s.node.Name))
	return !whole || slices.ContainsFunc(s.sandboxes, func(sandbox evidence.Sandbox) bool { return slices.Contains(sandbox.IPs, ip) }) ||
		slices.ContainsFunc(pods, func(pod *state.Pod) bool {
			return !pod.Finished() && slices.ContainsFunc(address.Of(pod), func(use address.Use) bool { return use.IP == ip })
		})
}

func (s nodeStore) finding(v *state.View, ip netip.Addr) check.Finding {
	name := s.node.Name + "/" + s.Name
	return check.Finding{
		Subject: name + "/" + ip.String(), Fold: check.Fold{Subject: name}, Nodes: []string{s.node.Name},
		Objects: []state.Ref{state.Nodes.Ref(state.Nodes.Find(v, "", s.node.Name))},
		Details: map[string]string{"ip": ip.String(), "pool": name, "dir": s.Dir},
		Advice:  adviceFor(v, s.node.Name),
	}
}
