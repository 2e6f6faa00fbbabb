package scan

import (
	"cmp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// These say what a check has looked at.

func uninspected(s *state.State) []string {
	var nodes []string
	for need, read := range s.EachRead() {
		if need.Verb == state.RunningPods && (read.Outcome == state.Failed || read.MachineUp()) {
			nodes = append(nodes, need.Name)
		}
	}
	slices.Sort(nodes)
	return nodes
}

func examined(s *state.State) map[string]int {
	counts := map[string]int{}
	for need, read := range s.EachRead() {
		switch {
		case need.Verb == state.List && need.Scope == state.Scope{} && len(s.Objects(need.Kind)) > 0:
			counts[countedAs(need.Kind, s.Schema)] = len(s.Objects(need.Kind))
		case need.Verb == state.RunningPods && read.Outcome == state.Complete:
			counts["kubelets"]++
		}
	}
	return counts
}

// countedAs is a kind's resource name. Where vendors share one, such as ippools, later kinds add their group.
func countedAs(kind *state.Kind, schema *state.Schema) string {
	if schema != nil {
		if i := slices.IndexFunc(schema.Kinds, func(other *state.Kind) bool { return other.Resource == kind.Resource }); i >= 0 && schema.Kinds[i] != kind {
			return kind.String()
		}
	}
	return kind.Resource
}

func systemsIn(look *state.State) []check.System {
	var seen []check.System
	for _, detect := range check.Systems.In(look.Schema) {
		seen = append(seen, detect(look.View())...)
	}
	slices.SortFunc(seen, func(a, b check.System) int {
		return cmp.Or(cmp.Compare(a.Area, b.Area), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Unchecked, b.Unchecked))
	})
	return slices.CompactFunc(seen, func(a, b check.System) bool { return a.Area == b.Area && a.Name == b.Name })
}
