package check

import "github.com/kubectl-safety/kubectl-safety/pkg/state"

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
	// Unchecked says, in sentences that name the system, what was not checked of it. It may be empty.
	Unchecked string `json:"unchecked,omitempty"`
	// Remedy is a sentence on how to have that checked. Without one the user can do nothing, so the default table leaves Unchecked out.
	Remedy string `json:"remedy,omitempty"`
}

// Systems holds the functions that name a cluster's systems. They see only what
// the rules have read. Of two with one name, the one that is checked counts, so
// that a plugin for a system needs no change to a list of the unchecked.
var Systems = state.NewSlot[func(*state.View) []System]()
