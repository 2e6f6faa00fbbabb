package whereabouts

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// trace adds an address's reservations to what the pools say.
func trace(v *state.View, subject check.Subject) []check.Branch {
	if !subject.IP.IsValid() && !state.Pods.Is(subject.Object) || !pools.Served(v) {
		return nil
	}
	branches := allocator.Trace(v, subject)
	for _, reserved := range reservations.All(v) {
		if slices.Contains(meanings(reserved.Name), subject.IP) {
			ref := reservations.Ref(reserved)
			branches = append(branches, check.Branch{Text: "Reservation " + ref.Key() + ": for " + reserved.Spec.PodRef, Object: &ref})
		}
	}
	return branches
}
