package e2e

import (
	"os"
	"testing"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

const (
	writesPool        = "PATCH ippools/10.1.0.0-24"
	writesReservation = "POST kube-system/overlappingrangeipreservations"
	writesHandle      = "POST v1/ipamhandles"
)

// plantLostEntry leaves pod app with 10.1.0.5, of which Whereabouts has no record.
func (w *world) plantLostEntry() (pod fx.Object) {
	w.Create(fx.Definition("macvlan", `{"type":"whereabouts","range":"10.1.0.0/24"}`))
	w.Create(pool)
	return w.Create(fx.Pod("app", "node-1").Attached("macvlan", "10.1.0.5"))
}

func (w *world) holderOf(key string) string {
	return w.Get(pool).Text("spec", "allocations", key, "podref")
}

func TestALostEntryIsWrittenBackUnderTheLease(t *testing.T) {
	w := simulated(t)
	pod := w.plantLostEntry()
	w.expect("whereabouts.unrecorded kube-system/10.1.0.0-24/5")
	measured := w.watchHolds()
	w.run(0, "repair", "--yes").says("sandbox ids of the pods are not known")
	w.wrote(writesReservation, writesPool)
	if holds, _ := measured(); holds != 1 || w.holderOf("5") != "default/app" || w.Get(reservationOf(5, "")).Text("spec", "podref") != "default/app" {
		t.Fatalf("%d holds left %s", holds, fx.JSON(w.Get(pool)))
	}

	// No DEL finds that entry, so it is left as an ordinary leak.
	must(t, w.ForceDelete(pod))
	w.expect(leakFinding)
	w.run(0, "repair", "--yes")
	if w.allocated("5") || w.Get(reservationOf(5, "")) != nil {
		t.Errorf("the leak is left: %s", fx.JSON(w.Get(pool)))
	}
}

func TestALostEntryIsNotWrittenIfTheWorldChangesFirst(t *testing.T) {
	reissue := func(w *world, _ fx.Object) {
		w.Create(fx.PendingPod("new", "node-2"))
		w.Patch(pool, "spec: {allocations: {'5': {id: new, podref: default/new}}}")
	}
	for name, c := range map[string]struct {
		before string
		change func(w *world, pod fx.Object)
		holder string
	}{
		"issued before the hold":  {"POST kube-system/leases", reissue, "default/new"},
		"issued before the patch": {writesPool, reissue, "default/new"},
		"reserved for another":    {writesReservation, func(w *world, _ fx.Object) { w.Create(reservationOf(5, "new")) }, ""},
		"its pod is gone":         {"POST kube-system/leases", func(w *world, pod fx.Object) { _ = w.ForceDelete(pod) }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := simulated(t)
			pod := w.plantLostEntry()
			w.before(request(c.before), func() { c.change(w, pod) })
			r := w.try("repair", "--yes")
			if got := w.holderOf("5"); got != c.holder {
				t.Errorf("the pool gives the IP to %q, want %q:\n%s", got, c.holder, r)
			}
		})
	}
}

func TestAnEntryOfAGonePodIsKeptIfThatPodReturns(t *testing.T) {
	w := simulated(t)
	w.plantLostEntry()
	w.Patch(pool, "spec: %s", fx.JSON(pool.Allocating(5, "gone")["spec"]))
	reserved := w.Create(reservationOf(5, "gone"))
	returning := fx.PendingPod("gone", "node-2")
	w.before(request("POST kube-system/leases"), func() { w.Create(returning) })
	w.try("repair", "--yes")
	w.wrote()

	must(t, w.ForceDelete(w.Get(returning)))
	w.run(0, "repair", "--yes")
	if w.holderOf("5") != "default/app" || w.Get(reserved).Text("spec", "podref") != "default/app" {
		t.Errorf("want both records rewritten: %s %s", fx.JSON(w.Get(pool)), fx.JSON(w.Get(reserved)))
	}
}

func TestAKilledWriteBackIsFinished(t *testing.T) {
	w := simulated(t)
	pod := w.plantLostEntry()
	w.signalAt(os.Kill, request(writesReservation), true, "repair", "--yes")
	w.run(0, "repair", "--yes")
	if w.holderOf("5") != "default/app" || w.Get(pod).UID() != pod.UID() {
		t.Errorf("want the entry back, and the pod as it was: %s", fx.JSON(w.Get(pool)))
	}
}

// plantLostCalicoEntry leaves pod app with 10.245.0.2, which its block has queued as free.
func (w *world) plantLostCalicoEntry() (pod, block fx.Object) {
	w.Create(fx.Pod("web", "node-1").OnCalico("live", "10.245.0.0"))
	w.Create(fx.CalicoHandle("live", calicoCIDR))
	block = w.Create(fx.NewBlock(calicoCIDR, "node-1").Assign(fx.PodHolder("web", "node-1", "live")).Object())
	return w.Create(fx.Pod("app", "node-1").OnCalico("lost", "10.245.0.2")), block
}

func TestCalicoKilledWriteBackIsFinished(t *testing.T) {
	w := withCalico(t)
	_, block := w.plantLostCalicoEntry()
	w.signalAt(os.Kill, request(writesHandle), true, "repair", "--yes")
	w.run(0, "repair", "--yes")
	w.wrote(writesHandle, writesBlock)
	now := fx.ReadBlock(w.Get(block))
	counted := fx.JSON(w.Get(fx.CalicoHandle("lost"))["spec"]) == fx.JSON(fx.CalicoHandle("lost", calicoCIDR)["spec"])
	if now.HandleAt(2) != "k8s-pod-network.lost" || malformed(now) != "" || !counted {
		t.Errorf("want the entry and its handle as an ADD leaves them: %s %s", fx.JSON(now), w.specs("IPAMHandle"))
	}
}

func TestCalicoLostEntryIsNotWrittenIfTheWorldChangesFirst(t *testing.T) {
	for name, c := range map[string]struct {
		before string
		change func(w *world, pod, block fx.Object)
		handle string
	}{
		"its pod is gone": {writesHandle, func(w *world, pod, _ fx.Object) { _ = w.ForceDelete(pod) }, ""},
		"issued again": {writesBlock, func(w *world, _, block fx.Object) {
			w.SwapBlock(block, func(b *fx.Block) { b.Assign(fx.PodHolder("a", "node-1", "a"), fx.PodHolder("new", "node-1", "new")) })
		}, "k8s-pod-network.new"},
	} {
		t.Run(name, func(t *testing.T) {
			w := withCalico(t)
			pod, block := w.plantLostCalicoEntry()
			w.before(request(c.before), func() { c.change(w, pod, block) })
			r := w.try("repair", "--yes")
			if now := fx.ReadBlock(w.Get(block)); now.HandleAt(2) != c.handle || malformed(now) != "" {
				t.Errorf("want handle %q: %s\n%s", c.handle, fx.JSON(now), r)
			}
		})
	}
}

func TestCalicoEntryOfAGonePodIsRewritten(t *testing.T) {
	w := withCalico(t)
	block := w.plantCalicoLeak()
	w.Create(fx.Pod("app", "node-1").OnCalico("lost", "10.245.0.1"))
	w.signalAt(os.Kill, request(writesBlock), true, "repair", "--yes")
	w.run(0, "repair", "--yes")
	if now := fx.ReadBlock(w.Get(block)); now.HandleAt(1) != "k8s-pod-network.lost" || malformed(now) != "" || w.Get(fx.CalicoHandle("dead")) != nil {
		t.Errorf("want the entry rewritten, and the old handle gone: %s %s", fx.JSON(now), w.specs("IPAMHandle"))
	}
}

func TestCalicoWriteBackOfADualStackSandbox(t *testing.T) {
	w := withCalico(t)
	w.Create(fx.CalicoPool("v6", "fd00::/64", 125))
	w.Create(fx.NewBlock(calicoCIDR, "node-1").Object())
	w.Create(fx.NewBlock("fd00::/125", "node-1").Object())
	w.Create(fx.Pod("app", "node-1").OnCalico("lost", "10.245.0.2", "fd00::2"))
	w.run(0, "repair", "--yes")
	if got, want := fx.JSON(w.Get(fx.CalicoHandle("lost"))["spec"]), fx.JSON(fx.CalicoHandle("lost", calicoCIDR, "fd00::/125")["spec"]); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}
