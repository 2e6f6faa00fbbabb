//go:build nodes

package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// moveDBBehindStaleServer leaves a server that remembers db-0 on node-1, while it runs on node-2.
func moveDBBehindStaleServer(w *world) (stale *testcluster.Server, old, successor fx.Object) {
	stale = w.SecondServer()
	// A frozen server could not issue its token, so the pod would not start again.
	old = w.startDB(quick("db", "").With("spec: {automountServiceAccountToken: false}"))
	w.Await("the second server's cache to hear of it", func() bool {
		return strings.Contains(w.kubectl("get --raw '/api/v1/pods?resourceVersion=0' --server https://"+stale.Address), `"phase":"Running"`)
	})
	stale.Freeze()
	w.kubectl("cordon node-1")
	w.Delete(old)
	successor = w.awaitReady("db-0", "node-2")
	w.kubectl("uncordon node-1")
	return stale, old, successor
}

func (w *world) advertise(name, address string) {
	host, port, _ := net.SplitHostPort(address)
	w.Create(fx.New("discovery.k8s.io/v1", "EndpointSlice", "default/"+name).Label("kubernetes.io/service-name", "kubernetes").
		With("addressType: IPv4, endpoints: [{addresses: [%q]}], ports: [{port: %s}]", host, port))
}

func TestNodesStaleReadAndItsRunbook(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		stale, old, successor := moveDBBehindStaleServer(w)
		w.advertise("first", strings.TrimPrefix(w.Config.Host, "https://"))
		w.advertise("second", stale.Address)
		one.Use(stale)
		one.Shell("systemctl restart kubelet")

		f := w.awaitFindings("identity.duplicate default/db-0").Findings[0]
		if f.Confidence != check.Confirmed || f.Details["strayUID"] != old.UID() || f.Details["uid"] != successor.UID() || f.Repairable {
			t.Fatalf("%+v", f)
		}
		w.run(1, "scan").says(old.UID(), successor.UID(), "node-1 and node-2")
		w.Front.Take()
		w.run(1, "repair", "--yes").says("0 repairs", "systemctl stop kubelet").neverSays("Result")
		w.wroteNothing()

		for _, entry := range f.Advice {
			switch line, isCommand := string(entry.Command), entry.Command != ""; {
			case !isCommand:
			case strings.Contains(line, "--probe-apiserver"):
				if runs(one, old) {
					t.Error("the stray survived its step of the runbook")
				}
				w.shell(1, line+" --settle 1s -o json").finds("identity.stale-apiserver " + stale.Address)
				stale.Thaw()
				w.Await("the server to catch up", func() bool {
					return w.try("scan", "--rules=identity.stale-apiserver", "--probe-apiserver=auto").code == 0
				})
			case strings.HasPrefix(line, "kubectl"):
				w.Await(line, func() bool { return w.finish(w.program("sh", "-c", line)).code == 0 })
			default:
				one.Shell(line)
			}
		}
		w.expect()
		if runs(one, old) || w.Get(successor).UID() != successor.UID() {
			t.Error("want the stray gone and the healthy copy untouched")
		}
	})
}

func TestNodesPhantom(t *testing.T) {
	onMachines(t, func(w *world, _, two *testcluster.Machine) {
		stale, _, successor := moveDBBehindStaleServer(w)
		two.Use(stale)
		two.Shell("systemctl restart kubelet")
		w.awaitFindings("identity.phantom default/db-0")
		if phase := w.Get(successor).Text("status", "phase"); runs(two, successor) || phase != "Running" {
			t.Errorf("want it dead on the node and Running in the API: %s\n%s", phase, two.Shell("crictl ps -a; crictl pods"))
		}
		stale.Thaw()
		// The status that the kubelet posted as it started arrives only now, and says NotReady.
		w.Await("the pod to run again", func() bool { return runs(two, successor) })
		w.awaitFindings()
	})
}

func TestNodesForceDeleteIsNeverAnAllClear(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		old := w.startDB(quick("db", ""))
		w.kubectl("cordon node-1")
		one.Shell("systemctl stop kubelet")
		must(t, w.ForceDelete(old))

		codes := map[int]int{}
		w.Await("the scan to find it after node-1 turns NotReady", func() bool {
			r := w.try("scan").says("node-1")
			codes[r.code]++
			return r.code != 3 && !testcluster.Ready(w.Find("v1", "Node", "node-1"))
		})
		if codes[0]+codes[2] > 0 || codes[3] == 0 || !runs(one, old) {
			t.Errorf("exit codes %v while the old copy runs", codes)
		}
		w.awaitFindings("identity.uninspected-node node-1", "identity.suspected-ghost default/db-0")
		one.Shell("systemctl start kubelet")
		w.awaitFindings("identity.past-duplicate default/db-0")
	})
}

func TestNodesFence(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		old := w.startDB(quick("db", ""))
		one.Shell("systemctl stop kubelet")
		w.awaitFindings("identity.stranded default/db-0", "identity.uninspected-node node-1")
		fence := []string{"repair", "--yes", "--powered-off", "node-1", "--fence"}
		w.run(1, fence...).says("--powered-off node-1 is refused")
		w.wroteNothing()
		if !runs(one, old) {
			t.Fatal("the pod should have outlived its kubelet")
		}

		one.PowerOff()
		w.run(1, "repair", "--yes").says("--powered-off node-1 --fence")
		w.wroteNothing()
		w.run(0, fence...).says("removes Pod default/db-0", "repaired")
		w.wrote("PATCH nodes/node-1")
		w.awaitReady("db-0", "node-2")
		w.expect("identity.uninspected-node node-1")

		// The new boot id is proof of a reboot, so no attestation is needed.
		one.PowerOn()
		// The node controller removes its own taints a little later. If that overtook our patch, we would send it again.
		w.Await("node-1 to be back, with only the fence", func() bool {
			node := w.Find("v1", "Node", "node-1")
			taints, _ := node.Field("spec", "taints").([]any)
			return testcluster.Ready(node) && len(taints) == 1
		})
		w.awaitFindings("volume.out-of-service-live node-1")
		w.run(0, "repair", "--yes")
		w.wrote("PATCH nodes/node-1")
	})
}

// A kubelet's answer has a pod for up to 3 s after its end, which is longer than the wait of these scans.
func TestNodesAPodThatJustEndedIsNoGhost(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		for round := range 6 {
			name := fmt.Sprint("pod-", round)
			w.Create(quick(name, one.Name).With(`spec: {containers: [{name: app, image: %q, command: [sh, -c, 'trap exit TERM; sleep 999 & wait']}]}`, fx.Image))
			w.awaitReady(name, one.Name)
			w.Await("the kubelet's answer to have the pod", func() bool {
				return strings.Contains(w.kubectl("get --raw /api/v1/nodes/"+one.Name+"/proxy/runningpods/"), name)
			})
			w.kubectl("delete pod " + name)
			w.run(0, "scan", "--settle=0", "-o", "json").finds()
		}
	})
}

func TestNodesChurnIsSilent(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		w.addStaticPod(one)
		w.Create(fx.Workload("StatefulSet", "db", 3, quick("db", "")))
		w.Create(fx.Workload("Deployment", "web", 3, quick("web", "")))
		w.awaitReady("static-node-1", "node-1")

		scans := 0
		for round := range 3 {
			w.kubectl("rollout restart statefulset/db deployment/web")
			w.kubectl(fmt.Sprintf("create job once-%d --image %s -- sleep 2", round, fx.Image))
			for done := false; !done; scans++ {
				w.run(0, "scan", "--settle=5s", "--kubelets", []string{"auto", "require"}[scans%2], "--fail-on=info")
				done = w.finish(w.program("kubectl", "rollout", "status", "statefulset/db", "deployment/web", "--timeout=200ms")).code == 0
			}
		}
		if t.Logf("%d scans", scans); scans < 6 {
			t.Error("the rollouts were over too soon to show anything")
		}
	})
}

func TestNodesThatCannotBeAsked(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		blind := w.AddMachine(3, "enableDebuggingHandlers: false")
		w.Create(quick("app", blind.Name))
		w.awaitReady("app", blind.Name)
		w.run(0, "scan").says("debugging handlers disabled")
		w.run(3, "scan", "--kubelets=require").says("kubelet of node-3")

		one.Partition()
		two.Shell(`kill -STOP "$(cat /run/kubelet.pid)"`)
		// Were either node waited for, --timeout would end the run with exit 2.
		w.run(3, "scan", "--timeout=12s").says("kubelet of node-1", "kubelet of node-2 could not be checked: no answer within 5s")
		w.run(0, "scan", "--kubelets=off").says("duplicate pods were not checked")

		w.awaitNotReady("node-1")
		w.awaitNotReady("node-2")
		w.run(3, "scan", "-o", "json").finds("identity.uninspected-node node-1", "identity.uninspected-node node-2")
		two.PowerOff() // While its kubelet accepts connections, it is not believed to be off.
		w.run(0, "scan", "--powered-off=node-1,node-2")
		w.run(3, "scan", "--kubelets=require")
	})
}
