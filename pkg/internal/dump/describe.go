package dump

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/render"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// storageField matches the fields by which operators are commonly asked for PVCs.
var storageField = regexp.MustCompile(`(?i)"(\w*volumeClaim(Template|Spec)s?|storageClass(Name)?|storage|storageSpec|persistence|persistentVolume)"\s*:\s*[{\["]`)

// describe returns what holds for a manifest of any kind. The kind is nil if no rule reads it.
func (m *manifests) describe(object render.Object, kind *state.Kind) (*check.Manifest, error) {
	var named struct {
		Meta state.Meta `json:"metadata"`
	}
	if err := object.Decode(&named); err != nil {
		return nil, err
	}
	manifest := &check.Manifest{
		Header: state.Header{Meta: named.Meta, APIVersion: object.APIVersion, Kind: object.Kind},
		Digest: string(state.DigestOf(object.JSON)),
		Unit:   object.Unit, Deployer: object.Deployer, Rendered: object.Rendered, OddlyNamed: object.OddlyNamed,
		// That is the name which `helm template` makes up.
		ReleaseAssumed: object.ReleaseAssumed || strings.HasPrefix(named.Meta.Name, "release-name"),
	}
	m.Schema.Prune(manifest)
	asCreated(manifest)
	manifest.Unshare().Source = new(object.At)
	switch kind {
	case nil:
		manifest.AsksForStorage = object.Kind != definitionKind && storageField.Match(object.JSON)
	case state.StatefulSets.Kind, state.Deployments.Kind:
		manifest.Applied = state.SpecFields(object.JSON)
	}
	if kind != nil && !kind.Namespaced || object.Kind == definitionKind {
		manifest.Namespace = ""
	} else {
		manifest.Namespace = cmp.Or(manifest.Namespace, object.Namespace)
		manifest.NamespaceAssumed = (manifest.Namespace == "" || object.NamespaceFromFlag) && !m.NamespaceChosen
		manifest.Namespace = cmp.Or(manifest.Namespace, m.Namespace)
	}
	return manifest, nil
}
