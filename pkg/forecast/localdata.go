package forecast

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// loseLocalData foresees what a replacement would find empty.
func (s *simulation) loseLocalData(r *Replacement) {
	pod := r.Of
	if r.Changed {
		s.loseEmptyDirs(pod, nil)
	} else {
		s.loseEmptyDirs(pod, r.Owner)
	}
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		if claim := pod.ClaimName(volume); s.deleted[state.Key(pod.Namespace, claim)] != nil && HasWritten(pod, volume.Name) {
			summary := fmt.Sprintf("pod %s would be re-created without the data of PVC %s, which is deleted with the pod", pod.Key(), claim)
			s.foresee(api.LocalDataLost, pod, api.VolumeItem(volume.Name), summary).Expected = volume.Ephemeral != nil
		}
	}
	if !r.mayMove() {
		return
	}
	// It does not matter who wrote there: on another node the path has other content, or none.
	onItsNode := hostData(pod)
	for _, use := range s.usesOf(pod) {
		if use.Source.Roams() && use.Mounted() {
			onItsNode = append(onItsNode, use.Volume)
		}
	}
	for _, volume := range onItsNode {
		s.foresee(api.LocalDataLost, pod, api.VolumeItem(volume.Name),
			fmt.Sprintf("pod %s may be re-created on another node, without the files of its volume %q, which stay on %s", pod.Key(), volume.Name, pod.Spec.NodeName))
	}
}

// loseEmptyDirs leaves out what the pod's template lacks: the scratch space of an injected sidecar is not the application's data.
// The owner is the workload as it made the pod, or nil.
func (s *simulation) loseEmptyDirs(pod *state.Pod, owner *state.Workload) {
	var template *state.PodTemplate
	if owner != nil {
		template = owner.Template()
	}
	for _, volume := range pod.Spec.Volumes {
		isIt := func(declared state.PodVolume) bool { return declared.Name == volume.Name }
		injected := template != nil && !slices.ContainsFunc(template.Spec.Volumes, isIt)
		if volume.EmptyDir != nil && !injected && HasWritten(pod, volume.Name) {
			summary := fmt.Sprintf("pod %s would lose the data in its emptyDir %s", pod.Key(), volume.Name)
			s.foresee(api.LocalDataLost, pod, api.VolumeItem(volume.Name), summary).Expected = true
		}
	}
}

// HasWritten reports that a container which can write to a volume has run.
func HasWritten(pod *state.Pod, volume string) bool {
	writable := func(mount state.Mount) bool { return mount.Name == volume && !mount.ReadOnly }
	for container := range pod.Spec.AllContainers() {
		status := pod.ContainerStatus(container.Name)
		ran := status != nil && (status.State.Running != nil || status.State.Terminated != nil || status.Restarts > 0)
		if ran && slices.ContainsFunc(slices.Concat(container.Mounts, container.Devices.All()), writable) {
			return true
		}
	}
	return false
}
