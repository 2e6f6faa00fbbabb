package forecast

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Workload is what makes pods, or is one, as it would be once the manifests are applied.
type Workload struct {
	// Ref has no UID.
	Ref state.Ref
	// Pod is like those that it makes. Its Source is the manifest, if one brings the workload about or scales it.
	Pod *state.Pod
	// spec is nil for a pod.
	spec *state.Workload
	ties []tie
}

func newWorkload(ref state.Ref, pod *state.Pod, spec *state.Workload) Workload {
	return Workload{Ref: ref, Pod: pod, spec: spec, ties: tiesOf(pod)}
}

// WorkloadInputs is what Workloads, Neighbours and their results may read.
func WorkloadInputs() check.Inputs {
	return deploy.Inputs().With(check.Inputs{OnDemand: []*state.Kind{state.Autoscalers.Kind}})
}

// Workloads returns those of the manifests, and the live ones that an autoscaler in the manifests is for.
// Callers share the result, and must not change it.
func Workloads(p *check.Pass) []Workload {
	if p.Change == nil {
		return nil
	}
	return proposedWorkloads(p.View, fmt.Sprintf("%p", p.Change), func(v *state.View) []Workload {
		change := *p.Change
		change.Proposed = check.NewManifests(asApplied(on(p, v)), nil)
		applied := on(p, v)
		applied.Change = &change
		return workloadsOf(applied)
	})
}

var proposedWorkloads = byKey[[]Workload]()

func workloadsOf(p *check.Pass) []Workload {
	var all []Workload
	for _, pod := range check.Proposed(p, state.Pods) {
		all = append(all, newWorkload(state.Pods.Ref(pod), pod, nil))
	}
	for ref, spec := range check.ProposedWorkloads(p) {
		if spec.Template() == nil {
			if live := liveWorkload(p, ref); live != nil {
				spec = Merged(spec, live)
			}
		}
		if pod := spec.Pod(); pod != nil {
			all = append(all, newWorkload(ref, pod, spec))
		}
	}
	for _, autoscaler := range check.Proposed(p, state.Autoscalers) {
		if slices.ContainsFunc(all, func(w Workload) bool { return autoscaler.Scales(w.Ref) }) {
			continue
		}
		target := autoscaler.Spec.Target
		ref := state.Ref{APIVersion: "apps/v1", Kind: target.Kind, Namespace: autoscaler.Namespace, Name: target.Name}
		if live := liveWorkload(p, ref); live != nil && live.Template() != nil && autoscaler.Scales(ref) {
			pod := live.Pod()
			pod.Unshare().Source = autoscaler.Source()
			all = append(all, newWorkload(ref, pod, live))
		}
	}
	return all
}

func liveWorkload(p *check.Pass, ref state.Ref) *state.Workload {
	var live *state.Workload
	for _, kind := range state.WorkloadKinds() {
		if kind.Is(ref) && !p.Offline() {
			live, _ = kind.Get(p.View, ref.Namespace, ref.Name)
		}
	}
	return live
}

// Neighbours returns what runs in a namespace, or is due to, and is neither replaced by one of the given workloads nor removed.
// A workload comes once for each of its pods.
func Neighbours(p *check.Pass, plan *deploy.Plan, namespace string, replaced []Workload) []Workload {
	if p.Offline() {
		return nil
	}
	var all []Workload
	pods, _ := state.Pods.Select(p.View, state.Scope{Namespace: namespace})
	for _, pod := range pods {
		if len(pod.Spec.Volumes) == 0 || pod.Finished() || pod.Terminating() {
			continue
		}
		if ref, presence := p.TopOwner(pod); presence != state.Unknown {
			ref.UID = ""
			all = append(all, newWorkload(ref, pod, nil))
		}
	}
	schedules, _ := state.CronJobs.Select(p.View, state.Scope{Namespace: namespace})
	for _, schedule := range schedules {
		if pod := schedule.Pod(); pod != nil && !schedule.Spec.Suspend {
			all = append(all, newWorkload(state.CronJobs.Named(namespace, schedule.Name), pod, schedule))
		}
	}
	isReplaced := map[state.Identity]bool{}
	for _, w := range replaced {
		isReplaced[w.Ref.Identity()] = true
	}
	return slices.DeleteFunc(all, func(live Workload) bool { return isReplaced[live.Ref.Identity()] || plan.Removes(live.Ref) })
}

// Volumes returns those that all its pods have in common, without the ones that a claim template replaces.
func (w Workload) Volumes() []*state.PodVolume {
	var volumes []*state.PodVolume
	for i := range w.Pod.Spec.Volumes {
		if volume := &w.Pod.Spec.Volumes[i]; volume.Ephemeral == nil && !w.hasClaimTemplate(volume.Name) {
			volumes = append(volumes, volume)
		}
	}
	return volumes
}

// HasMemberWith reports a PVC that a StatefulSet makes for one of the replicas that it would have.
func (w Workload) HasMemberWith(p *check.Pass, claim *state.Claim) bool {
	if w.spec == nil || w.Ref.Namespace != claim.Namespace {
		return false
	}
	ordinal, isMembers := w.spec.MemberWith(claim.Name)
	first := w.spec.Spec.Ordinals.First()
	return isMembers && ordinal >= first && ordinal < first+int(w.replicas(p))
}

func (w Workload) hasClaimTemplate(name string) bool {
	if w.spec != nil {
		for _, template := range w.spec.Spec.ClaimTemplates {
			if template.Meta.Name == name {
				return true
			}
		}
	}
	return false
}

// StatefulSet returns it as the manifests leave it, or nil if the workload is none.
func (w Workload) StatefulSet(p *check.Pass) *state.Workload {
	if !state.StatefulSets.Is(w.Ref) {
		return nil
	}
	return Merged(w.spec, liveWorkload(p, w.Ref))
}

// Node returns the one node that its pods can be on, or "".
func (w Workload) Node() string {
	spec := &w.Pod.Spec
	node := cmp.Or(spec.NodeName, spec.NodeSelector.Get(corev1.LabelHostname))
	if affinity := spec.Affinity; affinity != nil && affinity.Node != nil {
		node = cmp.Or(node, state.OnlyNode(affinity.Node.Required))
	}
	return node
}
