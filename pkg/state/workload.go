package state

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// The kinds that create pods.
var (
	Deployments            = workloadKind[appsv1.Deployment]("apps", "deployments")
	StatefulSets           = workloadKind[appsv1.StatefulSet]("apps", "statefulsets")
	DaemonSets             = workloadKind[appsv1.DaemonSet]("apps", "daemonsets")
	ReplicaSets            = workloadKind[appsv1.ReplicaSet]("apps", "replicasets")
	ReplicationControllers = workloadKind[corev1.ReplicationController]("", "replicationcontrollers")
	Jobs                   = workloadKind[batchv1.Job]("batch", "jobs")
	CronJobs               = workloadKind[batchv1.CronJob]("batch", "cronjobs")
)

// WorkloadKinds returns every kind whose record is a Workload.
func WorkloadKinds() []Of[*Workload] {
	return []Of[*Workload]{Deployments, StatefulSets, DaemonSets, ReplicaSets, ReplicationControllers, Jobs, CronJobs}
}

// KindsOfWorkloads is WorkloadKinds, as a rule's inputs list them.
func KindsOfWorkloads() []*Kind {
	var kinds []*Kind
	for _, kind := range WorkloadKinds() {
		kinds = append(kinds, kind.Kind)
	}
	return kinds
}

func workloadKind[U any](group, resource string) Of[*Workload] {
	upstream := reflect.TypeFor[U]()
	return Define[Workload](Kind{Group: group, Version: "v1", Name: upstream.Name(), Resource: resource, Namespaced: true, Upstream: upstream})
}

// Workload is any built-in controller of pods. Each kind fills the fields it has.
type Workload struct {
	WorkloadMeta `json:"metadata"`
	Spec         WorkloadSpec   `json:"spec"`
	Status       WorkloadStatus `json:"status,omitzero"`
}

// WorkloadMeta adds what only workloads need, so that pods do not pay for it.
type WorkloadMeta struct {
	Meta
	// Generation counts the changes of the spec.
	Generation int64 `json:"generation,omitempty"`
}

// PodTemplate is the pod that a workload creates.
type PodTemplate struct {
	Meta `json:"metadata,omitzero"`
	Spec PodSpec `json:"spec"`
}

// Template returns the workload's pod template, or nil.
func (w *Workload) Template() *PodTemplate {
	if w.Spec.JobTemplate != nil {
		return w.Spec.JobTemplate.Spec.Template
	}
	return w.Spec.Template
}

// Pod returns a pod like those of the workload's template, under the workload's name, or nil.
func (w *Workload) Pod() *Pod {
	template := w.Template()
	if template == nil {
		return nil
	}
	pod := &Pod{Meta: template.Meta, Spec: template.Spec}
	pod.Namespace, pod.Name = w.Namespace, w.Name
	pod.Unshare().Source = w.Source()
	return pod
}

// KeepsData reports a workload with a PVC. A manifest without a template patches one that may have some.
func (w *Workload) KeepsData() bool {
	template := w.Template()
	return template == nil || len(w.Spec.ClaimTemplates) > 0 ||
		slices.ContainsFunc(template.Spec.Volumes, func(volume PodVolume) bool { return volume.Claim != nil })
}

// Uses reports a PVC of its namespace that the workload's pods name, or that it makes for a member.
func (w *Workload) Uses(claim string) bool {
	if _, isMembers := w.MemberWith(claim); isMembers {
		return true
	}
	template := w.Template()
	return template != nil && slices.ContainsFunc(template.Spec.Volumes, func(volume PodVolume) bool {
		return volume.Claim != nil && volume.Claim.Name == claim
	})
}

// HasMember reports an ordinal that a StatefulSet wants a pod for.
func (w *Workload) HasMember(ordinal int) bool {
	first := w.Spec.Ordinals.First()
	return ordinal >= first && ordinal < first+int(ptr.Deref(w.Spec.Replicas, 1))
}

// SplitOrdinal splits a pod name such as db-0 into the name of a StatefulSet and an ordinal. It is false for any other name.
func SplitOrdinal(pod string) (set string, ordinal int, ok bool) {
	dash := strings.LastIndex(pod, "-")
	ordinal, err := strconv.Atoi(pod[dash+1:])
	return pod[:max(dash, 0)], ordinal, dash > 0 && err == nil
}

// ClaimOf is the name of the PVC that a StatefulSet makes from a template for one member.
func (w *Workload) ClaimOf(template string, ordinal int) string {
	return template + "-" + w.Name + "-" + strconv.Itoa(ordinal)
}

// MemberWith returns the ordinal of the member for which a StatefulSet makes a PVC of this name.
func (w *Workload) MemberWith(claim string) (int, bool) {
	for _, template := range w.Spec.ClaimTemplates {
		if suffix, matches := strings.CutPrefix(claim, template.Meta.Name+"-"+w.Name+"-"); matches {
			if ordinal, err := strconv.Atoi(suffix); err == nil {
				return ordinal, true
			}
		}
	}
	return 0, false
}

// Controller returns the workload that controls a pod. It is Unknown, without
// a gap, for controllers of other kinds, and Absent for a pod that has none.
func (v *View) Controller(pod *Pod) (*Workload, Presence) {
	owner := pod.Controller()
	if owner == nil {
		return nil, Absent
	}
	workload, presence := v.Workload(owner.In(pod.Namespace))
	if presence == Present && workload.UID != owner.UID {
		return nil, Absent
	}
	return workload, presence
}

// Workload reads one by its name. It is Unknown, without a gap, if its kind is not built in.
func (v *View) Workload(ref Ref) (*Workload, Presence) {
	for _, kind := range WorkloadKinds() {
		if kind.Is(ref) {
			return kind.Get(v, ref.Namespace, ref.Name)
		}
	}
	return nil, Unknown
}

// CustomWorkloads holds the pod templates in manifests of kinds that we do not know. No cluster serves it.
var CustomWorkloads = Define[CustomWorkload](Kind{Name: "CustomWorkload", Resource: "customworkloads", Namespaced: true})

// CustomWorkload is one pod template of a custom resource, with the fields beside it.
type CustomWorkload struct {
	Workload
	// Object is the custom resource.
	Object Ref
}
