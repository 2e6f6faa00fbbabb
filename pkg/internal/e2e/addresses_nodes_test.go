//go:build nodes

package e2e

import (
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// The pod and its kubelet are real. The test writes the records that Whereabouts and Calico would have.
func TestNodesKeepTheAddressOfAForceDeletedPod(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		w.InstallCRDs()
		w.Create(quick("app", one.Name))
		pod := w.awaitReady("app", one.Name)
		if ip := pod.Text("status", "podIP"); ip != "10.244.1.2" {
			t.Fatalf("the first pod has %s", ip)
		}
		primary := w.Create(fx.Pool("10.244.1.0/24").Allocating(2, "app"))
		w.InstallCalico()
		reserved := fx.BlockHolder{Handle: "reserved"}
		block := w.Create(fx.NewBlock("10.244.1.0/29", one.Name).Assign(reserved, reserved, fx.PodHolder("app", one.Name, "sandbox")).Object())
		w.expect()

		one.Shell("systemctl stop kubelet")
		must(t, w.ForceDelete(pod))
		w.run(1, "repair", "--yes").says("could not be inspected: node-1", "get the kubelets running again", "--accept-uninspected node-1")
		w.run(1, "repair", "--yes", "--powered-off", "node-1").says("is refused")
		w.wroteNothing()
		if !runs(one, pod) {
			t.Fatal("the pod should have outlived its kubelet")
		}

		one.Shell("systemctl start kubelet")
		w.awaitFindings("whereabouts.orphan kube-system/10.244.1.0-24/2", "calico.orphan 10-244-1-0-29/10.244.1.2")
		w.Await("the release", func() bool { return w.try("repair", "--yes").code == 0 })
		if runs(one, pod) || w.Get(primary).Field("spec", "allocations", "2") != nil || fx.ReadBlock(w.Get(block)).HandleAt(2) != "" {
			t.Error("want the sandbox gone, and then the entry")
		}
	})
}
