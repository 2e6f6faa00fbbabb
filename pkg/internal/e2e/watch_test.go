package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// watched is a world whose user has exactly the roles for watch.
func watched(t *testing.T) *world {
	t.Parallel()
	w := startBare(t, testcluster.Options{})
	w.user = w.grant(w.printedRoles("--watch", "--kubelets")...)
	return w
}

func (w *world) healDoubleMount() {
	pod := w.Find("v1", "Pod", "default/restore")
	w.Delete(pod)
	w.Await("restore to go", func() bool { return w.Get(pod) == nil })
}

func TestWatchOpensRecordsAndResolves(t *testing.T) {
	w := watched(t)
	w.write("incidents/notes.txt", "mine")
	v := w.watch("--record", "incidents", "--cluster-label", "prod", "--kubelet-interval=1s")
	w.plantDoubleMount()
	opened := v.await("opened " + mountFinding)
	const labels = `{cluster="prod",rule="volume.double-mount",severity="critical"}`
	w.Await("the gauge", func() bool { return v.metric("kubectl_safety_findings"+labels) == 1 })
	w.Create(fx.Pod("third", "node-2").Using("data"))
	v.await("changed " + mountFinding)
	w.Delete(fx.Pod("third", ""))
	w.healDoubleMount()
	v.await("resolved " + mountFinding)
	v.replays(opened)
	w.Await("the gauge to fall", func() bool { return v.metric("kubectl_safety_findings"+labels) == 0 })
	if n := v.metric("kubectl_safety_findings_opened_total" + labels); n != 1 {
		t.Errorf("it opened %v times", n)
	}

	// Nothing in the API shows a stale kubelet, so only the rotation finds it.
	w.kubelets[1].Haunt(fx.Pod("db", "node-2").Reborn("01d00000-0000-4000-8000-000000000001"))
	v.replays(v.await("opened identity.duplicate default/db"))
	w.kubelets[1].Haunt()
	v.await("resolved identity.duplicate default/db")
	w.wroteNothing()
	if read(t, w.path("incidents/notes.txt")) != "mine" {
		t.Error("a file that is not a recording was touched")
	}
}

func TestWatchListsNothingWhilePodsComeAndGo(t *testing.T) {
	w := watched(t)
	v := w.watch("--kubelet-interval=2s")
	w.Front.Take()
	for i := range 12 {
		pod := w.Create(fx.Pod(fmt.Sprint("web-", i), "node-1"))
		time.Sleep(400 * time.Millisecond)
		w.Delete(pod)
	}
	requests := w.Front.Take()
	asked := slices.ContainsFunc(requests, func(r testcluster.Request) bool { return strings.Contains(r.Path, "runningpods") })
	if lists := fullLists(requests); lists > 0 || !asked || len(v.seen()) > 0 {
		t.Errorf("%d full lists, kubelets asked: %v, events: %q", lists, asked, v.seen())
	}
}

func TestWatchSeesAForceDelete(t *testing.T) {
	w := watched(t)
	forced, agent := w.Create(fx.Pod("db-0", "node-1")), w.Create(fx.Pod("agent", "node-1").With("spec: {terminationGracePeriodSeconds: 0}"))
	unstarted := w.Create(fx.PendingPod("waiting", "node-1"))
	v := w.watch("--record", "incidents")
	w.kubelets[0].Haunt(forced)
	for _, pod := range []fx.Object{agent, unstarted, forced} {
		must(t, w.ForceDelete(pod))
	}
	v.replays(v.await("opened identity.force-deleted default/db-0"))
	v.await("opened identity.ghost default/db-0") // The kubelet's turn has not come, so it was asked at once.
	w.kubelets[0].Haunt()
	v.awaitOpen()
	v.stop()
	if events := v.seen(); len(events) != 4 {
		t.Errorf("%q", events)
	}
}

func TestWatchFiltersAndNoticesNewCRDs(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testcluster.Start(t, testcluster.Options{}))
	w.kubelets = [2]*testcluster.Kubelet{w.Simulate(fx.Node("node-1")), w.Simulate(fx.Node("node-2"))}
	w.plantDoubleMount()
	w.Create(fx.Workload("StatefulSet", "kube-system/db", 1, fx.Pod("db", "").With("spec: {terminationGracePeriodSeconds: 0}")))
	ignore := w.write("ignore.yaml", "ignore: [{rule: volume, reason: known}, {rule: whereabouts, context: other, reason: elsewhere}]")
	v := w.watch("--ignore-file", ignore, "-n", "default")
	w.InstallCRDs()
	w.plantLeak()
	v.await("opened " + leakFinding)
	w.run(0, "watch", "--timeout=4s", "--rules=volume.double-mount").says("opened critical", "volume.double-mount", "watching test: 3 pods").neverSays("whereabouts")
	w.run(2, "watch", "--listen", strings.TrimPrefix(v.url, "http://")).says("--listen", "in use")
	w.run(2, "watch", "--record", ignore).says("--record", "name a directory")
	w.run(0, "watch", "--timeout=4s", "--record", "small", "--record-limit=100").says("nothing was recorded", "raise --record-limit", "opened")
	v.stop()
	if len(v.seen()) != 1 {
		t.Errorf("%q", v.seen())
	}
}

// survives shows that watch tells of an outage, keeps its finding through it, and then sees the finding end.
func (v *watcher) survives(says string, outage func(meanwhile func())) {
	w := v.w
	w.t.Helper()
	// The scan that opens the double mount also resolves what it replaces, which the outage must not be blamed for.
	v.awaitOpen(mountFinding)
	before := len(v.seen())
	outage(func() {
		v.awaitLog("lost coverage: ")
		v.awaitLog(says)
		v.awaitHealth(http.StatusServiceUnavailable)
		if v.metric("kubectl_safety_scan_complete") != 0 || v.metric(`kubectl_safety_findings{rule="volume.double-mount",severity="critical"}`) != 1 {
			w.t.Error("the metrics hide the outage, or the finding")
		}
	})
	v.awaitLog("coverage is restored")
	v.awaitHealth(http.StatusOK)
	if events := v.seen()[before:]; len(events) > 0 {
		w.t.Errorf("the outage brought %q", events)
	}
	w.healDoubleMount()
	w.Await("the double mount to resolve", func() bool { return !slices.Contains(v.open(), mountFinding) })
	w.Create(fx.Pod("restore", "node-2").Using("data"))
}

func TestWatchOutlastsAGoneVersionAndAnExpiredToken(t *testing.T) {
	w := watched(t)
	var streams sync.Map
	var failing atomic.Int32
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		watchesPods := r.URL.Path == "/api/v1/pods" && r.URL.Query().Has("watch")
		switch code := failing.Load(); {
		case code == http.StatusGone && watchesPods:
			fmt.Fprint(out, `{"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old resource version"}}`)
		case code == http.StatusUnauthorized && !strings.HasSuffix(r.Header.Get("Authorization"), w.Config.BearerToken):
			testcluster.Fail(out, http.StatusUnauthorized, "Unauthorized")
		default:
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			if watchesPods {
				streams.Store("pods", cancel)
			}
			next.ServeHTTP(out, r.WithContext(ctx))
		}
	})
	w.plantDoubleMount()
	v := w.watch()
	v.survives("HTTP 410", func(meanwhile func()) {
		failing.Store(http.StatusGone)
		cancel, _ := streams.Load("pods")
		cancel.(context.CancelFunc)()
		meanwhile()
		failing.Store(0)
	})
	v.survives("rejected the credentials", func(meanwhile func()) {
		failing.Store(http.StatusUnauthorized)
		meanwhile()
		must(t, os.WriteFile(w.kubeconfig, []byte(read(t, w.admin.kubeconfig)), 0o600))
	})
}

func TestWatchOutlastsARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testcluster.Start(t, testcluster.Options{}))
	w.Create(fx.Node("node-1"))
	w.Create(fx.Node("node-2"))
	w.plantDoubleMount()
	v := w.watch("--kubelets=off", "--rules=volume.double-mount")
	v.survives("cannot reach the API server", func(meanwhile func()) {
		w.RestartAPIServer(meanwhile)
		w.Every(300*time.Millisecond, w.endDeletedPods)
	})
}

func TestWatchOutlastsAFrozenServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testcluster.Start(t, testcluster.Options{}))
	w.Create(fx.Node("node-1"))
	w.Create(fx.Node("node-2"))
	w.plantDoubleMount()
	w.Every(300*time.Millisecond, w.endDeletedPods)
	server := w.SecondServer()
	v := w.watch("--kubelets=off", "--rules=volume.double-mount", "--server", "https://"+server.Address)
	v.survives("no answer within", func(meanwhile func()) {
		server.Freeze()
		meanwhile()
		server.Thaw()
	})
}

// endDeletedPods stands in for kubelets, where simulated ones would trip over the outage.
func (w *world) endDeletedPods() {
	for _, pod := range w.List("v1", "Pod") {
		if pod.Field("metadata", "deletionTimestamp") != nil {
			_ = w.ForceDelete(pod)
		}
	}
}

func TestWatchResolvesNothingOnASilentNode(t *testing.T) {
	w := watched(t)
	w.kubelets[0].Haunt(fx.Pod("lost", "node-1").Reborn("01d00000-0000-4000-8000-000000000001"))
	v := w.watch("--kubelet-interval=1s")
	v.await("opened identity.ghost default/lost")
	w.kubelets[0].Become(testcluster.Stopped)
	v.awaitLog("lost coverage: the kubelet of node-1")
	w.kubelets[0].Die()
	v.await("opened identity.uninspected-node node-1")
	v.stop()
	if !slices.Contains(v.open(), "identity.ghost default/lost") {
		t.Errorf("%q", v.seen())
	}
}

func TestWatchResolvesNothingWhenANodeIsDeleted(t *testing.T) {
	w := watched(t)
	w.kubelets[0].Haunt(fx.Pod("lost", "node-1").Reborn("01d00000-0000-4000-8000-000000000001"))
	v := w.watch("--kubelet-interval=1s")
	v.await("opened identity.ghost default/lost")
	w.Delete(fx.Node("node-1"))
	// A later finding shows that a scan has judged the cluster without that Node.
	w.kubelets[1].Haunt(fx.Pod("later", "node-2").Reborn("01d00000-0000-4000-8000-000000000002"))
	v.await("opened identity.ghost default/later")
	v.stop()
	if !slices.Contains(v.open(), "identity.ghost default/lost") {
		t.Errorf("%q", v.seen())
	}
}

func TestWatchSettlesOnWhatAScanFinds(t *testing.T) {
	w := watched(t)
	w.Create(fx.New("storage.k8s.io/v1", "CSIDriver", "disk.csi.test").With("spec: {attachRequired: false}"))
	for _, n := range []string{"0", "1"} {
		w.Create(fx.Volume("pv-"+n, fx.CSI("vol-"+n)).BoundTo(w.Create(fx.Claim("data-"+n, "pv-"+n))))
	}
	v := w.watch("--kubelet-interval=1s")
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		for range 8 {
			w.disturb(random)
			time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
		}
		w.Await(fmt.Sprint("watch and scan to agree after seed ", seed), func() bool {
			return slices.Equal(v.open(), found(w.try("scan", "-o", "json").report()))
		})
	}
	if len(v.seen()) < 10 {
		t.Errorf("too little happened to show anything: %q", v.seen())
	}
}

// disturb makes or ends a double mount, a duplicate address or a ghost.
func (w *world) disturb(random *rand.Rand) {
	node := random.IntN(2)
	pod := fx.Pod(fmt.Sprint("app-", random.IntN(5)), fmt.Sprint("node-", node+1))
	switch existing, die := w.Get(pod), random.IntN(6); {
	case die == 0:
		w.kubelets[node].Haunt(pod.Reborn(fmt.Sprintf("01d00000-0000-4000-8000-%012d", random.IntN(1e6))))
	case die == 1:
		w.kubelets[node].Haunt()
	case existing != nil:
		_ = w.Resource(existing).Delete(w.t.Context(), existing.Name(), metav1.DeleteOptions{})
	default:
		w.Create(pod.Using(fmt.Sprint("data-", random.IntN(2))).IP(fmt.Sprint("10.244.0.", 2+random.IntN(4))))
	}
}
