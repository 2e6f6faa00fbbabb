// Package helm tells the gate what Helm deletes.
package helm

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/chart"
)

// Plugin has no rules of its own. The volume rules ask it.
func Plugin() check.Plugin {
	tool := chart.Tool("Helm")
	tool.ReleaseOf, tool.ReleaseFor, tool.TakesUninstall = releaseOf, releaseFor, true
	return check.Plugin{
		Name: "helm", Title: "What Helm deletes",
		Annotations: chart.Annotations(), Provides: []state.Provision{deploy.Tools.Provide(tool)},
	}
}

func release(namespace, name string) state.Ref {
	return state.Ref{Kind: "Helm release", Namespace: namespace, Name: name}
}

func releaseOf(_ *state.View, object *state.Header) (state.Ref, bool) {
	name := object.Annotations.Get(chart.ReleaseName)
	return release(object.Annotations.Get(chart.ReleaseNamespace), name), name != ""
}

// releaseFor goes by the labels that `helm create` gives a chart.
func releaseFor(manifest *check.Manifest) (state.Ref, bool) {
	name := manifest.Labels().Get("app.kubernetes.io/instance")
	return release(manifest.Namespace, name), name != "" && manifest.Labels().Get("app.kubernetes.io/managed-by") == "Helm"
}
