package deploy

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// NoteWrongNamespace leaves a gap for manifests that name no namespace, are all new to the default one, and exist beside PVCs in another.
// Judged as a first install, any change to them would pass.
func (p *Plan) NoteWrongNamespace() {
	if p.change.Offline {
		return
	}
	kinds := []*state.Kind{state.Claims.Kind, state.StatefulSets.Kind, state.Deployments.Kind}
	var assumed []*check.Manifest
	for _, manifest := range p.change.Named() {
		if manifest.NamespaceAssumed && slices.ContainsFunc(kinds, func(kind *state.Kind) bool { return kind.Is(manifest.Ref()) }) {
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
				p.pass.Gap("the manifests name no namespace, and %s %s is in namespace %s, not in %s; say with -n where they are deployed",
					manifest.Kind, manifest.Name, there.Namespace, manifest.Namespace)
				return
			}
		}
	}
}
