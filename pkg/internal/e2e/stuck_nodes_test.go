//go:build nodes && linux

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster/csi"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// stuckPod is a pod that is stuck in one way.
type stuckPod struct {
	pod fx.Object
	// shows is in the pod or its events once it is stuck.
	shows string
	cause string
	// rule is the one that a scan reports it under, or empty if a scan only counts it.
	rule string
}

// makeStuckPods gives node-2 a broken CNI configuration, and no CSI driver.
func (w *world) makeStuckPods(one, two *testcluster.Machine) []stuckPod {
	driver := csi.Start(w.t, w.Cluster, false, one)
	w.bind(driver.NewDisk("unserved"), "unserved")
	w.bind(driver.NewDisk("damaged"), "damaged")
	must(w.t, os.WriteFile(filepath.Join(w.Dir, "damaged.img"), make([]byte, 1<<20), 0o600))
	must(w.t, os.WriteFile(filepath.Join(two.Dir, "cni/10-test.conflist"), []byte(`{"cniVersion": "1.0.0", "name": "test", "plugins": [{"type": "absent"}]}`), 0o600))
	w.awaitCNI(two, "absent")
	w.Create(fx.New("v1", "PersistentVolumeClaim", "default/classless").
		With("spec: {accessModes: [ReadWriteOnce], storageClassName: absent, resources: {requests: {storage: 1Gi}}}"))

	with := func(name, node, container string) fx.Object {
		return quick(name, node).With("spec: {containers: [{name: app, image: %q, %s}]}", fx.Image, container)
	}
	pods := []stuckPod{
		{with("too-large", "", "resources: {requests: {cpu: '9000'}}"), "Insufficient cpu", "scheduler.no-room", ""},
		{quick("no-class", "").Using("classless"), "unbound immediate", "binding.class-missing", "volume.not-provisioned"},
		{quick("no-driver", two.Name).Using("unserved"), "registered CSI drivers", "csi.driver-not-registered", "volume.not-mounted"},
		{quick("bad-disk", one.Name).Using("damaged"), "wrong fs type", "filesystem.bad-superblock", "volume.unmountable"},
		{quick("no-folder", one.Name).Mounting("hostPath: {path: /absent, type: Directory}"), "type check failed", "kubelet.hostpath-type", "volume.not-mounted"},
		{quick("no-settings", one.Name).Mounting("configMap: {name: settings}"), `\"settings\" not found`, "config.configmap-missing", ""},
		{quick("no-plugin", two.Name), "failed to find plugin", "cni.plugin-missing", "network.sandbox-failing"},
		{with("no-image", one.Name, "imagePullPolicy: Never, image: 'safety.test/absent:1'"), "ErrImageNeverPull", "image.never-pull", ""},
		{with("no-secret", one.Name, "envFrom: [{secretRef: {name: login}}]"), "CreateContainerConfigError", "config.secret-missing", ""},
		{with("no-command", one.Name, "command: [absent]"), "StartError", "program.not-found", ""},
		{quick("held", one.Name).With("metadata: {finalizers: [example.com/hold]}"), `"terminated"`, "finalizer.other", "pod.held-by-finalizer"},
	}
	for _, p := range pods {
		w.Create(p.pod)
	}
	w.Delete(w.awaitReady("held", one.Name))
	for _, p := range pods {
		w.Await(p.pod.Name()+" to be stuck", func() bool {
			events := w.List("v1", "Event", "involvedObject.name="+p.pod.Name())
			return strings.Contains(fx.JSON(w.Find("v1", "Pod", "default/"+p.pod.Name()))+fx.JSON(events), p.shows)
		})
	}
	w.Await("the kubelet to let go of held", func() bool { return w.Find("v1", "Pod", "default/held").Text("status", "phase") != "Running" })
	return pods
}

// scanFinds runs a scan that would not end if it waited for a second check.
func (w *world) scanFinds(pods []stuckPod) {
	var reported, counted []string
	for _, p := range pods {
		if key := "default/" + p.pod.Name(); p.rule == "" {
			counted = append(counted, key)
		} else {
			reported = append(reported, p.rule+" "+key)
		}
	}
	var got []string
	for _, pod := range w.run(1, "scan", "--settle=4m", "--skip=volume.unenforced-rwo", "-o", "json").finds(reported...).Stuck {
		got = append(got, pod.Key())
	}
	if slices.Sort(counted); !slices.Equal(got, counted) {
		w.t.Errorf("the scan counts %q, want %q", got, counted)
	}
}

func TestCSIStuckPodsGetTheirCause(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		pods := w.makeStuckPods(one, two)
		w.run(0, "snapshot", "stuck.json.gz")
		for _, p := range pods {
			// A wait for a second check would outlast the test.
			for _, from := range []string{"--settle=1h", "--from=stuck.json.gz"} {
				began := time.Now()
				r := w.run(1, "inspect", "pod/"+p.pod.Name(), from, "-o", "json")
				t.Logf("%s %s: %s", p.pod.Name(), from, time.Since(began))
				if answer := decode[api.Inspection](r).Findings[0]; answer.Details[stuck.CauseKey] != p.cause {
					t.Errorf("want the cause %s: %s", p.cause, fx.JSON(answer))
				}
			}
			w.run(1, "inspect", "pod/"+p.pod.Name()).startsWith("warning").says("because", "What to do").neverSays("No problems")
		}
		w.Front.Advance(stuck.After + time.Minute)
		w.scanFinds(pods)
	})
}

// makeHealthyWaits starts an image pull that does not end, and a node that has no CNI configuration yet, with a daemon that waits for one.
func (w *world) makeHealthyWaits(one, two *testcluster.Machine) {
	w.Create(quick("slow", one.Name).With("spec: {containers: [{name: app, image: '%s/slow:1'}]}", serveSlowImage(w.t, one)))
	must(w.t, os.Remove(filepath.Join(two.Dir, "cni/10-test.conflist")))
	w.awaitNotReady(two.Name)
	w.Create(fx.Workload("DaemonSet", "agent", 0, quick("agent", "").With("spec: {nodeSelector: {kubernetes.io/hostname: %s}, tolerations: [{operator: Exists}]}", two.Name)))
	w.Await("the pull and the daemon", func() bool {
		return len(w.List("v1", "Event", "reason=Pulling")) > 0 && len(w.List("v1", "Event", "reason=NetworkNotReady")) > 0
	})
}

func (w *world) findsNothingInHealthyWaits() {
	if counted := w.run(0, "scan", "-o", "json").finds().Stuck; len(counted) > 0 {
		w.t.Errorf("the scan counts %s", counted)
	}
	w.run(0, "inspect", "pod/slow").says("is pulling an image")
	if failures := w.List("v1", "Event", "reason=Failed"); len(failures) > 0 {
		w.t.Errorf("the pull should still be running: %s", fx.JSON(failures))
	}
}

func TestNodesASlowPullAndAJoiningNodeAreNoFinding(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		w.makeHealthyWaits(one, two)
		w.Front.Advance(stuck.After + time.Minute)
		w.findsNothingInHealthyWaits()

		w.Front.Advance(stuck.After)
		w.run(1, "scan", "-o", "json").says("cni plugin not initialized").finds("pod.node-not-ready node-2")
	})
}

// The long tests let the minutes really pass, so that the kubelet's retries and its throttling of events take part.

func TestCSILongStuckPodsAreFoundAfterFiveMinutes(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		pods := w.makeStuckPods(one, two)
		time.Sleep(stuck.After + 30*time.Second)
		w.scanFinds(pods)
	})
}

func TestNodesLongHealthyWaitsAreNoFinding(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		w.makeHealthyWaits(one, two)
		for until, n := time.Now().Add(stuck.After+time.Minute), 0; time.Now().Before(until); n++ {
			name := fmt.Sprint("churn-", n)
			w.Create(quick(name, one.Name))
			w.findsNothingInHealthyWaits()
			w.Delete(w.awaitReady(name, one.Name))
			w.findsNothingInHealthyWaits()
			time.Sleep(10 * time.Second)
		}
	})
}

// serveSlowImage runs a registry on a machine's own loopback, whose one image comes a byte a second. It returns the address.
func serveSlowImage(t testing.TB, m *testcluster.Machine) string {
	manifest := fmt.Sprintf(`{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "layers": [],
		"config": {"mediaType": "application/vnd.oci.image.config.v1+json", "size": 100000, "digest": "sha256:%x"}}`, sha256.Sum256(nil))
	server := &http.Server{Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/manifests/") {
			out.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
			http.ServeContent(out, r, "", time.Time{}, strings.NewReader(manifest))
			return
		}
		for ; r.Context().Err() == nil; time.Sleep(time.Second) {
			fmt.Fprint(out, " ")
			_ = http.NewResponseController(out).Flush() // A failure ends the request's context.
		}
	})}
	listener := listenOn(t, m)
	go server.Serve(listener) //nolint:errcheck // It ends with Close.
	t.Cleanup(func() { server.Close() })
	return listener.Addr().String()
}

// listenOn opens a port in a machine's network namespace. The thread goes back afterwards, because the processes that it started would end with it.
func listenOn(t testing.TB, m *testcluster.Machine) net.Listener {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	enter := func(namespace *os.File) { must(t, unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)) }
	own, err := os.Open("/proc/thread-self/ns/net")
	must(t, err)
	defer own.Close()
	its, err := os.Open(filepath.Join(filepath.Dir(m.Root()), "ns/net"))
	must(t, err)
	defer its.Close()
	enter(its)
	defer enter(own)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return listener
}
