package check

import (
	"fmt"
	"net/netip"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Question says how to ask the network whether something has an IP. No API object shows
// a machine whose Node was deleted long ago, or another cluster that shares the pool.
type Question struct {
	IP    netip.Addr
	Links []Link
	// Namespace is the allocator's. The pod that asks runs there, unless -n names another.
	Namespace string
	// Image is the allocator's, which the nodes have. It is empty if that is not known.
	Image string
}

// Link is where a network's interfaces are attached on a node.
type Link struct {
	// Definition is the object that names it.
	Definition state.Ref
	// Interface is "" for that of the node's default route.
	Interface string
	// VLAN is the tag of the network's frames on Interface, or 0.
	VLAN int
	// Implied marks a plugin's default, which the definition does not name. It is asked if the plan finds a way, and otherwise holds no release back.
	Implied bool
	// Obstacle, if set, says why nothing on this link would answer.
	Obstacle string
	// Nodes run pods of the network, and so have the link.
	Nodes []string
}

func (l Link) String() string {
	name := l.Interface
	if name == "" {
		name = "the default interface"
	}
	if l.VLAN != 0 {
		return fmt.Sprintf("VLAN %d of %s", l.VLAN, name)
	}
	return name
}
