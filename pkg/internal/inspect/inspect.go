// Package inspect gathers what is known of one pod, claim, volume, node or address.
package inspect

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var kinds = map[*state.Kind][]string{
	state.Pods.Kind: {"po"}, state.Claims.Kind: {"pvc"}, state.Volumes.Kind: {"pv"}, state.Nodes.Kind: {"no"},
}

// Parse reads KIND/NAME, KIND/NAMESPACE/NAME or an IP address.
func Parse(target, namespace string) (check.Subject, error) {
	if ip, err := netip.ParseAddr(target); err == nil {
		return check.Subject{IP: ip.Unmap().WithZone("")}, nil
	}
	word, name, _ := strings.Cut(target, "/")
	word = strings.ToLower(word)
	for kind, short := range kinds {
		if word != kind.Resource && word+"s" != kind.Resource && !slices.Contains(short, word) {
			continue
		}
		if before, after, ok := strings.Cut(name, "/"); !kind.Namespaced {
			namespace = ""
		} else if ok {
			namespace, name = before, after
		}
		if name != "" && !strings.Contains(name, "/") {
			return check.Subject{Object: kind.Named(namespace, name)}, nil
		}
	}
	return check.Subject{}, fmt.Errorf("cannot inspect %q; give pod/NAME, pvc/NAME, pv/NAME, node/NAME or an IP address", target)
}

// Inspect adds a subject's tree and timeline to a scan, and keeps only the findings that bear on it.
func Inspect(ctx context.Context, from source.Source, catalog check.Catalog, scanned *scan.Result, subject check.Subject) (*api.Inspection, error) {
	result := &api.Inspection{Report: *scanned.Report}
	result.Kind, result.Pools = api.InspectionKind, nil
	var t *tracer
	views, err := source.Resolve(ctx, from, scanned.First, func(v *state.View) {
		t = &tracer{View: v, catalog: catalog}
		result.Tree = t.root(subject)
		result.Timeline, result.EventsSince = t.timeline(subject, result.Tree)
	})
	if err != nil {
		return nil, err
	}
	gaps, tooNew := scan.SplitGaps(views[0])
	result.Gaps, result.Causes = api.Texts(gaps), gaps
	result.Complete = result.Complete && len(gaps) == 0
	result.Notices = slices.Compact(slices.Sorted(slices.Values(slices.Concat(result.Notices, tooNew))))
	related := relatedTo(subject, result.Tree)
	result.Findings = slices.DeleteFunc(slices.Clone(result.Findings), func(f check.Finding) bool { return !related(&f) })
	result.Suppressed = slices.DeleteFunc(slices.Clone(result.Suppressed), func(s api.Suppressed) bool { return !related(&s.Finding) })
	if t.missing && len(result.Tree.Branches)+len(result.Timeline)+len(result.Findings)+len(result.Gaps) == 0 {
		return nil, fmt.Errorf("there is no trace of %s; check its name, and -n", subject.Object)
	}
	return result, nil
}

// relatedTo accepts findings on the subject, and on the nodes, claims, volumes and addresses in its tree.
func relatedTo(subject check.Subject, tree check.Branch) func(*check.Finding) bool {
	objects, names := map[state.Ref]bool{}, map[string]bool{}
	walk(tree, func(b check.Branch) {
		switch {
		case b.IP.IsValid():
			names[b.IP.String()] = true
		case b.Object == nil:
		case state.Nodes.Is(*b.Object):
			names[b.Object.Name] = true
		case state.Claims.Is(*b.Object), state.Volumes.Is(*b.Object), b.Object == tree.Object, subject.IP.IsValid() && state.Pods.Is(*b.Object):
			objects[nameOnly(*b.Object)] = true
		}
	})
	return func(f *check.Finding) bool {
		return names[f.Subject] || names[f.Details["ip"]] || slices.ContainsFunc(f.Objects, func(ref state.Ref) bool { return objects[nameOnly(ref)] }) ||
			state.Pods.Is(subject.Object) && f.Details["podref"] == subject.Object.Key() ||
			state.Nodes.Is(subject.Object) && slices.Contains(f.Nodes, subject.Object.Name)
	}
}

func nameOnly(ref state.Ref) state.Ref {
	ref.UID = ""
	return ref
}

func walk(b check.Branch, visit func(check.Branch)) {
	visit(b)
	for _, child := range b.Branches {
		walk(child, visit)
	}
}
