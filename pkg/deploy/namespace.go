package deploy

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// NoteWrongNamespace leaves a gap for manifests that are all new to a namespace which may be a mistake, and exist beside PVCs in another.
// That is the default one, or one of -n that does not exist. Judged as a first install, any change to them would pass.
func (p *Plan) NoteWrongNamespace() {
	if p.change.Offline {
		p.noteRespelt()
		return
	}
	kinds := []*state.Kind{state.Claims.Kind, state.StatefulSets.Kind, state.Deployments.Kind}
	isMistyped := p.lacksNamespace(p.change.Namespace)
	var assumed []*check.Manifest
	for _, manifest := range p.change.Named() {
		mayBeAMistake := manifest.NamespaceAssumed || manifest.Namespace == p.change.Namespace && isMistyped
		if mayBeAMistake && slices.ContainsFunc(kinds, func(kind *state.Kind) bool { return kind.Is(manifest.Ref()) }) {
			if _, presence := p.Before(manifest); presence != state.Absent {
				return
			}
			assumed = append(assumed, manifest)
		}
	}
	if len(assumed) == 0 {
		return
	}
	hasData := map[string]bool{}
	for claim := range state.Claims.Each(p.quiet) {
		hasData[claim.Namespace] = true
	}
	for _, manifest := range assumed {
		kind := state.Of[state.Object]{Kind: p.pass.Schema().Kind(manifest.APIVersion, manifest.Kind)}
		for namesake := range kind.Each(p.quiet) {
			if there := namesake.Metadata(); there.Name == manifest.Name && hasData[there.Namespace] {
				p.pass.Gap("%s %s is in namespace %s, not in %s; use -n to name the namespace that the manifests are deployed to, or create that namespace first",
					manifest.Kind, manifest.Name, there.Namespace, manifest.Namespace)
				return
			}
		}
	}
}

// lacksNamespace reports one that neither the cluster nor the manifests have. A dump without Namespaces does not tell.
func (p *Plan) lacksNamespace(name string) bool {
	if name == "" || len(p.change.Proposed.Named(state.Namespaces.Named("", name))) > 0 {
		return false
	}
	_, presence := state.Namespaces.Within(p.quiet, "", name)
	return presence == state.Absent && len(state.Namespaces.All(p.quiet)) > 0
}

// noteRespelt covers a change that adds or drops a namespace in manifests. Whether their data moves depends on where they were applied.
func (p *Plan) noteRespelt() {
	if p.change.Base == nil {
		return
	}
	for _, old := range p.change.Base.All {
		if now := p.respelt(old); now != nil && mayHoldData(old) {
			p.pass.Gap("%s %s has a namespace on only one side of the change, so it may move; use -n to name the namespace that the manifests are deployed to", old.Kind, old.Name)
		}
	}
}
