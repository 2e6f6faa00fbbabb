//go:build nodes

package e2e

import (
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestNodesPoliciesStopOnlyForceDeletes(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		w.enforcePolicies("deny")
		pod := w.startDB(quick("db", ""))
		w.admin.shell(1, "kubectl delete pod db-0 --force --grace-period=0").says("allow-force-delete")
		evict := func(code int, options string) result {
			eviction := fx.New("policy/v1", "Eviction", "default/db-0").With("metadata: {uid: null, resourceVersion: null}, deleteOptions: {%s}", options)
			return w.admin.piping(fx.JSON(eviction)).shell(code, "kubectl create --raw /api/v1/namespaces/default/pods/db-0/eviction -f -")
		}
		evict(1, "gracePeriodSeconds: 0").says("allow-force-delete")
		if w.Get(pod).UID() != pod.UID() || !runs(one, pod) {
			t.Fatal("the pod is gone")
		}
		evict(0, "dryRun: [All]")
		// The scheduler's preemption deletes with the pod's own grace period, which may be 0.
		w.admin.shell(0, "kubectl delete pod db-0 --force --grace-period=0 --dry-run=server --as=system:kube-scheduler --as-group=system:masters")
		w.admin.shell(1, "kubectl delete pod db-0 --force --grace-period=0 --dry-run=server --as=someone --as-group=system:masters").says("allow-force-delete")
		w.admin.shell(0, "kubectl annotate pod db-0 kubectl-safety.github.io/allow-force-delete=true")
		w.admin.shell(0, "kubectl delete pod db-0 --force --grace-period=0 --dry-run=server")
		w.admin.shell(0, "kubectl annotate pod db-0 kubectl-safety.github.io/allow-force-delete-")

		// The kubelet ends an ordinary delete, and the pod garbage collector a fence.
		w.admin.shell(0, "kubectl cordon node-2 && kubectl uncordon node-1 && kubectl delete pod db-0 --timeout=60s")
		w.awaitReady("db-0", one.Name)
		w.admin.shell(0, "kubectl uncordon node-2")
		one.PowerOff()
		w.awaitNotReady(one.Name)
		w.awaitFindings("identity.stranded default/db-0", "identity.uninspected-node node-1")
		w.try("repair", "--yes", "--powered-off", one.Name, "--fence").says("repaired")
		w.awaitReady("db-0", "node-2")
	})
}
