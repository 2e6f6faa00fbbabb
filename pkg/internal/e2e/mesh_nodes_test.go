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

// meshWorld is one real node with stand-ins for Linkerd.
type meshWorld struct {
	*world
	node *testcluster.Machine
}

func onMesh(t *testing.T, test func(meshWorld)) {
	t.Parallel()
	testcluster.WithNodes(t, testcluster.Options{}, func(c *testcluster.Cluster) {
		w := meshWorld{newWorld(t, c), c.AddMachine(1, "")}
		build := exec.Command("go", "build", "-o", filepath.Join(w.node.Dir, "bin", "linkerd-cni"), inRepository(t, "pkg/internal/testcluster/meshstandin"))
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		plain := read(t, filepath.Join(w.node.Dir, "cni", "10-test.conflist"))
		chained := strings.TrimSuffix(plain, "]}") + fmt.Sprintf(`, {"type": "linkerd-cni", "kubeconfig": "%s/kubelet.kubeconfig"}]}`, w.node.Dir)
		must(t, os.WriteFile(filepath.Join(w.node.Dir, "chained"), []byte(chained), 0o600))
		test(w)
	})
}

// install starts the daemon. Like the real one, it removes its entry when it is stopped, and has no probes.
func (w meshWorld) install() {
	w.Create(fx.Workload("DaemonSet", "kube-system/linkerd-cni", 0, fx.Installer("linkerd-cni", "").With(`spec: {hostNetwork: true, terminationGracePeriodSeconds: 2,
		volumes: [{name: node, hostPath: {path: %q}}], containers: [{name: install-cni, image: %q, volumeMounts: [{name: node, mountPath: /node}], command: [sh, -c,
		'trap "rm /node/cni/05.conflist; exit" TERM; cp /node/chained /node/cni/next && mv /node/cni/next /node/cni/05.conflist; sleep 86400 & wait']}]}`, w.node.Dir, fx.Image)))
	w.kubectl("rollout status daemonset/linkerd-cni --namespace kube-system")
	if _, err := os.Stat(filepath.Join(w.node.Dir, "chained")); err == nil {
		w.awaitCNI(w.node, "linkerd-cni")
	}
}

// start runs NAME-0, with or without a validator and a readiness probe.
func (w meshWorld) start(name string, validated, probed bool) {
	container := func(name, args, more string) string {
		return fmt.Sprintf("{name: %s, image: %q, command: [/standin], args: [%s], volumeMounts: [{name: standin, mountPath: /standin}], %s}", name, fx.Image, args, more)
	}
	probe := ""
	if probed {
		probe = "readinessProbe: {periodSeconds: 1, timeoutSeconds: 5, httpGet: {port: 8080}}"
	}
	pod := quick(name, "").With("spec: {volumes: [{name: standin, hostPath: {path: '%s/bin/linkerd-cni'}}], containers: [%s, %s]}",
		w.node.Dir, container("app", "app", probe), container(linkerdProxy, "proxy", "securityContext: {runAsUser: 2102}"))
	if validated {
		pod = pod.With("spec: {initContainers: [%s]}", container(linkerdValidator, "validator, --connect-addr, '"+closedTarget+"'", "securityContext: {runAsUser: 65534}"))
	}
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
		last = w.try("scan", "--skip=linkerd.unguarded,linkerd.daemon-unavailable", "-o", "json")
		return last.report().Complete && slices.Equal(found(last.report()), want)
	})
}

func TestNodesPodsStartedBeforeThePlugin(t *testing.T) {
	onMesh(t, func(w meshWorld) {
		const failed, missing = "linkerd.validator-failed default/guarded-0", "linkerd.redirect-missing default/silent-0"
		w.start("guarded", true, false)
		w.start("silent", false, true)
		w.start("idle", false, false)
		if w.reallyRedirected("silent-0") || w.reallyRedirected("idle-0") {
			t.Fatal("there is no plugin yet")
		}
		w.awaitHazards(failed)
		w.run(1, "repair", "--yes").says("the cause is the daemon: linkerd-cni is not Ready on node-1")
		w.wroteNothing()

		// The pods must be clearly older than the daemon.
		w.awaitAge(fx.Ago(0), 4*time.Second)
		w.install()
		w.start("late-guarded", true, false)
		w.start("late-silent", false, true)
		w.start("late-idle", false, false)
		for _, name := range []string{"late-guarded-0", "late-silent-0", "late-idle-0"} {
			w.awaitReady(name, w.node.Name)
		}
		probe := func(code int, pod string, more ...string) result {
			return w.run(code, append([]string{"probe", pod, "--image", fx.Image, "--target", closedTarget}, more...)...)
		}
		probe(2, "idle-0").says("cannot be removed", "--yes")
		probe(3, "guarded-0", "--yes").says("unknown", "not running")
		w.wroteNothing()
		probe(0, "late-silent-0", "--yes").says("redirected")
		probe(1, "idle-0", "--yes").says("missing", "--evict")
		w.wrote("PATCH late-silent-0/ephemeralcontainers", "PATCH idle-0/ephemeralcontainers")
		w.run(1, "scan", "-o", "wide", "--skip=linkerd.unguarded").says("default/idle-0", "is refused where a redirect would")
		if answer := decode[api.ProbeResult](probe(0, "idle-0", "--yes", "--evict", "-o", "json")); answer.Result != check.Missing || !answer.Repaired {
			t.Errorf("%+v", answer)
		}

		w.awaitHazards(missing, failed)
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
		w.install()
		// The daemon gets a minute to install its plugin.
		w.awaitAge(fx.Ago(0), 61*time.Second)
		w.start("a", true, false)
		w.start("b", true, false)
		w.awaitHazards("linkerd.daemon-ineffective node-1", "linkerd.validator-failed default/a-0", "linkerd.validator-failed default/b-0")

		w.run(1, "repair", "--yes", "--skip=linkerd.daemon-ineffective").says("the cause is the daemon")
		w.wrote()
		w.run(4, "repair", "--yes").says("fails validation too, so linkerd-cni is not working", "not tried")
		if writes := w.writes(); len(writes) != 2 || !strings.HasPrefix(writes[0], "EVICT pods/linkerd-cni-") || writes[1] != "EVICT pods/a-0" {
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
		w.run(2, append([]string{"probe", "plain"}, args...)...).says("no mesh")
		w.run(3, append([]string{"probe", "stale"}, args...)...).says("only just started")
		w.Front.Advance(2 * time.Minute)
		w.run(1, append([]string{"probe", "stale"}, args...)...).says("istio.ambient-stale", "no sockets in the pod", "nothing would re-create")
	})
}
