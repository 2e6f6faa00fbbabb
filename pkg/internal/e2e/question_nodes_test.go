//go:build nodes

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// outside runs a command where the control plane is, on the far side of the nodes' link. That is a network namespace of this test.
func outside(t *testing.T, line string) {
	t.Helper()
	if out, err := exec.Command("sh", "-ec", line).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", line, err, out)
	}
}

// leakOn defines a macvlan network on a link, and returns its pool, which has these keys for pods that are gone.
func (w *world) leakOn(master, cidr string, keys ...int) fx.Object {
	leaky := fx.Pool(cidr)
	for _, key := range keys {
		leaky = leaky.Allocating(key, fmt.Sprint("gone-", key))
	}
	w.Create(fx.Definition("lan-"+leaky.Name(), `{"type":"whereabouts","range":"`+cidr+`"}`).OnLink(master))
	return w.Create(leaky)
}

func (w *world) wantKeys(r result, leaky fx.Object, want ...string) {
	w.t.Helper()
	var got []string
	entries, _ := w.Get(leaky).Field("spec", "allocations").(map[string]any)
	for key := range entries {
		got = append(got, key)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		w.t.Fatalf("pool %s has keys %q, want %q:\n%s", leaky.Name(), got, want, r)
	}
}

func (w *world) askingObjects() []fx.Object {
	return slices.DeleteFunc(slices.Concat(w.List("v1", "Pod"), w.List("batch/v1", "Job")), func(object fx.Object) bool {
		return !strings.HasPrefix(object.Name(), "kubectl-safety-ask-")
	})
}

func TestNodesKeepAnIPThatAnswers(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		w.InstallCRDs()
		daemon := fx.PendingPod("whereabouts", "").With("spec: {hostNetwork: true, containers: [{name: whereabouts, image: %q}]}", fx.Image)
		w.Create(fx.Workload("DaemonSet", "kube-system/whereabouts", 0, daemon))
		w.Await("the allocator's pods", func() bool { return len(w.List("v1", "Pod", "status.phase=Running")) == 2 })

		// The IPv6 host answers no ping. The macvlan on node-1 hears nothing that node-1 sends.
		outside(t, `ip addr add 10.50.0.7/24 dev br0; ip addr add fd00:50::7/64 dev br0 nodad; echo 1 >/proc/sys/net/ipv6/icmp/echo_ignore_all`)
		one.Shell(`ip netns add lost; ip link add link eth0 name net1 netns lost type macvlan; ip -n lost addr add 10.50.0.9/24 dev net1; ip -n lost link set net1 up`)
		v4, v6 := w.leakOn("eth0", "10.50.0.0/24", 7, 8, 9), w.leakOn("eth0", "fd00:50::/64", 7, 8)
		routes := one.Shell("ip -6 route")
		w.withLeastRights()

		w.Front.Writes()
		w.try("repair", "--dry-run=server").says("ARP query on eth0, from up to two nodes", "NDP query", fx.Image)
		for _, write := range w.Front.Writes() {
			if !write.Query.Has("dryRun") {
				t.Errorf("a dry run sent %s %s", write.Method, write.Path)
			}
		}

		r := w.run(1, "repair", "--yes", "--accept", "unverified-ip", "--journal", "journal")
		w.wantKeys(r, v4, "7", "9")
		w.wantKeys(r, v6, "7")
		r.says("10.50.0.9 is in use: it answers on eth0 of node-2")
		if !strings.Contains(read(t, w.path("journal")), `"answered":["fd00:50::7"]`) {
			t.Errorf("the journal lacks the answer:\n%s", read(t, w.path("journal")))
		}
		linesConform(t, "journal", read(t, w.path("journal")))
		if left := w.askingObjects(); len(left) > 0 || one.Shell("ip -6 route") != routes {
			t.Errorf("something is left: %s\n%s", fx.JSON(left), one.Shell("ip -6 route"))
		}

		w.Front.Writes()
		w.run(1, "repair", "--yes", "-n", "default").says("10.50.0.7 is in use")
		for _, write := range w.Front.Writes() {
			if !strings.Contains(write.Path, "/namespaces/default/") {
				t.Errorf("under -n, it sent %s %s", write.Method, write.Path)
			}
		}

		w.signalAt(os.Kill, request("POST kube-system/jobs"), true, "repair", "--yes")
		if len(w.askingObjects()) == 0 {
			t.Fatal("the killed run should have left a Job")
		}
		w.Await("Kubernetes to remove what the killed run left", func() bool { return len(w.askingObjects()) == 0 })
	})
}

func TestNodesKeepAnIPThatCannotBeAskedFor(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		w.InstallCRDs()
		leaky := w.leakOn("lan0", "10.50.0.0/24", 8)
		wantKept := func(image, reason string) {
			t.Helper()
			r := w.run(1, "repair", "--yes", "--image", image)
			w.wantKeys(r, leaky, "8")
			r.says(reason, "--accept unverified-ip")
		}
		wantKept(fx.Image, "the node does not have that network interface")

		const addLink = "ip link add link eth0 name lan0 type macvlan"
		one.Shell(addLink + "; ip link set lan0 up")
		two.Shell(addLink)
		wantKept(fx.Image, "node-2: the link is down")

		const withoutShell = "test.invalid/no-shell:1"
		one.Load(withoutShell, os.Getenv(binaryVariable))
		two.Load(withoutShell, os.Getenv(binaryVariable))
		wantKept(withoutShell, "the pod failed")

		two.Shell("ip link set lan0 up arp off")
		wantKept(fx.Image, "not ARPable")

		r := w.converse(1, []string{"repair", "--image", fx.Image}, typing("yes"), typing("no"))
		w.wantKeys(r, leaky, "8")
		r = w.converse(0, []string{"repair", "--image", fx.Image}, typing("yes"), typing("yes"))
		w.wantKeys(r, leaky)

		refill := func() { w.Patch(leaky, "spec: %s", fx.JSON(leaky["spec"])) }
		refill()
		w.wantKeys(w.run(0, "repair", "--yes", "--image", fx.Image, "--accept", "unverified-ip"), leaky)

		// One node is enough if no other has the link.
		refill()
		two.Shell("ip link delete lan0")
		w.wantKeys(w.run(0, "repair", "--yes", "--image", fx.Image), leaky)

		// A question that the plan shows must be put, also on a link that the definition only implies.
		implied := w.leakOn("", "10.51.0.0/24", 8)
		w.wantKeys(w.run(1, "repair", "--yes", "--image", withoutShell), implied, "8")
	})
}
