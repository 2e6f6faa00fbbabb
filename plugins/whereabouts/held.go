package whereabouts

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/holder"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

var held = &check.Rule{
	ID: "whereabouts.held", Severity: check.Warning, Title: "An address of a pod that ended long ago",
	Explanation: "The pod finished, or should have been gone, over 10 minutes ago, and its sandbox has not given the address back. " +
		"On a node that is only cut off, the sandbox still has it.",
	Silent: "Jobs that have just finished, and an ordinary shutdown.",
	Advice: "See that the sandbox is gone from the node, delete the pod, and scan again: the entry is then a whereabouts.orphan.",
	Repair: "Only on a dead node. " + steps.FenceDescription + " Then it frees the address.",

	TwoLooks: true, Inputs: inputs.With(steps.FenceInputs()), Writes: slices.Concat(releaseRights(), steps.FenceRights()), Undo: restore,
	Check: func(p *check.Pass) {
		l := allocator.Ledger(p.View)
		for a := range l.Allocations {
			pod := a.ListedPod(p.View)
			since := address.DueSince(p.View, pod)
			if since == 0 || len(l.Strangers(p.View, a)) > 0 {
				continue
			}
			f := a.Finding(p.View)
			f.Fingerprint += pod.UID.String()
			f.Summary = fmt.Sprintf("%s is held by pod %s, which should have let go at %s.", a.IP, a.PodKey(), since)
			f.Fold.Summary = "addresses are held by pods that ended long ago."
			record := state.Nodes.Find(p.View, "", pod.Spec.NodeName)
			fenceRemovesIt := node.StoppedReporting(p.View, record) && pod.Terminating() && len(pod.Finalizers()) == 0
			if fenceRemovesIt && holder.Outlives(p, a.Namespace, a.Pod) == nil {
				f.Evidence = append(f.Evidence, record.Name+" is not Ready, and its Lease is not being renewed.")
				steps.OfferFence(p, &f, record, func(p *check.Pass) *check.Repair { return fenceAndRelease(p, entryOf(a), pod, record) })
			}
			p.Report(f)
		}
	},
}

func fenceAndRelease(p *check.Pass, e entry, pod *state.Pod, node *state.Node) *check.Repair {
	freeing := release{entry: e, nodeIsOff: true}.steps(p.View)
	// A StatefulSet's successor may take the entry over, which ends the finding just as well.
	remove, gone := freeing[0].Prepare, freeing[0].Done
	freeing[0].Prepare = func(v *state.View) (*check.Write, error) {
		write, err := remove(v)
		if errors.Is(err, errBack) || errors.Is(err, errReused) {
			return nil, nil
		}
		return write, err
	}
	freeing[0].Done = func(v *state.View) error {
		if !e.pod.absent(v) {
			return nil
		}
		return gone(v)
	}
	wait := check.Step{
		Action: check.Wait, Target: state.Nodes.Ref(node), Why: "until the pods that hold addresses are gone",
		Done: func(v *state.View) error { return steps.PodGone(v, pod) },
	}
	return steps.Fence(p, node, append([]check.Step{wait}, freeing...)...)
}
