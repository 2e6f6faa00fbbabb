package forecast

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// overlapWriters foresees a replacement that writes to a volume while the old pod does, or a pod that stays behind.
func (s *simulation) overlapWriters(r *Replacement) {
	pod := r.Of
	early := r.Overlaps && (pod.AtWork() || s.outlastsItsReplacement(pod))
	if !early && !r.mayMove() {
		return
	}
	collides := func(volume, where string, others ...state.Ref) {
		s.foresee(api.SecondWriter, pod, api.VolumeItem(volume),
			fmt.Sprintf("the replacement of pod %s would start before the old pod has stopped, and both would write to volume %s %s", pod.Key(), volume, where), others...)
	}
	for _, use := range s.usesOf(pod) {
		switch {
		case use.Volume.Ephemeral != nil, !s.needsOneWriter(use):
		case early && r.mayStay() && !s.sharedOnItsNode(pod, use.Volume):
			collides(use.Volume.Name, "on node "+pod.Spec.NodeName, volumeOf(use)...)
		case !r.mayMove(), use.Source.Roams(), use.Source.Restraint(s.View).Holds():
		case early:
			collides(use.Volume.Name, "from two nodes, because nothing restricts the volume to one node", volumeOf(use)...)
		default:
			s.leaveWriterBehind(use)
		}
	}
	for _, volume := range hostData(pod) {
		if early && r.mayStay() && HasWritten(pod, volume.Name) && !s.sharedOnItsNode(pod, volume) {
			collides(volume.Name, "on node "+pod.Spec.NodeName)
		}
	}
}

// leaveWriterBehind foresees that two pods which share a volume on one node end up on two.
func (s *simulation) leaveWriterBehind(use disk.Use) {
	pod := use.Pod
	if use.Claim == nil || s.fenced(pod.Spec.NodeName) {
		return
	}
	for _, other := range s.PodsOn(pod.Spec.NodeName) {
		if s.surelyGoes(other.UID) || other.Namespace != pod.Namespace || !other.Live() {
			continue
		}
		if slices.ContainsFunc(usesThrough(other, use.Claim, use.Source), disk.Use.Writes) {
			s.foresee(api.SecondWriter, pod, api.VolumeItem(use.Volume.Name),
				fmt.Sprintf("the replacement of pod %s may write to its volume %s from another node, while pod %s writes to it on %s",
					pod.Key(), use.Volume.Name, other.Key(), pod.Spec.NodeName), volumeOf(use)...)
			return
		}
	}
}

func (s *simulation) usesOf(pod *state.Pod) []disk.Use {
	if len(pod.Spec.Volumes) == 0 {
		return nil // This avoids listing every PV and PVC.
	}
	return disk.All(s.View).UsesOf(s.View, pod)
}

// usesThrough returns the uses that a pod makes of a PVC, once that leads to a source.
func usesThrough(pod *state.Pod, claim *state.Claim, source *disk.Source) []disk.Use {
	var uses []disk.Use
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; pod.ClaimName(volume) == claim.Name {
			uses = append(uses, disk.Use{Pod: pod, Volume: volume, Claim: claim, Source: source})
		}
	}
	return uses
}

func volumeOf(use disk.Use) []state.Ref {
	if use.Source.Volume == nil {
		return nil
	}
	return []state.Ref{state.Volumes.Ref(use.Source.Volume)}
}

// needsOneWriter reports a use that writes, if a second writer could harm the data and the scheduler would not prevent one.
func (s *simulation) needsOneWriter(use disk.Use) bool {
	return use.Writes() && !isForOnePod(use.Claim) && !s.takesManyWriters(use.Claim, use.Source)
}

// isForOnePod reports ReadWriteOncePod. The PVC may be nil.
func isForOnePod(claim *state.Claim) bool {
	return claim != nil && slices.Contains(claim.Spec.AccessModes, string(corev1.ReadWriteOncePod))
}

// takesManyWriters checks the PVC first, which may be nil. The PVC says what the application expects, and a PV only what the
// storage can do. ReadWriteMany does not count for a filesystem that only one kernel can mount.
func (s *simulation) takesManyWriters(claim *state.Claim, source *disk.Source) bool {
	if claim != nil && !slices.Contains(claim.Spec.AccessModes, string(corev1.ReadWriteMany)) {
		return false
	}
	return source.ManyWriters() && (source.Class(s.View) != disk.Block || !source.LocalFilesystem())
}

// sharedOnItsNode reports that several replicas on the node already write to the volume, so that one more adds no new risk.
func (s *simulation) sharedOnItsNode(pod *state.Pod, volume *state.PodVolume) bool {
	return slices.ContainsFunc(s.survivingSiblings(pod), func(sibling *state.Pod) bool {
		return sibling.Spec.NodeName == pod.Spec.NodeName && sibling.Running() && HasWritten(sibling, volume.Name)
	})
}
