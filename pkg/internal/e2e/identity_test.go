package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestProbeFindsLagAndLostDeletes(t *testing.T) {
	w := simulated(t)
	pod := w.Create(fx.Pod("db-0", "node-1"))
	second := w.SecondServer()
	probe := []string{"scan", "--rules=identity.stale-apiserver", "--probe-apiserver", second.Address + "," + strings.TrimPrefix(w.Config.Host, "https://")}
	w.Create(fx.New("v1", "ConfigMap", "default/moves-etcd-on"))
	w.run(0, probe...)

	second.Freeze()
	must(t, w.ForceDelete(pod))
	w.run(1, probe...).says(second.Address, "still has deleted pods")
	w.Create(fx.Pod("db-0", "node-2"))
	w.run(1, append(probe, "-o", "wide")...).says("no longer receives updates from etcd", pod.UID())

	w.run(3, append(probe, "--insecure-skip-tls-verify")...).says("only to a verified server")
	w.run(3, "scan", "--probe-apiserver=auto").says("lists no API servers")
	w.run(2, "scan", "--probe-apiserver=node-1").says("HOST:PORT")
	// Another cluster's certificate gets no credentials.
	other := testcluster.Borrow(t, testcluster.Options{})
	w.run(3, "scan", "--probe-apiserver", strings.TrimPrefix(other.Front.URL, "https://")).says("certificate")
	if requests := other.Front.Take(); len(requests) > 0 {
		t.Errorf("an unverified server received %+v", requests)
	}
}

func TestKubeletModes(t *testing.T) {
	t.Parallel()
	w := startBare(t, testcluster.Options{})
	w.Create(fx.Node("virtual").Label("type", "virtual-kubelet"))
	w.run(0, "scan", "--kubelets=require").says("No problems found.")
	for _, request := range w.Front.Take() {
		if strings.Contains(request.Path, "/virtual/") {
			t.Errorf("a virtual node was asked: %s", request.Path)
		}
	}

	role := w.Create(fx.New("rbac.authorization.k8s.io/v1", "ClusterRole", "lister").With("rules: [{apiGroups: ['*'], verbs: [list], resources: ['*']}]"))
	guest := w.grant(role)
	guest.run(3, "scan").says("duplicate pods were not checked")
	guest.run(3, "scan", "--kubelets=require")
}

// grant binds cluster roles to the guest.
func (w *world) grant(roles ...fx.Object) user {
	for _, role := range roles {
		w.Create(fx.New("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", role.Name()).
			With("roleRef: {kind: ClusterRole, name: %q}, subjects: [{kind: User, name: %s}]", role.Name(), testcluster.Guest))
		w.awaitRights(role, "")
	}
	guest := w.user
	guest.kubeconfig = w.Kubeconfig(testcluster.Guest)
	return guest
}

const strandedFinding = "identity.stranded default/db-0"

// plantStranded leaves StatefulSet pod db-0 Terminating on node-1, which is off.
func (w *world) plantStranded(pod fx.Object) fx.Object {
	pod = w.Create(pod.With("spec: {terminationGracePeriodSeconds: 1}").OwnedBy(fx.Workload("StatefulSet", "db", 1, pod)))
	w.kubelets[0].Die()
	w.Delete(pod)
	w.awaitAge(w.Get(pod).Text("metadata", "deletionTimestamp"), 0)
	return pod
}

// collectFencedPods stands in for the controllers that remove the pods of a fenced node.
func (w *world) collectFencedPods() {
	w.Every(300*time.Millisecond, func() {
		if w.isFenced(w.kubelets[0].Node) {
			for _, pod := range w.List("v1", "Pod", "spec.nodeName=node-1") {
				_ = w.ForceDelete(pod)
			}
		}
	})
}

func TestFenceIsRefusedWhenTheWorldChanges(t *testing.T) {
	w := simulated(t)
	w.plantStranded(fx.Pod("db-0", "node-1"))
	w.expect(strandedFinding, "identity.uninspected-node node-1")
	fence := []string{"repair", "--yes", "--powered-off", "node-1", "--fence"}
	w.run(2, "repair", "--powered-off", "node-7").says("no such node")
	w.try("repair", "--dry-run", "--rules", "volume", "--powered-off", "node-2").says("node-2: the node is Ready, so it is not fenced")
	w.run(1, append(fence, "-n", "default")...).says("without -n")

	w.kubelets[0].Become(testcluster.Untrusted)
	w.run(1, fence...).says("is refused", "certificates")
	w.kubelets[0].Become(testcluster.PoweredOff)
	w.wroteNothing()

	// The node comes back between our last read and our write.
	w.before(request("PATCH nodes/node-1"), func() {
		w.kubelets[0].Become(testcluster.Stopped)
		must(t, w.SetStatus(w.kubelets[0].Node, fx.Node("node-1")))
	})
	w.try(fence...).says("dropped", "Ready again")
	if node := w.Get(w.kubelets[0].Node); node.Field("spec", "taints") != nil {
		t.Errorf("a live node was fenced: %s", fx.JSON(node))
	}
}
