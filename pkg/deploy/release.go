package deploy

import (
	"cmp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// release is the objects that a tool deploys together.
type release struct {
	tool *Tool
	ref  state.Ref
	// deployer is set if presence is Present. That is Unknown for a tool without a Deployer.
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
	if tool.Kind != nil {
		r.deployer, r.presence = p.before(ref, object)
	}
	if deployer, isRead := r.deployer.Record.(Deployer); isRead {
		r.settings = p.settingsOf(deployer)
	}
	if object.Manifest == nil && p.hasCopiedMarks(object, r) {
		return nil
	}
	return r
}

// hasCopiedMarks reports an object that an operator made, and gave the marks of the object that it was made for.
func (p *Plan) hasCopiedMarks(object Object, r *release) bool {
	if inventory := r.settings.Inventory; inventory != nil {
		return !inventory[object.Ref().Identity()]
	}
	controller := object.Controller()
	if controller == nil || len(p.change.Base.Named(object.Ref())) > 0 {
		return false
	}
	// A StatefulSet also takes over a PVC that a release has made for one of its members.
	owner := controller.In(object.Namespace)
	isMembers := state.Claims.Is(object.Ref()) && (state.StatefulSets.Is(owner) || state.Pods.Is(owner))
	return !isMembers && owner.Identity() != r.ref.Identity()
}

// settingsOf remembers them, because an inventory may be long and each of its PVCs asks.
func (p *Plan) settingsOf(deployer Deployer) Settings {
	if _, known := p.settings[deployer]; !known {
		p.settings[deployer] = deployer.Settings()
	}
	return p.settings[deployer]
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

// manifestOf returns a manifest of the release if the manifests are all of it, so that what they lack has left it. Otherwise it is nil.
func (p *Plan) manifestOf(r *release, member Object) *check.Manifest {
	successor, _ := p.successor(r)
	switch {
	case p.change.Partial:
		return nil
	case successor != nil && successor.Rendered:
		return successor
	case len(p.change.Proposed.Failures) > 0:
		return nil // What seems to have left may be in the part that is missing.
	}
	marks := p.marksOfNamesakes()
	if (member.Namespace == "" || p.namespaces[member.Namespace]) && !marks.anyRead {
		for _, ref := range marks.unread {
			p.demand(ref)
		}
	}
	return marks.releases[r.ref.Identity()]
}

// namesakes is what the live objects of the manifests' names, and of the base's, say.
type namesakes struct {
	// releases are those that they belong to, each with its first manifest.
	releases map[state.Identity]*check.Manifest
	unread   []state.Ref
	anyRead  bool
}

func (n *namesakes) mayHaveARelease() bool {
	return len(n.releases) > 0 || !n.anyRead && len(n.unread) > 0
}

// marksOfNamesakes takes a read for each manifest, so it waits until some PVC has marks and no manifest.
func (p *Plan) marksOfNamesakes() *namesakes {
	if p.namesakes != nil {
		return p.namesakes
	}
	manifests := p.change.Proposed.All
	if p.change.Base != nil {
		manifests = slices.Concat(manifests, p.change.Base.All)
	}
	own := &namesakes{releases: map[state.Identity]*check.Manifest{}}
	shared := &namesakes{releases: map[state.Identity]*check.Manifest{}}
	for _, manifest := range manifests {
		switch {
		case manifest.Deployer != state.Ref{}:
		case state.Namespaces.Is(manifest.Ref()), manifest.Kind == state.DefinitionType.Kind:
			p.addNamesake(shared, manifest)
		default:
			p.addNamesake(own, manifest)
		}
	}
	// Several releases often list one Namespace or CRD, so those count only if nothing else exists.
	if !own.anyRead && len(own.releases) == 0 {
		own.releases = shared.releases
	}
	p.namesakes = own
	return own
}

func (p *Plan) addNamesake(to *namesakes, manifest *check.Manifest) {
	add := func(release state.Ref) {
		to.releases[release.Identity()] = cmp.Or(to.releases[release.Identity()], manifest)
	}
	live, presence := p.before(manifest.Ref(), Object{})
	switch presence {
	case state.Present:
		to.anyRead = true
	case state.Unknown:
		to.unread = append(to.unread, manifest.Ref())
		fallthrough
	case state.Absent:
		// A change may rename everything. Then only the manifest itself can tell.
		live = Object{Header: &manifest.Header}
		for _, tool := range p.tools {
			if tool.ReleaseFor == nil {
				continue
			}
			if release, tells := tool.ReleaseFor(manifest); tells {
				add(release)
			}
		}
	}
	if tool, release := p.marksOf(live); tool != nil {
		add(release)
	}
}

// successor returns the manifest of a release's Deployer and its settings, or nil.
func (p *Plan) successor(r *release) (*check.Manifest, Settings) {
	manifests := p.change.Proposed.Named(r.ref)
	if len(manifests) == 0 {
		return nil, Settings{}
	}
	manifest := check.Nearest(manifests, r.deployer.Manifest)
	if deployer, isDeployer := manifest.Record.(Deployer); isDeployer {
		return manifest, p.settingsOf(deployer)
	}
	return nil, Settings{}
}
