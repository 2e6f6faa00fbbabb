// Package whereabouts finds leaked and doubled addresses in the pools of the
// Whereabouts IPAM plugin, and frees the leaks under Whereabouts' own lock.
package whereabouts

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
)

// Plugin returns the whereabouts rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "whereabouts", Title: "Leaked and conflicting IPs in Whereabouts",
		Words:       []string{"whereabouts"},
		Rules:       []*check.Rule{orphan, superseded, orphanReservation, duplicate, unrecorded, mismatch, held, unconfirmed, unreadable, noRoom},
		Annotations: attach.Annotations(), Trace: trace,
		Provides: []state.Provision{allocator.Provide(), address.RangeSupplies.Provide(sliceSupplies), stuck.Causes.Provide(causes...)}, Reads: inputs,
	}
}

var inputs = check.Inputs{
	Requires: pools.Kind,
	Lists:    []*state.Kind{reservations.Kind, slicePools.Kind, state.Pods.Kind},
	OnDemand: []*state.Kind{attach.Definitions.Kind, state.Nodes.Kind, state.Events.Kind},
}
