package e2e

import (
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// editor is the guest with the rights of the built-in edit role in one namespace.
func (w *world) editor(namespace string) user {
	role := w.Find("rbac.authorization.k8s.io/v1", "ClusterRole", "system:aggregate-to-view")
	for _, name := range []string{"system:aggregate-to-edit", role.Name()} {
		w.Create(fx.New("rbac.authorization.k8s.io/v1", "RoleBinding", namespace+"/"+strings.TrimPrefix(name, "system:")).With(
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %q}, subjects: [{kind: User, name: %s}]", name, testcluster.Guest))
	}
	w.awaitRights(role, namespace)
	u := w.admin
	u.kubeconfig = w.Kubeconfig(testcluster.Guest)
	return u
}

func TestTheEditRoleSeesADoubleMount(t *testing.T) {
	t.Parallel()
	w := startBare(t, testcluster.Options{})
	w.Create(fx.New("v1", "Namespace", "shop"))
	w.Create(fx.Volume("pv-1", fx.CSI("vol-1")).BoundTo(w.Create(fx.Claim("shop/data", "pv-1"))))
	w.Create(fx.Pod("shop/db", "node-1").Using("data"))
	editor := w.editor("shop")
	editor.run(3, "scan", "-n", "shop").neverSays("volume.double-mount  ")

	gate := func(code int, replicas int, claim string) result {
		editor.write("app.yaml", manifest(fx.Workload("Deployment", "shop/app", replicas, fx.Pod("app", "").Using(claim)).With("spec: {strategy: {type: Recreate}}")))
		return editor.run(code, "preflight", "-n", "shop", "-f", "app.yaml")
	}
	w.Create(fx.Claim("shop/own", "pv-2"))
	editor.write("stateless.yaml", manifest(fx.Workload("Deployment", "shop/web", 2, fx.Pod("web", ""))))
	editor.run(0, "preflight", "-n", "shop", "-f", "stateless.yaml").says("PASS", "only namespace shop could be read")
	gate(3, 1, "own").says("forbidden to list persistentvolumes")
	gate(1, 2, "own").says("volume.rwo-replicas")
	gate(1, 1, "data").says("volume.shared-claim")

	w.Create(fx.Pod("shop/restore", "node-2").Using("data"))
	if f := editor.run(1, "scan", "-n", "shop", "-o", "json").finds("volume.double-mount pv-1").Findings[0]; f.Confidence != check.Suspected {
		t.Errorf("claims and pods prove nothing of the disk: %+v", f)
	}
	editor.run(1, "repair", "--yes", "-n", "shop", "--keep", "shop/db").says("could not be checked whether the repair is safe")
	w.wroteNothing()
}

func TestTheAuditTrail(t *testing.T) {
	w := simulated(t)
	w.run(0, "journal").says("There is no journal")
	w.plantLeak()
	w.run(0, "repair", "--yes", "--accept-uninspected", "node-2")

	past := decode[api.History](w.run(0, "journal", "-o", "json")).Repairs
	if len(past) != 1 || past[0].Operator.User != testcluster.Guest || past[0].Outcome != api.Repaired || len(past[0].Writes) != 2 {
		t.Fatalf("%+v", past)
	}
	w.run(0, "journal", past[0].Journal).says("By: guest", "Confirmed: --accept-uninspected node-2", "patch IPPool kube-system/10.1.0.0-24: applied")
	w.run(0, "journal", testdata(t, "format-1/journal.jsonl")).says("not recorded", "repaired")
	w.run(2, "journal", "nowhere").says("does not exist")

	events := w.List("v1", "Event", "reason=SafetyRepair")
	if len(events) != 2 || !strings.Contains(events[0].Text("message"), "by guest") {
		t.Errorf("want an Event for each write: %s", fx.JSON(events))
	}
}

func TestNoEventIsLeftOutsideTheNamespace(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	w.run(0, "repair", "--yes", "-n", "default")
	if w.allocated("5") {
		t.Fatal("the address of the namespace's pod is still allocated")
	}
	if events := w.List("v1", "Event", "reason=SafetyRepair"); len(events) != 0 {
		t.Errorf("want no Event in the pool's namespace: %s", fx.JSON(events))
	}
}
