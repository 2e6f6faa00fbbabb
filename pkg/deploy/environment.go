package deploy

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// ForThisCluster returns the change without the manifests that are for another cluster.
// A repository has the same object for staging and for production, and only one of them is applied here.
// Where that cannot be determined, all stay.
func (p *Plan) ForThisCluster() *check.Change {
	dropped := map[*check.Manifest]bool{}
	seen := map[state.Identity]bool{}
	for _, manifest := range p.change.Named() {
		ref := manifest.Ref()
		if manifest.Record == nil || seen[ref.Identity()] {
			continue
		}
		seen[ref.Identity()] = true
		all := slices.Concat(p.change.Base.Named(ref), p.change.Proposed.Named(ref))
		if !inSeveralPlaces(p.change.Base.Named(ref)) && !inSeveralPlaces(p.change.Proposed.Named(ref)) {
			continue
		}
		if live, presence := p.before(ref, Object{}); presence == state.Present {
			elsewhere := p.placesElsewhere(live)
			for _, namesake := range all {
				if elsewhere[namesake.Place()] {
					dropped[namesake] = true
				}
			}
		}
	}
	change := *p.change
	change.Proposed, change.Base = change.Proposed.Without(dropped), change.Base.Without(dropped)
	return &change
}

func inSeveralPlaces(namesakes []*check.Manifest) bool {
	return slices.ContainsFunc(namesakes, func(manifest *check.Manifest) bool { return !manifest.IsBeside(namesakes[0]) })
}

// placesElsewhere returns the places whose manifest of a live object is not the one that it was made from.
func (p *Plan) placesElsewhere(live Object) map[string]bool {
	deployed := p.change.Base.Named(live.Ref())
	if p.change.Base == nil {
		deployed = p.change.Proposed.Named(live.Ref())
	}
	// others is nil unless some manifest fits.
	others := func(fits func(*check.Manifest) bool) map[string]bool {
		if !slices.ContainsFunc(deployed, fits) {
			return nil
		}
		places := map[string]bool{}
		for _, manifest := range deployed {
			if !fits(manifest) {
				places[manifest.Place()] = true
			}
		}
		return places
	}
	if r := p.releaseOf(live); r != nil {
		if places := others(r.renders); len(places) > 0 {
			return places
		}
	}
	if p.change.Base == nil {
		return nil
	}
	// The live object may only have drifted, so such a place is left out only if nothing about data changes there.
	places := others(func(old *check.Manifest) bool { return keepsDataAlike(old.Record, live.Record) })
	for _, old := range deployed {
		isAsBefore := func(now *check.Manifest) bool {
			return now.IsBeside(old) && keepsDataAlike(now.Record, old.Record) && keepsDataAlike(old.Record, now.Record) && slices.Equal(now.Applied, old.Applied)
		}
		if !slices.ContainsFunc(p.change.Proposed.Named(live.Ref()), isAsBefore) {
			delete(places, old.Place())
		}
	}
	return places
}

// renders reports a manifest that the release may be rendered from, as far as its Deployer and its folder tell.
func (r *release) renders(manifest *check.Manifest) bool {
	if r.tool.Kind != nil && manifest.Deployer != (state.Ref{}) && manifest.Deployer.Identity() != r.ref.Identity() {
		return false
	}
	folder := path.Join("/", r.settings.Path)
	// A unit may name its Deployer after the folder.
	place, _, _ := strings.Cut(filepath.ToSlash(manifest.Place()), " (")
	return folder == "/" || strings.Contains("/"+place+"/", folder+"/")
}

// keepsDataAlike compares what decides about data. What the manifest omits is taken to agree.
func keepsDataAlike(manifest, other state.Object) bool {
	switch manifest := manifest.(type) {
	case *state.Workload:
		other, isWorkload := other.(*state.Workload)
		if !isWorkload || manifest.Template() == nil || other.Template() == nil {
			return false
		}
		a, b := &manifest.Spec, &other.Spec
		sameMembers := (a.Replicas == nil || ptr.Equal(a.Replicas, b.Replicas)) && a.Ordinals.First() == b.Ordinals.First()
		sameRetention := a.ClaimRetention.DeletesWhenScaled() == b.ClaimRetention.DeletesWhenScaled()
		return sameMembers && sameRetention && immutableChange(other, manifest) == "" && slices.Equal(mountsOf(manifest), mountsOf(other))
	case *state.Autoscaler:
		other, isAutoscaler := other.(*state.Autoscaler)
		return isAutoscaler && manifest.Minimum() == other.Minimum() && manifest.Spec.MaxReplicas == other.Spec.MaxReplicas
	case *state.Claim:
		return immutableChange(other, manifest) == ""
	}
	return true
}

// mountsOf lists a workload's PVCs and mounts, for comparing.
func mountsOf(workload *state.Workload) []string {
	var mounts []string
	for _, volume := range workload.Template().Spec.Volumes {
		mounts = append(mounts, string(check.JSON(volume.Claim)))
	}
	for container := range workload.Template().Spec.AllContainers() {
		mounts = append(mounts, string(check.JSON(container.Mounts)))
	}
	return mounts
}
