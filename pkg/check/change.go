package check

import (
	"iter"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Change is what preflight is asked to judge.
type Change struct {
	// Proposed holds the objects of the manifests.
	Proposed *state.State
	// Drain lists the nodes about to be drained.
	Drain []string
	// Offline means that there is no cluster to compare with.
	Offline bool
	// Source is the cluster that volumes are being moved from, if one was named.
	Source *state.State
}

// SourceKinds are the kinds that Change.Source holds.
func SourceKinds() []*state.Kind {
	return []*state.Kind{state.Volumes.Kind, state.Claims.Kind, state.Attachments.Kind, state.Pods.Kind, state.Nodes.Kind}
}

// Proposed returns the manifests' objects of one kind.
func Proposed[T state.Object](p *Pass, kind state.Of[T]) []T {
	if p.Change == nil {
		return nil
	}
	return kind.All(p.Change.Proposed.View())
}

// ProposedPods yields each pod of the manifests, and a pod like those of each
// workload's template, with the object that it comes from.
func ProposedPods(p *Pass) iter.Seq2[state.Ref, *state.Pod] {
	return func(yield func(state.Ref, *state.Pod) bool) {
		for _, pod := range Proposed(p, state.Pods) {
			if !yield(state.Pods.Ref(pod), pod) {
				return
			}
		}
		for ref, workload := range ProposedWorkloads(p) {
			if pod := workload.Pod(); pod != nil && !yield(ref, pod) {
				return
			}
		}
	}
}

// ProposedWorkloads yields each workload of the manifests. A custom resource is yielded once for each of its pod templates.
func ProposedWorkloads(p *Pass) iter.Seq2[state.Ref, *state.Workload] {
	return func(yield func(state.Ref, *state.Workload) bool) {
		for _, kind := range state.WorkloadKinds() {
			for _, workload := range Proposed(p, kind) {
				if !yield(kind.Ref(workload), workload) {
					return
				}
			}
		}
		for _, custom := range Proposed(p, state.CustomWorkloads) {
			if !yield(custom.Object, &custom.Workload) {
				return
			}
		}
	}
}

// Offline reports that there are only manifests, and no cluster to read.
func (s Settings) Offline() bool { return s.Change != nil && s.Change.Offline }

// Draining returns the nodes that are about to be drained.
func (s Settings) Draining() []string {
	if s.Change == nil {
		return nil
	}
	return s.Change.Drain
}

// Drains reports whether a drain would remove a pod.
func (s Settings) Drains(pod *state.Pod) bool {
	return slices.Contains(s.Draining(), pod.Spec.NodeName) && !pod.Mirror() && !pod.ControlledBy("DaemonSet")
}

// KeepTouched drops the findings that a change neither brings about nor touches.
func (s *Scan) KeepTouched(change *Change) {
	touched := map[state.Ref]bool{}
	for need := range change.Proposed.EachRead() {
		for _, object := range change.Proposed.Objects(need.Kind) {
			touched[need.Kind.Ref(object)] = true
		}
	}
	for _, pod := range ProposedPods(&Pass{Settings: Settings{Change: change}}) {
		for _, volume := range pod.Spec.Volumes {
			if volume.Claim != nil {
				touched[state.Claims.Named(pod.Namespace, volume.Claim.Name)] = true
			}
		}
	}
	touches := func(ref state.Ref) bool {
		ref.UID = ""
		pod, listed := s.Looks[0].Find(state.Pods.Kind, ref.Namespace, ref.Name).(*state.Pod)
		return touched[ref] || listed && state.Pods.Is(ref) &&
			(slices.Contains(change.Drain, pod.Spec.NodeName) || slices.ContainsFunc(workloadsOf(pod), func(w state.Ref) bool { return touched[w] }))
	}
	unrelated := s.Report.narrow(func(f *Finding) bool {
		return f.Origin == FromCluster && !slices.ContainsFunc(f.Objects, touches) &&
			!slices.ContainsFunc(f.Nodes, func(node string) bool { return slices.Contains(change.Drain, node) })
	})
	s.Report.Unrelated = len(unrelated)
}

// ExcuseOtherNamespaces lets a user with rights in one namespace gate its manifests. If the pods and claims
// there were read, what was forbidden to the rules on the cluster as it is becomes a notice.
func (s *Scan) ExcuseOtherNamespaces(change *Change, catalog Catalog) {
	pods, _ := s.Looks[0].Read(state.Need{Verb: state.List, Kind: state.Pods.Kind})
	claims, _ := s.Looks[0].Read(state.Need{Verb: state.List, Kind: state.Claims.Kind})
	if len(change.Drain) > 0 || pods.Outcome != state.Partial {
		return
	}
	for need := range change.Proposed.EachRead() {
		for _, object := range change.Proposed.Objects(need.Kind) {
			if namespace := object.Metadata().Namespace; need.Kind != state.Namespaces.Kind && (!pods.Covers(namespace) || !claims.Covers(namespace)) {
				return
			}
		}
	}
	r := s.Report
	r.Complete = true
	for i := range r.Coverage {
		coverage := &r.Coverage[i]
		onlyForbidden := !slices.ContainsFunc(coverage.Causes, func(gap state.Gap) bool { return gap.Cause != state.CauseForbidden })
		if coverage.Status == Incomplete && onlyForbidden && catalog.Rule(coverage.Rule).Judges(FromCluster) {
			*coverage = Coverage{Rule: coverage.Rule, Status: Skipped, Reason: coverage.Reason, Gaps: []string{}}
		}
		r.Complete = r.Complete && coverage.Status != Incomplete
	}
	r.Notices = slices.Insert(r.Notices, 0, "only namespace "+strings.Join(pods.Namespaces, ", ")+" could be read, and no nodes or volumes")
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
