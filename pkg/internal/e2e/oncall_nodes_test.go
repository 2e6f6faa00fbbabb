//go:build nodes

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// killDatabaseNode powers off node-1 under db-0 and a web pod, and returns as soon as it is NotReady. Both have the default tolerations.
func (w *world) killDatabaseNode(one, two *testcluster.Machine, db fx.Object) *testcluster.Network {
	network := w.StartIPAM(one, two).AddNetwork("10.120.0", "default")
	w.kubectl("cordon node-2")
	w.Create(fx.Workload("Deployment", "web", 1, fx.PendingPod("web", "")))
	w.kubectl("rollout status deployment/web")
	w.startDB(db)
	one.PowerOff()
	w.awaitNotReady(one.Name)
	return network
}

func (w *world) wantNoLeak(network *testcluster.Network) {
	for ip, pod := range network.Holders() {
		if w.Find("v1", "Pod", pod) == nil {
			w.t.Errorf("%s is still allocated to %s", ip, pod)
		}
	}
}

func TestNodesOneRepairBringsTheDatabaseBack(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		network := w.killDatabaseNode(one, two, fx.PendingPod("db", ""))
		began := time.Now()
		w.run(0, "repair", "--yes", "--powered-off", "node-1", "--fence", "--settle=15s").says("Running again default/db-0 on node-2", "Release the leaked IPs")
		statuses, _ := w.awaitReady("db-0", "node-2").Field("status", "containerStatuses").([]any)
		t.Logf("the repair began at %s and took %s; the pod: %s", began.UTC().Format(time.TimeOnly), time.Since(began), fx.JSON(statuses))
		w.wantNoLeak(network)
	})
}

func TestNodesThreeAnswersAndAVolumeOnTheDeadNode(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		w.Create(fx.Volume("local", fmt.Sprintf("local: {path: %q}", w.Dir)).
			With("spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}]}}}"))
		w.Create(fx.Claim("data", "local"))
		network := w.killDatabaseNode(one, two, fx.PendingPod("db", "").Using("data"))
		w.run(1, "scan").says("identity.stranded default/db-0", "will evict the pod at about")

		yes := typing("yes")
		r := w.converse(1, []string{"repair", "--color=never"}, yes, yes, yes)
		t.Log(r)
		plan, ending, _ := strings.Cut(flat(r.stdout), "Result")
		if !strings.Contains(plan, "cannot-start") || !strings.Contains(ending, "Not running - default/db-0") || strings.Contains(ending, "No problems") {
			t.Error("want the plan to say that db-0 cannot start, and the ending that it does not run")
		}
		w.wantNoLeak(network)
		w.run(1, "scan").says("exists only on node-1")
	})
}
