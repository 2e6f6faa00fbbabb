package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// signalAt runs a command, and signals it when it makes a request: before the server sees that, or after.
func (w *world) signalAt(signal os.Signal, matches func(*http.Request) bool, after bool, args ...string) result {
	w.t.Helper()
	cmd := w.command(args...)
	var reached atomic.Bool
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		if !matches(r) || reached.Swap(true) {
			next.ServeHTTP(out, r)
			return
		}
		if after {
			next.ServeHTTP(httptest.NewRecorder(), r)
		}
		_ = cmd.Process.Signal(signal)
		<-r.Context().Done()
	})
	r := w.finish(cmd)
	if w.Front.Intercept(nil); !reached.Load() {
		w.t.Fatalf("it never made the request:\n%s", r)
	}
	return r
}

// crash is one kind of repair. Its writes are in order, and halfway are the findings that may show between two of them.
type crash struct {
	plant           func(*world) (flags []string)
	writes, halfway []string
	intact          func(*world) bool
}

const (
	takesLease    = "POST kube-system/leases"
	recordsChoice = "POST default/leases"
)

var crashes = map[string]crash{
	"release": {
		plant:  func(w *world) []string { w.plantLeak(); return nil },
		writes: []string{takesLease, "PATCH ippools/10.1.0.0-24", "DELETE overlappingrangeipreservations/10.1.0.5"}, halfway: []string{"whereabouts.orphan-reservation kube-system/10.1.0.5"},
		intact: func(w *world) bool { return w.allocated("4") && w.Get(fx.Reservation("10.1.0.4", "")) != nil },
	},
	"config": {
		plant:  func(w *world) []string { w.plantStaleConfig(); w.runAzure(); return nil },
		writes: []string{"DELETE nodenetworkconfigs/node-2", "EVICT pods/azure-cns-node-2"}, halfway: []string{"azure.cns-predates-node node-2"},
	},
	"keep": {
		plant:  func(w *world) []string { w.plantDoubleMount(); return []string{"--keep", "default/db"} },
		writes: []string{recordsChoice, "EVICT pods/restore"}, halfway: []string{unenforcedFinding},
		intact: func(w *world) bool { return testcluster.Ready(w.Find("v1", "Pod", "default/db")) },
	},
	"re-create": {plant: func(w *world) []string { w.plantFailedValidator(); return nil }, writes: []string{"EVICT pods/web-0"}},
	"rebind": {
		plant: func(w *world) []string {
			claim := w.Create(fx.Claim("data", "pv-1").With("status: {phase: Lost}"))
			w.Create(fx.Volume("pv-1", fx.CSI("vol-1")).Policy("Delete").BoundTo(claim.Reborn("old")))
			return []string{"--only", w.expect("volume.claim-uid-mismatch pv-1").Findings[0].ID}
		},
		writes: []string{"PATCH persistentvolumes/pv-1", "PATCH persistentvolumes/pv-1"},
	},
	"detach": {
		plant: func(w *world) []string {
			w.Create(fx.Volume("pv-1", fx.CSI("vol-1")).BoundTo(w.Create(fx.Claim("data", "pv-1"))))
			w.Create(fx.Pod("db", "node-1").Using("data"))
			w.Create(fx.Attachment("pv-1", "node-1"))
			w.Create(fx.Attachment("pv-1", "node-2").With("metadata: {finalizers: null}"))
			return nil
		},
		writes: []string{"DELETE volumeattachments/pv-1-on-node-2"},
		intact: func(w *world) bool {
			return w.Get(fx.Attachment("pv-1", "node-1")).Field("metadata", "deletionTimestamp") == nil
		},
	},
	"lift the fence": {
		plant: func(w *world) []string {
			w.Patch(w.kubelets[0].Node, "spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute, value: nodeshutdown}]}")
			return []string{"--rebooted", "node-1"}
		},
		writes: []string{"PATCH nodes/node-1"},
	},
}

var fenceCrash = crash{
	plant: func(w *world) []string {
		claim := w.Create(fx.Claim("data", "pv-1"))
		w.Create(fx.Volume("pv-1", fx.CSI("vol-1")).Policy("Delete").BoundTo(claim))
		w.plantStranded(fx.Pod("db-0", "node-1").Using("data"))
		w.Delete(claim)
		w.collectFencedPods()
		return []string{"--powered-off", "node-1", "--fence"}
	},
	writes: []string{"PATCH persistentvolumes/pv-1", "PATCH nodes/node-1"},
	intact: func(w *world) bool {
		return w.Find("v1", "Pod", "default/db-0") != nil || w.Find("v1", "PersistentVolume", "pv-1").Text("spec", "persistentVolumeReclaimPolicy") == "Retain"
	},
}

func TestKilledBeforeAndAfterEachWrite(t *testing.T) {
	t.Parallel()
	for name, c := range crashes {
		t.Run(name, c.run)
	}
}

// A fence waits for minutes. As a subtest it would start last, and hold up the whole run.
func TestFenceKilledBeforeAndAfterEachWrite(t *testing.T) { fenceCrash.run(t) }

// run kills each repair one point later than the last, so each also shows that a run goes on from where the last died.
func (c crash) run(t *testing.T) {
	w := simulated(t)
	args := append([]string{"repair", "--yes"}, c.plant(w)...)
	tolerable := append(found(w.run(1, "scan", "-o", "json").report()), c.halfway...)
	var attempts []string
	for _, write := range c.writes {
		for _, after := range []bool{false, true} {
			w.signalAt(os.Kill, request(write), after, args...)
			now := found(w.try("scan", "-o", "json").report())
			if slices.ContainsFunc(now, func(f string) bool { return !slices.Contains(tolerable, f) }) || c.intact != nil && !c.intact(w) {
				t.Fatalf("it is worse for a kill at %s (after: %v): %q", write, after, now)
			}
		}
		if write != takesLease && write != recordsChoice {
			attempts = append(attempts, write, write)
		}
	}
	w.Await("a last run to find nothing left", func() bool { return w.try(slices.Concat(args[:2], []string{"--verify-timeout=20s"})...).code == 0 })
	w.wrote(attempts...) // Of each pair, the first never reached the server.
}

func TestUndoKilledBeforeAndAfterEachWrite(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	entries := func() string { return fx.JSON(w.Get(pool).Field("spec", "allocations")) }
	before := entries()
	w.run(0, "repair", "--yes", "--journal", "journal")
	w.writes()
	addsEntry, reserves := "PATCH ippools/10.1.0.0-24", "POST kube-system/overlappingrangeipreservations"
	for _, write := range []string{addsEntry, reserves} {
		for _, after := range []bool{false, true} {
			if w.signalAt(os.Kill, request(write), after, "undo", "journal", "--yes"); !w.allocated("4") {
				t.Fatalf("a live address was lost in a kill at %s (after: %v)", write, after)
			}
		}
	}
	w.run(0, "undo", "journal", "--yes").says("0 repairs")
	w.wrote(addsEntry, addsEntry, reserves, reserves)
	if entries() != before || w.Get(fx.Reservation("10.1.0.5", "")).Text("spec", "podref") != "default/gone" {
		t.Errorf("the pool has %s, and had %s", entries(), before)
	}
}

func (w *world) leaseHolder() string {
	return w.Find("coordination.k8s.io/v1", "Lease", "kube-system/whereabouts").Text("spec", "holderIdentity")
}

func TestCtrlCReleasesTheLease(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	underLease := func(r *http.Request) bool { return request("GET ippools/10.1.0.0-24")(r) && w.leaseHolder() != "" }
	w.signalAt(os.Interrupt, underLease, false, "repair", "--yes").exits(2).says("interrupted")
	if w.wrote(); w.leaseHolder() != "" {
		t.Errorf("%s still holds the Lease", w.leaseHolder())
	}
	w.signalAt(os.Interrupt, request("GET v1/pods"), false, "scan").exits(2).says("interrupted").neverSays("No problems")
	w.run(0, "repair", "--yes")
}

func TestTwoRepairsAtOnce(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	cns := w.plantStaleConfig()
	w.runAzure()
	w.plantDoubleMount()
	w.plantFailedValidator()
	doomed := []string{cns.UID(), w.Find("v1", "Pod", "default/web-0").UID(), w.Find("v1", "Pod", "default/restore").UID()}

	w.meetAt(func(r *http.Request) string {
		if strings.Contains(r.URL.Path, "whereabouts") {
			return "" // The Lease lets only one run get this far.
		}
		return r.URL.Path
	})
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() { t.Log(w.try("repair", "--yes", "--keep", "default/db").code) })
	}
	both.Wait()
	for _, write := range w.Front.Writes() {
		if strings.HasSuffix(write.Path, "/eviction") && !slices.ContainsFunc(doomed, func(uid string) bool { return strings.Contains(write.Body, uid) }) {
			t.Errorf("a replacement was evicted: %+v", write)
		}
	}
	if w.expect(unenforcedFinding); !w.allocated("4") || w.leaseHolder() != "" {
		t.Error("a live address was freed, or the Lease is still held")
	}
}

func TestWithoutAJournalNothingIsWritten(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	w.plantFailedValidator()
	w.run(2, "repair", "--yes", "--journal", "/dev/full").says("nothing is changed without one")
	w.write(".local", "a file where the state folder would go")
	w.run(2, "repair", "--yes").says("nothing is changed without one", "--journal")
	w.wroteNothing()
}

func TestRechecksDoNotListTheClusterPerFinding(t *testing.T) {
	w := simulated(t)
	const findings = 12
	var keep []string
	for seed := range findings {
		flags, _ := w.plantOwn(4*seed + 3)
		keep = append(keep, flags[len(flags)-2:]...)
	}
	w.Front.Take()
	w.run(0, append([]string{"repair", "--yes"}, keep...)...).says(fmt.Sprint(findings, " repairs"))
	lists := slices.DeleteFunc(w.Front.Take(), func(r testcluster.Request) bool { return r.Path != "/api/v1/pods" || r.Query.Has("fieldSelector") })
	// Two looks, one list for all rechecks, and the scan afterwards. A slow machine may outlast the rechecks' list once.
	if len(lists) > 5 {
		t.Errorf("%d lists of all pods", len(lists))
	}
}
