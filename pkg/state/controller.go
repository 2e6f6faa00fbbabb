package state

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// The annotations by which controllers number the versions of a pod template.
const (
	DeploymentRevision = "deployment.kubernetes.io/revision"
	DaemonSetRevision  = "deprecated.daemonset.template.generation"
)

// IndexFailures is the annotation that says how many earlier pods of a Job's index have failed.
const IndexFailures = "batch.kubernetes.io/job-index-failure-count"

// WorkloadSpec has the fields of several kinds. Each fills those that it has.
type WorkloadSpec struct {
	Replicas *int32       `json:"replicas,omitempty"`
	Template *PodTemplate `json:"template,omitempty"`
	// MinReadySeconds is how long a pod must be Ready before it counts as Available.
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`

	Strategy DeploymentStrategy `json:"strategy,omitzero"`
	Paused   bool               `json:"paused,omitempty"`

	ServiceName         string          `json:"serviceName,omitempty"`
	Selector            *Selector       `json:"selector,omitempty"`
	ClaimTemplates      []ClaimTemplate `json:"volumeClaimTemplates,omitempty"`
	PodManagementPolicy string          `json:"podManagementPolicy,omitempty"`
	UpdateStrategy      UpdateStrategy  `json:"updateStrategy,omitzero"`
	ClaimRetention      ClaimRetention  `json:"persistentVolumeClaimRetentionPolicy,omitzero"`
	Ordinals            Ordinals        `json:"ordinals,omitzero"`

	JobTemplate          *JobTemplate      `json:"jobTemplate,omitempty"`
	Suspend              bool              `json:"suspend,omitempty"`
	Parallelism          *int32            `json:"parallelism,omitempty"`
	Completions          *int32            `json:"completions,omitempty"`
	TTLAfterFinished     *int32            `json:"ttlSecondsAfterFinished,omitempty"`
	BackoffLimit         *int32            `json:"backoffLimit,omitempty"`
	BackoffLimitPerIndex *int32            `json:"backoffLimitPerIndex,omitempty"`
	MaxFailedIndexes     *int32            `json:"maxFailedIndexes,omitempty"`
	SuccessPolicy        *struct{}         `json:"successPolicy,omitempty"`
	ManagedBy            string            `json:"managedBy,omitempty"`
	PodFailurePolicy     *PodFailurePolicy `json:"podFailurePolicy,omitempty"`
	PodReplacementPolicy string            `json:"podReplacementPolicy,omitempty"`
}

// Selector keeps the labels that a workload selects by.
type Selector struct {
	Labels Tags `json:"matchLabels,omitzero"`
}

// DeploymentStrategy says how a Deployment replaces its pods.
type DeploymentStrategy struct {
	Type          string             `json:"type,omitempty"`
	RollingUpdate *DeploymentRollout `json:"rollingUpdate,omitempty"`
}

// DeploymentRollout bounds how many pods a Deployment has during a rolling update.
type DeploymentRollout struct {
	MaxSurge       *intstr.IntOrString `json:"maxSurge,omitempty"`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// ClaimTemplate is one of a StatefulSet's volumeClaimTemplates.
type ClaimTemplate struct {
	Meta TemplateName `json:"metadata"`
	Spec ClaimSpec    `json:"spec,omitzero"`
}

// TemplateName is the metadata of a ClaimTemplate.
type TemplateName struct {
	Name string `json:"name,omitempty"`
}

// UpdateStrategy is that of a StatefulSet or a DaemonSet.
type UpdateStrategy struct {
	Type          string        `json:"type,omitempty"`
	RollingUpdate RollingUpdate `json:"rollingUpdate,omitzero"`
}

// RollingUpdate has a StatefulSet's partition, or a DaemonSet's surge.
type RollingUpdate struct {
	// Partition is nil only where there is no rollingUpdate at all, because the API server fills it in.
	Partition *int32              `json:"partition,omitempty"`
	MaxSurge  *intstr.IntOrString `json:"maxSurge,omitempty"`
}

// ClaimRetention says when a StatefulSet deletes its claims.
type ClaimRetention struct {
	WhenDeleted string `json:"whenDeleted,omitempty"`
	WhenScaled  string `json:"whenScaled,omitempty"`
}

// DeletesWithTheSet reports whenDeleted: Delete.
func (r ClaimRetention) DeletesWithTheSet() bool { return r.WhenDeleted == deleteClaims }

// DeletesWhenScaled reports whenScaled: Delete.
func (r ClaimRetention) DeletesWhenScaled() bool { return r.WhenScaled == deleteClaims }

const deleteClaims = string(appsv1.DeletePersistentVolumeClaimRetentionPolicyType)

// Ordinals says how a StatefulSet numbers its pods.
type Ordinals struct {
	// Start is nil where a manifest leaves it as it is.
	Start *int32 `json:"start,omitempty"`
}

// First is the lowest ordinal.
func (o Ordinals) First() int { return int(ptr.Deref(o.Start, 0)) }

// JobTemplate is what a CronJob's Jobs have.
type JobTemplate struct {
	Spec JobTemplateSpec `json:"spec"`
}

// JobTemplateSpec says which pods a CronJob's Job runs, and how many.
type JobTemplateSpec struct {
	Parallelism *int32       `json:"parallelism,omitempty"`
	Completions *int32       `json:"completions,omitempty"`
	Template    *PodTemplate `json:"template,omitempty"`
}

// PodFailurePolicy says which failures count against a Job. The first rule that matches applies.
type PodFailurePolicy struct {
	Rules []PodFailureRule `json:"rules,omitempty"`
}

// PodFailureRule goes either by conditions or by exit codes.
type PodFailureRule struct {
	Action          string      `json:"action,omitempty"`
	OnPodConditions []Condition `json:"onPodConditions,omitempty"`
	OnExitCodes     *ExitCodes  `json:"onExitCodes,omitempty"`
}

// ExitCodes selects the codes that are In, or NotIn, its values.
type ExitCodes struct {
	Operator string  `json:"operator,omitempty"`
	Values   []int32 `json:"values,omitempty"`
}

// WorkloadStatus is what a controller last wrote of its progress.
type WorkloadStatus struct {
	ObservedGeneration int64  `json:"observedGeneration,omitempty"`
	Available          int32  `json:"availableReplicas,omitempty"`
	Desired            int32  `json:"desiredNumberScheduled,omitempty"`
	Updated            int32  `json:"updatedNumberScheduled,omitempty"`
	CurrentReplicas    int32  `json:"currentReplicas,omitempty"`
	CurrentRevision    string `json:"currentRevision,omitempty"`
	UpdateRevision     string `json:"updateRevision,omitempty"`
	Failed             int32  `json:"failed,omitempty"`
	// FailedIndexes is a list of numbers and ranges, such as "1,3-5".
	FailedIndexes string      `json:"failedIndexes,omitempty"`
	Succeeded     int32       `json:"succeeded,omitempty"`
	Conditions    []Condition `json:"conditions,omitempty"`
}
