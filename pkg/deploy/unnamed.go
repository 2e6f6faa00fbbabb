package deploy

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// NoteUnnamedRelease leaves a gap for a chart that was rendered under a guessed name, and is all new to a namespace where a Helm release has data.
// It may be that release, whose objects have other names.
func (p *Plan) NoteUnnamedRelease() {
	if p.change.Offline {
		return
	}
	assumed := slices.DeleteFunc(slices.Clone(p.change.Proposed.All), func(manifest *check.Manifest) bool {
		return !manifest.ReleaseAssumed || manifest.Record == nil
	})
	exists := map[string]bool{}
	for _, manifest := range assumed {
		if _, presence := p.Before(manifest); presence != state.Absent {
			exists[manifest.Place()] = true
		}
	}
	for _, manifest := range assumed {
		if exists[manifest.Place()] || manifest.Namespace == "" {
			continue
		}
		if r := p.helmReleaseWithData(manifest.Namespace); r != nil {
			p.pass.Gap("the chart of %s was rendered without a release name, and may be %s; pass the release name to --release-name, or to `helm template`", manifest.Place(), r)
		}
	}
}

// helmReleaseWithData returns one of a namespace that has a PVC or a workload with one, or nil.
func (p *Plan) helmReleaseWithData(namespace string) *release {
	for _, kind := range []*state.Kind{state.Claims.Kind, state.StatefulSets.Kind, state.Deployments.Kind} {
		records, _ := state.Of[state.Object]{Kind: kind}.Select(p.pass.View, state.Scope{Namespace: namespace})
		for _, record := range records {
			workload, isWorkload := record.(*state.Workload)
			if r := p.releaseOf(Live(kind, record)); r != nil && r.tool.StoresManifests && (!isWorkload || workload.KeepsData()) {
				return r
			}
		}
	}
	return nil
}
