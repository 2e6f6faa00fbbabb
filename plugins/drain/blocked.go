package drain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var blocked = &check.Rule{
	ID: "drain.blocked", Severity: check.Warning, Title: "A PodDisruptionBudget or an operator that blocks an eviction",
	Explanation: "The API server refuses to evict a pod if its PodDisruptionBudget (PDB) allows no disruption, or if several PDBs select the pod. " +
		"`kubectl drain` then retries indefinitely. The same happens for a virtual machine that must migrate but cannot, for the last healthy replica of a " +
		"Longhorn volume, and for a CloudNativePG primary with no replica to switch to. " +
		"The finding is suspected if the PDB belongs to an unknown operator, which may remove the PDB after the node is cordoned.",
	Silent: "The rule does not report a PDB that allows a disruption, Pending or finished pods, or an unready pod that its PDB allows to be evicted. " +
		"It also skips the PDBs that Longhorn, CloudNativePG and KubeVirt remove during a drain.",
	Advice: "Add a replica, or fix the replica that is not Ready, until the PDB allows a disruption. `--wait` waits for that.",

	Origins: onDrain, Inputs: forecast.Inputs(),
	Check: func(p *check.Pass) {
		for _, pod := range forecast.OfPreflight(p, check.FromDrain).Removed {
			judgeEviction(forecast.Eviction{Pass: p, Pod: pod, Budgets: forecast.BudgetsAgainst(p.View, pod)})
		}
	},
}

func judgeEviction(e forecast.Eviction) {
	standing := slices.Clone(e.Budgets)
	for _, operator := range forecast.Operators.All(e.View) {
		response := operator.Answer(e)
		if response.Refusal != nil {
			e.Report(refusedByOperator(e.Pod, response))
			return
		}
		standing = slices.DeleteFunc(standing, func(budget *state.Budget) bool { return slices.Contains(response.Managed, budget) })
	}
	if forecast.Refuse(standing, e.Pod) {
		e.Report(refusedByBudgets(e, standing))
	}
}

func refusedByOperator(pod *state.Pod, response forecast.Response) check.Finding {
	refusal := response.Refusal
	f := podFinding(pod, refusal.Summary)
	f.Objects = append(f.Objects, refusal.Objects...)
	f.Evidence = append(f.Evidence, refusal.Evidence...)
	f.Advice = refusal.Advice
	if refusal.Suspected {
		f.Confidence = check.Suspected
	}
	addBudgets(&f, response.Managed)
	return f
}

func refusedByBudgets(e forecast.Eviction, budgets []*state.Budget) check.Finding {
	f := podFinding(e.Pod, fmt.Sprintf("PodDisruptionBudget %s does not allow the pod to be evicted.", budgets[0].Name))
	if len(budgets) > 1 {
		f.Summary = fmt.Sprintf("%d PodDisruptionBudgets select the pod, and the API server does not evict a pod that has more than one.", len(budgets))
		f.Advice = []check.Advice{check.Say("Change the selectors of the PodDisruptionBudgets so that only one selects the pod.")}
	}
	addBudgets(&f, budgets)

	var certain []*state.Budget
	for _, budget := range budgets {
		if owner := unknownOwner(e.View, budget); owner != nil {
			f.Evidence = append(f.Evidence, fmt.Sprintf("PodDisruptionBudget %s belongs to %s %s, whose operator may remove it during a drain.", budget.Key(), owner.Kind, owner.Name))
		} else {
			certain = append(certain, budget)
		}
	}
	if !forecast.Refuse(certain, e.Pod) {
		f.Confidence = check.Suspected
		f.Advice = []check.Advice{
			check.Say("Check that operator's documentation on draining nodes. Some operators remove their PodDisruptionBudget after the node is cordoned. " +
				"To try that, cordon the node and run this check again with --wait:"),
			e.Kubectl("cordon", e.Pod.Spec.NodeName),
		}
	}
	return f
}

func addBudgets(f *check.Finding, budgets []*state.Budget) {
	for _, budget := range budgets {
		status := budget.Status
		f.Objects = append(f.Objects, state.Budgets.Ref(budget))
		f.Evidence = append(f.Evidence, fmt.Sprintf("PodDisruptionBudget %s needs %d healthy pods, has %d, "+
			"and allows %d disruptions.", budget.Key(), status.DesiredHealthy, status.CurrentHealthy, status.Allowed))
	}
}

// unknownOwner returns an owner of a budget whose kind neither Kubernetes nor a plugin defines, or nil.
func unknownOwner(v *state.View, budget *state.Budget) *state.OwnerRef {
	for _, owner := range budget.Owners() {
		isItsOperator := func(operator forecast.Operator) bool { return strings.HasPrefix(owner.APIVersion, operator.Group+"/") }
		if v.Schema().Kind(owner.APIVersion, owner.Kind) == nil && !slices.ContainsFunc(forecast.Operators.All(v), isItsOperator) {
			return &owner
		}
	}
	return nil
}
