package address

import (
	"cmp"
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/holder"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// SandboxAnnotation is where Calico's CNI plugin notes a pod's sandbox. It serves every network of that pod.
const SandboxAnnotation = "cni.projectcalico.org/containerID"

// Loss is an IP that a live pod has, and that its pool does not record for that pod.
type Loss struct {
	Use
	Pool *Pool
	// Ledger has the pod's other allocations.
	Ledger *Ledger
	// Stale is the allocation of the IP to a pod that is gone. It is nil if the pool takes the IP for free.
	Stale *Allocation
}

// LossInputs is what Loss.Sandbox reads.
func LossInputs() check.Inputs { return node.SandboxInputs() }

// StillInUse reads the pod afresh, and says why the record must not be written any more.
func (l Loss) StillInUse(v *state.View) error {
	pod, presence := state.Pods.Get(v, l.Pod.Namespace, l.Pod.Name)
	switch {
	case presence == state.Unknown:
		return fmt.Errorf("pod %s %w", l.Pod.Key(), check.ErrUnknown)
	case presence == state.Absent, pod.UID != l.Pod.UID:
		return fmt.Errorf("pod %s no longer exists", l.Pod.Key())
	case pod.Terminating(), pod.Finished():
		return fmt.Errorf("pod %s is terminating or has finished", pod.Key())
	case pod.Annotations.Get(SandboxAnnotation) != l.Pod.Annotations.Get(SandboxAnnotation):
		return fmt.Errorf("pod %s has a new sandbox", pod.Key())
	case !Shows(pod, l.IP):
		return fmt.Errorf("pod %s no longer reports IP %s", pod.Key(), l.IP)
	}
	return nil
}

// Sandbox returns the id by which the allocator's DEL will look for the record, or "" if neither the node nor the pod shows it.
func (l Loss) Sandbox(v *state.View) string {
	return cmp.Or(node.SandboxID(v, l.Pod), l.Pod.Annotations.Get(SandboxAnnotation))
}

// orderOfWriteBack comes before the repairs that start pods, one of which could be given the IP.
const orderOfWriteBack = -100

// offerWriteBack mends the pod where it runs. A repair that the finding already has serves where the record cannot be written.
func (a *Allocator) offerWriteBack(p *check.Pass, f *check.Finding, loss Loss) {
	if a.WriteBack == nil {
		return
	}
	if loss.Stale != nil && holder.Outlives(p, loss.Stale.Namespace, loss.Stale.Pod) != nil {
		return
	}
	otherwise := f.Plan
	f.Plan = func(p *check.Pass) *check.Repair {
		loss.Ledger = a.Ledger(p.View)
		repair := a.WriteBack(p.View, loss)
		switch {
		case repair != nil:
			repair.Order = orderOfWriteBack
			a.guardTakeover(p.View, repair, loss)
		case otherwise != nil:
			repair = otherwise(p)
		}
		return repair
	}
}

// guardTakeover treats the end of a stale allocation as a release. If its pod still ran
// somewhere, the new holder's DEL would free the IP under it.
func (a *Allocator) guardTakeover(v *state.View, repair *check.Repair, loss Loss) {
	if loss.Stale == nil {
		return
	}
	for i := range repair.Steps {
		repair.Steps[i].Effect = check.Releases(a.releaseOf(*loss.Stale))
	}
	DoubtIfForeign(v, repair, []string{loss.Stale.Namespace})
}
