package state

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
)

// TopOwner returns what a person would apply to change a pod: the controller of its ReplicaSet or Job, its own, or the pod itself.
// If that ReplicaSet or Job is not Present, the reference is to it.
func (v *View) TopOwner(pod *Pod) (Ref, Presence) {
	owner := pod.Controller()
	if owner == nil {
		return Pods.Ref(pod), Present
	}
	// These are the built-in kinds that another controller usually makes.
	for _, kind := range []Of[*Workload]{ReplicaSets, ReplicationControllers, Jobs} {
		if !kind.Is(owner.In(pod.Namespace)) {
			continue
		}
		controller, presence := kind.Within(v, pod.Namespace, owner.Name)
		switch {
		case presence != Present:
			return owner.In(pod.Namespace), presence
		case controller.UID != owner.UID:
			return owner.In(pod.Namespace), Absent
		}
		return cmp.Or(controller.Controller(), owner).In(pod.Namespace), Present
	}
	return owner.In(pod.Namespace), Present
}

// WorkloadByName tells the Deployment or other controller of a pod that has one from its names alone.
// It serves where ReplicaSets may be missing, as in many dumps, and proves nothing.
func (p *Pod) WorkloadByName() (kind, name string) {
	owner := p.Controller()
	if hash := p.Labels().Get(appsv1.DefaultDeploymentUniqueLabelKey); owner.Kind == ReplicaSets.Name && hash != "" {
		return Deployments.Name, strings.TrimSuffix(owner.Name, "-"+hash)
	}
	return owner.Kind, owner.Name
}

// PodsOwnedBy returns the listed pods of a workload, also those that it has through ReplicaSets or Jobs.
func (v *View) PodsOwnedBy(workload Ref) []*Pod {
	return Pods.Where(v, func(pod *Pod) bool {
		owner := pod.Controller()
		if owner == nil || pod.Namespace != workload.Namespace {
			return false
		}
		kind, name := pod.WorkloadByName()
		switch {
		case owner.Kind == workload.Kind:
			return owner.Name == workload.Name
		case kind == Deployments.Name:
			return kind == workload.Kind && name == workload.Name
		case Deployments.Is(workload) && owner.Kind == ReplicaSets.Name, CronJobs.Is(workload) && owner.Kind == Jobs.Name:
			top, _ := v.TopOwner(pod)
			return top.Kind == workload.Kind && top.Name == workload.Name
		}
		return false
	})
}

// In points at the owner of an object in a namespace.
func (o *OwnerRef) In(namespace string) Ref {
	return Ref{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: namespace, Name: o.Name, UID: o.UID.String()}
}
