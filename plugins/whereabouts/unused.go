package whereabouts

import (
	"fmt"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// supersededFor outlasts a CNI ADD, during which the entry that the pod does not show yet is the new one.
const supersededFor = 2 * time.Minute

var superseded = &check.Rule{
	ID: "whereabouts.superseded", Severity: check.Warning, Title: "An earlier address of a pod that now has another",
	Explanation: "Before v0.8.0, a pod that came back under the same name got a second entry, and the first one leaked. " +
		"The pod exists, so only its annotation shows which entry it uses.",
	Silent: "Two interfaces on one pool, dual stack, the default network, a pod without an annotation, and a pod that is not Ready.",
	Advice: "Read the evidence, then run `kubectl safety repair --only ID`. Anyone who can edit the pod can edit its annotation.",
	Repair: "Frees the entry as for whereabouts.orphan, after watching it for 2 minutes. Under `--yes` it runs only when `--only` names it.",

	TwoLooks: true, Supersedes: []string{unconfirmed.ID}, Inputs: inputs, Writes: releaseRights(), Undo: restore,
	Check: func(p *check.Pass) {
		l := allocator.Ledger(p.View)
		for a := range l.Allocations {
			pod := a.ListedPod(p.View)
			if pod == nil || l.Uses(a).Len() > 0 || !steady(p.View, pod) {
				continue
			}
			if current, ok := successor(l, a, pod); ok && state.Pods.Whole(p.View) {
				p.Report(supersededFinding(p, a, current, pod))
			}
		}
	},
}

func steady(v *state.View, pod *state.Pod) bool {
	if !pod.Running() || !pod.Ready() || pod.Terminating() {
		return false
	}
	return node.Healthy(v, pod.Spec.NodeName)
}

// successor returns the pod's other allocation in the pool, if the pod shows that one on the interface that the first was for.
func successor(l *address.Ledger, first address.Allocation, pod *state.Pod) (address.Allocation, bool) {
	if _, err := address.Interfaces(pod); err != nil {
		return address.Allocation{}, false
	}
	wanted := entryOf(first).IfName
	onThatInterface := func(use address.Use) bool {
		return use.Pod == pod && !use.Primary() && use.Interface != nil && (wanted == "" || wanted == use.Interface.Name)
	}
	for _, other := range l.OfPod(first.PodKey()) {
		if other.Pool == first.Pool && other.Index != first.Index && l.Uses(other).Any(onThatInterface) {
			return other, true
		}
	}
	return address.Allocation{}, false
}

func supersededFinding(p *check.Pass, a, current address.Allocation, pod *state.Pod) check.Finding {
	e := entryOf(a)
	f := a.Finding(p.View)
	f.Fingerprint += fmt.Sprint(pod.UID.String(), pod.Annotations.All(), current.Finding(p.View).Fingerprint)
	f.Summary = fmt.Sprintf("%s is still allocated to pod %s, which now uses %s.", e.ip, e.PodRef, current.IP)
	f.Fold.Summary = "addresses are still allocated to pods that now use others."
	f.Evidence = append(f.Evidence, fmt.Sprintf("The pod is Ready, and its annotation shows %s (key %s) instead. No live pod shows %s.", current.IP, current.Key(), e.ip))
	f.Plan = func(p *check.Pass) *check.Repair {
		r := release{entry: e, alive: pod, unused: func(v *state.View) error {
			now, presence := state.Pods.Get(v, pod.Namespace, pod.Name)
			if presence != state.Present || now.UID != pod.UID || !now.Ready() || now.Terminating() || !now.Annotations.Equal(pod.Annotations) {
				return fmt.Errorf("pod %s has changed", pod.Key())
			}
			return nil
		}}
		return &check.Repair{
			Title: "Free superseded addresses of pool " + e.pool.Key(), Group: "superseded/" + e.pool.Key(),
			NeedsApproval: true, MinAge: supersededFor, Steps: r.steps(p.View),
		}
	}
	return f
}

var unconfirmed = &check.Rule{
	ID: "whereabouts.unconfirmed", Severity: check.Info, Title: "An address that its running pod does not show",
	Explanation: "The pod has run for 10 minutes and has a readable annotation, which lacks this address. The entry may be a leak, or the annotation may be wrong.",
	Silent:      "Pending and terminating pods, pods without an annotation of their present sandbox, and an address in the pod's status.",
	Advice:      "Look at the pod's interfaces. Re-creating the pod turns a leak into a whereabouts.orphan, which can be freed.",

	Inputs: inputs,
	Check: func(p *check.Pass) {
		l := allocator.Ledger(p.View)
		for a := range l.Allocations {
			pod := a.ListedPod(p.View)
			if pod == nil || l.Uses(a).Len() > 0 {
				continue
			}
			settled := pod.Running() && !pod.Terminating() && p.Now().Sub(pod.Started()) >= address.HeldAfter
			if !settled || !address.HasCurrentInterfaces(pod) {
				continue
			}
			if _, err := address.Interfaces(pod); err == nil {
				f := a.Finding(p.View)
				f.Summary = fmt.Sprintf("%s is allocated to pod %s, which does not show it.", a.IP, a.PodKey())
				p.Report(f)
			}
		}
	},
}
