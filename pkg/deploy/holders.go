package deploy

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// claimsByHolder returns, for each object, the bound PVCs that depend on it or that its pods use.
func (p *Plan) claimsByHolder() map[state.Identity][]*state.Claim {
	users := p.workloadsByClaim()
	held := map[state.Identity][]*state.Claim{}
	for _, claim := range p.Claims() {
		if claim.Spec.VolumeName == "" || claim.AllowsErase() || claim.ControlledBy(state.Pods.Name) {
			continue
		}
		holders := map[state.Identity]bool{}
		for _, object := range append(users(claim), Live(state.Claims.Kind, claim)) {
			p.addHolders(holders, object)
		}
		for holder := range holders {
			held[holder] = append(held[holder], claim)
		}
	}
	return held
}

// workloadsByClaim goes by templates, so that it also finds a workload that is scaled to 0.
func (p *Plan) workloadsByClaim() func(*state.Claim) []Object {
	byNamespace := map[string][]Object{}
	for _, kind := range []state.Of[*state.Workload]{state.StatefulSets, state.Deployments, state.DaemonSets, state.CronJobs} {
		kind.Whole(p.pass.View)
		for workload := range kind.Each(p.pass.View) {
			byNamespace[workload.Namespace] = append(byNamespace[workload.Namespace], Live(kind.Kind, workload))
		}
	}
	return func(claim *state.Claim) []Object {
		return slices.DeleteFunc(slices.Clone(byNamespace[claim.Namespace]), func(object Object) bool {
			workload, _ := object.Record.(*state.Workload)
			return !workload.Uses(claim.Name)
		})
	}
}

// addHolders adds an object and all that it can be deleted with.
func (p *Plan) addHolders(holders map[state.Identity]bool, object Object) {
	if holders[object.Ref().Identity()] {
		return
	}
	holders[object.Ref().Identity()] = true
	if r := p.releaseOf(object); r != nil && r.presence == state.Present {
		p.addHolders(holders, r.deployer)
	}
	if object.Namespace != "" {
		p.addHolders(holders, p.clusterWide(state.Namespaces.Named("", object.Namespace), object))
	}
	if definition, isCustom := object.Definition(); isCustom && p.toolOf(object.Ref()) == nil {
		p.addHolders(holders, p.clusterWide(definition, object))
	}
	for _, ref := range object.Owners() {
		owner, presence := p.before(ref.In(object.Namespace), object)
		if presence == state.Present {
			p.addHolders(holders, owner)
		} else {
			p.demand(ref.In(object.Namespace))
		}
	}
}
