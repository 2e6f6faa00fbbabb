// Package chart reads Helm's annotations, which Argo CD and Flux heed too.
package chart

import (
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// The annotations that Helm puts on the objects of a release.
const (
	ReleaseName      = "meta.helm.sh/release-name"
	ReleaseNamespace = "meta.helm.sh/release-namespace"
)

const (
	resourcePolicy = "helm.sh/resource-policy"
	hook           = "helm.sh/hook"
	deletePolicy   = "helm.sh/hook-delete-policy"
)

// Annotations are those that this package reads.
func Annotations() []string {
	return []string{ReleaseName, ReleaseNamespace, resourcePolicy, hook, deletePolicy}
}

// Tool returns a tool that deletes as Helm does. The caller adds how its releases are known.
func Tool(name string) *deploy.Tool {
	// A hook is no part of the release, so neither an upgrade nor an uninstall removes it.
	keep := deploy.OptOut{Annotation: resourcePolicy + "=keep", Holds: func(object *state.Meta) bool { return Kept(object) || len(Hooks(object)) > 0 }}
	// An upgrade reads it from the live object, and an uninstall from the stored manifest.
	stored := keep
	stored.MustBeDeployed = true
	return &deploy.Tool{Name: name, FromPrune: keep, FromUninstall: stored, StoresManifests: true, LeavesOut: leavesOut, Recreates: recreates}
}

// Kept reports the resource policy keep.
func Kept(object *state.Meta) bool { return slices.Contains(Words(object, resourcePolicy), "keep") }

// Hooks returns the events at which Helm creates an object.
func Hooks(object *state.Meta) []string { return Words(object, hook) }

// DeletePolicies returns when a hook is deleted.
func DeletePolicies(object *state.Meta) []string { return Words(object, deletePolicy) }

// Words splits an annotation at its commas, in lower case.
func Words(object *state.Meta, annotation string) []string {
	return strings.FieldsFunc(strings.ToLower(object.Annotations.Get(annotation)), func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
}

func leavesOut(manifest *check.Manifest) string {
	if len(Hooks(&manifest.Meta)) == 0 {
		return ""
	}
	return "becomes a hook, which removes it from the release"
}

func recreates(update deploy.Update) string {
	manifest := &update.Manifest.Meta
	hooks := Hooks(manifest)
	i := slices.IndexFunc(hooks, func(event string) bool { return strings.HasSuffix(event, "-upgrade") })
	policies := DeletePolicies(manifest)
	deletes := len(policies) == 0 || slices.Contains(policies, "before-hook-creation") || slices.Contains(policies, "hook-succeeded")
	// Helm never deletes a CRD that is a hook.
	if i < 0 || !deletes || update.Manifest.Kind == state.DefinitionType.Kind {
		return ""
	}
	return "is a " + hooks[i] + " hook"
}
