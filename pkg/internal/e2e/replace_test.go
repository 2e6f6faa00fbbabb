package e2e

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// These tests replace pods under the real controllers and scheduler. Their problem is that Cilium does not manage the first pods.

const (
	unmanagedRule = "cilium.unmanaged"
	detachedLabel = "kubectl-safety.github.io/detached"
)

// app is a workload whose first pods work, and need a new sandbox.
type app struct {
	*world
	workload fx.Object
	first    []fx.Object
	// start gives each later pod its status.
	start atomic.Pointer[func(fx.Object) fx.Object]
}

var webPod = fx.PendingPod("web", "").With("spec: {terminationGracePeriodSeconds: 1}")

func (w *world) startUnmanaged(workload fx.Object) *app {
	a := &app{world: w}
	w.Create(fx.New("cilium.io/v2", "CiliumEndpoint", "kube-system/managed"))
	w.Create(fx.Pod("kube-system/managed", "node-2"))
	for _, k := range w.kubelets {
		k.OnStart(func(pod fx.Object) fx.Object {
			if start := a.start.Load(); start != nil && pod.Namespace() == "default" {
				return (*start)(pod)
			}
			return pod.RunningFor(time.Hour)
		})
		w.awaitPhase(w.Create(fx.Installer("cilium", k.Node.Name()).With("spec: {hostNetwork: true}")), "Running")
	}
	a.workload = w.Create(workload)
	w.Await("the first pods", func() bool {
		a.first = a.readyPods()
		return int64(len(a.first)) == a.workload.Field("spec", "replicas")
	})
	a.startAs(a.managed)
	awaitTheNextSecond()
	return a
}

// awaitTheNextSecond makes later pods younger than those that exist, since creation times are in whole seconds.
func awaitTheNextSecond() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) }

func (a *app) startAs(start func(fx.Object) fx.Object) { a.start.Store(&start) }

func (a *app) managed(pod fx.Object) fx.Object {
	_, _ = a.TryCreate(fx.New("cilium.io/v2", "CiliumEndpoint", "default/"+pod.Name()))
	return pod.RunningFor(0)
}

func (a *app) pods() []fx.Object {
	return slices.DeleteFunc(a.List("v1", "Pod", "metadata.namespace=default"), func(pod fx.Object) bool {
		return pod.Text("metadata", "labels", "app") != a.workload.Name() || pod.Field("metadata", "deletionTimestamp") != nil
	})
}

func (a *app) readyPods() []fx.Object {
	return slices.DeleteFunc(a.pods(), func(pod fx.Object) bool { return !testcluster.Ready(pod) })
}

func uidsOf(pods []fx.Object) []string {
	var uids []string
	for _, pod := range pods {
		uids = append(uids, pod.UID())
	}
	return slices.Sorted(slices.Values(uids))
}

func isControlled(pod fx.Object) bool {
	owners, _ := pod.Field("metadata", "ownerReferences").([]any)
	return len(owners) == 1 && strings.Contains(fx.JSON(owners), `"controller":true`) && pod.Field("metadata", "labels", detachedLabel) == nil
}

// awaitPods waits until so many pods are left, each Ready and with only its controller as an owner.
func (a *app) awaitPods(count int) []fx.Object {
	a.t.Helper()
	var pods []fx.Object
	a.Await("the workload to be whole", func() bool {
		pods = a.pods()
		return len(pods) == count && !slices.ContainsFunc(pods, func(pod fx.Object) bool { return !isControlled(pod) || !testcluster.Ready(pod) })
	})
	return pods
}

func (a *app) wantFirstPods() {
	a.t.Helper()
	if now := uidsOf(a.awaitPods(len(a.first))); !slices.Equal(now, uidsOf(a.first)) {
		a.t.Errorf("the pods are %q, and were %q", now, uidsOf(a.first))
	}
}

func (a *app) wantAllReplaced() {
	a.t.Helper()
	for _, pod := range a.awaitPods(len(a.first)) {
		if slices.Contains(uidsOf(a.first), pod.UID()) {
			a.t.Errorf("pod %s has not been replaced", pod.Name())
		}
	}
}

// neverShort fails the test if an eviction leaves fewer Ready pods than there were at first.
func (a *app) neverShort() {
	a.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		if ready := len(a.readyPods()); strings.HasSuffix(r.URL.Path, "/eviction") && ready <= len(a.first) {
			a.t.Errorf("%s is evicted while only %d pods are Ready", r.URL.Path, ready)
		}
		next.ServeHTTP(out, r)
	})
}

func patchOfAPod(r *http.Request) bool {
	return r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/pods/")
}

func anEviction(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/eviction") }

func takingALease(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/leases")
}

func TestAReplacementStartsFirstAlsoUnderABudgetThatAllowsNoDisruption(t *testing.T) {
	w := controlled(t)
	a := w.startUnmanaged(fx.Workload("Deployment", "web", 2, webPod.Mounting("emptyDir: {}")).With("spec: {minReadySeconds: 2}"))
	w.Create(fx.New("policy/v1", "PodDisruptionBudget", "default/web").With("spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}"))
	a.startAs(func(pod fx.Object) fx.Object {
		time.Sleep(time.Second)
		return a.managed(pod)
	})
	a.neverShort()
	w.run(0, "repair", "--yes").says("has been Ready for 2s")
	a.wantAllReplaced()
	if leases := w.List("coordination.k8s.io/v1", "Lease", "metadata.namespace=default"); len(leases) > 0 {
		t.Errorf("a Lease is left: %s", fx.JSON(leases))
	}
}

func TestAReplacementThatFailsIsTakenBack(t *testing.T) {
	t.Parallel()
	otherImage := "status: {containerStatuses: [{name: app, ready: true, imageID: 'safety.test/busybox@sha256:%s', state: {running: {}}}]}"
	for name, c := range map[string]struct {
		start func(*app, fx.Object) fx.Object
		says  string
	}{
		"it never gets Ready": {func(a *app, pod fx.Object) fx.Object { return a.managed(pod).Readiness("False", 0) }, "is not Ready"},
		"it crashes":          {func(a *app, pod fx.Object) fx.Object { return a.managed(pod).CrashLooping() }, "keeps restarting"},
		// A ReplicaSet would remove an old pod here, because the new one is Ready and alone on its node.
		"it is Ready, and no better": {func(_ *app, pod fx.Object) fx.Object { return pod.RunningFor(0) }, "has no CiliumEndpoint"},
		"its tag has moved":          {func(a *app, pod fx.Object) fx.Object { return a.managed(pod).With(otherImage, "2") }, "got a different image"},
	} {
		t.Run(name, func(t *testing.T) {
			w := controlled(t)
			w.Patch(w.kubelets[1].Node, "spec: {unschedulable: true}")
			a := w.startUnmanaged(fx.Workload("Deployment", "web", 3, webPod))
			w.Patch(w.kubelets[1].Node, "spec: {unschedulable: false}")
			for _, pod := range a.first {
				running := strings.Replace(otherImage, "running: {}", "running: {startedAt: '"+fx.Ago(time.Hour)+"'}", 1)
				must(t, w.SetStatus(pod, pod.With(running, "1")))
			}
			a.startAs(func(pod fx.Object) fx.Object { return c.start(a, pod) })
			w.run(4, "repair", "--yes", "--verify-timeout=4s").says(c.says, "was put back", "not tried")
			a.wantFirstPods()
		})
	}
}

func TestOneWorkloadWhoseReplacementFailsHoldsUpNoOther(t *testing.T) {
	w := controlled(t)
	avoidsItself := webPod.With("spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [" +
		"{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}}")
	a := w.startUnmanaged(fx.Workload("Deployment", "web", 1, avoidsItself))
	a.startAs(func(pod fx.Object) fx.Object { return pod.RunningFor(time.Hour) })
	failing := &app{world: w, workload: w.Create(fx.Workload("Deployment", "api", 1, webPod))}
	failing.first = failing.awaitPods(1)
	a.startAs(func(pod fx.Object) fx.Object {
		if strings.HasPrefix(pod.Name(), "api") {
			return pod.CrashLooping()
		}
		return a.managed(pod)
	})
	w.run(4, "repair", "--yes")
	failing.wantFirstPods()
	a.wantAllReplaced()
}

func TestCtrlCPutsThePodBack(t *testing.T) {
	w := controlled(t)
	a := w.startUnmanaged(fx.Workload("Deployment", "web", 1, webPod).With("spec: {minReadySeconds: 300}"))
	hasTwin := func(r *http.Request) bool { return r.Method == http.MethodGet && len(a.readyPods()) == 2 }
	w.signalAt(os.Interrupt, hasTwin, false, "repair", "--yes").exits(4).says("interrupted", "was put back")
	a.wantFirstPods()
}

func TestAScaleDownDuringAReplacementEndsNoOtherPod(t *testing.T) {
	w := controlled(t)
	a := w.startUnmanaged(fx.Workload("Deployment", "web", 2, webPod))
	a.startAs(func(pod fx.Object) fx.Object {
		_ = w.TryPatch(a.workload, `{"spec": {"replicas": 1}}`)
		return pod
	})
	w.run(4, "repair", "--yes").says("scaled down during the repair")
	if left := a.awaitPods(1); !slices.Contains(uidsOf(a.first), left[0].UID()) {
		t.Errorf("pod %s is left, which is not one of the first", left[0].Name())
	}
}

func TestAPodThatIsPutBackJustBeforeItsEvictionStays(t *testing.T) {
	w := controlled(t)
	a := w.startUnmanaged(fx.Workload("Deployment", "web", 1, webPod))
	old := a.first[0]
	w.before(anEviction, func() {
		w.Patch(a.workload, "spec: {replicas: 2}")
		w.Patch(old, "metadata: {labels: {%s: null, pod-template-hash: %q}}", detachedLabel, old.Text("metadata", "labels", "pod-template-hash"))
	})
	w.run(4, "repair", "--yes")
	if now := w.Get(old); now == nil || now.Field("metadata", "deletionTimestamp") != nil {
		t.Error("the pod was evicted")
	}
}

// cutOffTheLease refuses each renewal of a Lease from the first request that matches.
func (w *world) cutOffTheLease(from func(*http.Request) bool) {
	var cutOff atomic.Bool
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		if from(r) {
			cutOff.Store(true)
		}
		if cutOff.Load() && r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/leases/") {
			http.Error(out, "no renewal", http.StatusBadGateway)
			return
		}
		next.ServeHTTP(out, r)
	})
}

func TestALeaseThatIsLostBeforeTheEvictionEndsNoPod(t *testing.T) {
	w := controlled(t)
	a := w.startUnmanaged(fx.Workload("Deployment", "web", 1, webPod).With("spec: {minReadySeconds: 300}"))
	w.cutOffTheLease(patchOfAPod)
	w.run(4, "repair", "--yes").says("could not be renewed", "was put back")
	a.wantFirstPods()
}

func TestALeaseThatIsLostAfterTheEvictionFailsNoRepair(t *testing.T) {
	w := controlled(t)
	a := w.startUnmanaged(fx.Workload("Deployment", "web", 1, webPod))
	old := a.first[0]
	w.Patch(old, "metadata: {finalizers: [safety.test/slow-to-stop]}")
	w.cutOffTheLease(func(r *http.Request) bool {
		if anEviction(r) {
			time.AfterFunc(steps.WorkloadLeaseDuration, func() { _ = w.TryPatch(old, `{"metadata": {"finalizers": null}}`) })
		}
		return anEviction(r)
	})
	w.run(0, "repair", "--yes")
	if w.Get(old) != nil {
		t.Error("the run has not waited for the pod to go")
	}
	a.wantAllReplaced()
}

func TestTwoRunsNeverEndTwoMembersAtOnce(t *testing.T) {
	w := controlled(t)
	a := w.startUnmanaged(fx.Workload("StatefulSet", "web", 2, webPod).With("spec: {podManagementPolicy: Parallel}"))
	a.startAs(func(pod fx.Object) fx.Object { return a.managed(pod).Readiness("False", 0) })
	findings := w.expect(unmanagedRule+" default/web-0", unmanagedRule+" default/web-1").Findings
	w.meetAt(func(r *http.Request) string {
		if takingALease(r) {
			return "the Lease"
		}
		return ""
	})
	var both sync.WaitGroup
	for _, f := range findings {
		both.Go(func() { w.try("repair", "--yes", "--only", f.ID, "--verify-timeout=5s") })
	}
	both.Wait()
	w.Front.Intercept(nil)
	// Nor does a later run take the member that is left.
	for _, f := range w.try("scan", "-o", "json").report().Findings {
		w.repairYesQuickly("--only", f.ID).wantLiftedBy(unmanagedRule, "--accept replicas-unavailable", "replicas-unavailable")
	}
	if ready := a.readyPods(); len(ready) != 1 {
		t.Errorf("%d of 2 members are Ready", len(ready))
	}
}

func (u user) repairYesQuickly(flags ...string) result {
	u.t.Helper()
	return u.try(append([]string{"repair", "--yes", "-o", "json", "--verify-timeout=20s"}, flags...)...)
}
