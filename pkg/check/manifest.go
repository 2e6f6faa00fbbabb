package check

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Manifests are the objects of some files.
type Manifests struct {
	// State holds the records of the kinds that rules read.
	*state.State
	// All has every object, of whatever kind, in the order of the files.
	All []*Manifest
	// Failures are the parts that could not be rendered, so that their objects are missing.
	Failures []RenderFailure

	byName map[state.Identity][]*Manifest
}

// Manifest is one object in a file.
type Manifest struct {
	state.Header
	// Record is nil for a kind that no rule reads.
	Record state.Object
	// Digest is equal for objects with equal content.
	Digest string
	// Unit is the kustomization or chart that it was rendered from, as a path that is the same in the base. It is empty for a plain file.
	Unit string
	// Deployer is the Application, Kustomization or HelmRelease among the manifests that deploys it. It is zero if none is known to.
	Deployer state.Ref
	// Rendered marks such a deployer if all that it deploys is among the manifests.
	Rendered bool
	// NamespaceAssumed means that neither the manifest nor the user has named its namespace.
	NamespaceAssumed bool
	// ReleaseAssumed marks an object of a chart that was rendered under a release name which nobody gave.
	ReleaseAssumed bool
	// OddlyNamed marks one from a folder, in a file with an extension that deploy tools pass over.
	OddlyNamed bool
	// AsksForStorage marks a custom resource with fields such as a storage class, whose operator may make PVCs.
	AsksForStorage bool
}

// RenderFailure is a kustomization or chart that could not be rendered.
type RenderFailure struct {
	// Unit is what its objects would have as theirs.
	Unit string
	// Reason names the cause and the next step.
	Reason string
	// Unchanged means that the base has the same files for it, so that it is no part of the change.
	Unchanged bool
}

// NewManifests indexes objects.
func NewManifests(records *state.State, all []*Manifest) *Manifests {
	m := &Manifests{State: records, All: all, byName: map[state.Identity][]*Manifest{}}
	for _, manifest := range all {
		name := anyNamespace(manifest.Ref())
		m.byName[name] = append(m.byName[name], manifest)
	}
	return m
}

// Without returns the set less some manifests. It may be nil.
func (m *Manifests) Without(dropped map[*Manifest]bool) *Manifests {
	if m == nil {
		return nil
	}
	records := map[state.Object]state.Object{}
	for manifest := range dropped {
		records[manifest.Record] = nil
	}
	fewer := NewManifests(m.Replacing(records), slices.DeleteFunc(slices.Clone(m.All), func(manifest *Manifest) bool { return dropped[manifest] }))
	fewer.Failures = m.Failures
	return fewer
}

// Replacing returns the records with others in place of some. Nil leaves one out.
func (m *Manifests) Replacing(replacements map[state.Object]state.Object) *state.State {
	result := state.New(0)
	for need, read := range m.EachRead() {
		answer := state.Answer{Need: need, Read: read}
		for _, record := range m.Objects(need.Kind) {
			if replacement, isReplaced := replacements[record]; !isReplaced {
				answer.Objects = append(answer.Objects, record)
			} else if replacement != nil {
				answer.Objects = append(answer.Objects, replacement)
			}
		}
		result.Apply(answer)
	}
	return result
}

// NoManifests returns an empty set.
func NoManifests() *Manifests { return NewManifests(state.New(0), nil) }

// Named returns the manifests of one object, at any API version. A repository has one for each environment. The set may be nil.
func (m *Manifests) Named(ref state.Ref) []*Manifest {
	if m == nil {
		return nil
	}
	// A manifest of an unknown kind gets a namespace, although the kind may have none.
	return slices.DeleteFunc(slices.Clone(m.byName[anyNamespace(ref)]), func(manifest *Manifest) bool {
		return ref.Namespace != "" && manifest.Namespace != ref.Namespace
	})
}

func anyNamespace(ref state.Ref) state.Identity {
	ref.Namespace = ""
	return ref.Identity()
}
