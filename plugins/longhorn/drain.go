package longhorn

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// answerEviction follows longhorn-manager's canDeleteInstanceManagerPDB, which runs once the node is cordoned.
// The budgets of the CSI controllers are ordinary ones: a cordon does not lift them.
func answerEviction(e forecast.Eviction) forecast.Response {
	managed := managedBudgets(e)
	if len(managed) == 0 {
		return forecast.Response{}
	}
	return forecast.Response{Managed: managed, Refusal: cmp.Or(forReplicas(e), forManualAttach(e), forPodThatStays(e))}
}

func managedBudgets(e forecast.Eviction) []*state.Budget {
	return slices.DeleteFunc(slices.Clone(e.Budgets), func(budget *state.Budget) bool {
		return budget.Spec.Selector.MatchLabels[componentLabel] != instanceManager
	})
}

// policyOf is false if the setting could not be read.
func policyOf(e forecast.Eviction) (drainPolicy, bool) {
	configured, presence := settings.Get(e.View, e.Pod.Namespace, drainPolicySetting)
	if configured == nil {
		return blockIfLast, presence != state.Unknown
	}
	return cmp.Or(configured.Value, blockIfLast), true
}

func (p drainPolicy) sentence() string {
	return fmt.Sprintf("Longhorn's setting %s is %s.", drainPolicySetting, p)
}

// forReplicas refuses for the replicas that the drain policy does not let go.
func forReplicas(e forecast.Eviction) *forecast.Refusal {
	here := replicasOn(e.View, e.Pod.Spec.NodeName)
	if len(here) == 0 {
		return nil
	}
	policy, known := policyOf(e)
	if !known {
		return nil
	}
	kept := slices.DeleteFunc(here, func(r *replica) bool { return !policy.keeps(e, r) })
	if len(kept) == 0 {
		return nil
	}
	return policy.refusal(e, kept)
}

// keeps reports a replica for which the budget stays.
func (p drainPolicy) keeps(e forecast.Eviction, r *replica) bool {
	switch p {
	case alwaysAllow:
		return false
	case allowIfStopped:
		return isLast(e, r) && !r.stopped()
	case evictAll:
		return !canBeMoved(e, r)
	case evictIfLast:
		return isLast(e, r) && !canBeCopied(e, r)
	}
	return isLast(e, r)
}

func adviseAnotherReplica(e forecast.Eviction) []check.Advice {
	return []check.Advice{
		check.Say("Drain fewer nodes at once, or give each of these volumes a healthy replica on another node: increase its number of replicas in Longhorn, and wait for " +
			"the rebuild. Do not delete the PodDisruptionBudget or this pod."),
		e.Kubectl("get", replicas.String(), "--namespace", e.Pod.Namespace),
	}
}

func (p drainPolicy) refusal(e forecast.Eviction, kept []*replica) *forecast.Refusal {
	node, volume := e.Pod.Spec.NodeName, kept[0].Spec.Volume
	refusal := &forecast.Refusal{
		Summary:  fmt.Sprintf("Longhorn blocks the eviction of this pod, because volume %s would have no healthy replica left on a node that stays in service.", volume),
		Evidence: []string{p.sentence()},
		Advice:   adviseAnotherReplica(e),
		// A replica stops if nothing attaches its volume again, and soft anti-affinity lets two replicas share a node.
		Suspected: p == allowIfStopped || p == evictAll,
	}
	if p == evictAll {
		refusal.Summary = fmt.Sprintf("Longhorn blocks the eviction of this pod until every replica has moved off %s, "+
			"and no node is available for the replica of volume %s.", node, volume)
		refusal.Advice[0] = check.Say(fmt.Sprintf("Drain fewer nodes at once, add a node with a disk that allows scheduling, or set %s to %s, which moves only the last healthy replicas.", drainPolicySetting, evictIfLast))
	}
	if p == evictIfLast && hasASource(e.View, kept[0]) {
		refusal.Evidence = append(refusal.Evidence, "Longhorn would copy the replica, but no other node with a disk that allows scheduling is available for it.")
	}
	for _, r := range kept {
		refusal.Objects = append(refusal.Objects, replicas.Ref(r))
		refusal.Evidence = append(refusal.Evidence, fmt.Sprintf("Replica %s of volume %s is on %s.", r.Name, r.Spec.Volume, node))
	}
	return refusal
}

// forManualAttach refuses for a volume that no eviction detaches.
func forManualAttach(e forecast.Eviction) *forecast.Refusal {
	if !attachments.Whole(e.View) {
		return nil
	}
	manual := ticket{Type: manualTicket, Node: e.Pod.Spec.NodeName}
	for a := range attachments.Each(e.View) {
		if slices.Contains(slices.Collect(maps.Values(a.Spec.Tickets)), manual) {
			return &forecast.Refusal{
				Summary: fmt.Sprintf("Longhorn blocks the eviction of this pod, because volume %s was attached to %s manually.", a.Name, manual.Node),
				Advice:  []check.Advice{check.Say("Check that nothing on the node has the volume mounted, and detach it in Longhorn's UI.")},
				Objects: []state.Ref{attachments.Ref(a)},
			}
		}
	}
	return nil
}

// forPodThatStays refuses for a volume that a DaemonSet keeps attached. A ReadWriteMany filesystem is attached to its share manager's node instead.
func forPodThatStays(e forecast.Eviction) *forecast.Refusal {
	for _, pod := range e.PodsOn(e.Pod.Spec.NodeName) {
		if !forecast.OutlastsDrain(pod) || len(pod.Spec.Volumes) == 0 {
			continue
		}
		for _, use := range disk.All(e.View).UsesOf(e.View, pod) {
			if source := use.Source; source.Driver == driver && source.Class(e.View) == disk.Block {
				return &forecast.Refusal{
					Summary: fmt.Sprintf("Longhorn blocks the eviction of this pod, because the drain does not evict pod %s, "+
						"whose volume %s stays attached.", pod.Key(), use.Volume.Name),
					Advice:  []check.Advice{check.Say("Before you drain, exclude the node from that pod's DaemonSet, for example with a node selector.")},
					Objects: []state.Ref{state.Pods.Ref(pod)},
				}
			}
		}
	}
	return nil
}
