//go:build nodes

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var realPool = fx.Pool("10.50.0.0/24")

// useWhereabouts makes the real plugin the machines' primary IPAM. The sandboxes
// whose id matches the shell pattern lostDels never give their address back.
func (w *world) useWhereabouts(lostDels string, machines ...*testcluster.Machine) {
	plugin, err := exec.LookPath("whereabouts")
	if err != nil {
		w.t.Fatalf("%v; run `make test-whereabouts`", err)
	}
	w.InstallCRDs()
	for _, m := range machines {
		for name, content := range map[string]string{
			"bin/whereabouts":        fmt.Sprintf("#!/bin/sh\ncase $CNI_COMMAND$CNI_CONTAINERID in DEL%s) exit 0 ;; esac\nexec %q\n", lostDels, plugin),
			"whereabouts.kubeconfig": read(w.t, filepath.Join(m.Dir, "kubelet.kubeconfig")), // A copy, which stays with the healthy server.
			"whereabouts.conf":       fmt.Sprintf(`{"datastore": "kubernetes", "kubernetes": {"kubeconfig": "%s/whereabouts.kubeconfig"}}`, m.Dir),
			"cni/10-test.conflist": fmt.Sprintf(`{"cniVersion": "0.4.0", "name": "test", "plugins": [{"type": "bridge", "bridge": "cni0",
				"ipam": {"type": "whereabouts", "range": "10.50.0.0/24", "configuration_path": "%s/whereabouts.conf"}}]}`, m.Dir),
		} {
			must(w.t, os.WriteFile(filepath.Join(m.Dir, name), []byte(content), 0o700))
		}
		w.awaitCNI(m, "whereabouts")
	}
}

// unrecordedPods lists the pods that ran both before and after a read of the pool, which did not give them their address.
func (w *world) unrecordedPods() []string {
	running := func() map[string]fx.Object {
		pods := map[string]fx.Object{}
		for _, pod := range w.List("v1", "Pod", "status.phase=Running") {
			if pod.Field("metadata", "deletionTimestamp") == nil {
				pods[pod.UID()] = pod
			}
		}
		return pods
	}
	before, entries := running(), w.Get(realPool)
	var unrecorded []string
	for uid, pod := range running() {
		key := strings.TrimPrefix(pod.Text("status", "podIP"), "10.50.0.")
		if before[uid] != nil && entries.Text("spec", "allocations", key, "podref") != "default/"+pod.Name() {
			unrecorded = append(unrecorded, pod.Name())
		}
	}
	return unrecorded
}

func TestWhereaboutsUnderChurn(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		w.useWhereabouts("[0-7]*", one, two)
		workloads := []fx.Object{
			w.Create(fx.Workload("StatefulSet", "db", 6, quick("db", "")).With("spec: {podManagementPolicy: Parallel}")),
			w.Create(fx.Workload("Deployment", "web", 4, quick("web", ""))),
		}

		var calm atomic.Bool
		random := rand.New(rand.NewPCG(1, 1))
		w.Every(4*time.Second, func() {
			for _, workload := range workloads {
				if !calm.Load() {
					_ = w.TryPatch(workload, fmt.Sprintf(`{"spec": {"replicas": %d}}`, 1+random.IntN(8)))
				}
			}
		})
		w.Every(500*time.Millisecond, func() {
			if pods := w.unrecordedPods(); len(pods) > 0 {
				t.Errorf("the addresses of %q were freed while they ran", pods)
			}
		})

		runs, released := 0, 0
		repair := func() bool {
			r := w.try("repair", "--yes", "--settle=3s", "-o", "json")
			if runs++; r.code == 2 || r.code == 4 {
				t.Fatal(r)
			}
			for _, f := range r.plan().Report.Findings {
				if !strings.HasPrefix(f.Rule, "whereabouts.orphan") {
					t.Errorf("a false alarm: %s", fx.JSON(f))
				}
			}
			for _, write := range w.Front.Writes() {
				released += strings.Count(write.Body, `"op":"remove"`)
			}
			return r.code == 0
		}
		for released < 60 {
			repair()
		}
		calm.Store(true)
		w.Await("one entry for each pod, and no other", func() bool {
			clean := repair()
			entries, _ := w.Get(realPool).Field("spec", "allocations").(map[string]any)
			return clean && len(entries) == len(w.List("v1", "Pod"))
		})
		t.Logf("%d runs of repair, %d removals sent", runs, released)
	})
}

// The stray's ADD takes over the entry of the healthy copy, so its DEL frees that.
func TestWhereaboutsFreesALiveAddressWhenAStrayEnds(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		w.useWhereabouts("none", one, two)
		w.Create(quick("neighbour", two.Name))
		w.awaitReady("neighbour", two.Name)
		stale, _, successor := moveDBBehindStaleServer(w)
		one.Use(stale)
		one.Shell("systemctl restart kubelet")
		w.awaitFindings("identity.duplicate default/db-0")

		time.Sleep(15 * time.Second) // An overlap that the events are sure to show afterwards.
		stale.Thaw()
		key := strings.TrimPrefix(successor.Text("status", "podIP"), "10.50.0.")
		w.awaitFindings("whereabouts.unrecorded kube-system/10.50.0.0-24/"+key, "identity.past-duplicate default/db-0")
		w.run(1, "repair", "--yes", "--settle=5s").says("repaired Restore the lost allocations", "Now: Found 1 warning.") // The past duplicate.
		if pods := w.unrecordedPods(); len(pods) > 0 || w.Get(successor).UID() != successor.UID() {
			t.Errorf("want db-0 recorded where it runs; unrecorded: %q", pods)
		}
	})
}

func TestWhereaboutsFreesAnEntryThatWasWrittenBack(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		w.useWhereabouts("none", one, two)
		start := func(name, node string) (pod fx.Object, ip string) {
			w.Create(quick(name, node))
			pod = w.awaitReady(name, node)
			return pod, pod.Text("status", "podIP")
		}
		entryOf := func(ip string) any {
			return w.Get(realPool).Field("spec", "allocations", strings.TrimPrefix(ip, "10.50.0."))
		}
		lose := func(ip string) {
			must(t, w.TryPatch(realPool, fmt.Sprintf(`{"spec": {"allocations": {%q: null}}}`, strings.TrimPrefix(ip, "10.50.0."))))
			w.Delete(fx.Reservation(ip, ""))
			if entryOf(ip) != nil {
				t.Fatalf("the pool still has %s", ip)
			}
		}
		end := func(pod fx.Object) {
			w.Delete(pod)
			w.Await("the pod to go", func() bool { return w.Get(pod) == nil })
		}
		start("neighbour", one.Name)
		for i, source := range []func() []string{
			func() []string { return nil }, // The kubelet's own measurements.
			func() []string { return []string{"--kubelets=off", w.collect(one)} },
		} {
			pod, ip := start(fmt.Sprint("app-", i), one.Name)
			written := fx.JSON(entryOf(ip))
			lose(ip)
			r := w.run(0, append([]string{"repair", "--yes"}, source()...)...)
			if got := fx.JSON(entryOf(ip)); got != written {
				t.Errorf("got %s\nwant %s\n%s", got, written, r)
			}
			if end(pod); entryOf(ip) != nil || w.Get(fx.Reservation(ip, "")) != nil {
				t.Errorf("the DEL has left a record of %s", ip)
			}
		}

		// Without the sandbox's id, the IP is still not issued again, and it is left as a leak.
		pod, ip := start("blind", one.Name)
		lose(ip)
		w.run(0, "repair", "--yes", "--kubelets=off").says("sandbox ids of the pods are not known")
		if _, next := start("next", two.Name); next == ip {
			t.Errorf("two pods have %s", ip)
		}
		end(pod)
		w.Await("the leak to be freed", func() bool { return w.try("repair", "--yes").code == 0 })
		if entryOf(ip) != nil || w.Get(fx.Reservation(ip, "")) != nil {
			t.Errorf("a record of %s is left", ip)
		}
	})
}
