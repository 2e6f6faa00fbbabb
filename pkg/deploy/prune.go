package deploy

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// pruned is the removal of an object that has left its release. The release may be nil.
func (p *Plan) pruned(object Object, r *release) *Removal {
	departed := p.Departed(object)
	removal := &Removal{Object: object, At: located(departed), Condition: p.otherEnvironment(object, departed)}
	name := Name(object.Ref())
	switch {
	case departed != nil && p.change.Prune:
		removal.Why = name + " was removed from the manifests, so it is pruned."
		return removal
	case r == nil && p.change.Offline:
		return p.prunedByAnyTool(removal, departed)
	case r == nil, r.tool.FromPrune.keeps(&object.Meta), p.loses(r):
		return nil
	}

	manifests := p.change.Proposed.Named(object.Ref())
	switch {
	case departed != nil:
		removal.Why = fmt.Sprintf("%s was removed from the manifests of %s", name, r)
	case len(manifests) > 0:
		if !p.leavesRelease(removal, r, manifests) {
			return nil
		}
	case p.movesAway(removal, r):
	case object.Manifest != nil:
		return nil
	default:
		beside := p.manifestOf(r, object)
		if beside == nil {
			return nil
		}
		removal.Why = fmt.Sprintf("%s belongs to %s and is not in the manifests", name, r)
		removal.InferredFrom = beside.Source()
	}
	return p.prunedBy(r, removal)
}

// otherEnvironment is the condition for an object that has left one environment's manifests, and not another's.
func (p *Plan) otherEnvironment(object Object, departed *check.Manifest) string {
	if departed == nil || p.change.Offline || len(p.change.Proposed.Named(object.Ref())) == 0 {
		return ""
	}
	return departed.Place() + " is deployed to this cluster"
}

// loses reports a release whose Deployer leaves the manifests. That prunes nothing; whether its objects go with it is another question.
func (p *Plan) loses(r *release) bool {
	return r.presence == state.Present && (p.Departed(r.deployer) != nil || p.Fate(r.deployer).doubt() == 0)
}

// prunedByAnyTool is for files that do not say what deploys them. An opt-out shows which tool it is.
func (p *Plan) prunedByAnyTool(removal *Removal, departed *check.Manifest) *Removal {
	object := removal.Object
	if slices.ContainsFunc(p.tools, func(tool *Tool) bool { return tool.FromPrune.keeps(&object.Meta) }) {
		return nil
	}
	if departed != nil {
		removal.Why = Name(object.Ref()) + " was removed from the manifests, so a deployment that prunes deletes it."
		return removal
	}
	for _, tool := range p.toolsForUnmarked() {
		if manifests := p.change.Proposed.Named(object.Ref()); len(manifests) > 0 && tool.LeavesOut != nil {
			if why := tool.LeavesOut(check.Nearest(manifests, object.Manifest)); why != "" {
				removal.Why = fmt.Sprintf("%s %s, so %s deletes it.", Name(object.Ref()), why, tool.Name)
				return removal
			}
		}
	}
	return nil
}

// leavesRelease reports an object that is in the manifests, but no longer as a part of its release.
func (p *Plan) leavesRelease(removal *Removal, r *release, manifests []*check.Manifest) bool {
	name := Name(removal.Object.Ref())
	manifest := check.Nearest(manifests, removal.Object.Manifest)
	removal.At = manifest.Source()
	if r.tool.LeavesOut != nil {
		if why := r.tool.LeavesOut(manifest); why != "" {
			removal.Why = name + " " + why
			return true
		}
	}
	successor, _ := p.successor(r)
	isRendered := successor != nil && successor.Rendered
	staysInRelease := r.renders
	if isRendered {
		staysInRelease = func(manifest *check.Manifest) bool { return manifest.Deployer.Identity() == r.ref.Identity() }
	}
	// Unless its Deployer is rendered, only the base shows that the folders of the input are those of the repository.
	wasInRelease := isRendered || r.settings.Path != "" && slices.ContainsFunc(p.change.Base.Named(manifest.Ref()), r.renders)
	if !wasInRelease || slices.ContainsFunc(manifests, staysInRelease) {
		return false
	}
	removal.Why = fmt.Sprintf("%s is no longer among the manifests that %s deploys", name, r)
	if manifest.Deployer != (state.Ref{}) {
		removal.Why = fmt.Sprintf("%s moves from %s to %s", name, r, manifest.Deployer)
		removal.Condition = fmt.Sprintf("%s is synced before %s takes it over", r, manifest.Deployer)
	}
	return true
}

// movesAway reports an object whose Deployer, which could not be rendered, puts its objects in another namespace.
func (p *Plan) movesAway(removal *Removal, r *release) bool {
	successor, next := p.successor(r)
	from := removal.Object.Namespace
	if successor == nil || successor.Rendered || r.presence != state.Present || next.Namespace == r.settings.Namespace {
		return false
	}
	if from == "" || from == next.Namespace || next.Namespace == "" || !next.NamespaceWins && from != r.settings.Namespace {
		return false
	}
	removal.At = successor.Source()
	removal.Why = fmt.Sprintf("%s now deploys to namespace %s, which leaves %s behind", r, next.Namespace, Name(removal.Object.Ref()))
	if !next.NamespaceWins {
		removal.Condition = "the object's manifest does not set a namespace"
	}
	return true
}

// prunedBy completes the removal of an object that has left a release, or returns nil if the release does not prune.
func (p *Plan) prunedBy(r *release, removal *Removal) *Removal {
	pruning := r.settings.Pruning
	// Either may be in force when the tool sees that the object has left.
	if successor, next := p.successor(r); successor != nil {
		pruning = min(pruning, next.Pruning)
	}
	removal.OptOut = r.tool.FromPrune
	switch {
	case pruning == NeverPrunes:
		return nil
	case pruning == PrunesOnRequest:
		removal.Why += fmt.Sprintf(", so %s deletes it at the next sync that prunes.", r.tool.Name)
		removal.OnRequest = true
		return removal
	case r.tool.Kind != nil && r.presence != state.Present && removal.Condition == "":
		removal.Condition = fmt.Sprintf("%s, which was not found, has pruning enabled", r)
	}
	removal.Why += fmt.Sprintf(", so %s deletes it.", r.tool.Name)
	return removal
}

// withRelease is the removal of an object whose whole release goes. The release may be nil.
func (p *Plan) withRelease(object Object, r *release) *Removal {
	if r == nil || r.tool.Kind == nil || r.tool.FromUninstall.keeps(&object.Meta) {
		return nil
	}
	if r.presence == state.Unknown && p.namesDeployers {
		p.demand(r.ref) // The change may delete it.
	}
	if r.presence != state.Present {
		return nil
	}
	name := Name(object.Ref())
	removal := p.reinstalled(r).then(object, "%s is in that release, so it is deleted.", name)
	if r.settings.Cascades != "" {
		cascade := p.Fate(r.deployer).then(object, "%s deletes %s with %s, %s.", r.tool.Name, name, r, r.settings.Cascades)
		removal = slices.MinFunc([]*Removal{removal, cascade}, byDoubt)
	}
	if removal != nil {
		removal.OptOut = r.tool.FromUninstall
		removal.Recreated = len(p.change.Proposed.Named(object.Ref())) > 0
	}
	return removal
}

// reinstalled is the removal of a release whose Deployer stays, and now stands for another.
func (p *Plan) reinstalled(r *release) *Removal {
	successor, next := p.successor(r)
	if successor == nil {
		return nil
	}
	for _, field := range next.Identity {
		i := slices.IndexFunc(r.settings.Identity, func(old Field) bool { return old.Name == field.Name && old.Value != field.Value })
		if i >= 0 {
			why := fmt.Sprintf("The %s of %s changes from %s to %s, so %s uninstalls the old release.",
				field.Name, r, r.settings.Identity[i].Value, field.Value, r.tool.Name)
			return &Removal{Object: r.deployer, At: successor.Source(), Why: why}
		}
	}
	if next.UninstallsOnFailure && (!r.settings.UninstallsOnFailure || next.Content != r.settings.Content) {
		why := fmt.Sprintf("%s has the remediation strategy uninstall.", r)
		return &Removal{Object: r.deployer, At: successor.Source(), Why: why, Condition: "an upgrade fails"}
	}
	return nil
}
