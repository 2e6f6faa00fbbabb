package volume

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

var rwoReplicas = &check.Rule{
	ID: "volume.rwo-replicas", Severity: check.Warning, Title: "A workload whose pods would share one ReadWriteOnce claim",
	Explanation: "With several replicas, an autoscaler, or a rolling update that starts the new pod first, two pods want the claim or inline disk at once. " +
		"Where the disk is attached, the second waits for ever; where it is not, both write to it.",
	Silent: "One replica with strategy Recreate or maxUnavailable of 1, volumeClaimTemplates, a PVC with a many-node mode, and ReadWriteOnce pods that are tied to one node.",
	Advice: "Use one replica with strategy Recreate, or a StatefulSet with volumeClaimTemplates, or a ReadWriteMany volume.",

	Origins: []check.Origin{check.FromManifest}, Inputs: workloadInputs,
	Check: func(p *check.Pass) {
		for _, w := range forecast.Workloads(p) {
			for _, volume := range w.Volumes() {
				storage, ok := exclusiveOf(p, w, volume)
				if !ok || !storage.onePod && w.OnOneNode(p) {
					continue
				}
				if why := w.Concurrency(p); why != "" {
					f := workloadFinding(w, fmt.Sprintf("%s/%s/%s/%s", w.Ref.Namespace, w.Ref.Kind, w.Ref.Name, storage.name))
					f.Objects = append(f.Objects, storage.objects()...)
					f.Summary = fmt.Sprintf("The workload's pods share the %s, and %s.", storage, why)
					f.Evidence = []string{fmt.Sprintf("Volume %s of %s is the %s.", volume.Name, w.Ref, storage)}
					// A claim that cannot take this workload's own pods is one finding, whoever else wants it.
					f.Explains(sharedClaim.ID, storage.subject())
					p.Report(f)
				}
			}
		}
	},
}

var sharedClaim = &check.Rule{
	ID: "volume.shared-claim", Severity: check.Warning, Title: "Several workloads on one ReadWriteOnce claim",
	Explanation: "A second Deployment, a Job or a bare pod names a claim or an inline disk that another workload uses, in the manifests or in the cluster. " +
		"Once they are on different nodes, one waits for ever where the disk is attached, and both write to it where it is not.",
	Silent: "A PVC with a many-node mode, a volume that is tied to one node, workloads that are tied to the same node or to each other, and one that is scaled to 0 or suspended.",
	Advice: "Give each its own claim, or use a ReadWriteMany volume. A backup job can follow the pod with a required podAffinity on kubernetes.io/hostname.",

	Origins: []check.Origin{check.FromManifest}, Inputs: workloadInputs,
	Check: func(p *check.Pass) {
		proposed := forecast.Workloads(p)
		neighbours := map[string][]forecast.Workload{}
		for _, w := range proposed {
			for _, volume := range w.Volumes() {
				storage, ok := exclusiveOf(p, w, volume)
				if !ok || !w.Runs(p) {
					continue
				}
				if _, listed := neighbours[w.Ref.Namespace]; !listed {
					neighbours[w.Ref.Namespace] = forecast.Neighbours(p, w.Ref.Namespace, proposed)
				}
				if otherUsers := otherUsersOf(p, w, storage, slices.Concat(proposed, neighbours[w.Ref.Namespace])); len(otherUsers) > 0 {
					p.Report(sharedClaimFinding(w, storage, otherUsers))
				}
			}
		}
	},
}

// otherUsersOf returns the other workloads that would want the storage where w cannot share it.
func otherUsersOf(p *check.Pass, w forecast.Workload, storage exclusive, others []forecast.Workload) []state.Ref {
	var otherUsers []state.Ref
	for _, other := range others {
		if other.Ref == w.Ref || slices.Contains(otherUsers, other.Ref) {
			continue
		}
		wantsIt := storage.claim != nil && other.HasMemberWith(p, storage.claim) ||
			slices.ContainsFunc(other.Volumes(), func(volume *state.PodVolume) bool { return isStorage(p, other, volume, storage) })
		if wantsIt && other.Runs(p) && (storage.onePod || !w.Beside(p, other)) {
			otherUsers = append(otherUsers, other.Ref)
		}
	}
	return otherUsers
}

// isStorage tells a claim from its namesake in another environment's folder.
func isStorage(p *check.Pass, w forecast.Workload, volume *state.PodVolume, storage exclusive) bool {
	if volume.Claim == nil {
		theirs, _ := exclusiveOf(p, w, volume)
		return theirs == storage
	}
	return storage.claim != nil && volume.Claim.Name == storage.name &&
		slices.Contains(proposedOrLive(p, w, state.Claims, w.Ref.Namespace, volume.Claim.Name), storage.claim)
}

func sharedClaimFinding(w forecast.Workload, storage exclusive, otherUsers []state.Ref) check.Finding {
	f := workloadFinding(w, storage.subject())
	var names []string
	for _, ref := range append([]state.Ref{w.Ref}, otherUsers...) {
		names = append(names, ref.Kind+" "+ref.Name)
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s uses the %s.", ref, storage))
	}
	f.Objects = slices.Concat(f.Objects, otherUsers, storage.objects())
	f.Summary = fmt.Sprintf("Several workloads would use the %s: %s.", storage, text.Some(names, 4))
	return f
}
