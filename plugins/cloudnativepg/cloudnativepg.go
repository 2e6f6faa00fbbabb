// Package cloudnativepg knows that CloudNativePG moves a database's primary off a cordoned node.
package cloudnativepg

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	group        = "postgresql.cnpg.io"
	clusterLabel = "cnpg.io/cluster"
	roleLabel    = "cnpg.io/instanceRole"
	// jobRoleLabel is on the pods of the Jobs that prepare an instance's data.
	jobRoleLabel = "cnpg.io/jobRole"
	// oldRoleLabel is the only one that releases before 1.21 set.
	oldRoleLabel = "role"
	primary      = "primary"
)

// Plugin has no rules of its own. The drain rules ask it. The pods tell all that it needs, so it reads no Cluster.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "cloudnativepg", Title: "When CloudNativePG lets a node be drained",
		Words:    []string{"cnpg.io", oldRoleLabel, primary},
		Provides: []state.Provision{forecast.Operators.Provide(forecast.Operator{Group: group, Answer: answerEviction})},
	}
}

func answerEviction(e forecast.Eviction) forecast.Response {
	cluster := clusterOf(e.Pod)
	// The primary's budget selects by role, so a switchover takes the pod out of it.
	managed := slices.DeleteFunc(slices.Clone(e.Budgets), func(budget *state.Budget) bool { return !selectsThePrimary(budget) })
	if cluster == "" || len(managed) == 0 {
		return forecast.Response{}
	}
	return forecast.Response{Managed: managed, Refusal: againstSwitchover(e, cluster)}
}

// clusterOf names the Cluster of which a pod is an instance, or returns "". Its poolers and Jobs have the label too.
func clusterOf(pod *state.Pod) string {
	owner := pod.Controller()
	switch {
	case pod.Labels().Has(jobRoleLabel):
		return ""
	case owner == nil:
		return pod.Labels().Get(clusterLabel)
	case owner.Kind == "Cluster" && owner.APIVersion == group+"/v1":
		return owner.Name
	}
	return ""
}

// isJoining reports the pod of a Job that prepares an instance. The operator counts that instance as one that is not Ready.
func isJoining(pod *state.Pod, cluster string) bool {
	return pod.Labels().Has(jobRoleLabel) && pod.Labels().Get(clusterLabel) == cluster && !pod.Finished()
}

func selectsThePrimary(budget *state.Budget) bool {
	labels := budget.Spec.Selector.MatchLabels
	return cmp.Or(labels[roleLabel], labels[oldRoleLabel]) == primary
}

// againstSwitchover follows the operator's setPrimaryOnSchedulableNode. It returns nil if a replica takes over.
func againstSwitchover(e forecast.Eviction, cluster string) *forecast.Refusal {
	replicas := state.Pods.Where(e.View, func(pod *state.Pod) bool {
		if pod.Namespace != e.Pod.Namespace || pod.UID == e.Pod.UID {
			return false
		}
		return clusterOf(pod) == cluster || isJoining(pod, cluster)
	})
	isUnready := func(pod *state.Pod) bool { return !pod.Ready() || pod.Terminating() || isJoining(pod, cluster) }
	canTakeOver := func(pod *state.Pod) bool { return !isUnready(pod) && e.InService(pod.Spec.NodeName) }
	showInstances := e.Kubectl("get", "pods", "--namespace", e.Pod.Namespace, "--selector", clusterLabel+"="+cluster, "--output", "wide")
	switch {
	case len(replicas) == 0:
		return &forecast.Refusal{
			Summary: fmt.Sprintf("The pod is the only instance of PostgreSQL cluster %s, so CloudNativePG has no replica to switch over to.", cluster),
			Advice: []check.Advice{
				check.Say("Increase spec.instances of the Cluster, and wait until the new replica is Ready. " +
					"If the database may be down during the drain, set spec.enablePDB to false instead."),
			},
		}
	case !slices.ContainsFunc(replicas, canTakeOver):
		return &forecast.Refusal{
			Summary: fmt.Sprintf("The pod is the primary of PostgreSQL cluster %s, and no replica is Ready on a node that stays in service.", cluster),
			Advice:  []check.Advice{check.Say("Fix or move a replica, or drain fewer nodes at once. CloudNativePG then switches over when the node is cordoned:"), showInstances},
		}
	case slices.ContainsFunc(replicas, isUnready):
		return &forecast.Refusal{
			Summary: fmt.Sprintf("The pod is the primary of PostgreSQL cluster %s, and CloudNativePG may block its eviction until every replica is Ready.", cluster),
			Evidence: []string{"The switchover waits for any replica that is joining or starting. " +
				"After the switchover, the PodDisruptionBudget of the replicas allows only one replica to be down."},
			Advice:    []check.Advice{check.Say("Wait for the replica that is joining or not Ready, or fix it:"), showInstances},
			Suspected: true,
		}
	}
	return nil
}
