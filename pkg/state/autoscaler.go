package state

import (
	"reflect"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/utils/ptr"
)

// Autoscalers is the HorizontalPodAutoscaler kind.
var Autoscalers = Define[Autoscaler](Kind{
	Group: "autoscaling", Version: "v2", Name: "HorizontalPodAutoscaler", Resource: "horizontalpodautoscalers", Namespaced: true,
	Upstream: reflect.TypeFor[autoscalingv2.HorizontalPodAutoscaler](),
})

// Autoscaler sets the replicas of a workload.
type Autoscaler struct {
	Meta `json:"metadata"`
	Spec AutoscalerSpec `json:"spec"`
}

// AutoscalerSpec says which workload is scaled, and how far.
type AutoscalerSpec struct {
	Target      ScaleTarget `json:"scaleTargetRef"`
	MinReplicas *int32      `json:"minReplicas,omitempty"`
	MaxReplicas int32       `json:"maxReplicas,omitempty"`
}

// ScaleTarget is a workload in the autoscaler's namespace.
type ScaleTarget struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Name       string `json:"name,omitempty"`
}

// Scales reports whether the autoscaler is for a workload.
func (a *Autoscaler) Scales(workload Ref) bool {
	target := a.Spec.Target
	sameGroup := target.APIVersion == "" || groupOf(target.APIVersion) == groupOf(workload.APIVersion)
	return sameGroup && a.Namespace == workload.Namespace && target.Kind == workload.Kind && target.Name == workload.Name
}

// Minimum is the fewest replicas that it scales to.
func (a *Autoscaler) Minimum() int32 { return ptr.Deref(a.Spec.MinReplicas, 1) }
