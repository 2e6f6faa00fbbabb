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
	ID: "whereabouts.held", Severity: check.Warning, Title: "An IP that is still allocated to a pod that finished or was deleted long ago",
	Explanation: "The pod finished, or should have terminated, more than 10 minutes ago, but its pod sandbox has not released the IP. " +
		"If the node is unreachable but still running, the sandbox still has the IP.",
	Silent: "The rule does not report Jobs that have just finished, or pods that are shutting down normally.",
	Advice: "Check that the pod sandbox no longer exists on the node, delete the pod, and scan again. The allocation is then reported as whereabouts.orphan.",
	Repair: "A repair is offered only if the pod's node is down. " + steps.FenceDescription + " The repair then frees the IP.",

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
			f.Summary = fmt.Sprintf("IP %s is still allocated to pod %s, which should have released it at %s.", a.IP, a.PodKey(), since)
			f.Fold.Summary = "IPs are still allocated to pods that finished or were deleted long ago."
			record := state.Nodes.Find(p.View, "", pod.Spec.NodeName)
			fenceRemovesIt := node.StoppedReporting(p.View, record) && pod.Terminating() && len(pod.Finalizers()) == 0
			if fenceRemovesIt && holder.Outlives(p, a.Namespace, a.Pod) == nil {
				f.Evidence = append(f.Evidence, "Node "+record.Name+" is not Ready, and its Lease is not being renewed.")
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
		Action: check.Wait, Target: state.Nodes.Ref(node), Why: "until the pods that have the IPs are deleted",
		Done: func(v *state.View) error { return steps.PodGone(v, pod) },
	}
	return steps.Fence(p, node, append([]check.Step{wait}, freeing...)...)
}
