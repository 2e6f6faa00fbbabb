package forecast

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// overlapWriters foresees a replacement that writes to a volume before the old pod has stopped.
func (f *future) overlapWriters(r *Replacement) {
	if !r.Overlaps {
		return
	}
	pod := r.Of
	collides := func(volume, where string, others ...state.Ref) {
		f.foresee(api.SecondWriter, pod, fmt.Sprintf("the replacement of pod %s would start before it has stopped, and both would write to its volume %s %s", pod.Key(), volume, where), others...)
	}
	for _, use := range f.usesOf(pod) {
		switch {
		case !use.Writes(), use.Volume.Ephemeral != nil, f.takesManyWriters(use.Source):
		case use.Claim != nil && slices.Contains(use.Claim.Spec.AccessModes, string(corev1.ReadWriteOncePod)):
		case r.mayStay() && !f.sharedOnItsNode(pod, use.Volume):
			collides(use.Volume.Name, "on node "+pod.Spec.NodeName, volumeOf(use)...)
		case r.mayMove() && !use.Source.Roams() && !use.Source.Restraint(f.View).Holds():
			collides(use.Volume.Name, "from two nodes, because nothing keeps it to one", volumeOf(use)...)
		}
	}
	for _, volume := range hostData(pod) {
		if r.mayStay() && !f.sharedOnItsNode(pod, volume) {
			collides(volume.Name, "on node "+pod.Spec.NodeName)
		}
	}
}

func (r *Replacement) mayStay() bool { return slices.Contains(r.Nodes, r.Of.Spec.NodeName) }

func (r *Replacement) mayMove() bool {
	return slices.ContainsFunc(r.Nodes, func(node string) bool { return node != r.Of.Spec.NodeName })
}

func (f *future) usesOf(pod *state.Pod) []disk.Use {
	if len(pod.Spec.Volumes) == 0 {
		return nil // Which spares listing every volume and claim.
	}
	return disk.All(f.View).UsesOf(f.View, pod)
}

func volumeOf(use disk.Use) []state.Ref {
	if use.Source.Volume == nil {
		return nil
	}
	return []state.Ref{state.Volumes.Ref(use.Source.Volume)}
}

// takesManyWriters believes ReadWriteMany, except of a filesystem that only one kernel can mount.
func (f *future) takesManyWriters(source *disk.Source) bool {
	return source.ManyWriters() && (source.Class(f.View) != disk.Block || !source.LocalFilesystem())
}

// sharedOnItsNode reports that replicas write to the volume side by side already, so that one more is nothing new.
func (f *future) sharedOnItsNode(pod *state.Pod, volume *state.PodVolume) bool {
	return slices.ContainsFunc(f.survivingSiblings(pod), func(sibling *state.Pod) bool {
		return sibling.Spec.NodeName == pod.Spec.NodeName && sibling.Running() && hasWritten(sibling, volume.Name)
	})
}

// bind foresees who starts once a claim is Bound, and whom they meet on its disk.
func (f *future) bind(binding Binding) {
	disks := disk.All(f.View)
	source := disks.Volume(binding.Volume)
	if source == nil || f.takesManyWriters(source) {
		return
	}
	users := disk.Users(f.View, disks.DiskOf(source))
	waiting := slices.DeleteFunc(f.podsIn(binding.Claim.Namespace), func(pod *state.Pod) bool {
		return !namesClaim(pod, binding.Claim.Name) || pod.Running() || pod.Finished() || pod.Terminating()
	})
	foresee := func(kind api.ConsequenceKind, format string, args ...any) {
		f.Consequences = append(f.Consequences, api.Consequence{
			Kind: kind, Objects: []state.Ref{state.Volumes.Ref(source.Volume), binding.Claim}, Summary: fmt.Sprintf(format, args...),
		})
	}
	for _, user := range users {
		other := "node " + user.Node
		if user.Pod != nil {
			other = "pod " + user.Pod.Key()
		}
		if i := slices.IndexFunc(waiting, func(pod *state.Pod) bool { return user.Writes() || f.writesTo(pod, source) }); i >= 0 {
			foresee(api.SecondWriter, "pod %s would start on volume %s, whose disk %s is using", waiting[i].Key(), binding.Volume, other)
			return
		}
		if user.Source != source {
			foresee(api.UnknownConsequence, "%s is using the disk of volume %s, so the first pod that uses claim %s would be a second writer", other, binding.Volume, binding.Claim.Key())
			return
		}
	}
}

func (f *future) writesTo(pod *state.Pod, source *disk.Source) bool {
	return slices.ContainsFunc(f.usesOf(pod), func(use disk.Use) bool { return use.Source == source && use.Writes() })
}
