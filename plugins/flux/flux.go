// Package flux tells the gate what Flux deletes.
package flux

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/chart"
)

// Plugin has no rules of its own. The volume rules ask it.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "flux", Title: "What Flux deletes",
		Annotations: append(chart.Annotations(), pruneKey, reconcileKey, applyKey, forceKey),
		Provides:    []state.Provision{deploy.Tools.Provide(helmReleaseTool(), kustomizationTool), sourceReaders},
		Reads: check.Inputs{
			OnDemand: []*state.Kind{kustomizations.Kind, helmReleases.Kind, ociRepositories.Kind, gitRepositories.Kind, helmCharts.Kind},
		},
	}
}

func kind(group, version, name, resource string) state.Kind {
	return state.Kind{
		Group: group + ".toolkit.fluxcd.io", Version: version, Name: name, Resource: resource, Namespaced: true,
		Signs: &state.Signs{Words: []string{"flux"}},
	}
}

// labelledBy returns the object that one of Flux's controllers has named in its labels.
func labelledBy(kind *state.Kind, object *state.Header) (state.Ref, bool) {
	name := object.Labels().Get(kind.Group + "/name")
	return kind.Named(object.Labels().Get(kind.Group+"/namespace"), name), name != ""
}
