package forecast

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// startWaitingWriters foresees the pods that have waited for a volume, and that all start once the change lets them have it.
func (s *simulation) startWaitingWriters() {
	for _, binding := range s.change.Bind {
		s.bind(binding)
	}
	detached := map[*disk.Source]bool{}
	for _, pod := range s.Removed {
		if !s.fenced(pod.Spec.NodeName) {
			continue
		}
		for _, use := range s.usesOf(pod) {
			if use.Claim != nil && !detached[use.Source] {
				detached[use.Source] = true
				s.detach(use)
			}
		}
	}
}

// waitingFor returns one use for each pod that has yet to start on a PVC. It is one that writes, if the pod has any.
func (s *simulation) waitingFor(claim *state.Claim, source *disk.Source) []disk.Use {
	var waiting []disk.Use
	for _, pod := range usersOf(s.View, claim.Namespace, claim.Name) {
		if pod.Running() || pod.Finished() || pod.Terminating() || s.surelyGoes(pod.UID) {
			continue
		}
		uses := usesThrough(pod, claim, source)
		waiting = append(waiting, uses[max(0, slices.IndexFunc(uses, disk.Use.Writes))])
	}
	return waiting
}

// bind forecasts which pods start once a PVC is Bound, and whether its disk then has a second writer.
func (s *simulation) bind(binding Binding) {
	disks := disk.All(s.View)
	source := disks.Volume(binding.Volume)
	claim, _ := state.Claims.Get(s.View, binding.Claim.Namespace, binding.Claim.Name)
	if source == nil || claim == nil || s.takesManyWriters(claim, source) {
		return
	}
	foresee := func(kind api.ConsequenceKind, item, format string, args ...any) {
		s.Consequences = append(s.Consequences, api.Consequence{
			Kind: kind, Objects: []state.Ref{state.Volumes.Ref(source.Volume), binding.Claim}, Item: item, Summary: fmt.Sprintf(format, args...),
		})
	}
	waiting := s.waitingFor(claim, source)
	if writers := keep(waiting, s.needsOneWriter); len(writers) > 1 {
		foresee(api.SecondWriter, api.VolumeItem(writers[0].Volume.Name), "pods %s and %s both wait for PVC %s, and would start writing to PV %s at once",
			writers[0].Pod.Key(), writers[1].Pod.Key(), claim.Key(), binding.Volume)
		return
	}
	for _, user := range disk.Users(s.View, disks.DiskOf(source)) {
		other := "node " + user.Node
		if user.Pod != nil {
			other = "pod " + user.Pod.Key()
		}
		if i := slices.IndexFunc(waiting, func(use disk.Use) bool { return use.Pod != user.Pod && (user.Writes() || use.Writes()) }); i >= 0 {
			foresee(api.SecondWriter, api.VolumeItem(waiting[i].Volume.Name), "pod %s would start using PV %s, whose disk %s is already using",
				waiting[i].Pod.Key(), binding.Volume, other)
			return
		}
		if user.Source != source {
			foresee(api.UnknownConsequence, "disk", "%s is using the disk of PV %s, so the first pod that uses PVC %s would be a second writer",
				other, binding.Volume, claim.Key())
			return
		}
	}
}

// detach forecasts whether, once the fenced node's volume is detached, more writers start on another node than the fenced node had.
func (s *simulation) detach(fenced disk.Use) {
	waiting := keep(s.waitingFor(fenced.Claim, fenced.Source), func(use disk.Use) bool {
		return use.Pod.Spec.NodeName != "" && s.needsOneWriter(use)
	})
	if len(waiting) < 2 || fenced.Source.Restraint(s.View) != disk.ByAttach {
		return
	}
	before := keep(fenced.Source.Uses, func(use disk.Use) bool {
		return use.Pod.Spec.NodeName == fenced.Pod.Spec.NodeName && use.Pod.Live() && use.Writes()
	})
	byNode := map[string][]*state.Pod{}
	for _, use := range waiting {
		node := use.Pod.Spec.NodeName
		byNode[node] = append(byNode[node], use.Pod)
		if pods := byNode[node]; len(pods) > max(1, len(before)) {
			s.foresee(api.SecondWriter, fenced.Pod, api.VolumeItem(fenced.Volume.Name),
				fmt.Sprintf("pods %s and %s both wait on %s for PVC %s, and would start writing to it at once", pods[0].Key(), pods[1].Key(), node, fenced.Claim.Key()),
				volumeOf(fenced)...)
			return
		}
	}
}
