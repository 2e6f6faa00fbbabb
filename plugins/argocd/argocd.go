// Package argocd tells the gate what Argo CD deletes.
package argocd

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/chart"
)

// Plugin has no rules of its own. The volume rules ask it.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "argocd", Title: "What Argo CD deletes",
		Annotations: append(chart.Annotations(), trackingID, syncOptions, hook, hookDeletePolicy),
		Provides:    []state.Provision{deploy.Tools.Provide(applicationTool, applicationSetTool), sourceReaders},
		Reads:       check.Inputs{OnDemand: []*state.Kind{applications.Kind, applicationSets.Kind}},
	}
}

const (
	trackingID       = "argocd.argoproj.io/tracking-id"
	syncOptions      = "argocd.argoproj.io/sync-options"
	hook             = "argocd.argoproj.io/hook"
	hookDeletePolicy = "argocd.argoproj.io/hook-delete-policy"
)

// The two opt-outs do not cover each other.
var applicationTool = &deploy.Tool{
	Name: "Argo CD", Kind: applications.Kind, ReleaseOf: applicationOf, Recreates: recreates, Replaces: replaces,
	FromPrune: deploy.OptOut{Annotation: syncOptions + "=Prune=false", Holds: func(object *state.Meta) bool {
		return declines(optionsOf(object), "Prune") || object.Annotations.Has(hook)
	}},
	FromUninstall: deploy.OptOut{Annotation: syncOptions + "=Delete=false", Holds: func(object *state.Meta) bool {
		return declines(optionsOf(object), "Delete") || chart.Kept(object)
	}},
}

// optionsOf keeps the letter case, which matters to Argo CD.
func optionsOf(object *state.Meta) []string {
	return strings.Fields(strings.ReplaceAll(object.Annotations.Get(syncOptions), ",", " "))
}

// declines reports sync options that forbid an action, or leave it to a person.
func declines(options []string, action string) bool {
	return slices.Contains(options, action+"=false") || slices.Contains(options, action+"=confirm")
}

func applicationOf(v *state.View, object *state.Header) (state.Ref, bool) {
	if len(object.Owners()) > 0 || object.Kind == state.DefinitionType.Kind {
		return state.Ref{}, false
	}
	if id := object.Annotations.Get(trackingID); id != "" {
		name, tracked, _ := strings.Cut(id, ":")
		return named(v, name), isAbout(tracked, object)
	}
	// Charts set this label too, so it counts only if there may be such an Application, and that agrees.
	for _, label := range []string{"argocd.argoproj.io/instance", "app.kubernetes.io/instance"} {
		if name := object.Labels().Get(label); name != "" {
			ref := named(v, name)
			found := applications.Find(v, ref.Namespace, ref.Name)
			if found != nil && len(found.Status.Resources) > 0 {
				return ref, found.lists(object)
			}
			return ref, (found != nil || !applications.Whole(v)) && !hasLabelFromElsewhere(object)
		}
	}
	return state.Ref{}, false
}

// hasLabelFromElsewhere reports an object of Helm's, or a PVC that a StatefulSet may have passed its labels on to.
func hasLabelFromElsewhere(object *state.Header) bool {
	return object.Annotations.Has(chart.ReleaseName) || state.Claims.Is(object.Ref()) && ordinal.MatchString(object.Name)
}

var ordinal = regexp.MustCompile(`-\d+$`)

// isAbout reports that GROUP/KIND:NAMESPACE/NAME is the object itself, and not one that it was copied from.
func isAbout(tracked string, object *state.Header) bool {
	self := object.Ref().Identity()
	groupKind, key, _ := strings.Cut(tracked, ":")
	namespace, name, _ := strings.Cut(key, "/")
	// The mark of a cluster-scoped object has the Application's destination in place of a namespace.
	return groupKind == self.Group+"/"+self.Kind && name == self.Name && (namespace == self.Namespace || self.Namespace == "")
}

// named finds an Application by the name in a mark, which has a namespace only outside Argo CD's own.
// The reference has none if it is not in this cluster, as where Argo CD runs in another.
func named(v *state.View, name string) state.Ref {
	if namespace, within, qualified := strings.Cut(name, "_"); qualified {
		return applications.Named(namespace, within)
	}
	return applications.Named(namespacesByName(v)[name], name)
}

var namespacesByName = state.Derive(func(v *state.View) map[string]string {
	namespaces := map[string]string{}
	for application := range applications.Each(v) {
		if namespaces[application.Name] == "" || application.Namespace == application.Status.ControllerNamespace {
			namespaces[application.Name] = application.Namespace
		}
	}
	return namespaces
})

// syncsWith reports an option of the Application, the manifest or the live object.
func syncsWith(update deploy.Update, option string) bool {
	return slices.Contains(slices.Concat(update.Options, optionsOf(&update.Manifest.Meta), optionsOf(update.Before)), option)
}

func replaces(update deploy.Update) bool { return syncsWith(update, "Replace=true") }

func recreates(update deploy.Update) string {
	manifest := update.Manifest
	if why := runsAsAHook(update); why != "" {
		return why
	}
	if manifest.Kind == state.DefinitionType.Kind || state.Namespaces.Is(manifest.Ref()) {
		return ""
	}
	switch {
	case !syncsWith(update, "Force=true"):
		return ""
	case replaces(update):
		return "has the sync options Replace=true and Force=true"
	case update.Immutable != "":
		return "changes its " + update.Immutable + " and has the sync option Force=true"
	}
	return ""
}

func runsAsAHook(update deploy.Update) string {
	manifest := &update.Manifest.Meta
	hooks, policies := chart.Words(manifest, hook), chart.Words(manifest, hookDeletePolicy)
	if len(hooks) == 0 && update.Ours {
		// Argo CD does not tell an install from an upgrade, so it runs Helm's hooks for both at every sync.
		hooks = chart.Hooks(manifest)
	}
	policies = append(policies, chart.DeletePolicies(manifest)...)
	atEverySync := []string{"presync", "sync", "postsync", "pre-install", "post-install", "pre-upgrade", "post-upgrade"}
	runs := slices.ContainsFunc(hooks, func(event string) bool { return slices.Contains(atEverySync, event) })
	onlyIfFailed := len(policies) > 0 && !slices.ContainsFunc(policies, func(policy string) bool { return !strings.HasSuffix(policy, "failed") })
	if !runs || onlyIfFailed {
		return ""
	}
	return "is a hook that runs at every sync"
}
