// Package metal3 tells what Metal3 knows of the power of a node's machine.
package metal3

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Plugin has no rules of its own. The node model asks it.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "metal3", Title: "Whether Metal3 has powered a machine off",
		Annotations: []string{pausedAnnotation, detachedAnnotation},
		Words:       []string{"metal3", "metal3.io", "baremetalhost", "unmanaged", "registering"},
		Provides:    []state.Provision{node.Managers.Provide(power)},
		Reads:       check.Inputs{OnDemand: []*state.Kind{hosts.Kind}},
	}
}

func power(v *state.View, trace node.Trace) node.Sign {
	if trace.Node == nil {
		return node.Sign{}
	}
	if h := hostOf(v.Quietly(), trace.Node); h != nil {
		return powerOf(h)
	}
	h := hostNamed(v.Quietly(), trace.Name)
	if h == nil {
		return node.Sign{}
	}
	// A management cluster also has the hosts of other clusters.
	sign := powerOf(h)
	return node.Sign{Proof: sign.Proof, Caveat: "That host was matched to this node only by its name. " + sign.Caveat}
}

func powerOf(h *host) node.Sign {
	name := "BareMetalHost " + h.Key()
	if why := h.whyNotCurrent(); why != "" {
		return node.Sign{Proof: "Metal3 does not know whether " + name + " is powered on, because " + why}
	}
	switch {
	case *h.Status.PoweredOn:
		return node.Sign{Proof: "Metal3 reports that " + name + " is powered on", Caveat: "The node's containers may still be running.", PoweredOn: true}
	case h.Spec.Online:
		return node.Sign{Proof: "Metal3 reports that " + name + " is powered off", Caveat: "The host has spec.online: true, so Metal3 will power it on again."}
	}
	return node.Sign{Kind: node.MachineOff, Proof: "Metal3 reports that " + name + " is powered off, and keeps it off"}
}
