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
	// Unchecked says what this release cannot check of it, or is empty.
	Unchecked string `json:"unchecked,omitempty"`
}

// Systems holds the functions that name a cluster's systems. They see only what
// the rules have read. Of two with one name, the one that is checked counts, so
// that a plugin for a system needs no change to a list of the unchecked.
var Systems = state.NewSlot[func(*state.View) []System]()
