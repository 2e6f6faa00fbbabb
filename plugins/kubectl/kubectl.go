// Package kubectl tells the gate what `kubectl apply --prune --applyset` deletes.
package kubectl

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Plugin has no rules of its own. The volume rules ask it.
func Plugin() check.Plugin {
	// kubectl has no annotation that keeps an object.
	tool := &deploy.Tool{Name: "kubectl", ReleaseOf: applySetOf}
	return check.Plugin{Name: "kubectl", Title: "What kubectl prunes", Provides: []state.Provision{deploy.Tools.Provide(tool)}}
}

func applySetOf(_ *state.View, object *state.Header) (state.Ref, bool) {
	id := object.Labels().Get("applyset.kubernetes.io/part-of")
	return state.Ref{Kind: "ApplySet", Name: id}, id != ""
}
