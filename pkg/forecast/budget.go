package forecast

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// BudgetsAgainst returns the PodDisruptionBudgets that would refuse the eviction of a pod now.
func BudgetsAgainst(v *state.View, pod *state.Pod) []*state.Budget {
	if pod.Finished() || pod.Terminating() || pod.Status.Phase() == string(corev1.PodPending) {
		return nil
	}
	budgets, _ := state.Budgets.Select(v, state.Scope{Namespace: pod.Namespace})
	budgets = slices.DeleteFunc(budgets, func(budget *state.Budget) bool { return !budget.Covers(pod) })
	if !Refuse(budgets, pod) {
		return nil
	}
	return budgets
}

// Refuse reports that the API server would not evict a pod that exactly these PDBs select.
// It never evicts a pod that has several PDBs, whatever they allow.
func Refuse(budgets []*state.Budget, pod *state.Pod) bool {
	return len(budgets) > 1 || len(budgets) == 1 && !allows(budgets[0], pod)
}

func allows(budget *state.Budget, pod *state.Pod) bool {
	status := budget.Status
	if !pod.Ready() && (budget.Spec.UnhealthyPodEviction == string(policyv1.AlwaysAllow) || status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy) {
		return true
	}
	return status.Allowed > 0
}
