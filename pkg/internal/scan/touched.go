package scan

import (
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// keepTouched drops the findings that a change neither brings about nor touches.
func (r *Result) keepTouched(change *check.Change) {
	named := namedBy(change)
	drained := func(node string) bool { return slices.Contains(change.Drain, node) }
	touched := func(ref state.Ref) bool {
		ref.UID = ""
		if named[ref] {
			return true
		}
		pod, listed := r.First.Find(state.Pods.Kind, ref.Namespace, ref.Name).(*state.Pod)
		if !listed || !state.Pods.Is(ref) {
			return false
		}
		return drained(pod.Spec.NodeName) || slices.ContainsFunc(workloadsOf(pod), func(w state.Ref) bool { return named[w] })
	}
	unrelated := r.narrow(func(f *check.Finding) bool {
		if f.Origin != check.FromCluster {
			return false
		}
		return !slices.ContainsFunc(f.Objects, touched) && !slices.ContainsFunc(f.Nodes, drained)
	})
	r.Unrelated = len(unrelated)
}

// namedBy returns the objects of the manifests, and the PVCs that their pods name.
func namedBy(change *check.Change) map[state.Ref]bool {
	named := map[state.Ref]bool{}
	for need := range change.Proposed.EachRead() {
		for _, object := range change.Proposed.Objects(need.Kind) {
			named[need.Kind.Ref(object)] = true
		}
	}
	for _, pod := range check.ProposedPods(&check.Pass{Settings: check.Settings{Change: change}}) {
		for _, volume := range pod.Spec.Volumes {
			if volume.Claim != nil {
				named[state.Claims.Named(pod.Namespace, volume.Claim.Name)] = true
			}
		}
	}
	return named
}

// workloadsOf returns a pod's controller, and the Deployment that its name shows to be behind that.
func workloadsOf(pod *state.Pod) []state.Ref {
	owner := pod.Controller()
	if owner == nil {
		return nil
	}
	refs := []state.Ref{{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}}
	if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels.Get("pod-template-hash")); ok && owner.Kind == state.ReplicaSets.Name {
		refs = append(refs, state.Deployments.Named(pod.Namespace, name))
	}
	return refs
}

// excuseOtherNamespaces lets a user with permissions in one namespace gate its manifests. If the pods and PVCs
// there were read, what was forbidden to the rules on the cluster as it is becomes a notice.
func (r *Result) excuseOtherNamespaces(change *check.Change) {
	pods, _ := r.First.Read(source.WholeList(state.Pods.Kind))
	claims, _ := r.First.Read(source.WholeList(state.Claims.Kind))
	if len(change.Drain) > 0 || pods.Outcome != state.Partial {
		return
	}
	for ref := range namedBy(change) {
		readable := pods.Covers(ref.Namespace) && claims.Covers(ref.Namespace)
		if !readable && !state.Namespaces.Is(ref) {
			return
		}
	}
	r.Complete = true
	for i, coverage := range r.Coverage {
		switch {
		case coverage.Status != check.Incomplete:
		case onlyForbidden(coverage.Causes) && r.rules[coverage.Rule].Judges(check.FromCluster):
			r.Coverage[i] = api.Coverage{Rule: coverage.Rule, Status: check.Skipped, Reason: coverage.Reason, Gaps: []string{}}
		default:
			r.Complete = false
		}
	}
	r.Notices = slices.Insert(r.Notices, 0, "only namespace "+strings.Join(pods.Namespaces, ", ")+" could be read, and no nodes or volumes")
}

func onlyForbidden(gaps []state.Gap) bool {
	return !slices.ContainsFunc(gaps, func(gap state.Gap) bool { return gap.Cause != state.CauseForbidden })
}
