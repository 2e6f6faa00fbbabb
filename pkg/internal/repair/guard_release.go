package repair

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const allNodes = "all"

// obstacle is a node that may hold anything, because we cannot see into it.
type obstacle struct {
	node, why string
	// mayBeOff means that nothing speaks against its being powered off.
	mayBeOff bool
}

// release lets an address or disk go only if every node that could hold it is
// cleared. A node stays Ready for about 50 s after its kubelet stops, and its
// sandboxes outlive both, so readiness clears nothing.
func (g *guards) release(v *state.View, release *check.Release) check.Verdict {
	var obstacles []obstacle
	if release.Node == "" {
		obstacles = slices.Clone(g.uncleared(v))
	} else if release.Address && state.Nodes.Gone(v, "", release.Node) {
		obstacles = slices.DeleteFunc(g.departedNodes(v), func(o obstacle) bool { return o.node != release.Node })
	} else if found, ok := g.obstacle(v, release.Node); ok {
		obstacles = append(obstacles, found)
	}
	if verdict := stillHeld(v, release); !verdict.Allowed() {
		return verdict
	}
	obstacles = slices.DeleteFunc(obstacles, func(o obstacle) bool { return release.Address && g.accepted(o.node) })
	if len(obstacles) == 0 {
		return g.mayBeStatic(v, release.Holder)
	}
	return refusalFor(obstacles, release.Address)
}

func (g *guards) accepted(node string) bool {
	return slices.Contains(g.attest.Uninspected, node) || slices.Contains(g.attest.Uninspected, allNodes)
}

func (g *guards) unclearedNodes(v *state.View) []obstacle {
	if !state.Nodes.Whole(v) {
		return nil
	}
	obstacles := g.departedNodes(v)
	for _, node := range state.Nodes.All(v) {
		// Only addresses can be on any node, and accepting spares the watch of the Leases.
		if node.Virtual() || g.accepted(node.Name) {
			continue
		}
		if found, ok := g.obstacle(v, node.Name); ok {
			obstacles = append(obstacles, found)
		}
	}
	return obstacles
}

// departedNodes are obstacles, because deleting a Node stops nothing on its machine.
func (g *guards) departedNodes(v *state.View) []obstacle {
	var obstacles []obstacle
	for _, node := range v.Departed() {
		if !g.poweredOff(node) {
			obstacles = append(obstacles, obstacle{node: node, why: "its Node was deleted lately, which stops nothing on the machine", mayBeOff: true})
		} else if state.NodeLeases.Find(v, corev1.NamespaceNodeLease, node) != nil && renewed(v.WatchedPulse(node)) {
			obstacles = append(obstacles, obstacle{node: node, why: flagPoweredOff + " is refused: its Lease is still being renewed"})
		}
	}
	return obstacles
}

// mayBeStatic keeps the address of a static pod that is starting, or of a pod that is named like one of a node which we cannot see into.
// Such a pod runs without a mirror in the API if admission refuses that.
func (g *guards) mayBeStatic(v *state.View, holder string) check.Verdict {
	for i, letter := range holder {
		node := holder[i+1:]
		if letter != '-' || state.Nodes.Find(v, "", node) == nil || g.poweredOff(node) || slices.Contains(g.attest.Uninspected, node) {
			continue
		}
		switch read, ok := v.Runtime(node); {
		case !ok, read.Outcome == state.Unsupported:
		case read.Outcome == state.Complete:
			if wantsStatic(v, node, holder) {
				return check.Refuse(fmt.Sprintf("%s is a static pod that %s is starting", holder, node), "scan again once it has started")
			}
		default:
			return check.Refuse(
				fmt.Sprintf("%s may be a static pod of %s, which only its kubelet could tell: %s", holder, node, read.Reason),
				"run with the role of `kubectl safety rbac --kubelets`; or check on the node that the pod's sandbox is gone, and say so", askUninspected(node))
		}
	}
	return check.Allow()
}

// wantsStatic asks for a kubelet's own list of pods, because its list of running ones lags by seconds.
func wantsStatic(v *state.View, node, pod string) bool {
	desired, _ := v.Desired(node)
	return slices.ContainsFunc(desired.Pods, func(wanted *state.Pod) bool { return wanted.Key() == pod && wanted.Static() })
}

func askUninspected(node string) check.Ask {
	return check.Ask{Flag: flagUninspected, Value: node, Question: fmt.Sprintf("Have you checked on %s itself that no sandbox of these pods is left?", node)}
}

func (g *guards) obstacle(v *state.View, node string) (obstacle, bool) {
	read, ok := v.Runtime(node)
	if !ok || read.Outcome == state.Complete {
		return obstacle{}, false
	}
	if g.poweredOff(node) {
		sign := signOfLife(v, node)
		return obstacle{node: node, why: flagPoweredOff + " is refused: " + sign}, sign != ""
	}
	if read.Outcome == state.Unsupported {
		if desired, ok := v.Desired(node); ok && desired.Outcome != state.Complete {
			return obstacle{node: node, why: desired.Reason}, true
		}
	} else if !read.Denied() {
		listed := state.Nodes.Find(v.Quietly(), "", node)
		mayBeOff := read.Outcome != state.Refused && listed != nil && !listed.Ready()
		return obstacle{node: node, why: read.Reason, mayBeOff: mayBeOff}, true
	}
	pulse := v.WatchedPulse(node)
	if renewed(pulse) && justBack(v, node) {
		return obstacle{node: node, why: fmt.Sprintf("it has just come back, and its kubelet may need %.0f s to stop deleted pods", catchUp.Seconds())}, true
	}
	return obstacle{node: node, why: "its Lease is not being renewed", mayBeOff: pulse == state.Frozen}, pulse != "" && pulse != state.Beating
}

// catchUp is how long a kubelet that is back may take to hear of a deletion. Its Lease
// moves at once, but its watch of pods is retried after a backoff of up to a minute.
const catchUp = 90 * time.Second

// justBack leaves out a node that has only just joined, which has missed nothing.
func justBack(v *state.View, name string) bool {
	node := state.Nodes.Find(v.Quietly(), "", name)
	if node == nil {
		return false
	}
	ready := node.ReadyCondition()
	return ready.Since.Sub(node.Created) > state.LeaseWatch && v.Now().Sub(ready.Since).Abs() < catchUp
}

// sighting is a pod that a kubelet has.
type sighting struct {
	node string
	pod  *state.Pod
}

// podsAt returns what a kubelet has. Where it does not say, node evidence of any age can show a pod, but never clears the node.
func podsAt(v *state.View, node string) []*state.Pod {
	read, _ := v.Runtime(node)
	if read.Outcome == state.Complete {
		return read.Pods
	}
	if read.Outcome == state.Unsupported {
		read, _ = v.Desired(node)
	}
	pods := slices.Clip(read.Pods)
	if proof := evidence.Of(v.Quietly(), node); proof != nil {
		sandboxes, _ := evidence.Sandboxes.Of(v.Quietly(), proof)
		for _, sandbox := range sandboxes {
			if sandbox.Ready {
				pods = append(pods, &state.Pod{Meta: state.Meta{Namespace: sandbox.Namespace, Name: sandbox.Name, UID: sandbox.UID}})
			}
		}
	}
	return pods
}

var sightingsByName = state.Derive(func(v *state.View) map[string][]sighting {
	sightings := map[string][]sighting{}
	for _, node := range state.Nodes.All(v) {
		if !node.Virtual() {
			for _, pod := range podsAt(v, node.Name) {
				sightings[pod.Key()] = append(sightings[pod.Key()], sighting{node.Name, pod})
			}
		}
	}
	return sightings
})

// stillHeld blocks on what a kubelet shows. No attestation lifts that, and a
// sandbox without containers counts: it has its address all the same.
func stillHeld(v *state.View, release *check.Release) check.Verdict {
	held := func(pod *state.Pod, node string) check.Verdict {
		return check.Refuse(
			fmt.Sprintf("pod %s (uid %s) is still on node %s, and may be using it", pod.Key(), pod.UID, node),
			"stop that pod on the node (`kubectl safety explain identity.ghost`), then run repair again")
	}
	if release.Holder != "" {
		for _, seen := range sightingsByName(v)[release.Holder] {
			if seen.pod.UID != release.SpareUID {
				return held(seen.pod, seen.node)
			}
		}
	}
	if release.Address && (release.Node == "" || state.Nodes.Find(v, "", release.Node) == nil) {
		return check.Allow()
	}
	known, whole := state.Pods.Select(v, state.OnNode(release.Node))
	for _, running := range podsAt(v, release.Node) {
		i := slices.IndexFunc(known, func(pod *state.Pod) bool { return pod.RuntimeUID() == running.UID })
		// A pod that the API does not know could be using any disk, and any address of its node.
		if whole && (i < 0 || usesAny(known[i], release.Claims)) {
			return held(running, release.Node)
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

func refusalFor(obstacles []obstacle, address bool) check.Verdict {
	const shown = 5
	var reasons []string
	block := &check.Block{Lift: "bring the kubelets back; or, if you have seen that the machines are powered off, say so"}
	for i, o := range obstacles {
		if i < shown {
			reasons = append(reasons, fmt.Sprintf("%s (%s)", o.node, o.why))
		}
		switch {
		case o.mayBeOff:
			block.Asks = append(block.Asks, askPoweredOff(o.node))
		case address:
			block.Lift = "bring the kubelets back. Only if you have checked on each such node that the pods' sandboxes are gone, say so; otherwise two pods get one address"
			block.Asks = append(block.Asks, askUninspected(o.node))
		default:
			block.Lift = "bring the kubelet back, then run repair again"
		}
	}
	if len(obstacles) > shown {
		reasons = append(reasons, fmt.Sprintf("%d more", len(obstacles)-shown))
	}
	return check.Refuse("it may still be in use on a node that could not be inspected: "+strings.Join(reasons, "; "), block.Lift, block.Asks...)
}
