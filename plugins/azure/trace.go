package azure

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// trace gives a node its config, and an address the configs that hand it out.
func trace(v *state.View, subject check.Subject) []check.Branch {
	if !subject.IP.IsValid() && !state.Nodes.Is(subject.Object) {
		return nil
	}
	var branches []check.Branch
	for _, c := range configs.All(v) {
		if c.Name != subject.Object.Name && !address.InAny(c.ranges(), subject.IP) {
			continue
		}
		whose := "belongs to the current node"
		if !c.serves(state.Nodes.Find(v, "", c.Name)) {
			whose = "does NOT belong to a current node"
		}
		branches = append(branches, check.About(configs.Ref(c), "provides the pod IPs of node %s; %s", c.Name, whose))
	}
	return branches
}
