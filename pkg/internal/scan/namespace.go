package scan

import (
	"context"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// keepNamespace drops the findings that do not involve a namespace.
func (r *Result) keepNamespace(namespace string) {
	dropped := r.narrow(func(f *check.Finding) bool { return !r.involves(f, namespace) })
	r.Namespace = namespace
	r.Stuck = slices.DeleteFunc(r.Stuck, func(pod state.Ref) bool { return pod.Namespace != namespace })
	r.Elsewhere = len(dropped)
}

// involves reports whether a finding is about an object that belongs to a namespace.
func (r *Result) involves(f *check.Finding, namespace string) bool {
	return slices.ContainsFunc(f.Objects, func(object state.Ref) bool {
		if object.Namespace != namespace {
			return false
		}
		kind := r.schema.Kind(object.APIVersion, object.Kind)
		return kind == nil || !kind.ServesAllNamespaces
	})
}

// doubtNamespace catches a mistyped -n, which would otherwise look healthy. It returns nil for a namespace that exists.
func (r *Runner) doubtNamespace(ctx context.Context, look *state.State, namespace string) (*state.Gap, error) {
	for _, kind := range r.Schema.Kinds {
		if len(look.Within(kind, state.Scope{Namespace: namespace})) > 0 {
			return nil, nil
		}
	}
	var presence state.Presence
	_, err := source.Resolve(ctx, r.Source, look, func(v *state.View) { _, presence = state.Namespaces.Get(v, "", namespace) })
	switch presence {
	case state.Present:
		return nil, err
	case state.Absent:
		return &state.Gap{Text: "namespace " + namespace + " does not exist", Remedy: "check the value of -n"}, err
	}
	return &state.Gap{Text: "it could not be verified that namespace " + namespace + " exists", Remedy: "check the value of -n"}, err
}
