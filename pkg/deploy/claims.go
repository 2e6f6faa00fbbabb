package deploy

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Claims returns the cluster's PVCs. Those that may not be read are a gap if the change can reach them.
func (p *Plan) Claims() []*state.Claim {
	listed, answered := p.quiet.Ask(state.Need{Verb: state.List, Kind: state.Claims.Kind})
	if answered && !listed.Covers("") {
		isReached := p.namesDeployers
		for namespace := range p.namespaces {
			isReached = isReached || !listed.Covers(namespace)
		}
		if isReached {
			p.pass.Unread(state.Claims.Kind, listed)
		}
	}
	return state.Claims.All(p.quiet)
}

// FateOfClaim is Fate for a PVC of the cluster. One that is Terminating already goes with the last pod that uses it.
func (p *Plan) FateOfClaim(claim *state.Claim) *Removal {
	object := Live(state.Claims.Kind, claim)
	if !claim.Terminating() {
		return p.Fate(object)
	}
	pods, _ := state.Pods.Select(p.pass.View, state.Scope{Namespace: claim.Namespace})
	var fates []*Removal
	for _, pod := range pods {
		names := func(volume state.PodVolume) bool { return pod.ClaimName(&volume) == claim.Name }
		if pod.Spec.NodeName != "" && !pod.Terminating() && slices.ContainsFunc(pod.Spec.Volumes, names) {
			fates = append(fates, p.Fate(Live(state.Pods.Kind, pod)))
		}
	}
	if len(fates) == 0 {
		return nil
	}
	return slices.MaxFunc(fates, byDoubt).then(object, "%s is Terminating, and is removed with the last pod that uses it.", Name(object.Ref()))
}

// FateOfMembersClaim is Fate for a PVC that the StatefulSet of a manifest has made. No file has such a PVC.
func (p *Plan) FateOfMembersClaim(set *check.Manifest, claim state.Ref) *Removal {
	object := standIn(claim)
	object.Manifest = &check.Manifest{Header: *object.Header}
	object.Manifest.Unshare().Source = set.Source()
	object.Manifest.Unit = set.Unit
	removal := p.withNamespace(object)
	if workload, _ := set.Record.(*state.Workload); workload.Spec.ClaimRetention.DeletesWithTheSet() {
		withSet := p.Fate(InFile(set)).then(object, "%s is deleted with its StatefulSet, because of whenDeleted: Delete.", Name(claim))
		removal = slices.MinFunc([]*Removal{removal, withSet}, byDoubt)
	}
	return removal
}
