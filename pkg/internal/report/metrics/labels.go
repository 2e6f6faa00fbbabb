package metrics

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

const (
	// longestName is Kubernetes' limit. Only a dump or a kubelet can give a longer one.
	longestName = 253
	// shownNodes bounds the label of a finding that is on hundreds of nodes.
	shownNodes = 3
)

var shortKinds = map[string]string{state.Claims.Name: "pvc", state.Volumes.Name: "pv"}

// mainObject is the object that a finding's alert names. It is empty if the finding has none.
func mainObject(f *check.Finding) state.Ref {
	if len(f.Objects) == 0 {
		return state.Ref{}
	}
	object := f.Objects[0]
	if i := slices.IndexFunc(f.Objects, func(other state.Ref) bool { return other.Key() == f.Subject }); i >= 0 {
		object = f.Objects[i]
	}
	// Alerts are routed by namespace, which a PV lacks.
	if i := slices.IndexFunc(f.Objects, state.Claims.Is); i >= 0 && state.Volumes.Is(object) {
		return f.Objects[i]
	}
	return object
}

// objectLabel is as `inspect` takes it: pod/shop/db-0, or node/node-1. The alerts read the namespace from it,
// because a scrape without honor_labels puts the monitor's own into the label "namespace".
func objectLabel(object state.Ref) string {
	if object.Name == "" {
		return ""
	}
	kind := cmp.Or(shortKinds[object.Kind], strings.ToLower(object.Kind))
	return labelValue(kind) + "/" + state.Key(labelValue(object.Namespace), labelValue(object.Name))
}

func nodeLabel(nodes []string) string {
	var names []string
	for _, name := range nodes[:min(len(nodes), shownNodes)] {
		names = append(names, labelValue(name))
	}
	if len(nodes) > shownNodes {
		names = append(names, "...")
	}
	return strings.Join(names, ",")
}

// labelValue makes a name from the cluster short, valid UTF-8, and safe to print.
func labelValue(name string) string { return text.Safe(name[:min(len(name), longestName)]) }
