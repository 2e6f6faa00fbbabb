package deploy

import (
	"slices"
	"sync"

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
				p.pass.Gap("%s was removed from the manifests, and its previous contents could not be rendered: %s", failure.Unit, failure.Reason)
			}
		}
	}
	p.noteChangedDeployers()
	p.noteRemoteDeployers()
}

func (p *Plan) noteChangedDeployers() {
	held := sync.OnceValue(p.claimsByHolder)
	for _, manifest := range p.change.Proposed.All {
		if _, isDeployer := manifest.Record.(Deployer); !isDeployer {
			continue
		}
		how, reinstalled := p.changeOf(manifest)
		remedy := "render it (with --enable-helm for a chart), or pass the directory that contains its source to -f"
		if manifest.Rendered {
			remedy = "check the manifests of that revision too"
		}
		switch {
		case how == "":
		case p.change.Offline:
			p.pass.Gap("%s %s, and its objects were not checked; %s", Name(manifest.Ref()), how, remedy)
		default:
			// The uninstall judges the release's own PVCs. The next release may not find the others.
			claims := held()[manifest.Ref().Identity()]
			isUnjudged := func(claim *state.Claim) bool {
				return !reinstalled || p.releaseOf(Live(state.Claims.Kind, claim)) == nil
			}
			if i := slices.IndexFunc(claims, isUnjudged); i >= 0 {
				p.pass.Gap("%s %s, and the data of PVC %s depends on it; %s", Name(manifest.Ref()), how, claims[i].Key(), remedy)
			}
		}
	}
}

// noteRemoteDeployers covers a cluster that only deploys to others. It has none of their PVCs, which proves nothing.
func (p *Plan) noteRemoteDeployers() {
	if p.change.Offline {
		return
	}
	for _, tool := range p.tools {
		if tool.Kind == nil {
			continue
		}
		for deployer := range (state.Of[Deployer]{Kind: tool.Kind}).Each(p.quiet) {
			if live := Live(tool.Kind, deployer); p.settingsOf(deployer).Remote && p.bearsOnData(live, p.settingsOf(deployer)) {
				p.pass.Gap("%s deploys to another cluster, whose PVCs this change may delete; check the change against that cluster, or with --offline", Name(live.Ref()))
			}
		}
	}
}

// bearsOnData reports a Deployer that goes with its objects, that changes, or whose manifests about data do.
func (p *Plan) bearsOnData(deployer Object, settings Settings) bool {
	if settings.Cascades != "" && p.Fate(deployer) != nil {
		return true
	}
	for _, manifest := range p.change.Proposed.Named(deployer.Ref()) {
		if how, _ := p.changeOf(manifest); how != "" || manifest.Rendered && p.change.Base == nil {
			return true
		}
	}
	return p.change.Base != nil && slices.ContainsFunc(p.change.Base.All, func(old *check.Manifest) bool {
		return old.Deployer.Identity() == deployer.Ref().Identity() && mayHoldData(old) && (p.hasLeft(old) || p.change.Alters(old.Ref()))
	})
}

// changeOf says how a Deployer may come to have other objects than the manifests show, or returns "". It also reports that only its identity changes.
func (p *Plan) changeOf(manifest *check.Manifest) (how string, reinstalled bool) {
	// The base goes first, because a tool may fill in variables on the way to the cluster.
	var before state.Object
	switch earlier := p.change.Earlier(manifest); {
	case earlier != nil:
		before = earlier.Record
	case p.change.Offline && p.change.Base == nil && !manifest.Rendered:
		return "may have changed", false
	case !p.change.Offline:
		live, _ := p.read(p.pass.View, manifest.Ref())
		before = live.Record
	}
	deployer, exists := before.(Deployer)
	successor, _ := manifest.Record.(Deployer)
	if !exists {
		return "", false
	}
	old, next := deployer.Settings(), successor.Settings()
	changedInput := slices.IndexFunc(next.Inputs, func(input state.Ref) bool {
		hasLeft := len(p.change.Base.Named(input)) > 0 && len(p.change.Proposed.Named(input)) == 0
		return hasLeft || slices.ContainsFunc(p.change.Proposed.Named(input), p.mayDiffer)
	})
	hasNewRevision := old.Revision != next.Revision || changedInput >= 0 && p.change.Base != nil
	switch {
	// A folder is rendered as it is checked out, whatever revision its Deployer names.
	case manifest.Rendered && next.Path != "" && hasNewRevision:
		return "changes to another revision", false
	case old.Remote != next.Remote:
		return "changes to another cluster", false
	case manifest.Rendered:
		return "", false
	case old.Content != next.Content || old.Namespace != next.Namespace:
		return "changes its source, its values or how it applies them", false
	case changedInput >= 0:
		return "depends on " + Name(next.Inputs[changedInput]) + ", which may have changed", false
	case !slices.Equal(old.Identity, next.Identity):
		return "becomes a different release", true
	}
	return "", false
}

// mayDiffer compares the input of a Deployer with what it was. Of a ConfigMap or a Secret, only the base can tell.
func (p *Plan) mayDiffer(input *check.Manifest) bool {
	before := state.Object(nil)
	artifact, isArtifact := input.Record.(Artifact)
	switch earlier := p.change.Earlier(input); {
	case earlier != nil && !isArtifact:
		return earlier.Digest != input.Digest
	case earlier != nil:
		before = earlier.Record
	case isArtifact && !p.change.Offline:
		kind := p.pass.Schema().Kind(input.APIVersion, input.Kind)
		before, _ = state.Of[Artifact]{Kind: kind}.Within(p.pass.View, input.Namespace, input.Name)
	}
	old, isKnown := before.(Artifact)
	return !isKnown || old.Content() != artifact.Content()
}

// NoteUnseenRemovals leaves a gap, offline, for each object that goes and may take PVCs along that no manifest shows.
func (p *Plan) NoteUnseenRemovals() {
	for _, manifest := range p.change.Named() {
		if !mayHidePVCs(manifest) || manifest.AllowsErase() {
			continue
		}
		if fate := p.Fate(InFile(manifest)); fate != nil && !fate.OnRequest {
			p.pass.Gap("%s is deleted, and PVCs that would be deleted with it cannot be found without the cluster; run without --offline", Name(manifest.Ref()))
		}
	}
}

func mayHidePVCs(manifest *check.Manifest) bool {
	if deployer, isDeployer := manifest.Record.(Deployer); isDeployer {
		return !manifest.Rendered && deployer.Settings().Cascades != ""
	}
	return manifest.AsksForStorage || manifest.Kind == state.DefinitionType.Kind || state.Namespaces.Is(manifest.Ref())
}

func mayHoldData(manifest *check.Manifest) bool {
	workload, _ := manifest.Record.(*state.Workload)
	return state.Claims.Is(manifest.Ref()) || workload != nil && workload.KeepsData() || mayHidePVCs(manifest)
}
