package check

import (
	"fmt"
	"net/netip"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Subject is what `inspect` is asked about: an object by name, or an address.
type Subject struct {
	Object state.Ref
	IP     netip.Addr
}

// Branch is one line of the tree that `inspect` shows.
type Branch struct {
	Text   string     `json:"text"`
	Object *state.Ref `json:"object,omitempty"`
	// IP is set if the line is about an address.
	IP       netip.Addr `json:"ip,omitzero"`
	Branches []Branch   `json:"branches,omitempty"`
}

// About returns a branch that names an object, and says something of it.
func About(object state.Ref, format string, args ...any) Branch {
	return Branch{Text: object.String() + ": " + fmt.Sprintf(format, args...), Object: &object}
}
