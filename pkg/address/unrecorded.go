package address

import (
	"fmt"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Unrecorded completes a rule that finds a live address which its pool takes for free.
func (a *Allocator) Unrecorded(rule check.Rule) *check.Rule {
	return a.complete(rule, func(p *check.Pass, l *Ledger) {
		type podAddress struct {
			pod *state.Pod
			ip  netip.Addr
		}
		reported := map[podAddress]bool{}
		for _, pool := range l.Pools {
			for use, neighbour := range l.unrecorded(p.View, pool) {
				// The pools were listed before the pods, so they are read again.
				if reported[podAddress{use.Pod, use.IP}] || MayBeAllocated(p.View, pool.overlapping(), use.IP) || !a.allListed(p) {
					continue
				}
				reported[podAddress{use.Pod, use.IP}] = true
				p.Report(a.unrecordedFinding(p, pool, use, neighbour))
			}
		}
	})
}

func (a *Allocator) allListed(p *check.Pass) bool {
	return state.Of[state.Object]{Kind: a.kindIn(p)}.Whole(p.View)
}

// unrecorded yields one use for each key that a pool lacks. With it comes the
// neighbour that ties it to the pool, or nil if the allocator's own word does.
func (l *Ledger) unrecorded(v *state.View, pool *Pool) iter.Seq2[Use, *state.Pod] {
	return func(yield func(Use, *state.Pod) bool) {
		lacking := maps.Clone(l.uses[pool].unusual)
		for _, key := range l.uses[pool].unusualKeys {
			delete(lacking, key)
		}
		served := sync.OnceValue(func() neighbours { return l.servedBy(v, pool) })
		for _, ofKey := range lacking {
			uses := slices.DeleteFunc(slices.Collect(ofKey.All), func(use Use) bool {
				// Pools may never be deleted, so this one may be an earlier installation's.
				_, backed := l.backing(use, pool)
				return backed || use.Pod.Terminating() || !use.Active(v)
			})
			more := true
			if i := slices.IndexFunc(uses, func(use Use) bool { return pool.Records.Origin(v, use) == Issued }); i >= 0 {
				more = yield(uses[i], nil)
			} else if i := slices.IndexFunc(uses, func(use Use) bool { return use.Primary() && served().onSameNetwork(use.Pod) != nil }); i >= 0 {
				more = yield(uses[i], served().onSameNetwork(uses[i].Pod))
			}
			if !more {
				return
			}
		}
	}
}

// neighbours holds, by node, the pods that have their default address from one pool.
// No API object shows that: the primary IPAM is configured in a file on the node.
type neighbours map[string][]*state.Pod

func (l *Ledger) servedBy(v *state.View, pool *Pool) neighbours {
	served := neighbours{}
	for allocation := range pool.Allocations {
		for use := range l.Uses(allocation).All {
			if use.Primary() && allocation.Names(use.Pod) && use.Active(v) {
				served[use.Pod.Spec.NodeName] = append(served[use.Pod.Spec.NodeName], use.Pod)
			}
		}
	}
	return served
}

// onSameNetwork returns one that shares a pod's node and default network, or nil.
func (n neighbours) onSameNetwork(pod *state.Pod) *state.Pod {
	network := DefaultNetwork(pod)
	for _, other := range slices.Backward(n[pod.Spec.NodeName]) {
		if DefaultNetwork(other) == network {
			return other
		}
	}
	return nil
}

func (a *Allocator) unrecordedFinding(p *check.Pass, pool *Pool, use Use, neighbour *state.Pod) check.Finding {
	name, key := pool.Object.Key(), pool.Records.Key(use.IP)
	f := check.Finding{
		Subject: name + "/" + key, Objects: []state.Ref{pool.Object, state.Pods.Ref(use.Pod)}, Nodes: []string{use.Pod.Spec.NodeName},
		Summary:  fmt.Sprintf("Pod %s uses IP %s, but the pool records that IP as free.", use.Pod.Key(), use.IP),
		Fold:     check.Fold{Subject: name, Summary: "IPs are in use, but the pool records them as free."},
		Details:  map[string]string{"ip": use.IP.String(), "pool": name, "key": key},
		Evidence: []string{fmt.Sprintf("The pod is running and reports IP %s. The pool was read after the pod, and has no key %s.", use.IP, key)},
	}
	a.offerNewAddress(p, &f, use, pool)
	if neighbour != nil {
		// The pod might have been given a static address. Recording that does no harm, but ending the pod would.
		f.Confidence = check.Suspected
		f.Evidence = append(f.Evidence, fmt.Sprintf("Pod %s on the same node has its IP from this pool.", neighbour.Key()))
		needApproval(&f)
	}
	a.offerWriteBack(p, &f, Loss{Use: use, Pool: pool})
	return f
}

func needApproval(f *check.Finding) {
	if plan := f.Plan; plan != nil {
		f.Plan = func(p *check.Pass) *check.Repair {
			repair := plan(p)
			repair.NeedsApproval = true
			return repair
		}
	}
}
