package forecast

import (
	"bytes"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// update is what one manifest does to a live workload. Of several manifests of one name, each is followed.
type update struct {
	kind                 state.Of[*state.Workload]
	manifest, live, next *state.Workload
}

// retire removes the pods that controllers would delete once the manifests are applied.
func (s *simulation) retire() {
	if s.change.Apply == nil {
		return
	}
	for _, kind := range []state.Of[*state.Workload]{state.StatefulSets, state.Deployments, state.ReplicaSets, state.DaemonSets} {
		for _, u := range s.updatesOf(kind) {
			for _, pod := range s.podsOf(u) {
				s.retirePod(u, pod)
			}
		}
	}
}

func (s *simulation) updatesOf(kind state.Of[*state.Workload]) []update {
	manifests := s.change.Apply.View()
	workloads := kind.All(manifests)
	autoscalers := map[string][]*state.Autoscaler{}
	for autoscaler := range state.Autoscalers.Each(manifests) {
		target := kind.Named(autoscaler.Namespace, autoscaler.Spec.Target.Name)
		if !autoscaler.Scales(target) {
			continue
		}
		autoscalers[target.Key()] = append(autoscalers[target.Key()], autoscaler)
		if kind.Find(manifests, target.Namespace, target.Name) == nil {
			// An empty patch stands for a workload that only its autoscaler changes.
			meta := state.Meta{Namespace: target.Namespace, Name: target.Name, Common: &state.Common{Source: autoscaler.Source()}}
			workloads = append(workloads, &state.Workload{WorkloadMeta: state.WorkloadMeta{Meta: meta}})
		}
	}
	var updates []update
	for _, manifest := range workloads {
		// This avoids the reads for a stateless workload.
		if !manifest.KeepsData() && len(s.change.Drain) == 0 {
			continue
		}
		live, presence := kind.Get(s.View, manifest.Namespace, manifest.Name)
		if presence != state.Present {
			continue
		}
		next := Merged(manifest, live)
		for _, autoscaler := range autoscalers[manifest.Key()] {
			capReplicas(next, autoscaler)
		}
		updates = append(updates, update{kind: kind, manifest: manifest, live: live, next: next})
	}
	return updates
}

// podsOf returns the pods that a workload controls, itself or through its ReplicaSets.
func (s *simulation) podsOf(u update) []*state.Pod {
	index := podOwners(s.View, u.live.Namespace)
	controllers := append([]state.UID{u.live.UID}, index.ownersOwnedBy[u.live.UID]...)
	if u.kind == state.Deployments {
		// The index ignores failed reads, but here a ReplicaSet that could not be read must leave a gap.
		state.ReplicaSets.Within(s.View, u.live.Namespace, u.live.Name)
	} else {
		controllers = controllers[:1]
	}
	var pods []*state.Pod
	for _, uid := range controllers {
		pods = append(pods, controlledBy(index, uid)...)
	}
	return pods
}

func controlledBy(index *ownerIndex[*state.Pod], uid state.UID) []*state.Pod {
	return keep(index.objectsOwnedBy[uid], func(pod *state.Pod) bool { return pod.Controller() != nil && pod.Controller().UID == uid })
}

func (s *simulation) retirePod(u update, pod *state.Pod) {
	retire := func(certainty Certainty) *removal {
		r := &removal{pod: pod, certainty: certainty, manifest: u.manifest.Source()}
		s.remove(r)
		return r
	}
	_, ordinal, _ := state.SplitOrdinal(pod.Name)
	isMember := u.kind == state.StatefulSets
	wanted := ptr.Deref(u.next.Spec.Replicas, 1)
	if isMember && !u.next.HasMember(ordinal) || wanted == 0 {
		s.releaseClaims(u.next, pod, retire(Certain))
		s.rollouts[pod.UID] = nil
		return
	}
	switch {
	case !u.mayRoll(ordinal):
	case templateDiffers(u.live.Template(), u.next.Template()):
		retire(Certain)
		if _, decided := s.rollouts[pod.UID]; !decided {
			s.rollouts[pod.UID] = u.next
		}
	default:
		retire(IfTemplateChanged)
	}
	if !isMember && wanted < ptr.Deref(u.live.Spec.Replicas, 1) {
		retire(IfChosen)
	}
	if reset := u.renumbered(); reset != nil && !reset.HasMember(ordinal) {
		s.releaseClaims(reset, pod, retire(IfRenumbered))
	}
}

// mayRoll reports that the controller replaces the pod of an ordinal if its template changes.
func (u update) mayRoll(ordinal int) bool {
	spec := u.next.Spec
	switch {
	case u.manifest.Template() == nil, u.kind == state.ReplicaSets, spec.Paused:
		return false
	case spec.UpdateStrategy.Type == string(appsv1.OnDeleteStatefulSetStrategyType):
		return false
	case u.kind == state.StatefulSets:
		return ordinal >= spec.Ordinals.First()+int(ptr.Deref(spec.UpdateStrategy.RollingUpdate.Partition, 0))
	}
	return true
}

// renumbered returns a StatefulSet whose ordinals start at 0 again, or nil.
// Applying a whole manifest without the field resets it, if the previous manifest had set it.
func (u update) renumbered() *state.Workload {
	if u.manifest.Template() == nil || u.manifest.Spec.Ordinals.Start != nil || u.live.Spec.Ordinals.First() == 0 {
		return nil
	}
	reset := *u.next
	reset.Spec.Ordinals = state.Ordinals{}
	return &reset
}

// templateDiffers compares only what the API server gives no default, and what the manifest does not omit.
func templateDiffers(live, next *state.PodTemplate) bool {
	if live == nil {
		return true
	}
	old, spec := &live.Spec, &next.Spec
	switch {
	case !slices.Equal(imagesOf(old), imagesOf(spec)):
		return true
	case slices.ContainsFunc(spec.NodeSelector.All(), func(tag state.Tag) bool { return !slices.Contains(old.NodeSelector.All(), tag) }):
		return true
	}
	return spec.Affinity != nil && !bytes.Equal(check.JSON(old.Affinity), check.JSON(spec.Affinity))
}

func imagesOf(spec *state.PodSpec) []string {
	var images []string
	for container := range spec.AllContainers() {
		images = append(images, container.Image)
	}
	return images
}

// overlapsInRollout reports a controller that does not wait until the old pod is gone.
func overlapsInRollout(pod *state.Pod, workload *state.Workload) bool {
	if pod.ControlledBy("ReplicaSet") {
		return workload.Spec.Strategy.Type != string(appsv1.RecreateDeploymentStrategyType)
	}
	return daemonSurges(workload)
}
