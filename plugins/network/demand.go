package network

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// demand is how many more IPs a supply may be asked for, and why.
type demand struct {
	ips int64
	// summary ends the sentence that says how many IPs are free.
	summary   string
	evidence  []string
	advice    string
	workloads []state.Ref
}

// demandOn returns the demand as a function of how full the supply is. The fuller it is, the less sure a demand needs to be.
func demandOn(v *state.View, supply address.Supply, uses []address.Use) func(size, free int64) demand {
	if !supply.Dedicated && slices.ContainsFunc(uses, showsPodNetwork) {
		return func(size, free int64) demand {
			if !isNearlyFull(size, free) {
				return demand{}
			}
			return demandOfNodes(v, supply, uses)
		}
	}
	users := usersOf(v, supply, uses)
	return func(size, free int64) demand { return users.demand(isCrowded(size, free)) }
}

// showsPodNetwork reports a sign that the supply serves whichever pod is scheduled, and not only a set of members.
func showsPodNetwork(use address.Use) bool {
	return !isMember(use.Pod) && slices.Contains(use.Pod.IPs(), use.IP.String())
}

// isMember reports a pod that is, by default, replaced only after it has given its IP back.
func isMember(pod *state.Pod) bool {
	return pod.ControlledBy(state.StatefulSets.Name) || pod.ControlledBy(state.DaemonSets.Name)
}

func demandOfNodes(v *state.View, supply address.Supply, uses []address.Use) demand {
	served := map[string]bool{}
	for _, use := range uses {
		served[use.Pod.Spec.NodeName] = true
	}
	var room int64
	for node := range state.Nodes.Each(v) {
		if !supply.SomeNodes || served[node.Name] {
			room += roomForPods(v, node)
		}
	}
	return demand{
		ips: room, summary: "its nodes have room for " + text.Count(int(room), "more pod"),
		evidence: []string{"Pods get their primary IP from this pool, so every pod that the nodes' maxPods allows may request an IP from it."},
		advice:   "Add a pool, or widen the range, before more pods are scheduled.",
	}
}

// user is a workload whose pods have IPs of a supply.
type user struct {
	ref state.Ref
	// growth is how many more IPs it has at its most replicas. It is negative while a rollout has extra pods.
	growth int64
	// surge is how many more than that it has during a rolling update.
	surge    int64
	evidence string
}

// users are all who have IPs of a supply.
type users struct {
	workloads []user
	// undeclared counts the IPs of pods whose number nothing limits, such as those of Jobs.
	undeclared int64
}

func usersOf(v *state.View, supply address.Supply, uses []address.Use) users {
	var found users
	usesOf := map[state.Ref][]address.Use{}
	for _, use := range uses {
		ref, isScaled := scaledWorkload(use.Pod)
		switch {
		// A workload's next pod may be on any node, so its size says nothing about the range of some.
		case isScaled && (supply.Dedicated || !supply.SomeNodes):
			usesOf[ref] = append(usesOf[ref], use)
		case !isMember(use.Pod):
			found.undeclared++
		}
	}
	for _, kind := range scaledKinds {
		for ref, own := range usesOf {
			if !kind.Is(ref) {
				continue
			}
			if workload := kind.Find(v, ref.Namespace, ref.Name); workload != nil {
				found.workloads = append(found.workloads, userOf(v, kind.Ref(workload), workload, own))
			} else if !isMember(own[0].Pod) {
				found.undeclared += int64(len(own))
			}
		}
	}
	slices.SortFunc(found.workloads, func(a, b user) int {
		return cmp.Or(cmp.Compare(b.growth+b.surge, a.growth+a.surge), cmp.Compare(a.ref.String(), b.ref.String()))
	})
	return found
}

var scaledKinds = []state.Of[*state.Workload]{state.Deployments, state.StatefulSets, state.DaemonSets}

// scaledWorkload goes by names, which spares a list of every ReplicaSet.
func scaledWorkload(pod *state.Pod) (state.Ref, bool) {
	if pod.Controller() == nil {
		return state.Ref{}, false
	}
	kindName, name := pod.WorkloadByName()
	for _, kind := range scaledKinds {
		if kind.Name == kindName {
			return kind.Named(pod.Namespace, name), true
		}
	}
	return state.Ref{}, false
}

func userOf(v *state.View, ref state.Ref, workload *state.Workload, uses []address.Use) user {
	pods := map[*state.Pod]bool{}
	for _, use := range uses {
		pods[use.Pod] = true
	}
	ipsPerPod := int64(len(uses) / len(pods))
	most, limit := mostReplicas(v, ref, workload)
	surge := surgeOf(ref, workload, most)
	u := user{ref: ref, growth: most*ipsPerPod - int64(len(uses)), surge: surge * ipsPerPod}
	u.evidence = fmt.Sprintf("%s uses %s of the pool. %s %s", ref, text.Count(len(uses), "IP"), limit, text.Count(int(most), "pod"))
	if surge > 0 {
		u.evidence += fmt.Sprintf(", and a rolling update adds %d", surge)
	}
	u.evidence += "."
	return u
}

// mostReplicas also returns the words that say where the number is from.
func mostReplicas(v *state.View, ref state.Ref, workload *state.Workload) (most int64, limit string) {
	if state.DaemonSets.Is(ref) {
		return int64(workload.Status.Desired), "Its eligible nodes need"
	}
	most, limit = int64(ptr.Deref(workload.Spec.Replicas, 1)), "Its spec requests"
	for _, autoscaler := range autoscalersByTarget(v)[state.Key(ref.Namespace, ref.Name)] {
		if autoscaler.Scales(ref) && int64(autoscaler.Spec.MaxReplicas) > most {
			most, limit = int64(autoscaler.Spec.MaxReplicas), "HorizontalPodAutoscaler "+autoscaler.Name+" may scale it to"
		}
	}
	return most, limit
}

var autoscalersByTarget = state.Derive(func(v *state.View) map[string][]*state.Autoscaler {
	index := map[string][]*state.Autoscaler{}
	for autoscaler := range state.Autoscalers.Each(v) {
		target := state.Key(autoscaler.Namespace, autoscaler.Spec.Target.Name)
		index[target] = append(index[target], autoscaler)
	}
	return index
})

// surgeOf returns how many pods a rolling update starts beside the old ones.
func surgeOf(ref state.Ref, workload *state.Workload, replicas int64) int64 {
	var surge *intstr.IntOrString
	switch spec := workload.Spec; {
	case state.DaemonSets.Is(ref) && spec.UpdateStrategy.Type != string(appsv1.OnDeleteDaemonSetStrategyType):
		surge = spec.UpdateStrategy.RollingUpdate.MaxSurge
	case state.Deployments.Is(ref) && spec.Strategy.Type != string(appsv1.RecreateDeploymentStrategyType):
		surge = new(intstr.FromString("25%"))
		if rollout := spec.Strategy.RollingUpdate; rollout != nil {
			surge = cmp.Or(rollout.MaxSurge, surge)
		}
	}
	pods, _ := intstr.GetScaledValueFromIntOrPercent(surge, int(replicas), true) // It is 0 for nil.
	// No update starts more new pods than there are replicas.
	return min(int64(pods), replicas)
}

// demand counts one rolling update at a time. In a crowded pool it counts all at once, and a second set of the pods that nothing limits.
func (u users) demand(crowded bool) demand {
	const shown = 5
	var d demand
	var largestSurge, allSurges int64
	for _, workload := range u.workloads {
		d.ips += workload.growth
		largestSurge, allSurges = max(largestSurge, workload.surge), allSurges+workload.surge
		if workload.growth+workload.surge > 0 && len(d.workloads) < shown {
			d.evidence, d.workloads = append(d.evidence, workload.evidence), append(d.workloads, workload.ref)
		}
	}
	if crowded {
		d.ips += allSurges
	} else {
		d.ips += largestSurge
	}
	d.summary = fmt.Sprintf("its workloads need up to %d more to scale up or to roll out", d.ips)
	d.advice = "Widen the pool's range. If the range cannot grow, lower the workloads' replicas or maxReplicas to fit it, and roll out with maxSurge: 0."
	if crowded && u.undeclared > max(d.ips, 0) {
		d.ips, d.summary = u.undeclared, fmt.Sprintf("%d IPs are used by pods whose number has no known limit", u.undeclared)
		d.evidence = append(d.evidence, "No Deployment, StatefulSet or DaemonSet limits how many of those pods need an IP from this pool.")
		d.advice = "Widen the pool's range. If you know that no more pods will request an IP from the pool, add this finding to your ignore file."
	}
	return d
}
