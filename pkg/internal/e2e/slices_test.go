package e2e

import (
	"os"
	"testing"
	"time"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// plantLeftSlice leaves the entry of pod app in the slice of node-1, and its successor on node-2.
func (w *world) plantLeftSlice() (slice, successor fx.Object) {
	w.Create(fx.New(pool.Text("apiVersion"), "NodeSlicePool", "kube-system/lan").
		With("spec: {range: 10.1.0.0/16, sliceSize: /24}, status: {allocations: [{nodeName: node-1, sliceRange: 10.1.0.0/24}]}"))
	return w.Create(pool.Allocating(5, "app").Prefixed("node-1")), w.Create(fx.PendingPod("app", "node-2").Aged(time.Minute))
}

func TestAnEntryInTheSliceOfAnotherNodeIsFreed(t *testing.T) {
	w := simulated(t)
	slice, _ := w.plantLeftSlice()
	reserved := w.Create(reservationOf(5, "app"))
	w.expect("whereabouts.orphan kube-system/node-1-10.1.0.0-24/5")
	w.signalAt(os.Kill, request(takesLease), false, "repair", "--yes")
	w.run(0, "repair", "--yes")
	if w.Get(slice).Field("spec", "allocations", "5") != nil || w.Get(reserved) != nil {
		t.Errorf("want the entry and its reservation gone: %s", fx.JSON(w.Get(slice)))
	}
}

func TestAnEntryInASliceIsKeptIfItsPodReturnsToThatNode(t *testing.T) {
	w := simulated(t)
	_, successor := w.plantLeftSlice()
	w.before(request(takesLease), func() {
		_ = w.ForceDelete(successor)
		w.Create(fx.PendingPod("app", "node-1"))
	})
	w.try("repair", "--yes").says("exists again")
	w.wrote()
}
