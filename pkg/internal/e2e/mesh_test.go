package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// startBroken runs a ReplicaSet on node-1, whose pods get one status until the returned function is called, and another after.
func (w *world) startBroken(replicas int, template fx.Object, broken, sound func(fx.Object) fx.Object) (mend func()) {
	var mended atomic.Bool
	w.kubelets[0].OnStart(func(pod fx.Object) fx.Object {
		switch {
		case pod.Namespace() == "kube-system":
			return pod.RunningFor(time.Minute) // A daemon that has just settled.
		case mended.Load():
			return sound(pod)
		}
		return broken(pod)
	})
	w.Create(fx.Workload("ReplicaSet", "web", replicas, template.With("spec: {nodeSelector: {kubernetes.io/hostname: node-1}}")))
	w.Await("the pods", func() bool {
		return strings.Count(fx.JSON(w.List("v1", "Pod", "metadata.namespace=default")), `"type":"Ready"`) == replicas
	})
	return func() { mended.Store(true) }
}

func TestFortyBrokenPodsAreOneRowAndArePaced(t *testing.T) {
	w := controlled(t)
	pod := fx.PendingPod("web", "").Meshed(linkerdProxy, linkerdValidator)
	failing := func(pod fx.Object) fx.Object { return pod.FailingInit(linkerdValidator, 95) }
	mend := w.startBroken(39, pod, failing, func(pod fx.Object) fx.Object { return pod.PassedInit(linkerdValidator, 0) })
	bare := w.Create(pod.With("metadata: {name: bare}, spec: {nodeName: node-1}"))
	w.Await("the bare pod to fail too", func() bool { return w.Get(bare).Field("status", "initContainerStatuses") != nil })
	w.awaitPhase(w.Create(fx.Installer("linkerd-cni", "node-1")), "Running")
	mend()
	if table := w.run(1, "scan").says("linkerd.validator-failed node node-1 40 pods on the node"); strings.Count(table.stdout, "\nwarning ") != 1 {
		t.Error(table)
	}

	// Pending pods bypass every budget, so at each eviction the one before must have a sound replacement.
	var evictions atomic.Int64
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/eviction") {
			sound := w.List("v1", "Pod", "metadata.namespace=default", "status.phase=Running")
			if before := evictions.Add(1) - 1; int64(len(sound)) != before {
				t.Errorf("%d evictions so far, and %d sound replacements", before, len(sound))
			}
		}
		next.ServeHTTP(out, r)
	})
	w.run(1, "repair", "--yes", "--max-repairs=5").says("no controller would re-create this pod", "raise --max-repairs")
	if evictions.Load() != 5 || w.Find("v1", "Pod", "default/bare") == nil {
		t.Errorf("%d evictions", evictions.Load())
	}
}

func TestBudgetIsHonouredForMultus(t *testing.T) {
	w := controlled(t)
	w.Create(fx.Definition("lan", `{"type":"dhcp"}`))
	var addresses atomic.Int64
	running := func(pod fx.Object) fx.Object {
		return pod.RunningFor(time.Hour).IP(fmt.Sprint("10.244.1.", addresses.Add(1)))
	}
	mend := w.startBroken(2, fx.PendingPod("web", "").Annotate("k8s.v1.cni.cncf.io/networks", `[{"name": "lan"}]`), running, func(pod fx.Object) fx.Object {
		_ = w.TryPatch(pod, fx.JSON(fx.Object{}.Attached("lan", fmt.Sprint("10.1.0.", addresses.Add(1)))))
		return running(pod)
	})
	w.awaitPhase(w.Create(fx.PendingPod("kube-system/multus", "node-1").Label("app", "multus")), "Running")
	mend()
	budget := w.Create(fx.New("policy/v1", "PodDisruptionBudget", "default/web").With("spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}"))
	before := w.List("v1", "Pod", "metadata.namespace=default")
	w.expect("multus.not-attached default/"+before[0].Name(), "multus.not-attached default/"+before[1].Name())

	w.run(1, "repair", "--yes", "--accept=downtime").says("a PodDisruptionBudget does not allow")
	for _, pod := range before {
		if !testcluster.Ready(w.Get(pod)) {
			t.Errorf("%s was removed against its budget", pod.Name())
		}
	}
	w.Patch(budget, "spec: {minAvailable: 1}")
	w.run(0, "repair", "--yes", "--accept=downtime")
}

func TestNoSecondMemberGoesUntilTheReplacementIsReady(t *testing.T) {
	w := simulated(t)
	w.Create(fx.Installer("cilium", "node-2").With("spec: {hostNetwork: true}"))
	w.Create(fx.New("cilium.io/v2", "CiliumEndpoint", "default/managed"))
	w.Create(fx.Pod("managed", "node-2"))
	owner := w.Create(fx.Workload("StatefulSet", "db", 2, fx.Pod("db", "")))
	for _, name := range []string{"db-0", "db-1"} {
		member := fx.Pod(name, "node-2").OwnedBy(owner).With("spec: {terminationGracePeriodSeconds: 2}")
		w.Create(member)
		w.recreates(func() fx.Object { return member.Readiness("False", 0) })
	}
	w.before(request("EVICT pods/db-0"), func() { w.Create(fx.New("cilium.io/v2", "CiliumEndpoint", "default/db-0")) })
	w.run(4, "repair", "--yes", "--accept=downtime", "--verify-timeout=5s").says("db-0 on node-2 is not Ready", "not tried")
	w.wrote("EVICT pods/db-0")
}

func TestIstioAndCiliumOnTheRealServer(t *testing.T) {
	w := simulated(t)
	const validation = "istio-validation"
	w.Create(fx.Installer("istio-cni-node", "node-1").RunningFor(45 * time.Second).With("spec: {hostNetwork: true}"))
	w.Create(fx.Installer("ztunnel", "node-1").Label("app", "ztunnel").With("spec: {hostNetwork: true}"))
	w.Create(fx.Installer("cilium", "node-2").With("spec: {hostNetwork: true}"))
	w.Create(fx.New("v1", "ConfigMap", "kube-system/istio-cni-config").With("data: {AMBIENT_ENABLED: 'true', REPAIR_ENABLED: 'false'}"))
	w.Create(fx.New("cilium.io/v2", "CiliumEndpoint", "default/managed"))
	w.Create(fx.Pod("managed", "node-2"))
	plant := func(name string, broken, sound fx.Object) {
		owner := w.Create(fx.Workload("StatefulSet", name, 1, broken))
		w.Create(broken.OwnedBy(owner))
		w.recreates(func() fx.Object { return sound.OwnedBy(owner) })
	}
	native := fx.PendingPod("sidecar-0", "node-1").Annotate("sidecar.istio.io/status", "{}").
		With("spec: {initContainers: [{name: %s, image: a}, {name: istio-proxy, image: a, restartPolicy: Always}]}", validation)
	plant("sidecar", native.FailingInit(validation, 126), native.PassedInit(validation, 0))
	ambient := fx.Pod("ambient-0", "node-1").Label("istio.io/dataplane-mode", "ambient")
	plant("ambient", ambient, ambient.Annotate("ambient.istio.io/redirection", "enabled"))
	plant("unmanaged", fx.Pod("unmanaged-0", "node-2"), fx.Pod("unmanaged-0", "node-2"))
	w.before(request("EVICT pods/unmanaged-0"), func() { w.Create(fx.New("cilium.io/v2", "CiliumEndpoint", "default/unmanaged-0")) })

	w.run(1, "scan", "-o", "json").
		finds("cilium.unmanaged default/unmanaged-0", "istio.ambient-not-enrolled default/ambient-0", "istio.validation-failed default/sidecar-0")
	w.run(0, "repair", "--yes", "--accept=downtime")
	w.wrote("EVICT pods/unmanaged-0", "EVICT pods/ambient-0", "EVICT pods/sidecar-0")
	w.expect()
}

func TestDaemonIsRestartedBeforeItsPodsAndTheInjectorMustWork(t *testing.T) {
	w := simulated(t)
	installer := fx.Installer("linkerd-cni", "node-1")
	installer = installer.OwnedBy(w.Create(fx.Workload("DaemonSet", "kube-system/linkerd-cni", 0, installer)))
	w.Create(installer)
	w.recreates(func() fx.Object { return installer.RunningFor(55 * time.Second) })
	pod := fx.PendingPod("web-0", "node-1").Meshed(linkerdProxy, linkerdValidator)
	pod = pod.OwnedBy(w.Create(fx.Workload("StatefulSet", "web", 1, pod)))
	w.Create(pod.FailingInit(linkerdValidator, 95))
	w.recreates(func() fx.Object { return pod.PassedInit(linkerdValidator, 0) })
	injector := w.Create(fx.PendingPod("kube-system/injector", "node-2").Label("linkerd.io/control-plane-component", "proxy-injector"))
	w.expect("linkerd.daemon-ineffective node-1", validatorFinding)

	w.run(1, "repair", "--yes").says("no proxy injector is Ready")
	w.wrote("EVICT pods/linkerd-cni-node-1")
	must(t, w.SetStatus(injector, injector.RunningFor(0)))
	w.run(0, "repair", "--yes")
	w.wrote("EVICT pods/web-0")
}

func TestRestartingTheDaemonDropsNoEvictionThatWasPlannedWithIt(t *testing.T) {
	w := simulated(t)
	installer := fx.Installer("linkerd-cni", "node-1")
	installer = installer.OwnedBy(w.Create(fx.Workload("DaemonSet", "kube-system/linkerd-cni", 0, installer)))
	w.Create(installer)
	// Being no longer the node's first installer, the next one's start proves nothing about a pod.
	w.recreates(func() fx.Object { return installer.Label("pod-template-generation", "2").RunningFor(58 * time.Second) })
	failing := fx.PendingPod("web-0", "node-1").Meshed(linkerdProxy, linkerdValidator)
	failing = failing.OwnedBy(w.Create(fx.Workload("StatefulSet", "web", 1, failing)))
	w.Create(failing.FailingInit(linkerdValidator, 95))
	w.recreates(func() fx.Object { return failing.PassedInit(linkerdValidator, 0) })
	quiet := fx.PendingPod("quiet-0", "node-1").Meshed(linkerdProxy, "")
	quiet = quiet.OwnedBy(w.Create(fx.Workload("StatefulSet", "quiet", 1, quiet)))
	outside := w.Create(quiet.RunningFor(48 * time.Hour))
	w.recreates(func() fx.Object { return quiet.RunningFor(0) })
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case !strings.Contains(r.URL.Path, "quiet-0:4191"):
			next.ServeHTTP(out, r)
		case w.Get(quiet).UID() == outside.UID():
			fmt.Fprintln(out, `tcp_open_total{direction="inbound",peer="src",target_addr="10.244.1.2:4191",tls="no_identity"} 3`)
		default:
			fmt.Fprintln(out, `tcp_open_total{direction="outbound",peer="src",target_addr="10.96.0.10:80",tls="true"} 3`)
		}
	})
	w.awaitAge(w.kubelets[0].Node.Text("metadata", "creationTimestamp"), 11*time.Second)

	w.run(0, "repair", "--yes", "--accept=downtime").says("linkerd.redirect-missing")
	w.wrote("EVICT pods/linkerd-cni-node-1", "EVICT pods/quiet-0", "EVICT pods/web-0")
}
