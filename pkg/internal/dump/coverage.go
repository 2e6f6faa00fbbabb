package dump

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// extent is what the files say about their own coverage of a kind.
type extent struct {
	// seen means that there was an object or a typed list of the kind.
	seen bool
	// whole and namespaces are what a recognised collector listed.
	whole      bool
	namespaces map[string]bool
	// cut means that a list was paged, or that the collector reported a failure.
	cut bool
	// doubtful means an empty list from `kubectl get`, which prints just that when it is forbidden.
	doubtful bool
	// interrupted says which command failed before it had saved the kind. Then --assume-complete is not believed.
	interrupted string
	// flaw is why some objects that the files have could not be used. lacks is a sign that the files do not have them all.
	flaw, lacks string
}

func (e *extent) covers(namespace string) bool { return e.whole || e.namespaces[namespace] }

func (l *loader) extent(kind *state.Kind) *extent {
	if l.extents[kind] == nil {
		l.extents[kind] = &extent{namespaces: map[string]bool{}}
	}
	return l.extents[kind]
}

// coverage says whether an absence from the files means anything.
func (l *loader) coverage(kind *state.Kind) state.Read {
	extent := l.extent(kind)
	fill := fillCommand(kind)
	lacking := func(outcome state.Outcome, command, format string, args ...any) state.Read {
		return state.Read{Outcome: outcome, Cause: state.CauseNotInFiles, Command: command, Reason: fmt.Sprintf(format, args...)}
	}
	essential := kind == state.Pods.Kind || kind == state.Nodes.Kind
	switch {
	case extent.flaw != "":
		return state.Read{Outcome: state.Partial, Reason: extent.flaw}
	case extent.lacks != "":
		return lacking(state.Partial, fill, "%s", extent.lacks)
	case extent.cut:
		return lacking(state.Partial, fill, "the dump has only some of the %s", kind)
	case extent.whole, extent.namespaces[kind.Only], l.coversEveryNamespace(extent):
		return state.Read{Outcome: state.Complete}
	case extent.interrupted != "":
		return lacking(state.Partial, fill, "%s", extent.interrupted)
	case l.options.AssumeComplete && extent.seen:
		return state.Read{Outcome: state.Complete}
	case !extent.seen && kind.Custom() && (l.options.AssumeComplete || l.definitions != nil && !l.definitions[kind.String()]):
		return state.Read{Outcome: state.NotServed}
	case l.options.AssumeComplete && !essential:
		return state.Read{Outcome: state.Complete}
	}
	namespaces := slices.Sorted(maps.Keys(extent.namespaces))
	switch {
	case extent.doubtful:
		raw := fmt.Sprintf("kubectl get --raw %s > safety-all-%s.json", kube.Path(kind, "", ""), kind)
		read := lacking(state.Partial, raw, "the saved list of %s is empty, as it also is when kubectl was refused", kind)
		read.Namespaces = namespaces
		return read
	case len(namespaces) > 0:
		which := strings.Join(namespaces, ", ")
		if len(namespaces) > 4 {
			which = fmt.Sprintf("%d namespaces", len(namespaces))
		}
		read := lacking(state.Partial, fill, "the dump has %s only of %s", kind, which)
		read.Namespaces = namespaces
		return read
	case extent.seen && l.recognised(mustGather):
		return lacking(state.Unproven, fill, "a must-gather may lack some %s", kind)
	case extent.seen:
		return lacking(state.Unproven, "", "the dump may lack some %s; if it has them all, add --assume-complete", kind)
	}
	return lacking(state.NotAsked, fill, "the dump has no %s", kind)
}

// fillCommand saves a whole kind under a name that says so; see wholeKind.
func fillCommand(kind *state.Kind) string {
	scope := ""
	if kind.Namespaced {
		scope = " -A"
	}
	return fmt.Sprintf("kubectl get %s%s -o json > safety-all-%s.json", kind, scope, kind)
}

func (l *loader) coversEveryNamespace(extent *extent) bool {
	if !l.extent(state.Namespaces.Kind).whole || len(extent.namespaces) == 0 {
		return false
	}
	for name := range l.objects[state.Namespaces.Kind] {
		if !extent.namespaces[name] {
			return false
		}
	}
	return true
}
