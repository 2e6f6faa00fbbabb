package eviction

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// checkReplicas foresees an eviction from a workload that is short of replicas already. It may be about to lose
// its quorum, or an earlier run's replacement may have failed.
func (c *checker) checkReplicas() {
	owner := c.Pod.Controller()
	if owner == nil || !c.Pod.Ready() || owner.Kind == state.Jobs.Name {
		return
	}
	present, lacking := 0, 0
	for _, sibling := range siblingsOf(c.v, c.Pod, state.Scope{Namespace: c.Pod.Namespace}) {
		present++
		if sibling.UID != c.Pod.UID && !c.counts(sibling) {
			lacking++
		}
	}
	if lacking += max(c.wanted()-present, 0); lacking > 0 {
		c.foresee(api.ReplicasUnavailable, "", "%s %s already has %s not Available, and would lose pod %s too",
			owner.Kind, owner.Name, text.Count(lacking, "other replica"), c.Pod.Key())
	}
}

// counts reports a replica that is Available, or whose state has nothing to do with this eviction.
func (c *checker) counts(sibling *state.Pod) bool {
	if sibling.ControlledBy("DaemonSet") && !node.Healthy(c.v, sibling.Spec.NodeName) {
		return true
	}
	if c.startsFirst() && sibling.Ready() {
		return true // It must stay so throughout the trial.
	}
	return slices.Contains(c.Repaired, sibling.Key()) || untilAvailable(c.v, sibling, minReady(c.controller)) == 0
}

func (c *checker) wanted() int {
	switch {
	case c.controller == nil:
		return 0
	case c.Pod.ControlledBy("DaemonSet"):
		return int(c.controller.Status.Desired)
	}
	return int(ptr.Deref(c.controller.Spec.Replicas, 1))
}

// siblingsOf reads afresh the pods of a pod's controller, itself included, that are not on their way out.
func siblingsOf(v *state.View, pod *state.Pod, scope state.Scope) []*state.Pod {
	pods, _ := state.Pods.Select(v, scope)
	return slices.DeleteFunc(pods, func(other *state.Pod) bool {
		owner := other.Controller()
		return owner == nil || owner.UID != pod.Controller().UID || other.Terminating()
	})
}

func minReady(controller *state.Workload) time.Duration {
	if controller == nil {
		return 0
	}
	return time.Duration(controller.Spec.MinReadySeconds) * time.Second
}

// notReady is what untilAvailable returns for a pod that is not Ready.
const notReady time.Duration = -1

// untilAvailable returns how much longer a pod must stay Ready. It is 0 for one that is Available.
func untilAvailable(v *state.View, pod *state.Pod, minReady time.Duration) time.Duration {
	switch {
	case !pod.Ready():
		return notReady
	case minReady == 0:
		return 0 // Whatever the node's clock says.
	}
	return max(minReady-v.Now().Sub(pod.ReadySince()), 0)
}
