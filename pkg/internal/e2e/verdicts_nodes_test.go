//go:build nodes

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func (w *world) awaitRemoval(node string) {
	w.t.Helper()
	w.Await("the node controller to miss "+node, func() bool {
		return len(w.List("v1", "Event", "reason=RemovingNode,involvedObject.name="+node)) > 0
	})
}

// awaitRegistration waits for the node controller, which tells of no deletion of a Node that it has never seen.
func (w *world) awaitRegistration(node string) {
	w.t.Helper()
	w.Await("the node controller to see "+node, func() bool {
		return len(w.List("v1", "Event", "reason=RegisteredNode,involvedObject.name="+node)) > 0
	})
}

func TestNodesAnOrderlyScaleDownStaysComplete(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		w.startDB(quick("db", ""))
		w.Create(fx.Workload("Deployment", "web", 2, quick("web", "")))
		w.Create(fx.Workload("DaemonSet", "agent", 0, quick("agent", "")))
		w.kubectl("rollout status deployment/web daemonset/agent")
		v := w.watch("--settle=15s", "--kubelet-interval=1s")

		w.awaitRegistration(one.Name)
		w.kubectl("drain --ignore-daemonsets " + one.Name)
		w.awaitReady("db-0", two.Name)
		one.PowerOff()
		w.run(0, "scan")
		w.kubectl("delete node " + one.Name)
		w.run(0, "scan")
		w.awaitRemoval(one.Name)
		w.run(0, "scan").says("No problems found.")
		w.run(0, "preflight")

		if complete := v.metric("kubectl_safety_scan_complete"); complete != 1 {
			t.Errorf("scan_complete is %v", complete)
		}
		v.stop()
		if log := v.logged(); strings.Contains(log, "lost coverage") || len(v.open()) > 0 {
			t.Errorf("watch has %q open, and logged:\n%s", v.open(), log)
		}
	})
}

func TestNodesAWriterThatCannotBeSeenIsNotResolved(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		const mount = "volume.double-mount pv-1"
		w.bind(newHostDisk(t).volume("pv-1"), "data")
		w.Create(quick("a", one.Name).Using("data"))
		w.Create(quick("b", two.Name).Using("data"))
		w.awaitReady("a", one.Name)
		hidden := w.awaitReady("b", two.Name)
		v := w.watch("--kubelet-interval=1s")
		v.await("opened " + mount)
		unasking := w.watch("--kubelets=off")
		unasking.await("opened " + mount)
		w.run(1, "scan", "--report", "json=baseline.json")
		compare := func(code int, args ...string) (resolved int) {
			return len(w.run(code, append([]string{"scan", "--baseline", "baseline.json", "-o", "json"}, args...)...).report().Resolved)
		}

		w.awaitRegistration(two.Name)
		two.Partition()
		must(t, w.ForceDelete(hidden))
		if compare(3) > 0 {
			t.Error("it is resolved on a node that is cut off")
		}
		w.kubectl("delete node " + two.Name)
		w.awaitRemoval(two.Name)
		r := w.run(3, "scan").startsWith("INCOMPLETE: what runs on node node-2 was not checked")
		v.await("opened identity.force-deleted default/b")
		v.stop()
		unasking.stop()
		if compare(3) > 0 || !slices.Contains(v.open(), mount) || !slices.Contains(unasking.open(), mount) || !runs(two, hidden) {
			t.Errorf("watch has %q open, %q without kubelets, and the pod runs: %v", v.open(), unasking.open(), runs(two, hidden))
		}

		two.PowerOff()
		w.accept(0, r)
		if compare(0, "--powered-off", two.Name) != 1 {
			t.Error("it is not resolved once the machine is off")
		}
	})
}
