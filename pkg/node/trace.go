package node

import (
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Trace is what the API still has of a node that cannot be asked.
type Trace struct {
	Name string
	// Node is nil for a deleted one, unless `watch` saw it.
	Node *state.Node
	// Deleted is when the Node went, at the latest. It is 0 if the Node exists.
	Deleted state.Time

	events []*state.Event
}

// Event returns the latest event about the node with one of these reasons, or nil.
func (t Trace) Event(reasons ...string) *state.Event { return latest(t.events, reasons...) }

// Tainted reports that the Node has, or had at its end, a taint with one of these keys.
func (t Trace) Tainted(keys ...string) bool {
	return t.Node != nil && slices.ContainsFunc(keys, t.Node.Tainted)
}

// LostByCloud reports a Node that the cloud controller deleted because it did not find the machine.
func (t Trace) LostByCloud() bool { return t.Deleted != 0 && t.Event("DeletingNode") != nil }

// Reclaimed is the announcement of a spot machine's end.
const Reclaimed = "the cloud provider has announced that it will reclaim the machine"

// Announced is the sign for an end that was announced by something that knows the machine, such as a scale-down.
// If the cloud then no longer finds the machine, it is gone.
func (t Trace) Announced(announcement string) Sign {
	if t.LostByCloud() {
		return Sign{Kind: MachineGone, Proof: announcement + ", and the cloud provider no longer has the machine"}
	}
	return Sign{Kind: Retiring, Proof: announcement}
}

// Sign is what a Manager says of a node.
type Sign struct {
	Kind SignKind
	// Proof is a clause, such as "Karpenter has terminated its machine".
	Proof string
	// Caveat says in whole sentences what the sign does not show, for the person who must confirm a power-off.
	Caveat string
	// PoweredOn means that something which measures the power says that the machine is on.
	PoweredOn bool
}

// SignKind says how much a sign shows. A later one shows more.
type SignKind int

// The kinds of sign.
const (
	// NoSign counts for nothing. If it has a Proof, that is still shown; see Known.
	NoSign SignKind = iota
	// Retiring says that the node was meant to go. It counts unless a stateful pod was left behind.
	Retiring
	// MachineOff says that the machine is off or gone.
	MachineOff
	// MachineGone says that the machine of a deleted Node no longer exists, by marks that a running machine cannot have. It is enough for a write.
	MachineGone
)

// Manager knows the marks of a program that stops, fences or removes machines, such as an autoscaler.
type Manager func(*state.View, Trace) Sign

// Managers holds those that plugins provide.
var Managers = state.NewSlot[Manager]()

// signsOf returns what the managers say of a node, in the order of the catalog.
func signsOf(v *state.View, trace Trace) []Sign {
	var signs []Sign
	for _, manager := range Managers.All(v) {
		if sign := manager(v, trace); sign != (Sign{}) {
			signs = append(signs, sign)
		}
	}
	return signs
}

func strongestSign(v *state.View, trace Trace) Sign {
	var strongest Sign
	for _, sign := range signsOf(v, trace) {
		if sign.Kind > strongest.Kind {
			strongest = sign
		}
	}
	return strongest
}

// traceOf takes the listed Node, or nil for a deleted one.
func traceOf(v *state.View, name string, listed *state.Node) Trace {
	trace := Trace{Name: name, Node: listed}
	// Without events a node looks less orderly than it was, and so is reported all the same.
	all := eventsByNode(v.Quietly())[name]
	if listed == nil {
		trace.Node, trace.Deleted = lastSeen(v)[name], v.Now()
		// A Node that was registered after the last removal is a later one, whose own removal was missed.
		if last := latest(all, removedReason, "RegisteredNode"); last != nil && last.Reason == removedReason {
			trace.Deleted = last.Last()
		}
	}
	born := bornAt(trace, all)
	trace.events = slices.DeleteFunc(slices.Clone(all), func(event *state.Event) bool { return event.Last() < born })
	return trace
}

// bornAt sets apart the events of an earlier Node of the same name. It is 0 if there is no sign of one.
func bornAt(trace Trace, events []*state.Event) state.Time {
	if trace.Node != nil {
		return trace.Node.Created
	}
	var born state.Time
	for _, event := range events {
		if event.Reason == removedReason && event.Last() < trace.Deleted {
			born = max(born, event.Last().Add(time.Microsecond))
		}
	}
	return born
}

// Events returns the events about Nodes of one name.
func Events(v *state.View, name string) []*state.Event { return eventsByNode(v)[name] }

var eventsByNode = state.Derive(func(v *state.View) map[string][]*state.Event {
	events, _ := state.Events.Select(v, state.AboutNodes())
	byNode := map[string][]*state.Event{}
	for _, event := range events {
		byNode[event.About.Name] = append(byNode[event.About.Name], event)
	}
	return byNode
})

func latest(events []*state.Event, reasons ...string) *state.Event {
	var found *state.Event
	for _, event := range events {
		if slices.Contains(reasons, event.Reason) && (found == nil || event.Last() > found.Last()) {
			found = event
		}
	}
	return found
}
