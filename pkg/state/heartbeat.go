package state

import "time"

// LeaseWatch is how long node Leases are watched before a repair rests on them.
// It is the Lease's own duration, and no flag lowers it.
const LeaseWatch = 40 * time.Second

// Pulse is what a node's Lease says about its kubelet. A Lease carries the
// node's own clock, so a change counts for more than an age.
type Pulse string

// The zero Pulse means that nothing can be said.
const (
	Beating   Pulse = "beating"
	Frozen    Pulse = "frozen"
	Faltering Pulse = "faltering" // renewed during the watch, but not throughout
)

// EarlierRenewal returns when a node's Lease had been renewed in the look before this one.
func (v *View) EarlierRenewal(node string) (Time, bool) {
	renewed, seen := v.state.renewals[node]
	return renewed, seen
}
