package forecast

import (
	"fmt"
	"path"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// loseLocalData foresees what a replacement would find empty.
func (f *future) loseLocalData(r *Replacement) {
	pod := r.Of
	lost := func(format string, args ...any) *api.Consequence {
		return f.foresee(api.LocalDataLost, pod, fmt.Sprintf(format, args...))
	}
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		switch claim := pod.ClaimName(volume); {
		case !hasWritten(pod, volume.Name):
		case volume.EmptyDir != nil && r.inTemplate(volume):
			lost("pod %s would lose what is in its emptyDir %s", pod.Key(), volume.Name).Expected = true
		case claim != "" && f.deletedClaim(pod.Namespace, claim) != nil:
			lost("pod %s would come back without the data of claim %s, which is deleted with it", pod.Key(), claim).Expected = volume.Ephemeral != nil
		}
	}
	if !r.mayMove() {
		return
	}
	onItsNode := hostData(pod)
	for _, use := range f.usesOf(pod) {
		if use.Source.Roams() && use.Mounted() {
			onItsNode = append(onItsNode, use.Volume)
		}
	}
	for _, volume := range onItsNode {
		lost("pod %s may come back on another node, without what is in its volume %s on %s", pod.Key(), volume.Name, pod.Spec.NodeName)
	}
}

// inTemplate leaves out the scratch space of an injected sidecar, which is not the application's data.
func (r *Replacement) inTemplate(volume *state.PodVolume) bool {
	if r.Owner == nil || r.Owner.Template() == nil || r.changed {
		return true
	}
	return slices.ContainsFunc(r.Owner.Template().Spec.Volumes, func(declared state.PodVolume) bool { return declared.Name == volume.Name })
}

// hasWritten reports that a container which can write to a volume has run.
func hasWritten(pod *state.Pod, volume string) bool {
	writable := func(mount state.Mount) bool { return mount.Name == volume && !mount.ReadOnly }
	for container := range pod.Spec.AllContainers() {
		status := pod.ContainerStatus(container.Name)
		ran := status != nil && (status.State.Running != nil || status.State.Terminated != nil || status.Restarts > 0)
		if ran && slices.ContainsFunc(slices.Concat(container.Mounts, container.Devices), writable) {
			return true
		}
	}
	return false
}

// nodesOwn matches the paths through which a pod reaches its node, and that hold no data of the pod's.
var nodesOwn = regexp.MustCompile(`^/$|^/(dev|proc|sys|run|etc|boot|lib|usr|opt/cni|var/(run|log|lib/(kubelet|docker|containerd|cni)))(/|$)`)

// hostData returns the hostPath volumes in which a pod may keep data. A DaemonSet's belong to the node.
func hostData(pod *state.Pod) []*state.PodVolume {
	var volumes []*state.PodVolume
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		host := volume.HostPath
		if host == nil || pod.ControlledBy("DaemonSet") || nodesOwn.MatchString(path.Clean(host.Path)) {
			continue
		}
		if host.Type != string(corev1.HostPathSocket) && host.Type != string(corev1.HostPathCharDev) && hasWritten(pod, volume.Name) {
			volumes = append(volumes, volume)
		}
	}
	return volumes
}
