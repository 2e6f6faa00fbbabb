package eviction

import (
	"fmt"
	"math"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// sparePlaces is the room that an extra pod needs if it may preempt. Nothing can reserve a place, and other pods may come first.
const sparePlaces = 3

// doubtPreemption is for a replacement that has room, and may preempt all the same.
func (c *checker) doubtPreemption(replacement *details) {
	if !c.mayPreempt(replacement) {
		return
	}
	const so = ", so the replacement of pod %s may evict pods of a lower priority"
	switch avoider := c.avoider(); {
	case avoider != nil:
		c.foresee(api.Preempts, "placement", "pod %s has an anti-affinity to the replacement"+so, avoider.Key(), c.Pod.Key())
	case !c.startsFirst():
	case replacement.DependsOnOthers, replacement.AvoidsOthers:
		c.foresee(api.Preempts, "placement", "the pod has topology spread constraints or a pod affinity"+so, c.Pod.Key())
	case c.placesFor(replacement) < sparePlaces:
		c.foresee(api.Preempts, "", "the nodes have little room left, and another pod may take it first"+so, c.Pod.Key())
	}
}

func (c *checker) mayPreempt(replacement *details) bool {
	isLower := func(pod *state.Pod) bool {
		return pod.Spec.Priority < replacement.Priority && pod.UID != c.Pod.UID && !pod.Finished()
	}
	return !replacement.NeverPreempts && slices.ContainsFunc(c.replacement.Nodes, func(node string) bool {
		return slices.ContainsFunc(c.v.PodsOn(node), isLower)
	})
}

// avoider returns a pod whose anti-affinity may reach this one from another namespace, which the forecast does not judge.
func (c *checker) avoider() *state.Pod {
	avoids := func(term state.AntiAffinityTerm) bool {
		inScope := term.NamespaceSelector != nil || slices.Contains(term.Namespaces, c.Pod.Namespace)
		return inScope && c.Pod.Labels().Match(term.Selector)
	}
	for pod := range state.Pods.Each(c.v) {
		affinity := pod.Spec.Affinity
		if affinity == nil || affinity.Anti == nil || pod.Finished() || pod.Namespace == c.Pod.Namespace {
			continue
		}
		if slices.ContainsFunc(affinity.Anti.Required, avoids) {
			return pod
		}
	}
	return nil
}

// placesFor counts, up to sparePlaces, how many such pods the nodes have room for.
func (c *checker) placesFor(replacement *details) int {
	places := 0
	fill := func(s site) {
		for ; places < sparePlaces && s.fits(replacement.demand); places++ {
			s = s.with(replacement.demand)
		}
	}
	if own, ok := c.siteOf(c.Pod.Spec.NodeName); ok && slices.Contains(c.replacement.Nodes, own.node.Name) {
		fill(own)
	}
	if places < sparePlaces && !c.v.Waiting() {
		for _, other := range c.otherSites() {
			fill(other)
		}
	}
	return places
}

// WarnOfPreemption is for a fence. Its pods are down already, and their priority says that they come first, so it holds nothing back.
func WarnOfPreemption(v *state.View, replacements []forecast.Replacement) []string {
	var urgent []string
	for _, r := range replacements {
		if r.Of.Spec.Priority > lowestPriority(v) {
			urgent = append(urgent, r.Of.Key())
		}
	}
	if len(urgent) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("if no node has room, the scheduler evicts pods of a lower priority to make room for the replacement of %s", text.Some(urgent, 3))}
}

var lowestPriority = state.Derive(func(v *state.View) int32 {
	lowest := int32(math.MaxInt32)
	for pod := range state.Pods.Each(v) {
		if !pod.Finished() {
			lowest = min(lowest, pod.Spec.Priority)
		}
	}
	return lowest
})
