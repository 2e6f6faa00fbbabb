package flux

import (
	"path"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var kustomizations = state.Define[kustomization](kind("kustomize", "v1", "Kustomization", "kustomizations"))

const (
	pruneKey     = "kustomize.toolkit.fluxcd.io/prune"
	reconcileKey = "kustomize.toolkit.fluxcd.io/reconcile"
	applyKey     = "kustomize.toolkit.fluxcd.io/ssa"
	forceKey     = "kustomize.toolkit.fluxcd.io/force"
)

// Flux undoes what kubectl has changed.
var pruneDisabled = deploy.OptOut{Annotation: pruneKey + "=disabled", MustBeDeployed: true, Holds: func(object *state.Meta) bool {
	return says(object, pruneKey, "disabled") || isLeftAlone(object)
}}

var kustomizationTool = &deploy.Tool{
	Name: "Flux", Kind: kustomizations.Kind, FromPrune: pruneDisabled, FromUninstall: pruneDisabled, Recreates: recreates,
	ReleaseOf: func(_ *state.View, object *state.Header) (state.Ref, bool) {
		return labelledBy(kustomizations.Kind, object)
	},
}

// says looks at labels and annotations alike, in any letter case, as Flux does.
func says(object *state.Meta, key, value string) bool {
	return strings.EqualFold(object.Labels().Get(key), value) || strings.EqualFold(object.Annotations.Get(key), value)
}

func isLeftAlone(object *state.Meta) bool {
	return says(object, reconcileKey, "disabled") || says(object, applyKey, "ignore")
}

const forceOption = "force"

func recreates(update deploy.Update) string {
	manifest := &update.Manifest.Meta
	forces := slices.Contains(update.Options, forceOption) || says(manifest, forceKey, "enabled") || says(update.Before, forceKey, "enabled")
	isSkipped := isLeftAlone(manifest) || isLeftAlone(update.Before) || says(manifest, applyKey, "IfNotPresent")
	if !forces || isSkipped || update.Immutable == "" {
		return ""
	}
	return "changes its " + update.Immutable + ", and is applied with force"
}

type kustomization struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		Prune           bool      `json:"prune,omitempty"`
		Force           bool      `json:"force,omitempty"`
		Suspend         bool      `json:"suspend,omitempty"`
		DeletionPolicy  string    `json:"deletionPolicy,omitempty"`
		TargetNamespace string    `json:"targetNamespace,omitempty"`
		Path            string    `json:"path,omitempty"`
		NamePrefix      string    `json:"namePrefix,omitempty"`
		NameSuffix      string    `json:"nameSuffix,omitempty"`
		Source          reference `json:"sourceRef"`

		KubeConfig state.Digest `json:"kubeConfig,omitempty"`
		Components state.Digest `json:"components,omitempty"`
		Patches    state.Digest `json:"patches,omitempty"`
		PostBuild  struct {
			Substitute state.Digest `json:"substitute,omitempty"`
			From       []reference  `json:"substituteFrom,omitempty"`
		} `json:"postBuild,omitzero"`
	} `json:"spec"`
	Status struct {
		Inventory *inventory `json:"inventory,omitempty"`
	} `json:"status,omitzero"`
}

func (k *kustomization) Settings() deploy.Settings {
	spec := k.Spec
	source := spec.Source.from(k.Namespace)
	content := []string{
		path.Join("/", spec.Path), source.String(), spec.NamePrefix, spec.NameSuffix, string(spec.KubeConfig),
		string(spec.Components), string(spec.Patches), string(spec.PostBuild.Substitute), string(check.JSON(spec.PostBuild.From)),
	}
	settings := deploy.Settings{
		Namespace: spec.TargetNamespace, NamespaceWins: true,
		Path: path.Join("/", spec.Path), Revision: source.String(), Remote: spec.KubeConfig != "",
		Content: state.DigestOf(check.JSON(content)), Inputs: []state.Ref{source}, Inventory: k.Status.Inventory.objects(),
	}
	if !spec.Prune {
		settings.Pruning = deploy.NeverPrunes
	}
	if spec.Force {
		settings.Options = []string{forceOption}
	}
	switch policy := spec.DeletionPolicy; {
	case spec.Suspend, policy == "Orphan":
	case policy == "Delete", policy == "WaitForTermination":
		settings.Cascades = "whose deletionPolicy is " + policy
	case spec.Prune:
		settings.Cascades = "which has prune: true"
	}
	return settings
}

type inventory struct {
	Entries []struct {
		// ID is NAMESPACE_NAME_GROUP_KIND.
		ID string `json:"id"`
	} `json:"entries"`
}

// objects is nil if there is no inventory.
func (i *inventory) objects() map[state.Identity]bool {
	if i == nil {
		return nil
	}
	objects := map[state.Identity]bool{}
	for _, entry := range i.Entries {
		// A colon in a name is written as two underscores. No object that can hold data has one.
		if parts := strings.Split(entry.ID, "_"); len(parts) == 4 {
			objects[state.Identity{Namespace: parts[0], Name: parts[1], Group: parts[2], Kind: parts[3]}] = true
		}
	}
	return objects
}
