package state

import (
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// The annotations by which controllers number the versions of a pod template.
const (
	DeploymentRevision = "deployment.kubernetes.io/revision"
	DaemonSetRevision  = "deprecated.daemonset.template.generation"
)

// MoreWorkload is what decides whether, when and from which template a pod is re-created; see more.go.
type MoreWorkload struct {
	Meta   Generation       `json:"metadata,omitzero"`
	Spec   ControllerSpec   `json:"spec,omitzero"`
	Status ControllerStatus `json:"status,omitzero"`
}

// Generation counts the changes of a spec.
type Generation struct {
	Generation int64 `json:"generation,omitempty"`
}

// ControllerSpec has the fields of several kinds. Each fills those that it has.
type ControllerSpec struct {
	Paused  bool `json:"paused,omitempty"`
	Suspend bool `json:"suspend,omitempty"`

	PodManagementPolicy string         `json:"podManagementPolicy,omitempty"`
	UpdateStrategy      UpdateStrategy `json:"updateStrategy,omitzero"`
	ClaimRetention      ClaimRetention `json:"persistentVolumeClaimRetentionPolicy,omitzero"`
	Ordinals            Ordinals       `json:"ordinals,omitzero"`

	JobTemplate          JobTemplate       `json:"jobTemplate,omitzero"`
	Completions          *int32            `json:"completions,omitempty"`
	TTLAfterFinished     *int32            `json:"ttlSecondsAfterFinished,omitempty"`
	BackoffLimit         *int32            `json:"backoffLimit,omitempty"`
	BackoffLimitPerIndex *int32            `json:"backoffLimitPerIndex,omitempty"`
	PodFailurePolicy     *PodFailurePolicy `json:"podFailurePolicy,omitempty"`
	PodReplacementPolicy string            `json:"podReplacementPolicy,omitempty"`
}

// UpdateStrategy is that of a StatefulSet or a DaemonSet.
type UpdateStrategy struct {
	Type          string        `json:"type,omitempty"`
	RollingUpdate RollingUpdate `json:"rollingUpdate,omitzero"`
}

// RollingUpdate has a StatefulSet's partition, or a DaemonSet's surge.
type RollingUpdate struct {
	Partition int32               `json:"partition,omitempty"`
	MaxSurge  *intstr.IntOrString `json:"maxSurge,omitempty"`
}

// ClaimRetention says when a StatefulSet deletes its claims.
type ClaimRetention struct {
	WhenDeleted string `json:"whenDeleted,omitempty"`
	WhenScaled  string `json:"whenScaled,omitempty"`
}

// Ordinals says how a StatefulSet numbers its pods.
type Ordinals struct {
	// Start is nil where a manifest leaves it as it is.
	Start *int32 `json:"start,omitempty"`
}

// First is the lowest ordinal.
func (o Ordinals) First() int { return int(ptr.Deref(o.Start, 0)) }

// JobTemplate is what a CronJob's Jobs have.
type JobTemplate struct {
	Spec struct {
		Completions *int32 `json:"completions,omitempty"`
	} `json:"spec,omitzero"`
}

// PodFailurePolicy says which failures count against a Job. The first rule that matches applies.
type PodFailurePolicy struct {
	Rules []PodFailureRule `json:"rules,omitempty"`
}

// PodFailureRule has no conditions if it goes by exit codes.
type PodFailureRule struct {
	Action          string      `json:"action,omitempty"`
	OnPodConditions []Condition `json:"onPodConditions,omitempty"`
}

// ControllerStatus is what a controller last wrote of its progress.
type ControllerStatus struct {
	ObservedGeneration int64       `json:"observedGeneration,omitempty"`
	CurrentRevision    string      `json:"currentRevision,omitempty"`
	UpdateRevision     string      `json:"updateRevision,omitempty"`
	Failed             int32       `json:"failed,omitempty"`
	Succeeded          int32       `json:"succeeded,omitempty"`
	Conditions         []Condition `json:"conditions,omitempty"`
}
