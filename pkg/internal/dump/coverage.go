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
	// savedAgain means that the whole list was then saved on our advice, which makes up for a cut.
	savedAgain bool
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
func (s *objects) coverage(kind *state.Kind) state.Read {
	extent := s.extent(kind)
	fill := fillCommand(kind, extent.doubtful)
	assumed := s.options.AssumeComplete && extent.interrupted == ""
	essential := kind == state.Pods.Kind && !s.mayHaveNoPods() || kind == state.Nodes.Kind
	unseenCustom := kind.Custom() && !extent.seen
	switch {
	case extent.flaw != "":
		return state.Read{Outcome: state.Partial, Reason: extent.flaw}
	case extent.lacks != "":
		return lacking(state.Partial, fill, "%s", extent.lacks)
	case extent.cut && !extent.savedAgain:
		return lacking(state.Partial, fill, "the dump has only some of the %s", kind)
	case extent.whole, extent.namespaces[kind.Only], assumed && extent.seen, s.coversEveryNamespace(extent):
		return state.Read{Outcome: state.Complete}
	case unseenCustom && (assumed || s.notInstalled(kind)):
		return state.Read{Outcome: state.NotServed}
	case assumed && !essential:
		return state.Read{Outcome: state.Complete}
	case unseenCustom && s.definitions == nil && !extent.doubtful:
		// kubectl fails on a kind that the cluster lacks, so that has to be settled first.
		return s.askForDefinitions()
	}
	namespaces := slices.Sorted(maps.Keys(extent.namespaces))
	partial := func(format string, args ...any) state.Read {
		read := lacking(state.Partial, fill, format, args...)
		read.Namespaces = namespaces
		return read
	}
	switch {
	case extent.doubtful:
		return partial(emptyOrRefused, kind)
	case extent.interrupted != "":
		return partial("%s", extent.interrupted)
	case len(namespaces) > 4:
		return partial("the dump has %s only of %d namespaces", kind, len(namespaces))
	case len(namespaces) > 0:
		return partial("the dump has %s only of %s", kind, strings.Join(namespaces, ", "))
	case extent.seen && s.recognised(mustGather):
		return lacking(state.Unproven, fill, "some %s may be missing from a must-gather", kind)
	case extent.seen:
		return lacking(state.Unproven, "", "some %s may be missing from the dump; if it has them all, add --assume-complete", kind)
	}
	return lacking(state.NotAsked, fill, "the dump has no %s", kind)
}

// mayHaveNoPods is for the gate. To a scan, every IP would look leaked if the pods were only forgotten.
func (s *objects) mayHaveNoPods() bool {
	isSeen := func(kind state.Of[*state.Workload]) bool { return s.extent(kind.Kind).seen }
	return s.options.ForManifests && !slices.ContainsFunc(state.WorkloadKinds(), isSeen)
}

const emptyOrRefused = "the saved list of %s is empty, which also happens when kubectl is denied access"

// lacking is a read that the files cannot answer in full. The command saves what they lack.
func lacking(outcome state.Outcome, command, format string, args ...any) state.Read {
	return state.Read{Outcome: outcome, Cause: state.CauseNotInFiles, Command: command, Reason: fmt.Sprintf(format, args...)}
}

// fillCommand saves a whole kind under a name that says so; see wholeKind.
// Only the raw form tells an empty list from a refusal, but it does not page, so it is the second resort.
func fillCommand(kind *state.Kind, raw bool) string {
	what := kind.String() + " -o json"
	switch {
	case raw:
		what = "--raw " + kube.Path(kind, "", "")
	case kind.Namespaced:
		what = kind.String() + " -A -o json"
	}
	return fmt.Sprintf("kubectl get %s > safety-all-%s.json", what, kind)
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
