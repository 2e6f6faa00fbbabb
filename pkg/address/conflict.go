package address

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Duplicate completes a rule that finds an allocated address on a second live pod.
// The rules that it supersedes are also covered on that pod's own allocation.
func (a *Allocator) Duplicate(rule check.Rule) *check.Rule {
	return a.complete(rule, func(p *check.Pass, l *Ledger) {
		reported := map[string]bool{}
		for allocation := range l.Allocations {
			uses := l.Uses(allocation)
			if uses.Len() < 2 {
				continue
			}
			own, found := uses.First(func(use Use) bool { return allocation.Names(use.Pod) && use.Active(p.View) })
			if !found || reported[allocation.Subject()] {
				continue
			}
			intruders := slices.DeleteFunc(l.Strangers(p.View, allocation), func(use Use) bool {
				return use.IP != own.IP || !l.clashes(p.View, use, allocation)
			})
			if len(intruders) == 0 {
				continue
			}
			f := a.duplicateFinding(p, l, allocation, own, intruders)
			for _, intruder := range intruders {
				if backing, ok := l.backing(intruder, allocation.Pool); ok {
					reported[backing.Subject()] = true
					for _, lesser := range rule.Supersedes {
						f.Explains(lesser, backing.Subject())
					}
				}
			}
			p.Report(f)
		}
	})
}

func (a *Allocator) duplicateFinding(p *check.Pass, l *Ledger, allocation Allocation, own Use, intruders []Use) check.Finding {
	f := allocation.Finding(p.View)
	f.Summary = fmt.Sprintf("IP %s is used by %d running pods at the same time. The pool has allocated it to pod %s.", allocation.IP, len(intruders)+1, allocation.PodKey())
	f.Fold.Summary = "IPs are each used by more than one running pod."
	f.Holders = []check.Holder{own.Holder("recorded")}
	f.Explains(DuplicateRule, Subject(p.Quietly(), own))
	for _, intruder := range intruders {
		f.Fingerprint += intruder.Pod.UID.String()
		f.Objects, f.Nodes = append(f.Objects, state.Pods.Ref(intruder.Pod)), append(f.Nodes, intruder.Pod.Spec.NodeName)
		f.Evidence = append(f.Evidence, fmt.Sprintf("Pod %s on node %s also reports this IP.", intruder.Pod.Key(), intruder.Pod.Spec.NodeName))
		if backing, ok := l.backing(intruder, allocation.Pool); ok {
			f.Holders = append(f.Holders, intruder.Holder("recorded in "+backing.Pool.Object.Name))
			// The evicted pod's DEL might also delete what protects the survivor.
			f.Advice = []check.Advice{check.Say("Two overlapping pools have each allocated this IP. " + cmp.Or(a.OverlapAdvice, "Separate the ranges of the pools") + ", then re-create both pods.")}
		} else {
			f.Holders = append(f.Holders, intruder.Holder("not recorded"))
		}
	}
	if f.Advice == nil {
		a.offerNewAddress(p, &f, intruders[0], allocation.Pool)
	}
	return f
}

// offerNewAddress re-creates a pod for as long as no pool gives it the address that it shows.
func (a *Allocator) offerNewAddress(p *check.Pass, f *check.Finding, use Use, pool *Pool) {
	if a.Recreate == nil {
		return
	}
	a.Recreate(p, f, use.Pod, func(v *state.View, pod *state.Pod) error {
		if !Shows(pod, use.IP) {
			return fmt.Errorf("pod %s no longer reports IP %s", pod.Key(), use.IP)
		}
		for _, other := range pool.overlapping() {
			if recorded, _ := other.Records.Holder(v, use.IP); recorded == pod.Key() {
				return fmt.Errorf("pool %s has now allocated %s to pod %s", other.Object.Key(), use.IP, pod.Key())
			}
		}
		return nil
	})
}

// Mismatch completes a rule that finds an allocation which names another pod than the one using its address.
// If the named pod is gone, the record is rewritten. Otherwise, if the rule may evict, the other pod is offered a new address.
func (a *Allocator) Mismatch(rule check.Rule) *check.Rule {
	return a.complete(rule, func(p *check.Pass, l *Ledger) {
		for allocation := range l.Allocations {
			strangers := l.Strangers(p.View, allocation)
			if len(strangers) == 0 {
				continue
			}
			proven := slices.DeleteFunc(slices.Clone(strangers), func(use Use) bool { return !l.clashes(p.View, use, allocation) })
			if len(proven) > 0 {
				f := mismatchFinding(p, allocation, proven, check.Confirmed)
				if mayEvict(rule) {
					f.Explains(DuplicateRule, Subject(p.Quietly(), proven[0]))
					a.offerNewAddress(p, &f, proven[0], allocation.Pool)
				}
				if _, backed := l.backing(proven[0], allocation.Pool); !backed && allocation.PodGone(p.View) {
					a.offerWriteBack(p, &f, Loss{Use: proven[0], Pool: allocation.Pool, Stale: new(allocation)})
				}
				p.Report(f)
			} else if allocation.PodGone(p.View) {
				// It would be an orphan, but for a use that we cannot rule out.
				p.Report(mismatchFinding(p, allocation, strangers, check.Suspected))
			}
		}
	})
}

func mayEvict(rule check.Rule) bool {
	return slices.ContainsFunc(rule.Writes, func(right check.Right) bool { return right.Subresource == "eviction" })
}

// MismatchFold is the row that mismatches of one pool share.
const MismatchFold = "IPs are allocated to one pod, but are used by or reserved for another pod."

func mismatchFinding(p *check.Pass, allocation Allocation, strangers []Use, confidence check.Confidence) check.Finding {
	f := allocation.Finding(p.View)
	f.Confidence, f.Fingerprint = confidence, f.Fingerprint+strangers[0].Pod.UID.String()
	f.Summary = fmt.Sprintf("IP %s is allocated to pod %s, but pod %s uses it.", allocation.IP, allocation.PodKey(), strangers[0].Pod.Key())
	f.Fold.Summary = MismatchFold
	for _, stranger := range strangers {
		f.Objects, f.Nodes = append(f.Objects, state.Pods.Ref(stranger.Pod)), append(f.Nodes, stranger.Pod.Spec.NodeName)
		f.Holders = append(f.Holders, stranger.Holder("not recorded"))
	}
	return f
}
