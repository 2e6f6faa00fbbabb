package node

import (
	"maps"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Remembered is how long a deleted Node counts. It is as long as the API keeps an event.
const Remembered = time.Hour

// removedReason is that of the event which the node controller sends within seconds of any deletion.
const removedReason = "RemovingNode"

// signsOfANode are the reasons of events that are sent only for a Node that exists. They show a deletion that the
// node controller has missed, as during its own restart. Others, such as kube-proxy's, may name a host that never was a Node.
var signsOfANode = []string{removedReason, "RegisteredNode", "NodeReady", "NodeNotReady", "NodeNotSchedulable", "DeletingNode"}

// LatelyDeleted returns, sorted, the nodes that were deleted within Remembered, however that came about.
func LatelyDeleted(v *state.View) []string { return latelyDeleted(v) }

var latelyDeleted = state.Derive(func(v *state.View) []string {
	lately := func(t state.Time) bool { return v.Now().Sub(t) < Remembered }
	names := map[string]bool{}
	for name, events := range eventsByNode(v) {
		if sign := latest(events, signsOfANode...); sign != nil && lately(sign.Last()) {
			names[name] = true
		}
	}
	for name := range lastSeen(v) {
		names[name] = true
	}
	// A Lease goes with its Node within seconds, so a report loses little without them.
	for _, lease := range state.NodeLeases.All(v.Quietly()) {
		if lately(lease.Spec.RenewTime) {
			names[lease.Name] = true
		}
	}
	for pod := range state.Pods.Each(v) {
		if !names[pod.Spec.NodeName] && pod.Running() {
			names[pod.Spec.NodeName] = true
		}
	}
	maps.DeleteFunc(names, func(name string, _ bool) bool { return name == "" || !state.Nodes.Gone(v, "", name) })
	return slices.Sorted(maps.Keys(names))
})

// DeletedWithin reports that the node controller saw a Node go a short while ago.
func DeletedWithin(v *state.View, name string, d time.Duration) bool {
	removal := latest(eventsByNode(v.Quietly())[name], removedReason)
	return removal != nil && v.Now().Sub(removal.Last()) < d
}

// lastSeen holds the Nodes that `watch` saw deleted.
var lastSeen = state.Derive(func(v *state.View) map[string]*state.Node {
	read, _ := v.Ask(state.Need{Verb: state.DeletedNodes})
	records := map[string]*state.Node{}
	for _, record := range read.Nodes {
		records[record.Name] = record
	}
	return records
})

func ofDeleted(v *state.View, name string) Status {
	status := Status{Name: name, Condition: Deleted, Proof: "its Node was deleted, which stops nothing on the machine"}
	if RenewsLease(v.Quietly(), name) && outlivesItsNode(v, name) {
		status.Proof, status.Alive = "its Node was deleted, and its kubelet still renews its Lease", true
		return status
	}
	if v.SaidOff(name) {
		return Status{Name: name, Condition: Off, Proof: saidOff}
	}
	trace := traceOf(v, name, nil)
	sign := strongestSign(v, trace)
	if sign.Kind >= MachineOff {
		return Status{Name: name, Condition: Off, Proof: sign.Proof}
	}
	if proof := retirement(v, trace, sign); proof != "" {
		status.Retired, status.Proof = true, proof
	}
	return status
}

func outlivesItsNode(v *state.View, name string) bool {
	removal := latest(eventsByNode(v)[name], removedReason)
	return removal != nil && leaseOf(v.Quietly(), name).Spec.RenewTime > removal.Last()
}
