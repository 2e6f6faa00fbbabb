// Package inspect gathers what is known of one pod, PVC, PV, node, workload or IP.
package inspect

import (
	"cmp"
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
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

var kinds = map[*state.Kind][]string{
	state.Pods.Kind: {"po"}, state.Claims.Kind: {"pvc"}, state.Volumes.Kind: {"pv"}, state.Nodes.Kind: {"no"},
	state.Deployments.Kind: {"deploy"}, state.StatefulSets.Kind: {"sts"}, state.DaemonSets.Kind: {"ds"}, state.ReplicaSets.Kind: {"rs"},
	state.ReplicationControllers.Kind: {"rc"}, state.Jobs.Kind: nil, state.CronJobs.Kind: {"cj"},
}

// Parse reads KIND/NAME, KIND/NAMESPACE/NAME or an IP address.
func Parse(target, namespace string) (check.Subject, error) {
	if ip, err := netip.ParseAddr(target); err == nil {
		return check.Subject{IP: ip.Unmap().WithZone("")}, nil
	}
	word, name, _ := strings.Cut(target, "/")
	word = strings.ToLower(word)
	for kind, short := range kinds {
		word := strings.TrimSuffix(word, "."+kind.Group) // As `kubectl get -o name` prints it.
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
	return check.Subject{}, fmt.Errorf("cannot inspect %q; use pod/NAME, pvc/NAME, pv/NAME, node/NAME, a workload such as deployment/NAME, or an IP address", target)
}

// Run scans, keeps only the findings that bear on a subject, and adds its tree and timeline.
func Run(ctx context.Context, runner *scan.Runner, filter scan.Filter, catalog check.Catalog, subject check.Subject) (*api.Inspection, error) {
	from := runner.Source
	runner.Settings.Inspected = subject.Object
	filter.Concerns = func(ctx context.Context, first *state.State) (func(*check.Finding) bool, error) {
		var tree check.Branch
		_, err := source.Resolve(ctx, from, first, func(v *state.View) { tree = (&tracer{View: v, catalog: catalog}).root(subject) })
		return relatedTo(subject, tree), err
	}
	scanned, err := scan.Run(ctx, runner, filter)
	if err != nil {
		return nil, err
	}
	result := &api.Inspection{Report: *scanned.Report}
	result.Kind = api.InspectionKind
	result.Pools, result.NodeRanges, result.Stuck = nil, nil, nil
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
	slices.SortStableFunc(result.Findings, func(a, b check.Finding) int {
		return cmp.Or(b.Severity.Compare(a.Severity), cmp.Compare(distance(&a, subject), distance(&b, subject)))
	})
	result.Suppressed = slices.DeleteFunc(slices.Clone(result.Suppressed), func(s api.Suppressed) bool { return !related(&s.Finding) })
	if t.missing && len(result.Tree.Branches)+len(result.Timeline)+len(result.Findings) == 0 {
		const hint = "check the name and the namespace (-n)"
		if len(result.Gaps) == 0 {
			return nil, fmt.Errorf("%s was not found; %s", subject.Object, hint)
		}
		// It may still run where nothing could be checked, so this is no error.
		result.Tree.Text += "; " + hint
	}
	return result, nil
}

// distance puts the findings that say why the subject waits before those on what is around it.
func distance(f *check.Finding, subject check.Subject) int {
	if f.Details[stuck.StageKey] != "" || slices.Contains(f.Cause.Symptoms, check.Symptom{Rule: stuck.InspectRule, Subject: subject.Object.Key()}) {
		return 0
	}
	return 1
}

// relatedTo accepts findings on the subject, on the nodes, PVCs, PVs and IPs in its tree, and on the pods that depend on it.
func relatedTo(subject check.Subject, tree check.Branch) func(*check.Finding) bool {
	objects, names, pods := map[state.Ref]bool{}, map[string]bool{}, map[string]bool{}
	// Other pods are in a pod's tree because they share its PVC, and a node's are many.
	hasOwnPods := !state.Pods.Is(subject.Object) && !state.Nodes.Is(subject.Object)
	walk(tree, func(b check.Branch) {
		switch {
		case b.IP.IsValid():
			names[b.IP.String()] = true
		case b.Object == nil:
		case state.Nodes.Is(*b.Object):
			names[b.Object.Name] = true
		case state.Claims.Is(*b.Object), state.Volumes.Is(*b.Object), b.Object == tree.Object, hasOwnPods && state.Pods.Is(*b.Object):
			objects[nameOnly(*b.Object)] = true
			pods[b.Object.Key()] = pods[b.Object.Key()] || state.Pods.Is(*b.Object)
		}
	})
	// A finding elsewhere, such as on a full IP pool, may stand for that of a pod here.
	standsForAPod := func(f *check.Finding) bool {
		return slices.ContainsFunc(f.Cause.Symptoms, func(symptom check.Symptom) bool { return pods[symptom.Subject] })
	}
	return func(f *check.Finding) bool {
		return f.Rule == stuck.InspectRule || standsForAPod(f) || names[f.Subject] || names[f.Details["ip"]] || slices.ContainsFunc(f.Objects, func(ref state.Ref) bool { return objects[nameOnly(ref)] }) ||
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
