package node

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Fencer is another operator that is fencing a node. It may power the machine on, and it sets and removes
// the out-of-service taint without asking whose that is. So we neither fence such a node nor remove its fence.
type Fencer struct {
	// Name is the operator's, such as "Self Node Remediation".
	Name string
	// Taint is the key by which the Node shows that the operator is at work.
	Taint string
	// Resource is the kind of the operator's own record of that work, as kubectl names it.
	Resource string
	// TakeOver says in whole sentences how a person stops the operator.
	TakeOver string
}

// Fencers holds the functions by which plugins recognise their operator's work. Each returns nil for any other node.
var Fencers = state.NewSlot[func(*state.Node) *Fencer]()

// FencerOf returns the operator that is fencing a node, or nil.
func FencerOf(v *state.View, record *state.Node) *Fencer {
	if record == nil {
		return nil
	}
	for _, recognise := range Fencers.All(v) {
		if fencer := recognise(record); fencer != nil {
			return fencer
		}
	}
	return nil
}

// Evidence says how we know that the operator is at work.
func (f *Fencer) Evidence(node string) string {
	return f.Name + " is fencing " + node + ", as the taint " + f.Taint + " shows. The operator may reboot the machine or power it on."
}

// Advice is to leave the node to the operator.
func (f *Fencer) Advice(settings check.Settings, node string) []check.Advice {
	return []check.Advice{
		check.Say("Let " + f.Name + " finish fencing " + node + ". Do not force-delete the node's pods, and do not add or remove the out-of-service taint. " +
			"This command shows the progress:"),
		settings.Kubectl("describe", f.Resource, "--all-namespaces"),
		check.Say(f.TakeOver),
		check.Say("If the operator itself is down, remove the taint " + f.Taint + " yourself. Once that taint is gone, run `kubectl safety repair`."),
	}
}

// Fenced reports a node whose pods someone has made sure are dead: by the out-of-service taint, or by an operator that has done its work.
func Fenced(v *state.View, record *state.Node) bool {
	return record.Fenced() || FencerOf(v, record) != nil && SeemsOff(v, record) != ""
}

// FailoverAccounts holds the names of the service accounts of operators that force-delete the pods of a lost node,
// so that those start elsewhere. The admission policies let them pass.
var FailoverAccounts = state.NewSlot[string]()
