package volume

import (
	"fmt"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

// liftedWithin is how long another operator gets to remove its fence from a node that is back.
const liftedWithin = 10 * time.Minute

var outOfServiceLive = &check.Rule{
	ID: "volume.out-of-service-live", Severity: check.Critical, Title: "A running node that has the out-of-service taint",
	Explanation: "The out-of-service taint (a fence) tells Kubernetes that the machine is powered off, so Kubernetes detaches the node's disks without waiting for an unmount. " +
		"Kubernetes does not remove the taint when the node comes back. The finding is only a warning if the node has rebooted since `repair` fenced it. " +
		"An operator that fences nodes removes its own taint, so such a taint is only info for 10 minutes after the node comes back.",
	Silent: "The rule does not report a node that is still down.",
	Advice: "Make sure that the node has been rebooted since it was fenced, and then run `kubectl safety repair`.",
	Repair: "The repair removes the taint if the node runs no ghost pod, uses no disk that has moved to another node, and has rebooted. " +
		"A reboot is confirmed by the boot ID that `repair` recorded when it fenced the node, or by `--rebooted NODE`. " +
		"The repair does not remove a taint that a fencing controller, such as medik8s, added.",

	TwoLooks: true, Writes: []check.Right{{Kind: state.Nodes.Kind, Verbs: []string{"patch"}}},
	Inputs: check.Inputs{Lists: []*state.Kind{state.Nodes.Kind}, OnDemand: []*state.Kind{state.NodeLeases.Kind}},
	Check: func(p *check.Pass) {
		for _, record := range state.Nodes.Where(p.View, (*state.Node).Fenced) {
			if record.Ready() || node.RenewsLease(p.View, record.Name) {
				p.Report(stillFenced(p, record))
			}
		}
	},
}

func stillFenced(p *check.Pass, record *state.Node) check.Finding {
	f := nodeFinding(record, "The node is running but still has the out-of-service taint, "+
		"so Kubernetes detaches its disks without waiting for an unmount.", "The node has the out-of-service taint, and its Lease is being renewed.")
	if record.Ready() {
		f.Evidence = []string{"The node has the out-of-service taint, and is Ready."}
	}
	fencer := node.FencerOf(p.View, record)
	if fencer == nil {
		// The reboot has ended all that ran there, so this is the state that our own fence is meant to lead to.
		if record.RebootedSinceFence() {
			f.Severity = check.Warning
			f.Summary = "The node has rebooted since `repair` fenced it, and accepts no pods until the out-of-service taint is removed."
		}
		f.Plan = func(*check.Pass) *check.Repair {
			return &check.Repair{Title: "Remove the out-of-service taint of node " + record.Name, NodeWide: true, Steps: []check.Step{steps.Unfence(record)}}
		}
		return f
	}

	f.Evidence = append(f.Evidence, fencer.Evidence(record.Name))
	f.Advice = fencer.Advice(p.Settings, record.Name)
	backSince := record.ReadyCondition().Since
	// A kubelet that has just started renews its Lease before it reports.
	if !node.Reports(record) || p.Now().Sub(backSince) < liftedWithin {
		f.Severity = check.Info
		f.Summary = fmt.Sprintf("The node has just come back. %s has fenced it, and will remove the out-of-service taint automatically.", fencer.Name)
	} else {
		f.Summary += fmt.Sprintf(" %s has not removed the taint, although the node has been back since %s.", fencer.Name, backSince)
	}
	return f
}
