//go:build nodes

package e2e

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var churnFor = flag.Duration("churn", 45*time.Second, "how long watch is kept busy with harmless changes")

func TestNodesWatchABriefDoubleMount(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		w.bind(newHostDisk(t).volume("pv-1"), "data")
		w.Create(quick("a", one.Name).Using("data"))
		w.awaitReady("a", one.Name)
		v := w.watch("--record", "incidents", "--settle=15s")
		second := w.Create(quick("b", two.Name).Using("data"))
		w.awaitReady("b", two.Name)
		opened := v.await("opened volume.double-mount pv-1")
		w.Delete(second)
		v.await("resolved volume.double-mount pv-1")
		v.replays(opened)
	})
}

func TestNodesWatchAStaleRead(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		stale, _, _ := moveDBBehindStaleServer(w)
		v := w.watch("--record", "incidents", "--settle=15s")
		one.Use(stale)
		one.Shell("systemctl restart kubelet")
		opened := v.await("opened identity.duplicate default/db-0")
		stale.Thaw()
		v.await("resolved identity.duplicate default/db-0")
		v.replays(opened)
		if f := w.awaitFindings("identity.past-duplicate default/db-0").Findings[0]; f.Confidence != check.Confirmed {
			t.Errorf("%+v", f)
		}
	})
}

func TestNodesWatchIsSilentThroughChurn(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		w.Create(fx.Workload("StatefulSet", "db", 2, quick("db", "")))
		w.Create(fx.Workload("Deployment", "web", 3, quick("web", "")))
		v := w.watch("--settle=15s", "--kubelet-interval=10s")
		w.Front.Take()
		var megabytes []int
		lists := 0
		for end, round := time.Now().Add(*churnFor), 0; time.Now().Before(end); round++ {
			node := fmt.Sprint("node-", 1+round%2)
			w.kubectl("rollout restart statefulset/db deployment/web")
			w.kubectl(fmt.Sprint("scale deployment/web --replicas=", 2+round%3))
			w.kubectl("rollout status statefulset/db deployment/web")
			w.kubectl("drain " + node)
			w.kubectl("uncordon " + node)
			if round%5 == 0 {
				one.Shell("systemctl restart kubelet")
			}
			w.kubectl("rollout status statefulset/db deployment/web")
			lists += fullLists(w.Front.Take())
			megabytes = append(megabytes, int(v.metric("process_resident_memory_bytes")/1e6))
		}
		v.stop()
		for _, event := range v.seen() {
			if event.Finding.Severity != check.Info {
				t.Errorf("%s: %s", event, event.Finding.Summary)
			}
		}
		t.Logf("%d rounds, %d full lists; resident MB after each: %v", len(megabytes), lists, megabytes)
	})
}
