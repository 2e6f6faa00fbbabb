// Package csiaddons reads the NetworkFences by which Ceph shuts a node's clients out. It never makes one.
package csiaddons

import (
	"fmt"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// Plugin has no rules of its own. The node model and the rules on stuck mounts ask it.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "csiaddons", Title: "Which nodes a NetworkFence blocks from Ceph",
		Words:    []string{fenceSucceeded, unfenceSucceeded},
		Provides: []state.Provision{node.Managers.Provide(shutOut), stuck.Causes.Provide(stillFenced)},
		Reads:    check.Inputs{OnDemand: []*state.Kind{networkFences.Kind, addonsNodes.Kind}},
	}
}

// shutOut is only shown. A NetworkFence stops no process, frees no IP, and covers no other storage.
func shutOut(v *state.View, trace node.Trace) node.Sign {
	found := coverageOf(v.Quietly(), trace.Name, trace.Node)
	switch {
	case len(found.fences) == 0 && found.unfinished != "":
		return node.Sign{Proof: "NetworkFence " + found.unfinished + " applies to this node, but has not succeeded", Caveat: "The node may still write to Ceph."}
	case len(found.fences) == 0:
		return node.Sign{}
	}
	sign := node.Sign{Proof: fmt.Sprintf("NetworkFence %s blocks %s in Ceph", strings.Join(found.fences, ", "), strings.Join(found.blocked, ", "))}
	switch {
	case len(found.open) > 0 && found.fromClients:
		sign.Caveat = "The node may still write to Ceph from " + strings.Join(found.open, ", ") + "."
	case found.fromClients:
		sign.Caveat = "The node therefore cannot write to its Ceph volumes. Its containers may still be running and writing to other storage."
	default:
		sign.Caveat = "That is an IP of the node, but the node's Ceph clients may connect from a different IP. The node's containers may still be running."
	}
	return sign
}

var stillFenced = stuck.Cause{
	ID: "csiaddons.network-fence", Stages: stuck.At(stuck.Mount), Driver: `ceph|rbd`, Check: isFenced,
	Says: "NetworkFence {fence} still blocks {node} in Ceph",
	Fix: []stuck.Step{
		{Say: "If {node} has not been rebooted since it was fenced, reboot it first. Otherwise its old mounts can write to Ceph again."},
		{Say: "Then remove the fence with this command. Deleting the NetworkFence does not remove the fence:", Run: `kubectl patch networkfence {fence} --type merge --patch {"spec":{"fenceState":"Unfenced"}}`},
	},
}

func isFenced(c *stuck.Case) stuck.Proof {
	if c.Driver() == "" {
		return stuck.RuledOut
	}
	found := coverageOf(c.View, c.Node, state.Nodes.Find(c.View, "", c.Node))
	if len(found.fences) == 0 {
		return stuck.RuledOut
	}
	c.Set("fence", found.fences[0])
	return stuck.Proved
}
