package check

import (
	"cmp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Area is the part of a cluster that a system serves.
type Area string

// The areas.
const (
	Network Area = "network"
	Storage Area = "storage"
)

// System is a network or storage system that a scan saw. Its JSON is a public contract.
type System struct {
	Area Area   `json:"area"`
	Name string `json:"name"`
	// Unchecked says what this release cannot check of it, or is empty.
	Unchecked string `json:"unchecked,omitempty"`
}

// Systems holds the functions that name a cluster's systems. They see only what
// the rules have read. Of two with one name, the one that is checked counts, so
// that a plugin for a system needs no change to a list of the unchecked.
var Systems = state.NewSlot[func(*state.View) []System]()

func systemsIn(look *state.State) []System {
	var seen []System
	for _, detect := range Systems.In(look.Schema) {
		seen = append(seen, detect(look.View())...)
	}
	slices.SortFunc(seen, func(a, b System) int {
		return cmp.Or(cmp.Compare(a.Area, b.Area), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Unchecked, b.Unchecked))
	})
	return slices.CompactFunc(seen, func(a, b System) bool { return a.Area == b.Area && a.Name == b.Name })
}
