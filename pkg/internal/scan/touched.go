package scan

import (
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// keepTouched drops the findings that a change neither brings about nor touches.
func (r *Result) keepTouched(change *check.Change) {
	reach := reachOf(change)
	touched := func(ref state.Ref) bool {
		ref.UID = ""
		pod, listed := r.First.Find(state.Pods.Kind, ref.Namespace, ref.Name).(*state.Pod)
		return reach.named[ref] || listed && state.Pods.Is(ref) && reach.touches(pod)
	}
	unrelated := r.narrow(func(f *check.Finding) bool {
		if f.Origin != check.FromCluster {
			return false
		}
		return !slices.ContainsFunc(f.Objects, touched) && !slices.ContainsFunc(f.Nodes, reach.drains)
	})
	r.Unrelated = len(unrelated)
}

// reach is what a change touches.
type reach struct {
	named   map[state.Ref]bool
	drained []string
}

func reachOf(change *check.Change) reach { return reach{named: namedBy(change), drained: change.Drain} }

func (c reach) drains(name string) bool { return slices.Contains(c.drained, name) }

func (c reach) touches(pod *state.Pod) bool {
	isNamed := func(ref state.Ref) bool { return c.named[ref] }
	return c.drains(pod.Spec.NodeName) || isNamed(state.Pods.Named(pod.Namespace, pod.Name)) || slices.ContainsFunc(workloadsOf(pod), isNamed)
}

// nodesThatMatter returns the nodes whose hidden pods could clash with what a change touches. If it touches
// a stateful pod or a PVC that exists, then any node could run an earlier copy or a second writer, and all is true.
func (c reach) nodesThatMatter(look *state.State) (names map[string]bool, all bool) {
	names = map[string]bool{}
	for _, name := range c.drained {
		names[name] = true
	}
	for pod := range state.Pods.Each(look.View()) {
		if c.touches(pod) {
			names[pod.Spec.NodeName] = true
			all = all || node.Stateful(pod)
		}
	}
	for ref := range c.named {
		all = all || state.Claims.Is(ref) && look.Find(state.Claims.Kind, ref.Namespace, ref.Name) != nil
	}
	return names, all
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
