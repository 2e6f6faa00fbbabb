package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func peek(r *http.Request) string {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return string(body)
}

// watchHolds times every hold of a Lease, as the server sees it.
func (w *world) watchHolds() func() (holds int, longest time.Duration) {
	var mutex sync.Mutex
	var since time.Time
	var holds int
	var longest time.Duration
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		body := peek(r)
		mutex.Lock()
		switch lease := strings.Contains(r.URL.Path, "/leases"); {
		case r.Method == http.MethodGet, testcluster.IsBookkeeping(r.URL.Path):
		case !lease && since.IsZero():
			w.t.Errorf("%s %s was sent without the Lease", r.Method, r.URL.Path)
		case lease && strings.Contains(body, `holderIdentity","value":""`):
			holds, longest, since = holds+1, max(longest, time.Since(since)), time.Time{}
		case lease && since.IsZero():
			since = time.Now()
		}
		mutex.Unlock()
		next.ServeHTTP(out, r)
	})
	return func() (int, time.Duration) {
		mutex.Lock()
		defer mutex.Unlock()
		return holds, longest
	}
}

func TestLongEightHundredLeaksAndTwoDeadNodes(t *testing.T) {
	w := simulated(t)
	large := fx.Pool("10.1.0.0/16")
	for key := 1; key <= 800; key++ {
		large = large.Allocating(key, fmt.Sprint("gone-", key))
		w.Create(fx.Reservation(fmt.Sprintf("10.1.%d.%d", key/256, key%256), fmt.Sprint("gone-", key)))
	}
	w.Create(fx.Pod("live", "node-1").Attached("macvlan", "10.1.4.0"))
	w.Create(large.Allocating(1024, "live"))
	w.Simulate(fx.Node("node-3")).Die()
	w.Simulate(fx.Node("node-4")).Die()
	waiting := w.Create(fx.PendingPod("waiting", "node-2"))
	w.Create(fx.Event(waiting, "FailedCreatePodSandBox", "Could not allocate IP in range: ip: 10.1.0.1 / - 10.1.4.0 / range: 10.1.0.0/16"))

	// The advice is about the leak, and each of the three next steps has a sentence above its command.
	const oneScreen, advice = 24, 8
	if table := w.run(1, "scan").says("800 critical", "800 IPs", "801 IPs allocated", "800 IPs are leaked. 1 pod is waiting"); strings.Count(table.stdout, "\n") > oneScreen+advice {
		t.Errorf("more than one screen, besides the advice:\n%s", table)
	}
	commands := w.run(1, "repair", "--yes").commands("kubectl safety repair")
	w.wroteNothing()
	if len(commands) != 1 || !strings.Contains(commands[0], "--powered-off node-3 --powered-off node-4") {
		t.Fatalf("want one command that lifts the block: %q", commands)
	}
	w.shell(1, commands[0]+" --dry-run -o wide").says("OverlappingRangeIPReservation kube-system/10.1.3.32").neverSays("Use -o wide")
	measured := w.watchHolds()
	// The pod goes on waiting, hence exit 1: no kubelet retries it.
	if plan := w.shell(1, commands[0]).says("1 repair.", "delete 794 more", "Result repaired"); strings.Count(plan.stdout, "\n") > 60 {
		t.Errorf("nobody would read this plan:\n%s", plan)
	}
	holds, longest := measured()
	if t.Logf("%d holds, the longest %s", holds, longest); holds < 16 || longest > 10*time.Second {
		t.Error("want batches of at most 50, each within the 10 s that allocators can bear")
	}
	if left, _ := w.Get(large).Field("spec", "allocations").(map[string]any); len(left) != 1 || left["1024"] == nil ||
		len(w.List(large.Text("apiVersion"), "OverlappingRangeIPReservation")) > 0 {
		t.Errorf("%d entries are left", len(left))
	}
}

func TestUndo(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	w.Patch(pool, "spec: %s", fx.JSON(pool.Allocating(6, "gone-too").Allocating(7, "gone-as-well")["spec"]))
	w.Create(fx.Reservation("10.1.0.9", "long-gone"))
	before := w.Get(pool)
	w.run(0, "repair", "--yes", "--journal", "journal")

	w.Patch(pool, "spec: {allocations: {'6': {id: new, podref: default/newcomer}}}")
	w.writes()
	w.run(1, "undo", "journal", "--dry-run").says("10.1.0.5", "10.1.0.6 has since been allocated to pod default/newcomer")
	w.shell(1, "cat journal | kubectl safety undo /dev/stdin --dry-run").says("10.1.0.5")
	w.run(2, "undo", "journal").says("--yes")
	w.run(2, "undo", "absent").says("does not exist")
	w.run(2, "undo", w.write("notes.txt", "hello\n")).says("not a journal")
	w.wroteNothing()

	// One more key is taken after our last read.
	w.before(request("PATCH ippools/10.1.0.0-24"), func() { w.Patch(pool, "spec: {allocations: {'7': {id: newer, podref: default/latecomer}}}") })
	w.run(1, "undo", "journal", "--yes", "--journal", "undone")
	after := w.Get(pool)
	if fx.JSON(after.Field("spec", "allocations", "5")) != fx.JSON(before.Field("spec", "allocations", "5")) ||
		after.Text("spec", "allocations", "6", "id") != "new" || after.Text("spec", "allocations", "7", "id") != "newer" ||
		w.Get(fx.Reservation("10.1.0.5", "")).Text("spec", "podref") != "default/gone" || w.Get(fx.Reservation("10.1.0.9", "")) == nil {
		t.Errorf("pool: %s", fx.JSON(after))
	}
	w.writes()
	w.run(1, "undo", "journal", "--yes").says("0 repairs")
	w.run(0, "undo", "undone", "--yes").says("0 repairs")
	w.wroteNothing()
}

func TestReservationIsKeptWhenItsPodReturns(t *testing.T) {
	w := simulated(t)
	w.Create(pool)
	reserved := w.Create(fx.Reservation("10.1.0.5", "app"))
	w.expect("whereabouts.orphan-reservation kube-system/10.1.0.5")
	w.before(request("POST kube-system/leases"), func() { w.Create(fx.PendingPod("app", "node-1")) })
	w.run(0, "repair", "--yes").says("dropped")
	w.wrote()

	must(t, w.ForceDelete(w.Find("v1", "Pod", "default/app")))
	w.before(request("DELETE overlappingrangeipreservations/10.1.0.5"), func() { w.Patch(reserved, "spec: {podref: default/other}") })
	w.try("repair", "--yes")
	if w.Get(reserved) == nil {
		t.Error("a reservation that had changed hands was deleted")
	}
}

func TestSupersededAddressNeedsANameAndTwoMinutes(t *testing.T) {
	w := simulated(t)
	w.Create(fx.Pod("app", "node-1").Attached("macvlan", "10.1.0.6"))
	changing := w.Create(fx.Pod("changing", "node-1").Attached("macvlan", "10.1.0.8"))
	w.Create(pool.Allocating(5, "app").Allocating(6, "app").Allocating(7, "changing").Allocating(8, "changing"))
	report := w.expect("whereabouts.superseded kube-system/10.1.0.0-24/5", "whereabouts.superseded kube-system/10.1.0.0-24/7")
	w.run(1, "repair", "--yes").says("--only " + report.Findings[0].ID)
	w.wroteNothing()

	w.before(request("POST kube-system/leases"), func() {
		w.Patch(changing, "metadata: %s", fx.JSON(fx.Object{}.Attached("macvlan", "10.1.0.7")["metadata"]))
	})
	w.try("repair", "--yes", "--only", report.Findings[0].ID+","+report.Findings[1].ID).says("waiting 2m0s", "pod default/changing has changed")
	if w.allocated("5") || !w.allocated("6") || !w.allocated("7") {
		t.Errorf("pool: %s", fx.JSON(w.Get(pool)))
	}
}

func TestDuplicateAddressEvictsThePodThatThePoolDoesNotName(t *testing.T) {
	w := simulated(t)
	w.Create(fx.Definition("macvlan", `{"type":"whereabouts","range":"10.1.0.0/24"}`))
	w.Create(fx.Pod("owner", "node-1").Attached("macvlan", "10.1.0.5"))
	intruder := fx.Pod("db-0", "node-2")
	intruder = intruder.OwnedBy(w.Create(fx.Workload("StatefulSet", "db", 1, intruder)))
	w.Create(intruder.Attached("macvlan", "10.1.0.5"))
	w.recreates(func() fx.Object { return intruder })
	w.Create(pool.Allocating(5, "owner"))
	w.expect("whereabouts.duplicate kube-system/10.1.0.0-24/5")
	w.run(1, "scan", "--rules", "network", "-o", "json").finds("network.duplicate-ip default/macvlan/10.1.0.5")
	w.run(0, "repair", "--yes", "--accept=downtime")
	w.wrote("EVICT pods/db-0")
}

func TestHeldAddressIsFreedAfterTheFence(t *testing.T) {
	w := simulated(t)
	w.plantStranded(fx.Pod("db-0", "node-1").Attached("macvlan", "10.1.0.5"))
	w.Create(pool.Allocating(5, "db-0"))
	w.collectFencedPods()
	w.Front.Advance(20 * time.Minute)
	w.run(1, "scan", "--rules", "whereabouts", "-o", "json").finds("whereabouts.held kube-system/10.1.0.0-24/5")
	w.run(0, "repair", "--yes", "--powered-off", "node-1", "--fence").says("1 repair.").neverSays("dropped")
	w.wrote("PATCH nodes/node-1", "PATCH ippools/10.1.0.0-24")
}

func TestAzureRepairIsFinishedAfterAKill(t *testing.T) {
	w := simulated(t)
	cns := w.plantStaleConfig()
	repairing := w.command("repair", "--yes")
	must(t, repairing.Start())
	w.Await("the delete", func() bool { return w.Get(fx.NodeNetworkConfig(fx.Node("node-2"), "")) == nil })
	must(t, repairing.Process.Kill())
	_ = repairing.Wait()
	w.expect()

	w.run(4, "repair", "--yes", "--verify-timeout=2s").says("does not have its own NodeNetworkConfig")
	w.wrote("DELETE nodenetworkconfigs/node-2")
	w.runAzure()
	w.run(1, "repair", "--dry-run").says("Finish an earlier repair")
	w.run(0, "repair", "--yes")
	w.wrote("EVICT pods/azure-cns-node-2")
	if w.Get(cns).UID() == cns.UID() {
		t.Error("CNS was not restarted")
	}
	w.run(0, "repair", "--yes").says("0 repairs")
}

func TestAzureLeavesCNSAloneWithoutANewConfig(t *testing.T) {
	w := simulated(t)
	w.plantStaleConfig()
	w.run(4, "repair", "--yes", "--verify-timeout=2s", "--fail-on=never").says("failed")
	w.wrote("DELETE nodenetworkconfigs/node-2")
}

func TestAzureCorruptCNSAndOrphan(t *testing.T) {
	w := simulated(t)
	cns := w.plantStaleConfig()
	own := fx.NodeNetworkConfig(w.kubelets[1].Node, "10.244.2.0/24")
	w.Delete(own)
	w.Create(own)
	w.Create(fx.NodeNetworkConfig(fx.Node("node-9"), "10.244.9.0/24"))
	waiting := w.Create(fx.PendingPod("app", "node-2"))
	w.Create(fx.Event(waiting, "FailedCreatePodSandBox", "AllocateIPConfig failed: not enough IPs available, waiting on Azure CNS to allocate more").
		With("lastTimestamp: %q", fx.Ago(-5*time.Minute)))
	w.kubelets[1].OnPage(func(string, string) string { return "secret line\nFailed to get NC Configuration for NcId: old-nc\n" })
	w.kubelets[1].OnStart(func(pod fx.Object) fx.Object {
		if now := w.Get(cns); now == nil || now.UID() == cns.UID() {
			return pod
		}
		return pod.RunningFor(0).IP("10.244.2.9")
	})
	w.Front.Advance(6 * time.Minute)

	if f := w.expect("azure.cns-corrupt node-2", "azure.orphan node-9").Findings[0]; f.Confidence != check.Confirmed {
		t.Errorf("the log is proof: %+v", f)
	}
	w.shell(1, "gzip -dc snapshot.json.gz | grep 'secret line'")
	w.run(0, "repair", "--yes", "--powered-off", "node-9")
	w.wrote("EVICT pods/azure-cns-node-2", "DELETE nodenetworkconfigs/node-9")
}

func TestAzureNoticesACNSThatWasReplacedTooEarly(t *testing.T) {
	w := simulated(t)
	cns := w.plantStaleConfig()
	w.runAzure()
	w.before(request("DELETE nodenetworkconfigs/node-2"), func() {
		_ = w.ForceDelete(cns)
		var replacement fx.Object
		w.Await("a replacement that loads the old config", func() bool {
			replacement = w.Get(cns)
			return testcluster.Ready(replacement)
		})
		w.awaitAge(replacement.Text("metadata", "creationTimestamp"), 2*time.Second)
	})
	w.run(4, "repair", "--yes").says("run repair again to restart that pod")
	w.run(0, "repair", "--yes")
	w.wrote("DELETE nodenetworkconfigs/node-2", "EVICT pods/azure-cns-node-2")
}
