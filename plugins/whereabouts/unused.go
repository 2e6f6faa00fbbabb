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
	ID: "whereabouts.superseded", Severity: check.Warning, Title: "An old IP that is still allocated to a pod that now has another IP",
	Explanation: "Before Whereabouts v0.8.0, a pod that was re-created with the same name got a second allocation, and the first allocation leaked. " +
		"The pod exists, so only its network-status annotation shows which allocation it uses.",
	Silent: "The rule does not report two interfaces that use one pool, dual-stack pods, the default network, a pod without a network-status annotation, or a pod that is not Ready.",
	Advice: "Read the evidence first, because anyone who can edit the pod can also edit its annotation. Then run `kubectl safety repair --only ID`.",
	Repair: "The repair watches the allocation for 2 minutes, and then frees it as for whereabouts.orphan. With `--yes`, the repair runs only if `--only` names the finding.",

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
	f.Summary = fmt.Sprintf("IP %s is still allocated to pod %s, which now uses %s.", e.ip, e.PodRef, current.IP)
	f.Fold.Summary = "IPs are still allocated to pods that now use other IPs."
	f.Evidence = append(f.Evidence, fmt.Sprintf("The pod is Ready, and its annotation shows %s (key %s) instead. No running pod reports %s.", current.IP, current.Key(), e.ip))
	f.Plan = func(p *check.Pass) *check.Repair {
		r := release{entry: e, alive: pod, unused: func(v *state.View) error {
			now, presence := state.Pods.Get(v, pod.Namespace, pod.Name)
			if presence != state.Present || now.UID != pod.UID || !now.Ready() || now.Terminating() || !now.Annotations.Equal(pod.Annotations) {
				return fmt.Errorf("pod %s has changed", pod.Key())
			}
			return nil
		}}
		return &check.Repair{
			Title: "Free the superseded IPs of pool " + e.pool.Key(), Group: "superseded/" + e.pool.Key(),
			NeedsApproval: true, MinAge: supersededFor, Steps: r.steps(p.View),
		}
	}
	return f
}

var unconfirmed = &check.Rule{
	ID: "whereabouts.unconfirmed", Severity: check.Info, Title: "An IP that is allocated to a running pod that does not report it",
	Explanation: "The pod has been running for 10 minutes and has a valid network-status annotation, but the annotation does not include this IP. The IP may have leaked, or the annotation may be wrong.",
	Silent:      "The rule does not report Pending or terminating pods, pods without an annotation for their current sandbox, or an IP that is in the pod's status.",
	Advice:      "Check the pod's interfaces. If you re-create the pod, a leaked IP is reported as whereabouts.orphan, and can then be freed.",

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
				f.Summary = fmt.Sprintf("IP %s is allocated to pod %s, but the pod does not report that IP.", a.IP, a.PodKey())
				p.Report(f)
			}
		}
	},
}
