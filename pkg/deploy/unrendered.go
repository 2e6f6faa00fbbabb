package deploy

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// NoteUnrendered leaves a gap for each part of the change whose objects are not among the manifests, and that may hold data.
func (p *Plan) NoteUnrendered() {
	for _, failure := range p.change.Proposed.Failures {
		if !failure.Unchanged {
			p.pass.Gap("%s could not be rendered: %s", failure.Unit, failure.Reason)
		}
	}
	if p.change.Base != nil {
		for _, failure := range p.change.Base.Failures {
			if !failure.Unchanged && !p.places.proposed[failure.Unit] && !p.places.failed[failure.Unit] {
				p.pass.Gap("%s has left the manifests, and what it held could not be rendered: %s", failure.Unit, failure.Reason)
			}
		}
	}
	var held map[state.Identity][]*state.Claim
	for _, manifest := range p.change.Proposed.All {
		deployer, isDeployer := manifest.Record.(Deployer)
		if !isDeployer || manifest.Rendered {
			continue
		}
		how, reinstalled := p.changeOf(manifest, deployer.Settings())
		if how == "" {
			continue
		}
		const remedy = "render it, with --enable-helm for a chart, or give -f the folder that holds its source"
		if p.change.Offline {
			p.pass.Gap("%s %s, and its objects were not judged; %s", Name(manifest.Ref()), how, remedy)
			continue
		}
		if held == nil {
			held = p.claimsByHolder()
		}
		for _, claim := range held[manifest.Ref().Identity()] {
			// The release's own PVCs are judged by the uninstall. The next release may not find the others.
			if !reinstalled || p.releaseOf(Live(state.Claims.Kind, claim)) == nil {
				p.pass.Gap("%s %s, and it holds the data of PVC %s; %s", Name(manifest.Ref()), how, claim.Key(), remedy)
				break
			}
		}
	}
}

// changeOf says how a Deployer may come to render other objects, or returns "". It also reports that only its identity changes.
func (p *Plan) changeOf(manifest *check.Manifest, next Settings) (how string, reinstalled bool) {
	// The base goes first, because a tool may fill in variables on the way to the cluster.
	var before state.Object
	switch earlier := p.Earlier(manifest); {
	case earlier != nil:
		before = earlier.Record
	case p.change.Offline && p.change.Base == nil:
		return "may have changed", false
	case !p.change.Offline:
		before, _ = state.Of[state.Object]{Kind: p.toolOf(manifest.Ref()).Kind}.Within(p.pass.View, manifest.Namespace, manifest.Name)
	}
	deployer, exists := before.(Deployer)
	if !exists {
		return "", false
	}
	old := deployer.Settings()
	if old.Content != next.Content || old.Namespace != next.Namespace {
		return "changes its source or its values", false
	}
	for _, input := range next.Inputs {
		if slices.ContainsFunc(p.change.Proposed.Named(input), p.mayDiffer) {
			return "depends on " + Name(input) + ", which may have changed", false
		}
	}
	if !slices.Equal(old.Identity, next.Identity) {
		return "becomes another release", true
	}
	return "", false
}

// mayDiffer compares the input of a Deployer with what it was. Of a ConfigMap or a Secret, only the base can tell.
func (p *Plan) mayDiffer(input *check.Manifest) bool {
	before := state.Object(nil)
	artifact, isArtifact := input.Record.(Artifact)
	switch earlier := p.Earlier(input); {
	case earlier != nil && !isArtifact:
		return earlier.Digest != input.Digest
	case earlier != nil:
		before = earlier.Record
	case isArtifact && !p.change.Offline:
		kind := p.pass.Schema().Kind(input.APIVersion, input.Kind)
		before, _ = state.Of[state.Object]{Kind: kind}.Within(p.pass.View, input.Namespace, input.Name)
	}
	old, isKnown := before.(Artifact)
	return !isKnown || old.Content() != artifact.Content()
}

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
	for _, ref := range object.Owners {
		owner, presence := p.before(ref.In(object.Namespace), object)
		if presence == state.Present {
			p.addHolders(holders, owner)
		} else if presence == state.Unknown {
			p.demand(ref.In(object.Namespace))
		}
	}
}

// NoteUnseenRemovals leaves a gap, offline, for each object that goes and may take PVCs along that no manifest shows.
func (p *Plan) NoteUnseenRemovals() {
	for _, manifest := range p.Assumed() {
		object := InFile(manifest)
		deployer, isDeployer := manifest.Record.(Deployer)
		hides := manifest.AsksForStorage || manifest.Kind == state.DefinitionType.Kind || state.Namespaces.Is(manifest.Ref()) ||
			isDeployer && !manifest.Rendered && deployer.Settings().Cascades != ""
		if !hides || manifest.AllowsErase() {
			continue
		}
		if fate := p.Fate(object); fate != nil && !fate.OnRequest {
			p.pass.Gap("%s is deleted, and only the cluster can tell whether PVCs go with it; drop --offline", Name(manifest.Ref()))
		}
	}
}
