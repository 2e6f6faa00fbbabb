package deploy

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// recreated is the removal of an object that is deleted so that its manifest can be created. The release may be nil.
func (p *Plan) recreated(object Object, r *release) *Removal {
	for _, manifest := range p.change.Proposed.Named(object.Ref()) {
		isOurs := object.Manifest == nil || object.Manifest == manifest || p.change.Earlier(manifest) == object.Manifest
		// What is new since the base has nothing to lose by force.
		isNew := object.Manifest == manifest && p.change.Base != nil
		switch {
		case !isOurs:
		case p.change.Force && !isNew:
			why := fmt.Sprintf("With --force, %s is deleted before it is created again.", Name(object.Ref()))
			return &Removal{Object: object, At: manifest.Source(), Recreated: true, Why: why}
		case !p.change.Offline || p.places.changed[manifest.Place()]:
			if removal := p.recreatedByATool(object, r, manifest); removal != nil {
				return removal
			}
		}
	}
	return nil
}

// updateOf describes applying a manifest over an object, and returns the tools that may do it. The release may be nil.
func (p *Plan) updateOf(object Object, r *release, manifest *check.Manifest) (Update, []*Tool) {
	update := Update{Manifest: manifest, Before: &object.Meta, Immutable: immutableChange(object.Record, manifest.Record)}
	if r == nil {
		// Without marks, as on a Helm hook, the manifest's own annotations tell the tool.
		return update, p.toolsForUnmarked()
	}
	if r.tool.Kind != nil && r.presence == state.Unknown && update.Immutable != "" {
		p.demand(r.ref) // It may apply with force.
	}
	_, next := p.successor(r)
	update.Ours, update.Options = true, slices.Concat(r.settings.Options, next.Options)
	return update, []*Tool{r.tool}
}

func (p *Plan) recreatedByATool(object Object, r *release, manifest *check.Manifest) *Removal {
	update, tools := p.updateOf(object, r, manifest)
	for _, tool := range tools {
		if tool.Recreates == nil {
			continue
		}
		why := tool.Recreates(update)
		if why != "" && (r != nil || !tool.StoresManifests || !p.isAppliedByKubectl(object)) {
			why = fmt.Sprintf("%s %s, so %s deletes it and creates it again.", Name(object.Ref()), why, tool.Name)
			return &Removal{Object: object, At: manifest.Source(), Recreated: true, Why: why}
		}
	}
	return nil
}

// isAppliedByKubectl tells that a chart's output is piped to kubectl, to which a hook is like any other object.
func (p *Plan) isAppliedByKubectl(object Object) bool {
	if object.Manifest != nil {
		return false
	}
	header, _ := p.quiet.Header(object.Ref())
	return header != nil && header.ClientSide
}

// RecreatedAtEveryDeploy returns why an object that does not exist yet will not outlast the next deploy, or nil.
func (p *Plan) RecreatedAtEveryDeploy(manifest *check.Manifest) *Removal {
	return p.recreatedByATool(InFile(manifest), p.releaseOf(InFile(manifest)), manifest)
}

// immutableChange names a field whose change the API server refuses, for the kinds whose removal can erase data.
func immutableChange(before, after state.Object) string {
	switch after := after.(type) {
	case *state.Claim:
		if before, isClaim := before.(*state.Claim); isClaim {
			return claimChange(&before.Spec, &after.Spec)
		}
	case *state.Workload:
		if before, isWorkload := before.(*state.Workload); isWorkload && len(before.Spec.ClaimTemplates) > 0 {
			return statefulSetChange(&before.Spec, &after.Spec)
		}
	}
	return ""
}

// claimChange passes over what the manifest omits, because the cluster fills that in.
func claimChange(before, after *state.ClaimSpec) string {
	switch {
	case after.StorageClass != nil && before.StorageClass != nil && *after.StorageClass != *before.StorageClass:
		return "storageClassName"
	case len(after.AccessModes) > 0 && !slices.Equal(after.AccessModes, before.AccessModes):
		return "accessModes"
	case after.VolumeName != "" && before.VolumeName != "" && after.VolumeName != before.VolumeName:
		return "volumeName"
	case volumeMode(after) != volumeMode(before):
		return "volumeMode"
	case after.DataSource != nil && !reflect.DeepEqual(after.DataSource, before.DataSource),
		after.DataSourceRef != nil && !reflect.DeepEqual(after.DataSourceRef, before.DataSourceRef):
		return "data source"
	case compareSizes(after, before) < 0:
		return "size to a smaller one"
	}
	return ""
}

func volumeMode(claim *state.ClaimSpec) string {
	return cmp.Or(claim.VolumeMode, string(corev1.PersistentVolumeFilesystem))
}

// compareSizes is 0 if either is not known.
func compareSizes(a, b *state.ClaimSpec) int {
	first, second := a.Resources.Requests.Storage, b.Resources.Requests.Storage
	if first == nil || second == nil {
		return 0
	}
	return new(first.DeepCopy()).Cmp(*second)
}

func statefulSetChange(before, after *state.WorkloadSpec) string {
	sameTemplate := func(a, b state.ClaimTemplate) bool {
		return a.Meta == b.Meta && claimChange(&a.Spec, &b.Spec) == "" && compareSizes(&a.Spec, &b.Spec) == 0 &&
			(a.Spec.StorageClass == nil) == (b.Spec.StorageClass == nil)
	}
	ordered := string(appsv1.OrderedReadyPodManagement)
	switch {
	case after.Template == nil:
		return "" // The manifest is only a patch.
	case !slices.EqualFunc(before.ClaimTemplates, after.ClaimTemplates, sameTemplate):
		return "volumeClaimTemplates"
	case before.ServiceName != after.ServiceName:
		return "serviceName"
	case cmp.Or(before.PodManagementPolicy, ordered) != cmp.Or(after.PodManagementPolicy, ordered):
		return "podManagementPolicy"
	case after.Selector != nil && !reflect.DeepEqual(before.Selector, after.Selector):
		return "selector"
	}
	return ""
}
