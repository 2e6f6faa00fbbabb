//go:build nodes

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// closedTarget is in the test's own namespace, where nothing listens on it.
const closedTarget = testcluster.Gateway + ":20001"

// testMesh is a mesh on a real node. Istio's own program writes the redirect rules of each.
type testMesh struct {
	// plugin is the type in the CNI configuration, and daemon the DaemonSet that puts it there.
	plugin, daemon string
	// proxy is a container, which runs as uid.
	proxy, uid                string
	outboundPort, inboundPort string
	// adminPorts are not redirected.
	adminPorts string
}

var (
	istioMesh = testMesh{
		plugin: "istio-cni", daemon: "istio-cni-node", proxy: "istio-proxy", uid: "1337", outboundPort: "15001", inboundPort: "15006", adminPorts: "15020,15021,15090",
	}
	linkerdMesh = testMesh{
		plugin: "linkerd-cni", daemon: "linkerd-cni", proxy: linkerdProxy, uid: "2102", outboundPort: "4140", inboundPort: "4143", adminPorts: "4190,4191",
	}
)

// redirectArgs are those of istio-iptables, as Istio's injector gives them.
func (m testMesh) redirectArgs() []string {
	return []string{"-p", m.outboundPort, "-z", m.inboundPort, "-u", m.uid, "-m", "REDIRECT", "-i", "*", "-b", "*", "-d", m.adminPorts}
}

// meshWorld is one real node that has the programs of both meshes.
type meshWorld struct {
	*world
	node *testcluster.Machine
	// standIn and istioIptables are the paths of programs.
	standIn, istioIptables string
}

func onMesh(t *testing.T, test func(meshWorld)) {
	t.Parallel()
	testcluster.WithNodes(t, testcluster.Options{}, func(c *testcluster.Cluster) {
		istioIptables, err := exec.LookPath("istio-iptables")
		if err != nil {
			t.Fatalf("%v; run the tests with `make test-nodes`, which builds it", err)
		}
		w := meshWorld{world: newWorld(t, c), node: c.AddMachine(1, ""), istioIptables: istioIptables}
		w.standIn = filepath.Join(w.node.Dir, "bin", "standin")
		build := exec.Command("go", "build", "-o", w.standIn, inRepository(t, "pkg/internal/testcluster/meshstandin"))
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		chained := strings.TrimSuffix(read(t, filepath.Join(w.node.Dir, "cni", "10-test.conflist")), "]}")
		for _, m := range []testMesh{istioMesh, linkerdMesh} {
			must(t, os.Symlink(w.standIn, filepath.Join(w.node.Dir, "bin", m.plugin)))
			chained += fmt.Sprintf(`, {"type": %q, "kubeconfig": "%s/kubelet.kubeconfig", "proxy": %q, "redirect": %s}`, m.plugin, w.node.Dir, m.proxy, fx.JSON(m.redirectArgs()))
		}
		must(t, os.WriteFile(filepath.Join(w.node.Dir, "chained"), []byte(chained+"]}"), 0o600))
		// Istio's own repair would get 6 minutes first.
		w.Create(fx.New("v1", "ConfigMap", "kube-system/istio-cni-config").With("data: {REPAIR_ENABLED: 'false'}"))
		test(w)
	})
}

// install starts the daemons. Like Linkerd's, each removes the chained configuration when it is stopped, and has no probes.
func (w meshWorld) install(meshes ...testMesh) {
	for _, m := range meshes {
		w.Create(fx.Workload("DaemonSet", "kube-system/"+m.daemon, 0, fx.Installer(m.daemon, "").With(`spec: {hostNetwork: true, terminationGracePeriodSeconds: 2,
			volumes: [{name: node, hostPath: {path: %[1]q}}], containers: [{name: install-cni, image: %[2]q, volumeMounts: [{name: node, mountPath: /node}], command: [sh, -c,
			'trap "rm /node/cni/05.conflist; exit" TERM; cp /node/chained /node/cni/%[3]s && mv /node/cni/%[3]s /node/cni/05.conflist; sleep 86400 & wait']}]}`, w.node.Dir, fx.Image, m.daemon)))
	}
	for _, m := range meshes {
		w.kubectl("rollout status daemonset/" + m.daemon + " --namespace kube-system")
	}
	if _, err := os.Stat(filepath.Join(w.node.Dir, "chained")); err == nil {
		w.awaitCNI(w.node, meshes[0].plugin)
	}
}

// meshed is a pod with an application and a proxy.
func (w meshWorld) meshed(m testMesh, name, appSettings string) fx.Object {
	const standIn = "command: [/standin], volumeMounts: [{name: standin, mountPath: /standin}]"
	app := fmt.Sprintf("{name: app, image: %q, args: [app], %s, %s}", fx.Image, standIn, appSettings)
	proxy := fmt.Sprintf("{name: %s, image: %q, args: [proxy, %q, %q], %s, securityContext: {runAsUser: %s}}", m.proxy, fx.Image, m.outboundPort, m.inboundPort, standIn, m.uid)
	return quick(name, "").With("spec: {containers: [%s, %s], volumes: [{name: standin, hostPath: {path: %q}}, {name: istio, hostPath: {path: %q}}]}",
		app, proxy, w.standIn, w.istioIptables)
}

// startLinkerd runs NAME-0 without a validator, and with or without a readiness probe.
func (w meshWorld) startLinkerd(name string, probed bool) {
	probe := ""
	if probed {
		probe = "readinessProbe: {periodSeconds: 1, timeoutSeconds: 5, httpGet: {port: 8080}}"
	}
	w.Create(fx.Workload("StatefulSet", name, 1, w.meshed(linkerdMesh, name, probe)))
}

// startIstio runs NAME-0 with Istio's validator, which dials only the pod's own loopback.
func (w meshWorld) startIstio(name string) {
	args := append(istioMesh.redirectArgs(), "--run-validation", "--skip-rule-apply")
	pod := w.meshed(istioMesh, name, "").Annotate("sidecar.istio.io/status", "{}").With(`spec: {initContainers: [{name: istio-validation, image: %q,
		command: [/istio-iptables], args: %s, volumeMounts: [{name: istio, mountPath: /istio-iptables}], securityContext: {runAsUser: %s}}]}`, fx.Image, fx.JSON(args), istioMesh.uid)
	w.Create(fx.Workload("StatefulSet", name, 1, pod))
}

func (w meshWorld) reallyRedirected(name string) bool {
	uid := w.awaitReady(name, w.node.Name).UID()
	reply := w.node.Shell(fmt.Sprintf(`app=$(crictl ps --quiet --name app --label io.kubernetes.pod.uid=%s 2>/dev/null)
		pid=$(crictl inspect --output go-template --template '{{.info.pid}}' "$app" 2>/dev/null)
		sleep 1 | nsenter --target "$pid" --net busybox nc -w 3 %s || true`, uid, strings.Replace(closedTarget, ":", " ", 1)))
	if !strings.Contains(reply, "redirected") && !strings.Contains(reply, "refused") {
		w.t.Fatalf("neither redirected nor refused: %s", reply)
	}
	return strings.Contains(reply, "redirected")
}

func (w meshWorld) awaitHazards(want ...string) {
	w.t.Helper()
	var last result
	defer func() { w.t.Log(found(last.report())) }()
	w.Await(fmt.Sprint(want), func() bool {
		last = w.try("scan", "--skip=linkerd.unguarded,linkerd.daemon-unavailable,istio.daemon-unavailable", "-o", "json")
		return last.report().Complete && slices.Equal(found(last.report()), want)
	})
}

func TestNodesPodsStartedBeforeThePlugin(t *testing.T) {
	onMesh(t, func(w meshWorld) {
		const failed, missing = "istio.validation-failed default/guarded-0", "linkerd.redirect-missing default/silent-0"
		w.startIstio("guarded")
		w.startLinkerd("silent", true)
		w.startLinkerd("idle", false)
		if w.reallyRedirected("silent-0") || w.reallyRedirected("idle-0") {
			t.Fatal("there is no plugin yet")
		}
		w.awaitHazards(failed)
		w.run(1, "repair", "--yes").says("the CNI DaemonSet is the cause: istio-cni-node is not Ready on node-1")
		w.wroteNothing()

		// The pods must be clearly older than the daemon.
		w.awaitAge(fx.Ago(0), 4*time.Second)
		w.install(istioMesh, linkerdMesh)
		w.startIstio("late-guarded")
		w.startLinkerd("late-silent", true)
		w.startLinkerd("late-idle", false)
		for _, name := range []string{"late-guarded-0", "late-silent-0", "late-idle-0"} {
			w.awaitReady(name, w.node.Name)
		}
		probe := func(code int, pod string, more ...string) result {
			return w.run(code, append([]string{"probe", pod, "--image", fx.Image, "--target", closedTarget}, more...)...)
		}
		probe(2, "idle-0").says("cannot be removed", "--yes")
		probe(3, "guarded-0", "--yes").says("unknown", "istio-validation")
		w.wroteNothing()
		probe(0, "late-silent-0", "--yes").says("redirected")
		probe(1, "idle-0", "--yes").says("missing", "--evict")
		w.wrote("PATCH late-silent-0/ephemeralcontainers", "PATCH idle-0/ephemeralcontainers")
		w.run(1, "scan", "-o", "wide", "--skip=linkerd.unguarded").says("default/idle-0", "is refused. With a redirect")
		if answer := decode[api.ProbeResult](probe(0, "idle-0", "--yes", "--evict", "-o", "json")); answer.Result != check.Missing || !answer.Repaired {
			t.Errorf("%+v", answer)
		}

		w.awaitHazards(failed, missing)
		w.writes()
		// Only one of the two has started its application.
		w.run(1, "repair", "--yes")
		w.wrote("EVICT pods/guarded-0")
		w.run(0, "repair", "--yes", "--accept=downtime")
		w.wrote("EVICT pods/silent-0")

		// Every pod is now older than the daemon, and late-idle-0 has had no traffic at all.
		w.kubectl("rollout restart daemonset/linkerd-cni --namespace kube-system")
		w.kubectl("rollout status daemonset/linkerd-cni --namespace kube-system")
		w.expect("linkerd.unguarded default/idle-0", "linkerd.unguarded default/late-idle-0", "linkerd.unguarded default/late-silent-0", "linkerd.unguarded default/silent-0")
		for _, name := range []string{"guarded-0", "silent-0", "idle-0"} {
			if !w.reallyRedirected(name) {
				t.Errorf("%s is still not redirected", name)
			}
		}
	})
}

func TestNodesDaemonThatInstallsNothing(t *testing.T) {
	onMesh(t, func(w meshWorld) {
		must(t, os.Remove(filepath.Join(w.node.Dir, "chained")))
		w.install(istioMesh)
		// The daemon gets a minute to install its plugin.
		w.awaitAge(fx.Ago(0), 61*time.Second)
		w.startIstio("a")
		w.startIstio("b")
		w.awaitHazards("istio.daemon-ineffective node-1", "istio.validation-failed default/a-0", "istio.validation-failed default/b-0")

		w.run(1, "repair", "--yes", "--skip=istio.daemon-ineffective").says("the CNI DaemonSet is the cause")
		w.wrote()
		w.run(4, "repair", "--yes").says("fails validation too, so istio-cni-node is not working", "not tried")
		if writes := w.writes(); len(writes) != 2 || !strings.HasPrefix(writes[0], "EVICT pods/istio-cni-node-") || writes[1] != "EVICT pods/a-0" {
			t.Errorf("want the daemon, one canary and no more: %q", writes)
		}
	})
}

// The annotation says enrolled, and the sandbox has no socket of ztunnel, as after a reboot.
func TestNodesProbeOfAStaleAmbientPod(t *testing.T) {
	onMesh(t, func(w meshWorld) {
		w.Create(quick("ztunnel", w.node.Name).Label("app", "ztunnel"))
		w.Create(quick("stale", w.node.Name).Annotate("ambient.istio.io/redirection", "enabled"))
		w.Create(quick("plain", w.node.Name))
		for _, name := range []string{"ztunnel", "stale", "plain"} {
			w.awaitReady(name, w.node.Name)
		}
		args := []string{"--yes", "--image", fx.Image, "--target", closedTarget}
		w.run(2, append([]string{"probe", "plain"}, args...)...).says("not in a service mesh")
		w.run(3, append([]string{"probe", "stale"}, args...)...).says("only just started")
		w.Front.Advance(2 * time.Minute)
		w.run(1, append([]string{"probe", "stale"}, args...)...).says("istio.ambient-stale", "no sockets in the pod", "no controller would re-create")
	})
}
