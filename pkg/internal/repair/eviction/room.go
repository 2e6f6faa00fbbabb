package eviction

import (
	"cmp"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// nodeDetails keeps what the scheduler goes by, and the node's images.
var nodeDetails = defineReading("node-details", "nodes",
	func(name string) string { return "/api/v1/nodes/" + name },
	func(node *corev1.Node) *corev1.Node {
		kept := &corev1.Node{}
		kept.Name, kept.Labels = node.Name, node.Labels
		kept.Spec.Taints = node.Spec.Taints
		kept.Status.Allocatable = node.Status.Allocatable
		kept.Status.Images = node.Status.Images
		return kept
	})

var (
	podsOnNode = defineReading("pods-on-node", "pods",
		func(node string) string { return "/api/v1/pods?fieldSelector=spec.nodeName=" + node }, demandsOf)
	// waitingPods has a limit, because a batch system may queue thousands, which are mostly alike.
	waitingPods = defineReading("waiting-pods", "pods",
		func(string) string { return "/api/v1/pods?limit=500&fieldSelector=spec.nodeName=" }, demandsOf)
)

func demandsOf(list *corev1.PodList) []demand {
	var demands []demand
	for i := range list.Items {
		pod := &list.Items[i]
		finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		if !finished && len(pod.Spec.SchedulingGates) == 0 {
			demands = append(demands, demandOf(pod))
		}
	}
	return demands
}

// site is a node, and the pods that take its room. A Terminating pod does until it is gone.
type site struct {
	node *corev1.Node
	pods []demand
}

func (c *checker) siteOf(name string) (site, bool) {
	node, nodeRead := read(c, nodeDetails, name)
	pods, podsRead := read(c, podsOnNode, name)
	return site{node, pods}, nodeRead && podsRead
}

func (s site) without(pod *state.Pod) site {
	return site{s.node, filter.Drop(s.pods, func(other demand) bool { return other.UID == pod.UID.String() })}
}

func (s site) with(pod demand) site { return site{s.node, append(slices.Clone(s.pods), pod)} }

// fits is the scheduler's filter for node affinity, requests, host ports and the number of pods.
func (s site) fits(pod demand) bool {
	allocatable := s.node.Status.Allocatable
	if int64(len(s.pods)) >= allocatable.Pods().Value() || !s.matches(pod) {
		return false
	}
	for name, wanted := range pod.Requests {
		if total := s.requested(name, wanted); !wanted.IsZero() && total.Cmp(allocatable[name]) > 0 {
			return false
		}
	}
	return !slices.ContainsFunc(s.pods, func(other demand) bool {
		return slices.ContainsFunc(other.HostPorts, func(port string) bool { return slices.Contains(pod.HostPorts, port) })
	})
}

func (s site) requested(name corev1.ResourceName, more resource.Quantity) resource.Quantity {
	total := more.DeepCopy()
	for _, pod := range s.pods {
		total.Add(pod.Requests[name])
	}
	return total
}

func (s site) matches(pod demand) bool {
	if pod.Placement == nil {
		return true
	}
	matches, _ := nodeaffinity.NewRequiredNodeAffinity(pod.Placement.NodeSelector, pod.Placement.Affinity).Match(s.node)
	return matches
}

// tolerated is for a waiting pod. For the replacement, the forecast has judged the taints.
func (s site) tolerated(pod demand) bool {
	keepsOut := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, kept := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), s.node.Spec.Taints, pod.Placement.Tolerations, keepsOut, true)
	return !kept
}

// checkRoom looks for one node that has room for the replacement.
func (c *checker) checkRoom(replacement *details) {
	if len(c.replacement.Nodes) == 0 {
		return // The forecast has said why.
	}
	c.doubtPlacement(replacement)
	atHome, rival := c.roomOnOwnNode(replacement)
	if atHome == roomNow || c.v.Waiting() || c.roomElsewhere(replacement) {
		c.doubtPreemption(replacement)
		return
	}
	// A replacement that comes while the old pod is stopping finds no room yet.
	comesEarly := c.startsFirst() || c.replacement.Overlaps
	if (atHome == noRoom || comesEarly) && c.mayPreempt(replacement) {
		c.foresee(api.Preempts, "", "no node has room for the replacement of pod %s, so it may evict pods of a lower priority", c.Pod.Key())
	}
	switch {
	case rival != "":
		c.foresee(api.CannotStart, "room", "pod %s is waiting to be scheduled and may take the place of pod %s, whose replacement would then fit on no node", rival, c.Pod.Key())
	case atHome == noRoom, c.startsFirst(), comesEarly && replacement.Pinned:
		c.foresee(api.CannotStart, "room", "no node has room for the replacement of pod %s, given its resource requests and host ports", c.Pod.Key())
	}
}

// doubtPlacement is for what only the scheduler can judge. A replacement that starts first shows that by itself.
func (c *checker) doubtPlacement(replacement *details) {
	if !c.startsFirst() && replacement.DependsOnOthers && Works(c.v, c.Pod, c.Step) {
		c.foresee(api.UnknownConsequence, "placement", "the replacement of pod %s may fit on no node, because of its topology spread constraints or pod affinity", c.Pod.Key())
	}
}

type room int

const (
	noRoom room = iota
	roomOnceGone
	roomNow
)

// roomOnOwnNode also returns the waiting pod that may take the room first, or "".
func (c *checker) roomOnOwnNode(replacement *details) (room, string) {
	if !slices.Contains(c.replacement.Nodes, c.Pod.Spec.NodeName) {
		return noRoom, ""
	}
	now, ok := c.siteOf(c.Pod.Spec.NodeName)
	if !ok {
		return noRoom, ""
	}
	later := now.without(c.Pod)
	if !later.fits(replacement.demand) {
		return noRoom, ""
	}
	if !c.startsFirst() {
		if rival := c.rivalFor(replacement, now, later); rival != "" {
			return noRoom, rival
		}
	}
	if now.fits(replacement.demand) {
		return roomNow, ""
	}
	return roomOnceGone, ""
}

// rivalFor gives the room that the old pod leaves to the pods that wait for it, and returns the one that leaves too little.
func (c *checker) rivalFor(replacement *details, now, later site) string {
	waiting, _ := read(c, waitingPods, "all")
	for _, other := range waiting {
		yields := other.Priority < replacement.Priority && !replacement.NeverPreempts
		// One that would fit already waits for something else.
		if yields || now.fits(other) || !later.fits(other) || !later.tolerated(other) {
			continue
		}
		if later = later.with(other); !later.fits(replacement.demand) {
			return other.Key
		}
	}
	return ""
}

// nodesTried bounds the reads in a large cluster. The nodes with the fewest pods are tried.
const nodesTried = 24

// otherSites returns the sites, besides the pod's own, that have been read.
func (c *checker) otherSites() []site {
	others := filter.Drop(c.replacement.Nodes, func(node string) bool { return node == c.Pod.Spec.NodeName })
	slices.SortStableFunc(others, func(a, b string) int { return cmp.Compare(len(c.v.PodsOn(a)), len(c.v.PodsOn(b))) })
	var sites []site
	for _, name := range others[:min(len(others), nodesTried)] {
		if other, ok := c.siteOf(name); ok {
			sites = append(sites, other)
		}
	}
	return sites
}

// roomElsewhere is also true while it cannot tell yet.
func (c *checker) roomElsewhere(replacement *details) bool {
	return slices.ContainsFunc(c.otherSites(), func(other site) bool { return other.fits(replacement.demand) }) || c.v.Waiting()
}
