package state

import (
	"reflect"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Budgets is the PodDisruptionBudget kind.
var Budgets = Define[Budget](Kind{
	Group: "policy", Version: "v1", Name: "PodDisruptionBudget", Resource: "poddisruptionbudgets", Namespaced: true,
	Upstream: reflect.TypeFor[policyv1.PodDisruptionBudget](),
})

// Budget is a PodDisruptionBudget.
type Budget struct {
	Meta   `json:"metadata"`
	Spec   BudgetSpec   `json:"spec"`
	Status BudgetStatus `json:"status,omitzero"`
}

// BudgetSpec says which pods a budget covers.
type BudgetSpec struct {
	Selector             *metav1.LabelSelector `json:"selector,omitempty"`
	UnhealthyPodEviction string                `json:"unhealthyPodEvictionPolicy,omitempty"`
}

// BudgetStatus is the disruption controller's count.
type BudgetStatus struct {
	Allowed        int32 `json:"disruptionsAllowed,omitempty"`
	CurrentHealthy int32 `json:"currentHealthy,omitempty"`
	DesiredHealthy int32 `json:"desiredHealthy,omitempty"`
	Expected       int32 `json:"expectedPods,omitempty"`
}

// Covers reports whether the budget selects a pod. An empty selector selects all, and none selects nothing.
func (b *Budget) Covers(pod *Pod) bool {
	return b.Namespace == pod.Namespace && pod.Labels().Match(b.Spec.Selector)
}
