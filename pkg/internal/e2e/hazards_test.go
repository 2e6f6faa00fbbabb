package e2e

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// simulated starts a real API server without controllers, the custom kinds and two simulated nodes.
func simulated(t *testing.T) *world {
	t.Parallel()
	return startSimulated(t, testcluster.Options{})
}

// controlled is simulated with the real controller manager and scheduler.
func controlled(t *testing.T) *world {
	t.Parallel()
	return startSimulated(t, testcluster.Options{Controllers: true})
}

func startSimulated(t testing.TB, options testcluster.Options) *world {
	w := startBare(t, options)
	w.withLeastRights()
	return w
}

// startBare leaves the user an administrator, and the guest without rights.
func startBare(t testing.TB, options testcluster.Options) *world {
	options.CustomKinds = true
	return withSimulatedNodes(t, testcluster.Borrow(t, options))
}

func withSimulatedNodes(t testing.TB, cluster *testcluster.Cluster) *world {
	w := newWorld(t, cluster)
	w.kubelets = [2]*testcluster.Kubelet{w.Simulate(fx.Node("node-1")), w.Simulate(fx.Node("node-2"))}
	return w
}

// before runs a function just before the first request that matches reaches the server.
func (w *world) before(matches func(*http.Request) bool, act func()) {
	var once sync.Once
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		if matches(r) {
			once.Do(act)
		}
		next.ServeHTTP(out, r)
	})
}

func request(description string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		return r.URL.Path != "/apis" && describe(r.Method, r.URL.Path) == description
	}
}

// recreates stands in for a controller: it creates an object whenever none has its name.
func (w *world) recreates(object func() fx.Object) {
	w.Every(300*time.Millisecond, func() {
		if wanted := object(); w.Get(wanted) == nil {
			if created, err := w.TryCreate(wanted); err == nil {
				_ = w.SetStatus(created, wanted) // A kind without the subresource has its status already.
			}
		}
	})
}

const (
	leakFinding       = "whereabouts.orphan kube-system/10.1.0.0-24/5"
	staleFinding      = "azure.stale-owner node-2"
	mountFinding      = "volume.double-mount disk.csi.test:vol-1"
	unenforcedFinding = "volume.unenforced-rwo disk.csi.test:vol-1"
	validatorFinding  = "linkerd.validator-failed default/web-0"
)

var pool = fx.Pool("10.1.0.0/24")

// plantAll plants one fault of each kind that can be repaired.
func (w *world) plantAll() {
	w.plantLeak()
	w.plantStaleConfig()
	w.plantDoubleMount()
	w.plantFailedValidator()
}

// plantLeak leaves 10.1.0.5 with a pod that is gone, beside a live address.
func (w *world) plantLeak() {
	w.Create(fx.Pod("cache-0", "node-1").Attached("macvlan", "10.1.0.4"))
	w.Create(pool.Allocating(4, "cache-0").Allocating(5, "gone"))
	w.Create(fx.Reservation("10.1.0.4", "cache-0"))
	w.Create(fx.Reservation("10.1.0.5", "gone"))
}

func (w *world) allocated(key string) bool {
	return w.Get(pool).Field("spec", "allocations", key) != nil
}

// plantStaleConfig gives node-2 the config of an earlier node-2, and a CNS that comes back when evicted.
func (w *world) plantStaleConfig() (cns fx.Object) {
	w.Create(fx.NodeNetworkConfig(fx.Node("node-2").Reborn("5a1e0000-0000-4000-8000-000000000002"), "10.244.2.0/24"))
	cns = fx.CNS("node-2").OwnedBy(w.Create(fx.Workload("DaemonSet", "kube-system/azure-cns", 0, fx.CNS(""))))
	first := w.Create(cns)
	w.recreates(func() fx.Object { return cns.RunningFor(0) })
	return first
}

// runAzure stands in for the control plane that gives node-2 a config when it has none.
func (w *world) runAzure() {
	w.recreates(func() fx.Object { return fx.NodeNetworkConfig(w.kubelets[1].Node, "10.244.2.0/24") })
}

// plantDoubleMount runs the bare pods db and restore on two nodes, with one disk.
func (w *world) plantDoubleMount() {
	w.Create(fx.New("storage.k8s.io/v1", "CSIDriver", "disk.csi.test").With("spec: {attachRequired: false}"))
	w.Create(fx.Volume("pv-1", fx.CSI("vol-1")).BoundTo(w.Create(fx.Claim("data", "pv-1"))))
	w.awaitPhase(w.Create(fx.Pod("db", "node-1").Using("data")), "Running")
	w.awaitPhase(w.Create(fx.Pod("restore", "node-2").Using("data").RunningFor(5*time.Minute)), "Running")
}

const (
	linkerdProxy     = "linkerd-proxy"
	linkerdValidator = "linkerd-network-validator"
)

// plantFailedValidator leaves web-0 crash-looping on node-1, where the plugin now works.
func (w *world) plantFailedValidator() {
	// A pod made over a minute after its daemon started would put the blame on the daemon.
	w.Create(fx.Installer("linkerd-cni", "node-1").RunningFor(50 * time.Second))
	pod := fx.PendingPod("web-0", "node-1").Meshed(linkerdProxy, linkerdValidator)
	pod = pod.OwnedBy(w.Create(fx.Workload("StatefulSet", "web", 1, pod)))
	w.Create(pod.FailingInit(linkerdValidator, 95))
	w.recreates(func() fx.Object { return pod.PassedInit(linkerdValidator, 0) })
}
