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

// Pulse judges a node by this look and the one before. It serves reports; a
// repair needs WatchedPulse.
func (v *View) Pulse(node string) Pulse {
	lease := NodeLeases.Find(v, NodeLeases.Only, node)
	if lease == nil {
		if NodeLeases.Whole(v) {
			return Frozen
		}
		return ""
	}
	earlier, seen := v.state.renewals[node]
	if seen && earlier != lease.Spec.RenewTime || v.Now().Sub(lease.Spec.RenewTime) < LeaseWatch {
		return Beating
	}
	return Frozen
}

// WatchedPulse judges a node by samples of its Lease over LeaseWatch.
func (v *View) WatchedPulse(node string) Pulse {
	read, ok := v.Ask(Need{Verb: WatchLeases})
	if !ok {
		return ""
	}
	if read.Outcome != Complete {
		v.Unread(NodeLeases.Kind, read)
		return ""
	}
	if pulse, ok := read.Pulses[node]; ok {
		return pulse
	}
	return Frozen
}
