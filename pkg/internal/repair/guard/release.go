package guard

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// mayRelease allows the release of an IP or a disk only if every node that could be using it is verified. Readiness verifies
// nothing: a node stays Ready for about 50 s after its kubelet stops, and its pod sandboxes keep running even after that.
func (g *Guards) mayRelease(v *state.View, release *check.Release) check.Verdict {
	unverified := g.unverifiedFor(v, release)
	if verdict := isNotInUse(v, release); !verdict.Allowed() {
		return verdict
	}
	if release.Address {
		unverified = filter.Keep(unverified, func(doubt node.Doubt) bool { return !g.attest.accepts(doubt.Node) })
		unverified = withMore(unverified, g.failedToStop(v, release.Holder))
	}
	if len(unverified) > 0 {
		return refuseUnverified(v, unverified, release.Address)
	}
	return g.isNoStaticPod(v, release.Holder)
}

// failedToStop returns the nodes that failed to stop the pod's sandbox.
// That is evidence about this particular pod, so `--accept-uninspected all` does not cover it.
func (g *Guards) failedToStop(v *state.View, pod string) []node.Doubt {
	return filter.Keep(node.FailedToStop(v, pod), func(doubt node.Doubt) bool {
		saidOff := g.attest.poweredOff(doubt.Node) && node.CheckLooksOff(v, doubt.Node) == nil
		return !saidOff && !g.attest.acceptsByName(doubt.Node)
	})
}

// isNotInUse refuses to release what a node shows to be in use. No confirmation by the user overrules that.
// A pod sandbox without containers also counts, because it still has its IP.
func isNotInUse(v *state.View, release *check.Release) check.Verdict {
	if release.Holder != "" {
		for _, seen := range sightingsByName(v)[release.Holder] {
			if seen.pod.UID.String() != release.SpareUID {
				return refuseInUse(seen)
			}
		}
	}
	if release.Address {
		hasNoNode := release.Node == "" || state.Nodes.Find(v, "", release.Node) == nil
		if hasNoNode {
			return check.Allow()
		}
	}
	return runsNoUser(v, release.Node, release.Claims)
}

// runsNoUser refuses while a node has a pod that uses one of the PVCs, or that the API does not know.
// Such a pod could be using any disk, and any IP of its node.
func runsNoUser(v *state.View, name string, claims []string) check.Verdict {
	known, allKnown := state.Pods.Select(v, state.OnNode(name))
	running := node.Pods(v, name)
	if !allKnown {
		return check.Allow()
	}
	for _, pod := range running {
		i := slices.IndexFunc(known, func(listed *state.Pod) bool { return listed.RuntimeUID() == pod.UID })
		if i < 0 || usesAny(known[i], claims) {
			return refuseInUse(sighting{node: name, pod: pod})
		}
	}
	return check.Allow()
}

func usesAny(pod *state.Pod, claims []string) bool {
	for i := range pod.Spec.Volumes {
		if slices.Contains(claims, state.Key(pod.Namespace, pod.ClaimName(&pod.Spec.Volumes[i]))) {
			return true
		}
	}
	return false
}

func refuseInUse(seen sighting) check.Verdict {
	return check.Refuse(
		fmt.Sprintf("pod %s (uid %s) is still on node %s, and may be using what the repair would free", seen.pod.Key(), seen.pod.UID, seen.node),
		"stop that pod on the node (`kubectl safety explain identity.ghost`), then run repair again")
}

// isNoStaticPod refuses to release the IP of what may be a static pod. The name of a static pod ends in its node's name.
// If admission refuses its mirror pod, a static pod runs although the API server does not list it.
func (g *Guards) isNoStaticPod(v *state.View, pod string) check.Verdict {
	for _, node := range nodesEnding(v, pod) {
		if g.attest.poweredOff(node) || g.attest.acceptsByName(node) {
			continue
		}
		read, asked := v.Runtime(node)
		switch {
		case !asked, read.Outcome == state.Unsupported:
			// isNotInUse has read the kubelet's own list of pods, which would have shown a static pod.
		case read.Outcome != state.Complete:
			return check.Refuse(
				fmt.Sprintf("pod %s may be a static pod of %s, and only the kubelet of that node can show that: %s", pod, node, read.Reason),
				askKubeletOr(v, node, read, "check on the node that the pod's sandbox is gone, and then confirm it with this command"),
				noSandboxFlag(node))
		case startsStaticPod(v, node, pod):
			return check.Refuse(fmt.Sprintf("pod %s is a static pod that %s is starting", pod, node), "scan again after the pod has started")
		}
	}
	return check.Allow()
}

// nodesEnding returns the nodes whose name a pod's name ends in, after a hyphen.
func nodesEnding(v *state.View, pod string) []string {
	var nodes []string
	for i, letter := range pod {
		if letter == '-' && state.Nodes.Find(v, "", pod[i+1:]) != nil {
			nodes = append(nodes, pod[i+1:])
		}
	}
	return nodes
}

// startsStaticPod queries the pods that a kubelet wants to run, because its list of running pods lags by seconds.
func startsStaticPod(v *state.View, node, pod string) bool {
	desired, _ := v.Desired(node)
	return slices.ContainsFunc(desired.Pods, func(wanted *state.Pod) bool { return wanted.Key() == pod && wanted.Static() })
}
