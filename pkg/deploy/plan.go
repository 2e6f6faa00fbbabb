package deploy

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Plan is what the change under preflight does to objects. It holds only once the pass has no pending reads.
//
// Nothing lists all that a release has, without reading Secrets. So a Plan is asked about one object,
// such as a PVC, and looks upwards from it for a reason that it goes.
type Plan struct {
	pass   *check.Pass
	change *check.Change
	// quiet is for reads that mostly decide nothing. Where one does, its caller leaves the gap.
	quiet *state.View
	tools []*Tool

	fates    map[fateKey]*Removal
	settings map[Deployer]Settings
	// namesakes is nil until it is needed.
	namesakes *namesakes
	// namespaces are those that the change names.
	namespaces map[string]bool
	// namesDeployers means that the change has an Application or the like.
	namesDeployers bool
	places         places
}

// Of starts a plan. The pass must have a change.
func Of(p *check.Pass) *Plan {
	plan := &Plan{
		pass: p, change: p.Change, quiet: p.Quietly(), tools: Tools.All(p.View),
		fates: map[fateKey]*Removal{}, settings: map[Deployer]Settings{}, namespaces: map[string]bool{}, places: placesOf(p.Change),
	}
	for _, manifest := range p.Change.Named() {
		if state.Namespaces.Is(manifest.Ref()) {
			plan.namespaces[manifest.Name] = true
		} else if manifest.Namespace != "" {
			plan.namespaces[manifest.Namespace] = true
		}
		plan.namesDeployers = plan.namesDeployers || plan.toolOf(manifest.Ref()) != nil
	}
	return plan
}

// Object is one that exists before the change: in the cluster, or offline in a file.
type Object struct {
	*state.Header
	// Record is nil for a kind that no rule reads.
	Record state.Object
	// Manifest is set if the object is from a file.
	Manifest *check.Manifest
}

// Live wraps a record of the cluster.
func Live(kind *state.Kind, record state.Object) Object {
	header := &state.Header{Meta: *record.Metadata(), APIVersion: kind.APIVersion(), Kind: kind.Name, Resource: kind.Resource}
	return Object{Header: header, Record: record}
}

// InFile wraps a manifest that stands for an object which exists.
func InFile(manifest *check.Manifest) Object {
	return Object{Header: &manifest.Header, Record: manifest.Record, Manifest: manifest}
}

// Before returns the object that a manifest is applied over: the live one, or offline the base's.
func (p *Plan) Before(manifest *check.Manifest) (Object, state.Presence) {
	if !p.change.Offline {
		return p.before(manifest.Ref(), Object{})
	}
	if earlier := p.change.Earlier(manifest); earlier != nil {
		return InFile(earlier), state.Present
	}
	return Object{}, state.Absent
}

// before finds an object as it is. Offline, it prefers the manifest that is nearest to the one that asks.
func (p *Plan) before(ref state.Ref, asker Object) (Object, state.Presence) {
	if p.change.Offline {
		return p.beforeInFiles(ref, asker)
	}
	return p.read(p.quiet, ref)
}

var listedKinds = Inputs().OnDemand

// demand makes it a gap that an object cannot be read.
func (p *Plan) demand(ref state.Ref) { p.read(p.pass.View, ref) }

// read lists the kinds that many PVCs ask for, and gets any other by its name.
func (p *Plan) read(v *state.View, ref state.Ref) (Object, state.Presence) {
	kind := p.pass.Schema().Kind(ref.APIVersion, ref.Kind)
	if kind != nil && (slices.Contains(listedKinds, kind) || p.toolOf(ref) != nil) {
		if !kind.Namespaced {
			ref.Namespace = ""
		}
		record, presence := state.Of[state.Object]{Kind: kind}.Within(v, ref.Namespace, ref.Name)
		if presence != state.Present {
			return Object{}, presence
		}
		return Live(kind, record), presence
	}
	header, presence := v.Header(ref)
	return Object{Header: header}, presence
}

func (p *Plan) beforeInFiles(ref state.Ref, asker Object) (Object, state.Presence) {
	for _, set := range []*check.Manifests{p.change.Base, p.change.Deleted, p.change.Uninstalled, p.change.Proposed} {
		if namesakes := set.Named(ref); len(namesakes) > 0 {
			return InFile(check.Nearest(namesakes, asker.Manifest)), state.Present
		}
	}
	return Object{}, state.Absent
}

// standIn is an object that could not be read, or that a dump lacks. The change may still name it.
func standIn(ref state.Ref) Object {
	return Object{Header: &state.Header{Meta: state.Meta{Namespace: ref.Namespace, Name: ref.Name}, APIVersion: ref.APIVersion, Kind: ref.Kind}}
}

// toolOf returns the tool that a Deployer is of, or nil for any other object.
func (p *Plan) toolOf(ref state.Ref) *Tool {
	identity := ref.Identity()
	for _, tool := range p.tools {
		if tool.Kind != nil && tool.Kind.Group == identity.Group && tool.Kind.Name == identity.Kind {
			return tool
		}
	}
	return nil
}

// toolsForUnmarked leaves out the tools that only run Helm, because nothing shows that one of those does.
func (p *Plan) toolsForUnmarked() []*Tool {
	return slices.DeleteFunc(slices.Clone(p.tools), func(tool *Tool) bool { return tool.StoresManifests && tool.Kind != nil })
}

// Name is how a sentence names an object.
func Name(ref state.Ref) string {
	switch {
	case state.Claims.Is(ref):
		return "PVC " + ref.Key()
	case ref.Kind == state.DefinitionType.Kind:
		return "CRD " + ref.Name
	}
	return ref.String()
}
