package longhorn

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// outageOf finds the volumes that pods need after the drain, and whose only healthy replica stops with an instance manager.
func outageOf(e forecast.Eviction) *forecast.Outage {
	if !isInstanceManager(e.Pod) || e.Pod.Finished() {
		return nil
	}
	// Where no pod has a Longhorn volume, the verdict needs none of Longhorn's kinds.
	if len(usesByVolume(e.View)) == 0 {
		return nil
	}
	unguarded, why := unguardedReplicas(e)
	var outage *forecast.Outage
	for _, r := range unguarded {
		if !r.healthy() || outlastsDrain(e, r.Spec.Volume) {
			continue
		}
		use, needed := useAfterDrain(e, r.Spec.Volume)
		if !needed {
			continue
		}
		if outage == nil {
			outage = &forecast.Outage{
				Summary: fmt.Sprintf("Evicting this pod stops the last healthy replica of Longhorn volume %s, so pod %s cannot use its data until %s is back.",
					r.Spec.Volume, use.Pod.Key(), r.Spec.Node),
				Evidence: []string{why},
				Advice:   append(adviseAnotherReplica(e), check.Say("If the pods may be down until the node is back, stop them before you drain.")),
			}
		}
		outage.Objects = append(outage.Objects, replicas.Ref(r), state.Pods.Ref(use.Pod))
		outage.Evidence = append(outage.Evidence, fmt.Sprintf("Replica %s of volume %s is on %s, and pod %s uses that volume.", r.Name, r.Spec.Volume, r.Spec.Node, use.Pod.Key()))
	}
	return outage
}

// unguardedReplicas returns those that Longhorn neither keeps nor copies before their instance manager goes, and a sentence that says why.
func unguardedReplicas(e forecast.Eviction) (unguarded []*replica, why string) {
	here := replicasOn(e.View, e.Pod.Spec.NodeName)
	if len(here) == 0 {
		return nil, ""
	}
	if _, whole := state.Budgets.Select(e.View, state.Scope{Namespace: e.Pod.Namespace}); whole && len(managedBudgets(e)) == 0 {
		return here, "No Longhorn PodDisruptionBudget protects this pod."
	}
	switch policy, _ := policyOf(e); policy {
	case alwaysAllow:
		return here, policy.sentence()
	case allowIfStopped:
		return slices.DeleteFunc(here, func(r *replica) bool { return !r.stopped() }), policy.sentence()
	}
	return nil, ""
}

// outlastsDrain reports a volume that still has a replica to serve it. Unlike for the budget, one on a cordoned node will do.
func outlastsDrain(e forecast.Eviction, volume string) bool {
	return slices.ContainsFunc(replicasByVolume(e.View)[volume], func(r *replica) bool {
		node := state.Nodes.Find(e.View, "", r.Spec.Node)
		if node == nil || slices.Contains(e.Draining(), node.Name) {
			return false
		}
		return node.Ready() && isUsable(e.View, r)
	})
}

// useAfterDrain finds a pod that needs a volume once the drain is over. For a replacement, the use names the pod that it replaces.
func useAfterDrain(e forecast.Eviction, volume string) (disk.Use, bool) {
	outcome := forecast.OfPreflight(e.Pass, check.FromDrain)
	for _, use := range usesByVolume(e.Through(outcome.State))[volume] {
		if use.Pod.Finished() || use.Pod.Terminating() {
			continue
		}
		if i := slices.IndexFunc(outcome.Replacements, func(r forecast.Replacement) bool { return r.Pod.UID == use.Pod.UID }); i >= 0 {
			use.Pod = outcome.Replacements[i].Of
		}
		return use, true
	}
	return disk.Use{}, false
}

// usesByVolume goes by the volume handle, because a PV that was made by hand need not have its Longhorn volume's name.
var usesByVolume = state.Derive(func(v *state.View) map[string][]disk.Use {
	byVolume := map[string][]disk.Use{}
	index := disk.All(v)
	for pv := range state.Volumes.Each(v) {
		csi := pv.Spec.CSI
		if csi == nil || csi.Driver != driver {
			continue
		}
		if uses := index.Volume(pv.Name).Uses; len(uses) > 0 {
			byVolume[csi.Handle] = append(byVolume[csi.Handle], uses...)
		}
	}
	return byVolume
})
