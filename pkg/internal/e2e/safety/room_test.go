//go:build nodes

package safety

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// countsRoom reports that the pods ask for slots. A slot is an extended resource of one scenario's
// own, so that its node can be full for it and for no other.
func (w world) countsRoom() bool { return w == roomyNode || shortageBy[w] == noRoom }

func (t *trial) slot() string { return "safety.test/" + t.tag() + "slot" }

func (t *trial) provideSlots() {
	slots := t.replicas
	if t.world == roomyNode || t.world == preemptablePod { // It is spare, or for the pod of lower priority.
		slots++
	}
	node := t.round.Find("v1", "Node", t.home)
	must(t.round.t, t.round.SetStatus(node, fx.Object{}.With("status: {capacity: {%[1]s: '%[2]d'}, allocatable: {%[1]s: '%[2]d'}}", t.slot(), slots)))
}

func (t *trial) takingASlot(pod fx.Object) fx.Object {
	return withContainer(pod, "resources: {limits: {%s: 1}}", t.slot())
}

// addRival gives the neighbour a pod that takes the last slot, or waits for one.
func (t *trial) addRival() {
	rival := t.takingASlot(testcluster.Writer{}.Pod(t.neighbour()+"/rival", ""))
	if t.world == urgentPod {
		rival = rival.With("spec: {priorityClassName: %s}", t.priorityClass().Name())
	}
	t.round.Create(rival)
	if t.world == preemptablePod {
		t.expected++
	}
}
