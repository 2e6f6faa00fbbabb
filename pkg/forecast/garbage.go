package forecast

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// suspect returns the removed pod on which to report a risk that depends on an owner that could not be read.
func (s *simulation) suspect(namespace string) *state.Pod { return s.losses[namespace].pods[0] }

// collectPods finds the pods whose owners are all deleted.
func (s *simulation) collectPods(namespace string) {
	owners := s.ownersIn(namespace, false)
	index := podOwners(s.View, namespace)
	for _, pod := range index.below(slices.Concat(index.unread, s.losses[namespace].uids)) {
		if s.gone[pod.UID] != nil {
			continue
		}
		switch result := owners.resultFor(&pod.Meta); {
		case result.with != nil:
			s.collect(pod, result.with, fmt.Sprintf("pod %s belongs to pod %s, and would be deleted with it", pod.Key(), result.with.pod.Key()))
		case result.unread != nil && isPassiveOwner(result.unread) && !pod.Finished():
			suspect := s.suspect(namespace)
			s.foresee(api.UnknownConsequence, suspect, podItem(pod),
				fmt.Sprintf("pod %s belongs to %s %s, which could not be read; if that owner belongs to pod %s, both pods would be deleted",
					pod.Key(), result.unread.Kind, result.unread.Name, suspect.Key()), state.Pods.Ref(pod))
		}
	}
}

// collect records that a pod is deleted with a removed pod, and that nothing re-creates it.
func (s *simulation) collect(pod *state.Pod, with *removal, summary string) {
	if !s.lose(pod, with) || with.certainty == eventually {
		return
	}
	s.Collected = append(s.Collected, pod)
	if !pod.Finished() && !pod.Terminating() {
		s.foresee(api.NotRecreated, with.pod, podItem(pod), summary, state.Pods.Ref(pod))
		owner, _ := s.Quietly().Controller(pod)
		s.loseEmptyDirs(pod, owner)
	}
}

// collectClaims finds the PVCs that are deleted, because a PVC may own other objects too.
func (s *simulation) collectClaims(namespace string) {
	for _, pod := range s.losses[namespace].pods {
		// If the manifests change the StatefulSet, retire has already released its PVCs, once for each manifest.
		if with := s.gone[pod.UID]; with.forced && pod.ControlledBy("StatefulSet") {
			if set, _ := s.next.Controller(pod); set != nil {
				s.releaseClaims(set, pod, with)
			}
		}
	}
	owners := s.ownersIn(namespace, true)
	for _, claim := range s.claimsAtStake(namespace) {
		if with := s.resultForClaim(owners, claim).with; with != nil && !s.keptByAnother(claim) {
			s.lose(claim, with)
		}
	}
}

// recordClaims records which PVCs are deleted, and which PVs lose their data. It runs once all deleted pods are known.
func (s *simulation) recordClaims(namespace string) {
	owners := s.ownersIn(namespace, true)
	for _, claim := range s.claimsAtStake(namespace) {
		switch result := s.resultForClaim(owners, claim); {
		case s.deleted[claim.Key()] != nil:
		case result.with != nil:
			s.deleteClaim(claim, result.with)
		case result.unread != nil:
			s.doubtClaim(claim, result.unread)
		}
	}
	for _, pod := range s.losses[namespace].pods {
		s.loseUnclaimedVolumes(pod)
	}
}

// claimsAtStake returns the PVCs that a deleted pod uses, owns or may own.
func (s *simulation) claimsAtStake(namespace string) []*state.Claim {
	index := claimOwners(s.View, namespace)
	lost := s.losses[namespace]
	claims := index.below(slices.Concat(lost.uids, index.unread))
	for _, pod := range lost.pods {
		for name := range pod.ClaimNames() {
			if claim, presence := state.Claims.Within(s.View, namespace, name); presence == state.Present {
				claims = append(claims, claim)
			}
		}
	}
	return inOrder(claims)
}

// resultForClaim is resultFor, but also covers a PVC whose deletion only waits until a pod is gone.
func (s *simulation) resultForClaim(owners owners, claim *state.Claim) gcResult {
	result := owners.resultFor(&claim.Meta)
	result.with = mostCertain(result.with, s.released[claim.Key()])
	for _, user := range usersOf(s.View, claim.Namespace, claim.Name) {
		if claim.Terminating() || IsEphemeral(user, claim) {
			result.with = mostCertain(result.with, s.gone[user.UID])
		}
	}
	return result
}

func (s *simulation) deleteClaim(claim *state.Claim, with *removal) {
	volume := s.erasableVolumeOf(claim)
	users := usersOf(s.View, claim.Namespace, claim.Name)
	owner := slices.IndexFunc(users, func(user *state.Pod) bool { return IsEphemeral(user, claim) })
	if volume != nil {
		summary := fmt.Sprintf("PVC %s would be deleted with pod %s, which deletes PV %s and its data", claim.Key(), with.pod.Key(), volume.Name)
		if owner >= 0 && users[owner].UID != with.pod.UID {
			summary = fmt.Sprintf("removing pod %s would also delete pod %s and its PVC %s, "+
				"which deletes PV %s and its data", with.pod.Key(), users[owner].Key(), claim.Key(), volume.Name)
		}
		s.endanger(api.DataErased, with.pod, volume, summary)
	}
	if with.certainty == eventually {
		return
	}
	s.deleted[claim.Key()] = claim
	s.Deleted = append(s.Deleted, Deletion{
		Claim: claim, With: with.pod, Certainty: with.certainty, Erases: volume, Manifest: with.manifest,
		Ephemeral: owner >= 0, Deferred: s.keptByAnother(claim),
	})
}

// doubtClaim reports the PV of a PVC whose owner could not be read.
func (s *simulation) doubtClaim(claim *state.Claim, owner *state.OwnerRef) {
	volume := s.erasableVolumeOf(claim)
	if volume == nil {
		return
	}
	suspect := s.suspect(claim.Namespace)
	doubt := fmt.Sprintf("PVC %s belongs to %s %s, which could not be read; if that owner belongs to pod %s, PV %s and its data would be deleted",
		claim.Key(), owner.Kind, owner.Name, suspect.Key(), volume.Name)
	if !isPassiveOwner(owner) {
		s.endanger(api.UnknownConsequence, suspect, volume, doubt)
	} else if s.endanger(api.DataErased, suspect, volume, doubt) {
		s.Doubts = append(s.Doubts, doubt)
	}
}

// erasableVolumeOf returns a PVC's PV if its reclaim policy, after the change's own writes, deletes the data.
func (s *simulation) erasableVolumeOf(claim *state.Claim) *state.Volume {
	if claim.Spec.VolumeName == "" {
		return nil
	}
	volume, presence := state.Volumes.Get(s.next, "", claim.Spec.VolumeName)
	if presence != state.Present || !volume.Destructive() {
		return nil
	}
	return volume
}

// keptByAnother reports that a scheduled pod which stays uses the PVC. Kubernetes deletes the PVC only after that pod.
func (s *simulation) keptByAnother(claim *state.Claim) bool {
	return slices.ContainsFunc(usersOf(s.View, claim.Namespace, claim.Name), func(pod *state.Pod) bool {
		return s.gone[pod.UID] == nil && pod.Spec.NodeName != "" && !pod.Terminating()
	})
}

var usersByClaim = byKey[map[string][]*state.Pod]()

// usersOf returns the pods that name a PVC, from a fresh list of their namespace.
func usersOf(v *state.View, namespace, claim string) []*state.Pod {
	return usersByClaim(v, namespace, func(v *state.View) map[string][]*state.Pod {
		users := map[string][]*state.Pod{}
		pods, _ := state.Pods.Select(v, state.Scope{Namespace: namespace})
		for _, pod := range pods {
			for _, name := range slices.Compact(slices.Sorted(pod.ClaimNames())) {
				users[name] = append(users[name], pod)
			}
		}
		return users
	})[claim]
}

// IsEphemeral reports a PVC that was made for one of the pod's generic ephemeral volumes.
func IsEphemeral(pod *state.Pod, claim *state.Claim) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume state.PodVolume) bool {
		return volume.Ephemeral != nil && pod.ClaimName(&volume) == claim.Name
	})
}

// loseUnclaimedVolumes covers a PV that has lost its PVC, and that may exist only for as long as it is attached.
func (s *simulation) loseUnclaimedVolumes(pod *state.Pod) {
	for name := range pod.ClaimNames() {
		claim, presence := state.Claims.Get(s.View, pod.Namespace, name)
		if presence == state.Unknown || presence == state.Present && claim.Status.Phase != string(corev1.ClaimLost) {
			continue
		}
		for _, listed := range volumesByClaim(s.View)[state.Key(pod.Namespace, name)] {
			volume, presence := state.Volumes.Get(s.next, "", listed.Name)
			if presence == state.Present && volume.UID == listed.UID && volume.Destructive() {
				s.endanger(api.DataErased, s.gone[pod.UID].pod, volume,
					fmt.Sprintf("PV %s has lost its PVC, and its data may be deleted as soon as pod %s stops using it", volume.Name, pod.Key()))
			}
		}
	}
}

var volumesByClaim = state.Derive(func(v *state.View) map[string][]*state.Volume {
	index := map[string][]*state.Volume{}
	for volume := range state.Volumes.Each(v) {
		if ref := volume.Spec.ClaimRef; ref != nil {
			key := state.Key(ref.Namespace, ref.Name)
			index[key] = append(index[key], volume)
		}
	}
	return index
})

// endanger records that the data of a PV may be lost. It returns false if that was already recorded.
func (s *simulation) endanger(kind api.ConsequenceKind, with *state.Pod, volume *state.Volume, summary string) bool {
	if s.endangered[volume.Name] {
		return false
	}
	s.endangered[volume.Name] = true
	s.Endangered = append(s.Endangered, Danger{volume, with})
	s.foresee(kind, with, "pv/"+volume.Name, summary, state.Volumes.Ref(volume))
	return true
}
