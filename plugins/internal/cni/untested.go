package cni

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// OnlyProbeCanTell has the report say for how many pods of a mesh no scan can see the redirect.
func OnlyProbeCanTell(mesh string, untested func(*state.View) int) state.Provision {
	return check.Systems.Provide(func(v *state.View) []check.System {
		count := untested(v)
		if count == 0 {
			return nil
		}
		return []check.System{{
			Area: check.Network, Name: mesh,
			Unchecked: "The " + mesh + " redirect of " + text.Count(count, "pod") + " was not checked.",
			Remedy:    "To check it, run `kubectl safety probe POD` or `kubectl safety collect NODE`.",
		}}
	})
}
