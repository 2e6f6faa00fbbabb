package forecast

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// retired returns the pods that controllers would delete once the manifests are applied.
func (f *future) retired() []*state.Pod {
	if f.change.Apply == nil {
		return nil
	}
	var pods []*state.Pod
	for _, kind := range []state.Of[*state.Workload]{state.StatefulSets, state.Deployments, state.ReplicaSets, state.DaemonSets} {
		for _, proposed := range f.proposed(kind) {
			if !keepsData(proposed) {
				continue
			}
			live, presence := kind.Get(f.View, proposed.Namespace, proposed.Name)
			if presence != state.Present {
				continue
			}
			next := applied(proposed, live)
			f.capReplicas(kind.Ref(live), next)
			pods = append(pods, f.retiredBy(kind.Ref(live), live, next)...)
			pods = append(pods, f.renumberedBy(proposed, live, next)...)
		}
	}
	return pods
}

// proposed returns the manifests of a kind, and an empty patch for a workload that only its autoscaler stands for.
func (f *future) proposed(kind state.Of[*state.Workload]) []*state.Workload {
	manifests := f.change.Apply.View()
	workloads := kind.All(manifests)
	for autoscaler := range state.Autoscalers.Each(manifests) {
		if target := autoscaler.Spec.Target; target.Kind == kind.Name && kind.Find(manifests, autoscaler.Namespace, target.Name) == nil {
			name := state.Meta{Namespace: autoscaler.Namespace, Name: target.Name}
			workloads = append(workloads, &state.Workload{WorkloadMeta: state.WorkloadMeta{Meta: name}})
		}
	}
	return workloads
}

// capReplicas does what the manifests' autoscalers do at once, whatever the load.
func (f *future) capReplicas(ref state.Ref, next *state.Workload) {
	for autoscaler := range state.Autoscalers.Each(f.change.Apply.View()) {
		if most := autoscaler.Spec.MaxReplicas; autoscaler.Scales(ref) && most > 0 && most < ptr.Deref(next.Spec.Replicas, 1) {
			next.Spec.Replicas = &most
		}
	}
}

// renumberedBy returns the members that go if a StatefulSet's ordinals start at 0 again.
// Applying a whole manifest without the field resets it, if the previous manifest had set it.
func (f *future) renumberedBy(proposed, live, next *state.Workload) []*state.Pod {
	if proposed.Template() == nil || proposed.Spec.Ordinals.Start != nil || live.Spec.Ordinals.First() == 0 {
		return nil
	}
	reset := *next
	reset.Spec.Ordinals = state.Ordinals{}
	f.reset[live.UID] = append(f.reset[live.UID], &reset)
	return slices.DeleteFunc(f.podsIn(live.Namespace), func(pod *state.Pod) bool {
		ordinal, _ := ordinalOf(pod)
		return !isMember(pod, live) || wantsOrdinal(&reset, ordinal)
	})
}

func isMember(pod *state.Pod, set *state.Workload) bool {
	return pod.Controller() != nil && pod.Controller().UID == set.UID
}

// keepsData spares the reads for a stateless workload. A manifest without a template patches one that may have data.
func keepsData(workload *state.Workload) bool {
	template := workload.Template()
	return template == nil || len(workload.Spec.ClaimTemplates) > 0 ||
		slices.ContainsFunc(template.Spec.Volumes, func(volume state.PodVolume) bool { return volume.Claim != nil })
}

// retiredBy includes the pods that a rollout may replace: a template can change in fields that we do not read, such as env.
func (f *future) retiredBy(ref state.Ref, live, next *state.Workload) []*state.Pod {
	isSet := state.StatefulSets.Is(ref)
	mayRoll := next.Spec.Template != live.Spec.Template && next.Spec.UpdateStrategy.Type != string(appsv1.OnDeleteStatefulSetStrategyType)
	rolls := mayRoll && !slices.Equal(imagesOf(live), imagesOf(next))
	// Which pods a ReplicaSet gives up is not known, so it may be any.
	shrinks := ptr.Deref(next.Spec.Replicas, 1) < ptr.Deref(live.Spec.Replicas, 1)
	if isSet {
		f.applied[live.UID] = append(f.applied[live.UID], next)
	}
	var pods []*state.Pod
	for _, pod := range f.podsIn(live.Namespace) {
		its, scaledAway := false, shrinks
		if isSet {
			ordinal, _ := ordinalOf(pod)
			its, scaledAway = isMember(pod, live), !wantsOrdinal(next, ordinal)
		} else if strings.HasPrefix(pod.Name, live.Name[:min(len(live.Name), longestPrefix)]) || rolls || shrinks {
			owner, known := topOwner(f.View, pod)
			its = known && owner.UID == live.UID
		}
		if its && (mayRoll || scaledAway) {
			pods, f.certain[pod.UID] = append(pods, pod), f.certain[pod.UID] || rolls || scaledAway
		}
	}
	return pods
}

// longestPrefix is how much of its controller's name a generated name keeps.
const longestPrefix = 58

// applied is a workload as `kubectl apply` leaves it: what the manifest omits stays as it is.
func applied(proposed, live *state.Workload) *state.Workload {
	next := *proposed
	next.Spec.Replicas = cmp.Or(next.Spec.Replicas, live.Spec.Replicas)
	next.Spec.Template = cmp.Or(next.Spec.Template, live.Spec.Template)
	if len(next.Spec.ClaimTemplates) == 0 {
		next.Spec.ClaimTemplates = live.Spec.ClaimTemplates
	}
	spec, old := &next.Spec, live.Spec
	spec.ClaimRetention.WhenScaled = cmp.Or(spec.ClaimRetention.WhenScaled, old.ClaimRetention.WhenScaled)
	spec.Ordinals = cmp.Or(spec.Ordinals, old.Ordinals)
	spec.UpdateStrategy = cmp.Or(spec.UpdateStrategy, old.UpdateStrategy)
	return &next
}

func imagesOf(workload *state.Workload) []string {
	var images []string
	if template := workload.Template(); template != nil {
		for container := range template.Spec.AllContainers() {
			images = append(images, container.Image)
		}
	}
	return images
}

// topOwner returns what a person would apply to change a pod: the controller of its ReplicaSet or Job, its own, or the pod itself.
// It is not known, and the view has a gap, if that ReplicaSet or Job cannot be read.
func topOwner(v *state.View, pod *state.Pod) (ref state.Ref, known bool) {
	owner := pod.Controller()
	if owner == nil {
		return state.Pods.Ref(pod), true
	}
	if isManaged(owner) {
		switch controller, presence := v.Controller(pod); {
		case presence == state.Unknown:
			return state.Ref{}, false
		case controller != nil:
			owner = cmp.Or(controller.Controller(), owner)
		}
	}
	return state.Ref{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name, UID: owner.UID}, true
}

// isManaged reports the built-in kinds that another controller usually makes.
func isManaged(owner *state.OwnerRef) bool {
	ref := state.Ref{APIVersion: owner.APIVersion, Kind: owner.Kind}
	return state.ReplicaSets.Is(ref) || state.ReplicationControllers.Is(ref) || state.Jobs.Is(ref)
}
