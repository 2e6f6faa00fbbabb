package forecast

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// collectGarbage finds the pods, claims and volumes that go with the removed pods.
// Owner references stay within a namespace.
func (f *future) collectGarbage() {
	namespaces := map[string]*state.Pod{}
	for _, pod := range slices.Backward(f.Removed) {
		namespaces[pod.Namespace] = pod
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		f.collectPods(namespace, namespaces[namespace])
		owners := f.ownersIn(namespace, true)
		for _, claim := range f.claimsAtStake(namespace) {
			f.collectClaim(claim, owners.fateOf(&claim.Meta), namespaces[namespace])
		}
	}
	for _, pod := range slices.Concat(f.Removed, f.Collected) {
		f.loseUnclaimedVolumes(pod)
	}
}

// collectPods blames what it cannot tell on the suspect, a removed pod of the namespace.
func (f *future) collectPods(namespace string, suspect *state.Pod) {
	owners, family := f.ownersIn(namespace, false), podFamily(f.View, namespace)
	for _, pod := range family.below(slices.AppendSeq(slices.Clone(family.unread), maps.Keys(f.gone))) {
		fate := owners.fateOf(&pod.Meta)
		if fate.unread != nil && isLink(fate.unread) && f.gone[pod.UID] == nil && !pod.Finished() {
			f.foresee(api.UnknownConsequence, suspect, fmt.Sprintf("pod %s belongs to %s %s, which could not be read; if that belongs to pod %s, both would be deleted",
				pod.Key(), fate.unread.Kind, fate.unread.Name, suspect.Key()), state.Pods.Ref(pod))
		}
		with := fate.with
		if with == nil || f.gone[pod.UID] != nil {
			continue
		}
		f.gone[pod.UID] = with
		f.Collected = append(f.Collected, pod)
		if !pod.Finished() && !pod.Terminating() {
			f.foresee(api.NotRecreated, with, fmt.Sprintf("pod %s belongs to pod %s, and would be deleted with it", pod.Key(), with.Key()), state.Pods.Ref(pod))
		}
	}
}

// claimsAtStake are those that a pod which goes uses, owns or may own.
func (f *future) claimsAtStake(namespace string) []*state.Claim {
	family := claimFamily(f.View, namespace)
	claims := family.below(slices.Concat(slices.Collect(maps.Keys(f.gone)), family.unread))
	for _, pod := range slices.Concat(f.Removed, f.Collected) {
		if pod.Namespace != namespace {
			continue
		}
		for _, name := range claimsOf(pod) {
			if claim, presence := state.Claims.Within(f.View, namespace, name); presence == state.Present {
				claims = append(claims, claim)
			}
		}
	}
	return inOrder(claims)
}

// collectClaim too blames the suspect.
func (f *future) collectClaim(claim *state.Claim, fate fate, suspect *state.Pod) {
	with := cmp.Or(fate.with, f.lastUser(claim))
	if with == nil && fate.unread == nil {
		return
	}
	if with != nil {
		f.Deleted = append(f.Deleted, Deletion{
			Claim: claim, With: with, Ephemeral: isEphemeral(with, claim), Deferred: f.keptByAnother(claim), Uncertain: f.change.Apply != nil && !f.certain[with.UID],
			Renumbered: f.onlyIfRenumbered(with, claim) && fate.with == nil && !claim.Terminating(),
		})
	}
	if claim.Spec.VolumeName == "" {
		return
	}
	volume, presence := state.Volumes.Get(f.View, "", claim.Spec.VolumeName)
	if presence != state.Present {
		return
	}
	if with != nil {
		f.endanger(api.DataErased, with, volume, fmt.Sprintf("claim %s would be deleted with pod %s, which erases volume %s", claim.Key(), with.Key(), volume.Name))
		return
	}
	doubt := fmt.Sprintf("claim %s belongs to %s %s, which could not be read; if that belongs to pod %s, volume %s would be erased",
		claim.Key(), fate.unread.Kind, fate.unread.Name, suspect.Key(), volume.Name)
	if !isLink(fate.unread) {
		f.endanger(api.UnknownConsequence, suspect, volume, doubt)
	} else if f.endanger(api.DataErased, suspect, volume, doubt) {
		f.Doubts = append(f.Doubts, doubt)
	}
}

// lastUser returns the removed pod that keeps a claim from a deletion which is already decided.
func (f *future) lastUser(claim *state.Claim) *state.Pod {
	for _, pod := range slices.Concat(f.Removed, f.Collected) {
		if pod.Namespace == claim.Namespace && namesClaim(pod, claim.Name) && (claim.Terminating() || isEphemeral(pod, claim) || f.scaledAway(pod, claim)) {
			return f.gone[pod.UID]
		}
	}
	return nil
}

// keptByAnother reports a scheduled pod that stays, and that Kubernetes waits for before it deletes the claim.
func (f *future) keptByAnother(claim *state.Claim) bool {
	return slices.ContainsFunc(f.podsIn(claim.Namespace), func(pod *state.Pod) bool {
		return f.gone[pod.UID] == nil && pod.Spec.NodeName != "" && !pod.Terminating() && namesClaim(pod, claim.Name)
	})
}

func isEphemeral(pod *state.Pod, claim *state.Claim) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume state.PodVolume) bool {
		return volume.Ephemeral != nil && pod.ClaimName(&volume) == claim.Name
	})
}

func namesClaim(pod *state.Pod, claim string) bool { return slices.Contains(claimsOf(pod), claim) }

func claimsOf(pod *state.Pod) []string {
	var names []string
	for i := range pod.Spec.Volumes {
		if name := pod.ClaimName(&pod.Spec.Volumes[i]); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// loseUnclaimedVolumes covers a volume that has lost its claim, and may last only for as long as it is attached.
func (f *future) loseUnclaimedVolumes(pod *state.Pod) {
	for _, name := range claimsOf(pod) {
		claim, presence := state.Claims.Get(f.View, pod.Namespace, name)
		if presence == state.Unknown || presence == state.Present && claim.Status.Phase != string(corev1.ClaimLost) {
			continue
		}
		for _, volume := range state.Volumes.All(f.View) {
			if ref := volume.Spec.ClaimRef; ref != nil && ref.Namespace == pod.Namespace && ref.Name == name && state.Volumes.Confirm(f.View, volume) {
				f.endanger(api.DataErased, f.gone[pod.UID], volume, fmt.Sprintf("volume %s has lost its claim, and pod %s may be the last hold on its data", volume.Name, pod.Key()))
			}
		}
	}
}

// endanger records that a volume may be erased. It returns false for one that keeps its data, or is on record already.
func (f *future) endanger(kind api.ConsequenceKind, with *state.Pod, volume *state.Volume, summary string) bool {
	known := slices.ContainsFunc(f.Endangered, func(danger Danger) bool { return danger.Volume.Name == volume.Name })
	if known || !volume.Destructive() || slices.Contains(f.change.Retain, volume.Name) {
		return false
	}
	f.Endangered = append(f.Endangered, Danger{volume, with})
	f.foresee(kind, with, summary, state.Volumes.Ref(volume))
	return true
}

// deletedClaim returns a claim if it goes, and else nil.
func (f *future) deletedClaim(namespace, name string) *state.Claim {
	for _, deleted := range f.Deleted {
		if deleted.Claim.Namespace == namespace && deleted.Claim.Name == name {
			return deleted.Claim
		}
	}
	return nil
}
