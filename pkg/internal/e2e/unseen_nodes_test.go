//go:build nodes

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// startRecorded runs pod app on node-1, and returns it with a function that reports whether a pool still has its IP.
func (w *world) startRecorded() (pod fx.Object, recorded func() bool) {
	w.InstallCRDs()
	w.Create(quick("app", "node-1"))
	pod = w.awaitReady("app", "node-1")
	primary := w.Create(fx.Pool("10.244.1.0/24").Allocating(2, "app"))
	return pod, func() bool { return w.Get(primary).Field("spec", "allocations", "2") != nil }
}

func TestNodesKeepTheAddressWhileTheRuntimeIsDown(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		pod, recorded := w.startRecorded()
		one.Shell(`for p in /proc/[0-9]*; do [ "$(cat $p/comm)" != containerd ] || kill -KILL ${p#/proc/}; done`)
		w.awaitNotReady(one.Name)
		must(t, w.ForceDelete(pod))

		r := w.try("repair", "--yes", "--kubelets=off")
		if !recorded() {
			t.Fatalf("the IP of a running container was freed:\n%s", r)
		}
		r.says("node-1 (it is not Ready")
	})
}

func TestNodesFenceOfAHungKubelet(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		fenced := func() bool {
			return strings.Contains(fx.JSON(w.Find("v1", "Node", one.Name)["spec"]), "out-of-service")
		}
		w.startDB(quick("db", ""))
		w.expect() // The API server now has a connection to the kubelet, which hides the hang for a while.
		one.Shell("kill -STOP $(cat /run/kubelet.pid)")
		w.awaitNotReady(one.Name)
		w.Await("db-0 to be deleted", func() bool { return w.Find("v1", "Pod", "default/db-0").Field("metadata", "deletionTimestamp") != nil })

		r := w.try("repair", "--yes", "--powered-off", one.Name, "--fence")
		if fenced() {
			t.Fatalf("a machine that is up was fenced:\n%s", r)
		}
		r.says("its kubelet hangs")

		one.PowerOff()
		if r := w.try("repair", "--yes", "--powered-off", one.Name, "--fence"); !fenced() {
			t.Errorf("a machine that is off was not fenced:\n%s", r)
		}
	})
}

// failDELs makes the bridge plugin of a machine fail every DEL, until the returned function is called.
func failDELs(t *testing.T, m *testcluster.Machine) (mend func()) {
	plugin, broken := filepath.Join(m.Dir, "bin", "bridge"), filepath.Join(m.Dir, "broken")
	script := fmt.Sprintf("#!/bin/sh\nif [ $CNI_COMMAND = DEL ] && [ -e %q ]; then echo '{\"code\": 11, \"msg\": \"timed out\"}'; exit 1; fi\nexec /usr/lib/cni/bridge\n", broken)
	must(t, os.Remove(plugin))
	must(t, os.WriteFile(plugin, []byte(script), 0o700))
	must(t, os.WriteFile(broken, nil, 0o600))
	return func() { must(t, os.Remove(broken)) }
}

func TestNodesKeepTheAddressOfASandboxThatFailedToStop(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		pod, recorded := w.startRecorded()
		mend := failDELs(t, one)
		w.Delete(pod)
		w.Await("the stop to fail", func() bool { return len(w.List("v1", "Event", "reason=FailedKillPod")) > 0 })
		must(t, w.ForceDelete(pod))
		w.Await("the kubelet to list the pod no more", func() bool {
			return !strings.Contains(w.kubectl("get --raw /api/v1/nodes/node-1/proxy/runningpods/"), pod.UID())
		})
		wantKept := func(reason string, flags ...string) {
			t.Helper()
			r := w.try(append([]string{"repair", "--yes"}, flags...)...)
			if !recorded() {
				t.Fatalf("the IP of an interface that is up was freed:\n%s", r)
			}
			r.says(reason)
		}
		wantKept("failed to stop pod default/app", "--accept-uninspected=all")

		// A kubelet that has been restarted has no count of failures at first, and sends no more events.
		one.Shell("systemctl restart kubelet")
		w.Await("the kubelet", func() bool {
			return w.finish(w.program("kubectl", "get", "--raw", "/api/v1/nodes/node-1/proxy/runningpods/")).code == 0
		})
		w.kubectl("delete events --field-selector reason=FailedKillPod")
		wantKept("a pod sandbox that the kubelet cannot stop")

		mend()
		if r := w.try("repair", "--yes"); recorded() {
			t.Errorf("failures that are over keep the IP allocated:\n%s", r)
		}
	})
}
