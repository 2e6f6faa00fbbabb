package deploy

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// defaults are the fields of a workload that decide about its data, each with the way to reset it.
var defaults = []struct {
	field string
	reset func(*state.WorkloadSpec)
}{
	{"spec.replicas", func(spec *state.WorkloadSpec) { spec.Replicas = new(int32(1)) }},
	{"spec.persistentVolumeClaimRetentionPolicy.whenScaled", func(spec *state.WorkloadSpec) { spec.ClaimRetention.WhenScaled = retain }},
	{"spec.persistentVolumeClaimRetentionPolicy.whenDeleted", func(spec *state.WorkloadSpec) { spec.ClaimRetention.WhenDeleted = retain }},
	{"spec.ordinals.start", func(spec *state.WorkloadSpec) { spec.Ordinals.Start = new(int32(0)) }},
	{"spec.updateStrategy.type", func(spec *state.WorkloadSpec) {
		spec.UpdateStrategy.Type = string(appsv1.RollingUpdateStatefulSetStrategyType)
	}},
}

const retain = string(appsv1.RetainPersistentVolumeClaimRetentionPolicyType)

// WithResets returns a workload's manifest with the defaults of the fields that applying it resets.
// Those are the fields that it omits and the last apply had set. Any other omitted field stays as it is.
// It also reports whether the last apply is known.
func (p *Plan) WithResets(manifest *check.Manifest) (result *state.Workload, known bool) {
	workload, _ := manifest.Record.(*state.Workload)
	if workload == nil || manifest.Applied == nil || !workload.KeepsData() {
		return workload, true
	}
	earlier, known := p.lastApplied(manifest)
	isReplaced := p.change.Force || p.isReplaced(manifest)
	reset := *workload
	for _, entry := range defaults {
		// A manifest without a template is a patch, and resets nothing.
		if workload.Template() != nil && !slices.Contains(manifest.Applied, entry.field) && (isReplaced || slices.Contains(earlier, entry.field)) {
			entry.reset(&reset.Spec)
		}
	}
	return &reset, known || isReplaced
}

func (p *Plan) isReplaced(manifest *check.Manifest) bool {
	before, presence := p.Before(manifest)
	if presence != state.Present {
		return false
	}
	update, tools := p.updateOf(before, p.releaseOf(before), manifest)
	return slices.ContainsFunc(tools, func(tool *Tool) bool { return tool.Replaces != nil && tool.Replaces(update) })
}

// lastApplied returns the fields that the last apply set.
func (p *Plan) lastApplied(manifest *check.Manifest) (fields []string, known bool) {
	var live *state.Header
	presence := state.Unknown
	if !p.change.Offline {
		live, presence = p.quiet.Header(manifest.Ref())
	}
	switch earlier := p.change.Earlier(manifest); {
	case live != nil && live.Applied != nil:
		return live.Applied, true
	case earlier != nil:
		return earlier.Applied, true
	case live == nil:
		return nil, presence == state.Absent
	}
	// Helm 3 compares with the manifest in its Secret. What no tool has applied has nothing to reset.
	tool, _ := p.marksOf(Object{Header: live})
	return nil, tool == nil || !tool.StoresManifests
}

// Applied returns the records of the manifests, each workload WithResets.
func (p *Plan) Applied() *state.State {
	resets := map[state.Object]state.Object{}
	for _, manifest := range p.change.Proposed.All {
		if workload, _ := p.WithResets(manifest); workload != nil {
			resets[manifest.Record] = workload
		}
	}
	return p.change.Proposed.Replacing(resets)
}
