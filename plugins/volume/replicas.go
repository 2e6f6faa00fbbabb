package volume

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

var rwoReplicas = &check.Rule{
	ID: "volume.rwo-replicas", Severity: check.Warning, Title: "A workload whose pods would share one ReadWriteOnce PVC",
	Explanation: "With several replicas, an autoscaler, or a rolling update that starts the new pod first, two pods need the same PVC or inline disk at the same time. " +
		"If the disk is attached to one node, a pod on another node waits indefinitely. " +
		"If the driver does not attach disks, or if both pods are on the same node, both pods write to the disk.",
	Silent: "The rule does not report one replica with strategy Recreate or a maxUnavailable of 1, volumeClaimTemplates, or a PVC with a multi-node access mode. " +
		"If the pods are restricted to one node, it also skips several replicas, and one replica that only reads.",
	Advice: "Use one replica with strategy Recreate, or a StatefulSet with volumeClaimTemplates, or a ReadWriteMany volume.",

	Origins: []check.Origin{check.FromManifest}, Inputs: workloadInputs,
	Check: func(p *check.Pass) {
		for _, w := range forecast.Workloads(p) {
			for _, volume := range w.Volumes() {
				storage, ok := exclusiveOf(p, w, volume)
				if !ok {
					noteUndefinedClaim(p, w, volume)
					continue
				}
				// Replicas on one node share a volume on purpose. One replica that surges does so by oversight.
				onOneNode := !storage.onePod && (storage.oneNode || w.OnOneNode(p))
				if onOneNode && (w.Replication(p) != "" || !writesTo(w.Pod, volume)) {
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

func writesTo(pod *state.Pod, volume *state.PodVolume) bool {
	if volume.Claim != nil && volume.Claim.ReadOnly {
		return false
	}
	for container := range pod.Spec.AllContainers() {
		if slices.ContainsFunc(slices.Concat(container.Mounts, container.Devices.All()), func(mount state.Mount) bool { return mount.Name == volume.Name && !mount.ReadOnly }) {
			return true
		}
	}
	return false
}

// noteUndefinedClaim covers a PVC whose access modes nothing tells. With several replicas, the verdict depends on them.
func noteUndefinedClaim(p *check.Pass, w forecast.Workload, volume *state.PodVolume) {
	if volume.Claim == nil || p.Change.Keeps(w.Ref) || len(proposedOrLive(p, w, state.Claims, w.Ref.Namespace, volume.Claim.Name)) > 0 {
		return
	}
	if why := w.Replication(p); why != "" {
		p.Gap("PVC %s is not defined, so its access modes could not be checked; %s uses the PVC, and %s", state.Key(w.Ref.Namespace, volume.Claim.Name), w.Ref, why)
	} else if p.Offline() {
		p.Notice("PVCs that the manifests do not define were not checked, because --offline does not read the cluster")
	}
}

var sharedClaim = &check.Rule{
	ID: "volume.shared-claim", Severity: check.Warning, Title: "Several workloads that use one ReadWriteOnce PVC",
	Explanation: "A second Deployment, a Job or a bare pod refers to a PVC or an inline disk that another workload uses, in the manifests or in the cluster. " +
		"When their pods run on different nodes, one pod waits indefinitely if the driver attaches the disk. If the driver does not, both pods write to the disk.",
	Silent: "The rule does not report a PVC with a multi-node access mode, or a volume that is restricted to one node. " +
		"It also skips workloads that must run on the same node, and a workload that is scaled to 0 or suspended.",
	Advice: "Give each workload its own PVC, or use a ReadWriteMany volume. A backup Job can run on the same node as the pod if it has a required podAffinity on " +
		"kubernetes.io/hostname.",

	Origins: []check.Origin{check.FromManifest}, Inputs: workloadInputs,
	Check: func(p *check.Pass) {
		proposed, plan := forecast.Workloads(p), deploy.Of(p)
		neighbours := map[string][]forecast.Workload{}
		users := map[exclusive][]forecast.Workload{}
		reported := map[exclusive]bool{}
		for _, w := range proposed {
			for _, volume := range w.Volumes() {
				storage, ok := exclusiveOf(p, w, volume)
				if !ok || storage.oneNode || reported[storage] || !w.Runs(p) {
					continue
				}
				if _, listed := neighbours[w.Ref.Namespace]; !listed {
					neighbours[w.Ref.Namespace] = forecast.Neighbours(p, plan, w.Ref.Namespace, proposed)
				}
				if _, listed := users[storage]; !listed {
					users[storage] = usersOfStorage(p, storage, slices.Concat(proposed, neighbours[w.Ref.Namespace]))
				}
				if otherUsers := otherUsersOf(p, w, storage, users[storage]); len(otherUsers) > 0 {
					p.Report(sharedClaimFinding(w, storage, otherUsers))
					reported[storage] = true
				}
			}
		}
	},
}

// usersOfStorage returns the workloads that would want the storage, each once.
func usersOfStorage(p *check.Pass, storage exclusive, workloads []forecast.Workload) []forecast.Workload {
	var users []forecast.Workload
	seen := map[state.Ref]bool{}
	for _, w := range workloads {
		wantsIt := storage.claim != nil && w.HasMemberWith(p, storage.claim) ||
			slices.ContainsFunc(w.Volumes(), func(volume *state.PodVolume) bool { return isStorage(p, w, volume, storage) })
		if wantsIt && !seen[w.Ref] && w.Runs(p) {
			seen[w.Ref] = true
			users = append(users, w)
		}
	}
	return users
}

// otherUsersOf returns those of the storage's users with which w cannot share it.
func otherUsersOf(p *check.Pass, w forecast.Workload, storage exclusive, users []forecast.Workload) []state.Ref {
	var otherUsers []state.Ref
	for _, other := range users {
		if other.Ref != w.Ref && (storage.onePod || !w.Beside(p, other)) {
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
