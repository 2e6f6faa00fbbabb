package deploy

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// release is the objects that a tool deploys together.
type release struct {
	tool *Tool
	ref  state.Ref
	// deployer is set if presence is Present. A tool without a Deployer leaves both zero.
	deployer Object
	presence state.Presence
	settings Settings
}

func (r *release) String() string { return r.ref.String() }

// releaseOf returns the release that has an object, or nil.
func (p *Plan) releaseOf(object Object) *release {
	tool, ref := p.marksOf(object)
	if tool == nil {
		return nil
	}
	r := &release{tool: tool, ref: ref}
	if tool.Kind == nil {
		return r
	}
	r.presence = state.Unknown
	if ref.Namespace != "" {
		r.deployer, r.presence = p.before(ref, object)
	}
	if deployer, isRead := r.deployer.Record.(Deployer); isRead {
		r.settings = deployer.Settings()
	}
	// Operators copy labels from an object to those that they make for it.
	if inventory := r.settings.Inventory; inventory != nil && object.Manifest == nil && !inventory[object.Ref().Identity()] {
		return nil
	}
	return r
}

func (p *Plan) marksOf(object Object) (*Tool, state.Ref) {
	if object.Manifest != nil {
		return p.toolOf(object.Manifest.Deployer), object.Manifest.Deployer
	}
	for _, tool := range p.tools {
		if ref, marked := tool.ReleaseOf(p.quiet, object.Header); marked {
			return tool, ref
		}
	}
	return nil, state.Ref{}
}

// isDeployed reports a release that the manifests are all of, so that what they lack has left it.
func (p *Plan) isDeployed(r *release) bool {
	successors := p.change.Proposed.Named(r.ref)
	switch {
	case p.change.Partial:
		return false
	case slices.ContainsFunc(successors, func(manifest *check.Manifest) bool { return manifest.Rendered }):
		return true
	case len(p.change.Proposed.Failures) > 0:
		return false // What seems to have left may be in the part that is missing.
	}
	return p.deployedReleases()[r.ref.Identity()]
}

// deployedReleases are those that the live namesakes of the manifests, and of the base, belong to.
func (p *Plan) deployedReleases() map[state.Identity]bool {
	if p.deployed != nil {
		return p.deployed
	}
	p.deployed = map[state.Identity]bool{}
	manifests := p.change.Proposed.All
	if p.change.Base != nil {
		manifests = slices.Concat(manifests, p.change.Base.All)
	}
	// Several releases often list one Namespace or CRD, so those count only if nothing else tells.
	shared := map[state.Identity]bool{}
	var unread []state.Ref
	found := false
	for _, manifest := range manifests {
		if manifest.Deployer != (state.Ref{}) {
			continue
		}
		into := p.deployed
		if state.Namespaces.Is(manifest.Ref()) || manifest.Kind == state.DefinitionType.Kind {
			into = shared
		}
		marked := &manifest.Header
		switch live, presence := p.quiet.Header(manifest.Ref()); presence {
		case state.Present:
			marked, found = live, true
		case state.Unknown:
			unread = append(unread, manifest.Ref())
		case state.Absent:
			p.addIntended(into, manifest)
		}
		if tool, ref := p.marksOf(Object{Header: marked}); tool != nil {
			into[ref.Identity()] = true
		}
	}
	if len(p.deployed) == 0 {
		p.deployed = shared
	}
	if !found && len(p.deployed) == 0 {
		for _, ref := range unread {
			p.pass.Header(ref) // This time the failure is a gap.
		}
	}
	return p.deployed
}

// addIntended covers a change that renames everything, and so leaves no namesake.
func (p *Plan) addIntended(releases map[state.Identity]bool, manifest *check.Manifest) {
	for _, tool := range p.tools {
		if tool.ReleaseFor == nil {
			continue
		}
		if ref, tells := tool.ReleaseFor(manifest); tells {
			releases[ref.Identity()] = true
		}
	}
}

// successor returns the manifest of a release's Deployer and its settings, or nil.
func (p *Plan) successor(r *release) (*check.Manifest, Settings) {
	manifests := p.change.Proposed.Named(r.ref)
	if len(manifests) == 0 {
		return nil, Settings{}
	}
	manifest := nearest(manifests, r.deployer.Manifest)
	if deployer, isDeployer := manifest.Record.(Deployer); isDeployer {
		return manifest, deployer.Settings()
	}
	return nil, Settings{}
}
