package scan

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// keepNamespace drops the findings that do not involve a namespace.
func (r *Result) keepNamespace(namespace string) {
	dropped := r.narrow(func(f *check.Finding) bool { return !r.involves(f, namespace) })
	r.Namespace = namespace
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

// hasNoPods catches a mistyped namespace, which would otherwise look healthy.
func hasNoPods(look *state.State, namespace string) bool {
	read, _ := look.Read(source.WholeList(state.Pods.Kind))
	return read.Covers(namespace) && len(look.Within(state.Pods.Kind, state.Scope{Namespace: namespace})) == 0
}
