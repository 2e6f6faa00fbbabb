package address

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/holder"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// complete gives a rule's prose its check, and what every rule on an allocator reads.
func (a *Allocator) complete(rule check.Rule, judge func(*check.Pass, *Ledger)) *check.Rule {
	rule.TwoLooks = rule.Judges(check.FromCluster)
	rule.Inputs = rule.Inputs.With(check.Inputs{Requires: a.Kind, Lists: []*state.Kind{state.Pods.Kind}, OnDemand: []*state.Kind{state.Nodes.Kind}})
	rule.Check = func(p *check.Pass) {
		if a.kindIn(p) != nil {
			judge(p, a.Ledger(p.View))
		}
	}
	return &rule
}

func (a *Allocator) kindIn(p *check.Pass) *state.Kind {
	if a.KindIn != nil {
		return a.KindIn(p)
	}
	return a.Kind
}

// abandoned reports an allocation whose sandbox is over, and returns its pod if that lives on with another.
func (a *Allocator) abandoned(v *state.View, allocation Allocation) (successor *state.Pod, ok bool) {
	pod := allocation.ListedPod(v)
	if pod == nil {
		return nil, allocation.PodGone(v)
	}
	return pod, a.Superseded != nil && a.Superseded(v, allocation, pod) && state.Pods.Confirm(v, pod)
}

// leak reports an abandoned allocation whose IP no live pod shows.
func (a *Allocator) leak(v *state.View, l *Ledger, allocation Allocation, allPodsListed bool) (successor *state.Pod, ok bool) {
	if !allPodsListed || l.Uses(allocation).Len() > 0 {
		return nil, false
	}
	return a.abandoned(v, allocation)
}

// BoundElsewhere reports a pod that is bound to another node than a record names. A pod never changes
// its node, so the record is an earlier pod's, even while this one has no IP.
func BoundElsewhere(pod *state.Pod, recorded string) bool {
	if pod.Spec.NodeName == "" || recorded == "" {
		return false
	}
	// An allocator may know a node by its host name, with or without the domain.
	a, b := strings.ToLower(pod.Spec.NodeName)+".", strings.ToLower(recorded)+"."
	return !strings.HasPrefix(a, b) && !strings.HasPrefix(b, a)
}

// Orphan completes a rule that finds the addresses of pods that are gone, and reports how full each pool is.
func (a *Allocator) Orphan(rule check.Rule) *check.Rule {
	return a.complete(rule, func(p *check.Pass, l *Ledger) {
		allPodsListed := !l.namesPods() || state.Pods.Whole(p.View)
		shortages := a.leakSymptoms(p.Quietly())
		for _, pool := range l.Pools {
			waiting := pool.Records.Waiting(p.Quietly())
			full := check.Cause{Key: "full pool " + pool.Object.String() + " " + pool.RangeText, Symptoms: shortages[pool]}
			for _, pod := range waiting {
				full.Symptoms = append(full.Symptoms, check.Symptom{Rule: ExhaustedRule, Subject: pod.Key()})
			}
			usage := check.Usage{Pool: pool.Object.Key(), Range: pool.RangeText, Used: pool.Entries.Len(), Waiting: len(waiting)}
			usage.Capacity = a.capacityOf(p.Quietly(), pool)
			for allocation := range pool.Allocations {
				if allocation.Pod == "" {
					continue
				}
				if successor, leaked := a.leak(p.View, l, allocation, allPodsListed); leaked {
					usage.Leaked++
					f := a.orphanFinding(p, allocation, successor, len(waiting))
					f.Cause = full
					a.blameForWaits(p.View, &f, allocation)
					p.Report(f)
				} else if DueSince(p.View, l.holderOf(p.View, allocation)) != 0 {
					usage.Held++
				}
			}
			p.Measure(usage)
		}
	})
}

func (a *Allocator) orphanFinding(p *check.Pass, allocation Allocation, successor *state.Pod, waiting int) check.Finding {
	f := allocation.Finding(p.View)
	f.Summary = fmt.Sprintf("IP %s is allocated to pod %s, which no longer exists.", allocation.IP, allocation.PodKey())
	f.Fold.Summary = "IPs are allocated to pods that no longer exist."
	release := a.releaseOf(allocation)
	if successor == nil {
		f.Evidence = append(f.Evidence, "The pod was not found when it was looked up after the pool was read. No running pod reports this IP.")
	} else {
		release.SpareUID = successor.UID.String()
		has := cmp.Or(strings.Join(successor.IPs(), " and "), "no IP")
		f.Summary = fmt.Sprintf("IP %s is allocated to an earlier sandbox of pod %s.", allocation.IP, allocation.PodKey())
		f.Evidence = append(f.Evidence, fmt.Sprintf("The pod is now on node %s with %s. No running pod reports the allocated IP.", successor.Spec.NodeName, has))
		f.Fold.Summary = "IPs are allocated to earlier sandboxes of pods that have been re-created."
	}
	if a.Collects != nil && a.Collects(p.View, allocation) {
		allocation.Pool.Records.Waiting(p.View) // Only if no pod is known to wait may the leak pass.
		f.Severity = check.Info
		f.Evidence = append(f.Evidence, a.Name+" should free this IP automatically.")
	}
	if waiting > 0 {
		note := fmt.Sprintf("This pool has %s waiting for an IP.", text.Count(waiting, "pod"))
		f.Severity, f.Evidence = check.Critical, append(f.Evidence, note)
		f.Summary += " " + note
		f.Fold.Summary += " " + note
	}
	if f.Advice = holder.Outlives(p, allocation.Namespace, allocation.Pod); f.Advice != nil {
		return f
	}
	f.Plan = func(p *check.Pass) *check.Repair {
		pool := allocation.Pool.Object.Key()
		steps := allocation.Pool.Records.Release(p.View, allocation)
		// A step that states no effect is taken to release the IP, so that a plugin cannot forget the guard.
		for i := range steps {
			if steps[i].Effect.Kind() == check.NoEffect {
				steps[i].Effect = check.Releases(release)
			}
		}
		repair := &check.Repair{Title: "Release the leaked IPs of pool " + pool, Group: "pool/" + pool, Steps: steps}
		DoubtIfForeign(p.View, repair, allocation.Pool.namespaces())
		return repair
	}
	return f
}

// blameForWaits makes a leak the cause of the pods that ask for its very IP.
func (a *Allocator) blameForWaits(v *state.View, f *check.Finding, allocation Allocation) {
	if a.AskingFor == nil {
		return
	}
	for _, pod := range a.AskingFor(v, allocation) {
		note := fmt.Sprintf("Pod %s requests this IP and cannot start.", pod.Key())
		f.Severity, f.Evidence = check.Critical, append(f.Evidence, note)
		f.Summary += " " + note
		// The cause is no longer the one that the pool's other leaks share.
		f.Cause = check.Cause{Symptoms: slices.Clone(f.Cause.Symptoms)}
		f.Explains(SandboxFailingRule, pod.Key())
		f.Explains(stuck.InspectRule, pod.Key())
	}
}

// releaseOf describes, for the guards, who may still have an allocation's IP.
func (a *Allocator) releaseOf(allocation Allocation) check.Release {
	release := check.Release{Address: true, Holder: allocation.PodKey()}
	if a.NodeOf != nil {
		release.RecordedOn = a.NodeOf(allocation)
	}
	return release
}

// DoubtIfForeign holds back a release from records that name a namespace which this cluster
// does not have. They may be another cluster's, whose pods all look gone from here.
func DoubtIfForeign(v *state.View, repair *check.Repair, namespaces []string) {
	for _, namespace := range namespaces {
		if _, presence := state.Namespaces.Get(v, "", namespace); presence == state.Absent && repair.ApprovalReason == "" {
			repair.NeedsApproval = true
			repair.ApprovalReason = fmt.Sprintf("the IPAM records may belong to another cluster: they name namespace %s, which does not exist in this cluster", namespace)
		}
	}
}

// HeldAfter is well past an ordinary shutdown.
const HeldAfter = 10 * time.Minute

// DueSince returns when a pod should have let go of its addresses, if that is over HeldAfter ago, and else 0. The pod may be nil.
func DueSince(v *state.View, pod *state.Pod) state.Time {
	if pod == nil {
		return 0
	}
	since := cmp.Or(pod.Deleted(), pod.Ended())
	if since == 0 || v.Now().Sub(since) < HeldAfter {
		return 0
	}
	return since
}
