//go:build nodes && linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// on runs the binary as root on a machine, with the user's home and a kubeconfig that works there.
func (w *world) on(m *testcluster.Machine, code int, args string) result {
	w.t.Helper()
	return w.finish(w.commandOn(m, args)).exits(code)
}

func (w *world) commandOn(m *testcluster.Machine, args string) *exec.Cmd {
	return m.Command(fmt.Sprintf("cd %[1]s; HOME=%[1]s KUBECONFIG=%s/kubelet.kubeconfig exec %s %s", w.home, m.Dir, os.Getenv(binaryVariable), args))
}

// collect returns the flag that adds a machine's evidence.
func (w *world) collect(m *testcluster.Machine) string {
	w.t.Helper()
	document := w.on(m, 0, "collect --local").stdout
	conforms(w.t, document)
	return "--evidence=" + w.write(m.Name+".json", document)
}

func TestNodesEvidenceOfAGhostUnderAStoppedKubelet(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		old := w.startDB(quick("db", "").With("spec: {containers: [{name: app, image: %q, env: [{name: PASSWORD, value: hunter2}]}]}", fx.Image))
		w.run(0, "scan", w.collect(one)).says("the evidence of 1 node")
		w.kubectl("cordon node-1")
		one.Shell("systemctl stop kubelet")
		must(t, w.ForceDelete(old))
		w.awaitReady("db-0", "node-2")
		proof := w.collect(one)
		if strings.Contains(read(t, w.path("node-1.json")), "hunter2") {
			t.Error("the evidence holds an environment value")
		}
		w.Await("the successor's kubelet, whose answer lags", func() bool {
			findings := w.try("scan", proof, "--rules=identity.duplicate", "-o", "json").report().Findings
			return len(findings) > 0 && findings[0].Confidence == check.Confirmed
		})
		f := w.run(1, "scan", proof, "--rules=identity.duplicate", "-o", "json").finds("identity.duplicate default/db-0").Findings[0]
		if f.Details["strayUID"] != old.UID() || !runs(one, old) {
			t.Errorf("%+v", f)
		}
		w.try("snapshot", "with.json.gz", proof)
		w.run(1, "scan", "--from=with.json.gz").says("identity.duplicate")

		one.PowerOff()
		one.PowerOn()
		w.Await("the new boot id", func() bool { return strings.Contains(flat(w.try("scan", proof).stdout), "from an earlier boot") })
		w.run(3, "scan", proof).neverSays("identity.duplicate  ")
	})
}

func TestNodesEvidenceOfAMountThatOutlivedItsPod(t *testing.T) {
	onCSIDisk(t, false, func(w csiWorld) {
		rules := "--rules=volume.double-mount,volume.orphan-mount"
		first := w.Create(csiWriter.Pod("first", w.two.Name))
		w.writesOn(w.two.Name)
		before := w.collect(w.two)
		w.Delete(first)
		w.Await("the first pod to go", func() bool {
			w.run(0, "scan", rules, before, "--settle=5s") // A kubelet's answer lags by up to 3 s.
			return w.Get(first) == nil
		})
		old := w.Create(csiWriter.Pod("old", w.one.Name))
		w.writesOn(w.one.Name)
		w.run(0, "scan", rules, before, w.collect(w.one))

		point := strings.TrimSpace(w.one.Shell("echo /var/lib/kubelet/pods/" + old.UID() + "/volumes/kubernetes.io~csi/*/mount"))
		w.one.Shell("cd " + point + "; setsid sleep 3600 >/dev/null 2>&1 &")
		w.Delete(old)
		w.Await("the old pod to stop", func() bool { return !runs(w.one, old) })
		w.run(0, "scan", rules, w.collect(w.one))
		must(t, w.ForceDelete(old))
		w.Await("the kubelet to hear of it", func() bool {
			return !strings.Contains(w.kubectl("get --raw /api/v1/nodes/node-1/proxy/pods"), old.UID())
		})
		next := w.Create(csiWriter.Pod("next", w.two.Name))
		w.writesOn(w.two.Name)
		w.awaitReady("next", w.two.Name)
		w.awaitAge(fx.Ago(0), time.Second)

		w.Await("the gauge to point at node-1", func() bool {
			return strings.Contains(w.try("scan", rules, "-o", "wide").stdout, "safety collect node-1")
		})
		r := w.run(1, "scan", rules, w.collect(w.one), w.collect(w.two), "-o", "json").says(point, "/var/lib/kubelet/pods/"+next.UID()+"/volumes").neverSays("rm -")
		if f := r.report().Findings; len(f) != 1 || f[0].Rule != "volume.double-mount" || f[0].Severity != check.Critical || f[0].Confidence != check.Confirmed {
			t.Errorf("%s", r)
		}
	})
}

func TestNodesEvidenceOfRedirects(t *testing.T) {
	onMesh(t, func(w meshWorld) {
		for _, name := range []string{"bare", "legacy", "nft", "flushed"} {
			w.startLinkerd(name, false)
		}
		redirect := func(pod, backend, more string) {
			w.node.Shell(fmt.Sprintf(`sandbox=$(crictl pods --quiet --label io.kubernetes.pod.uid=%s 2>/dev/null)
				pid=$(crictl inspectp --output go-template --template '{{.info.pid}}' "$sandbox" 2>/dev/null)
				inside="nsenter --target $pid --net"
				$inside istio-iptables --force-iptables-binary %s '%s'; %s`,
				w.awaitReady(pod, w.node.Name).UID(), backend, strings.Join(linkerdMesh.redirectArgs(), "' '"), more))
			if w.reallyRedirected(pod) != (more == "") {
				t.Fatalf("%s is not as the test meant it", pod)
			}
		}
		redirect("legacy-0", "legacy", "")
		redirect("nft-0", "nft", "")
		redirect("flushed-0", "legacy", "for chain in ISTIO_REDIRECT ISTIO_IN_REDIRECT; do $inside iptables-legacy -t nat -F $chain; done")
		w.awaitReady("bare-0", w.node.Name)
		w.awaitAge(fx.Ago(0), time.Second)
		rule := "--rules=linkerd.redirect-missing"
		w.run(0, "scan", rule).says("collect NODE")
		w.run(1, "scan", rule, w.collect(w.node), "-o", "json").finds("linkerd.redirect-missing default/bare-0", "linkerd.redirect-missing default/flushed-0")
		w.wroteNothing()
	})
}

const collectorImage = "safety.test/kubectl-safety:1"

func TestNodesCollectInAPod(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		one.Load(collectorImage, os.Getenv(binaryVariable))
		app := w.Create(quick("app", one.Name))
		w.awaitReady("app", one.Name)
		args := func(more ...string) []string { return append([]string{"collect", "--image", collectorImage}, more...) }
		left := func() int { return len(w.List("v1", "Pod")) - 1 + len(w.List("batch/v1", "Job")) }

		w.run(2, args("node-1")...).says("privileged pod", "--yes")
		w.converse(2, args("node-1"), typing("no"))
		w.run(2, args("node-9", "--yes")...).says("no node node-9")
		w.wroteNothing()

		document := w.grant(w.printedRoles("--collect")...).run(0, args("node-1", "--yes")...).says(app.UID()).stdout
		conforms(t, document)
		w.run(0, "scan", "--evidence", w.write("pod.json", document)).says("the evidence of 1 node")

		w.run(3, args("--all", "--yes")...).says(`"node": "node-1"`, "node-2 was not read: the pod cannot start", "ssh node-2 sudo kubectl-safety collect --local")
		w.Create(fx.New("v1", "Namespace", "strict").Label("pod-security.kubernetes.io/enforce", "baseline"))
		w.run(3, args("node-1", "--yes", "-n", "strict")...).says("node-1 was not read", "PodSecurity", "ssh node-1")
		if left() > 0 {
			t.Errorf("left behind: %s", w.kubectl("get pods,jobs -A"))
		}

		// A stopped kubelet keeps the pod Pending, so that the signal finds it.
		two.Shell("systemctl stop kubelet")
		for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
			cmd := w.command(args("node-2", "--yes", "--wait=8s")...)
			must(t, cmd.Start())
			w.Await("the pod", func() bool { return left() == 2 })
			must(t, cmd.Process.Signal(signal))
			if _ = cmd.Wait(); signal == os.Interrupt && left() > 0 {
				t.Errorf("left after Ctrl-C: %s", w.kubectl("get pods,jobs -A"))
			}
			w.Await("Kubernetes to remove it", func() bool { return left() == 0 })
		}
	})
}
