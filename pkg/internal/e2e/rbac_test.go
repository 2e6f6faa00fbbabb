package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// printedRoles creates what `rbac` prints.
func (w *world) printedRoles(flags ...string) []fx.Object {
	return w.createRoles(w.run(0, append([]string{"rbac"}, flags...)...).stdout)
}

func (w *world) createRoles(manifests string) []fx.Object {
	var roles []fx.Object
	for document := range strings.SplitSeq(manifests, "---\n") {
		var role fx.Object
		must(w.t, yaml.UnmarshalStrict([]byte(document), &role))
		roles = append(roles, w.Create(role))
	}
	return roles
}

// withLeastRights makes the world's user one who has exactly the printed roles. Every
// test on simulated nodes runs this way, which shows that they suffice for every repair.
func (w *world) withLeastRights() {
	w.user = w.grant(append(w.printedRoles(), w.printedRoles("--repair", "--kubelets", "--probe")...)...)
}

func TestTheReadOnlyRoleScansAndCannotWrite(t *testing.T) {
	t.Parallel()
	w := startBare(t, testcluster.Options{})
	w.plantAll()
	w.grant().run(3, "scan").says("could not be checked: forbidden to list pods", "kubectl safety rbac").neverSays("No problems")
	reader := w.grant(w.printedRoles()...)
	if r := reader.run(1, "scan", "--kubelets=off", "-o", "json"); !r.finds(leakFinding, staleFinding, mountFinding, validatorFinding).Complete {
		t.Error(r)
	}
	reader.run(0, "snapshot", "--kubelets=off", "read.json.gz")
	reader.run(1, "preflight", "--drain", "node-1")
	for _, question := range []string{"list secrets", "list configmaps", "get nodes --subresource=proxy", "delete pods", "patch persistentvolumes"} {
		reader.shell(1, "kubectl auth can-i -A "+question)
	}

	w.grant(w.printedRoles("--kubelets")...)
	if r := reader.run(1, "scan", "--kubelets=require", "-o", "json"); !r.report().Complete || len(r.report().Notices) > 0 {
		t.Error(r)
	}
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		reply := &statusRecorder{ResponseWriter: out}
		if next.ServeHTTP(reply, r); r.Method != http.MethodGet && !testcluster.IsBookkeeping(r.URL.Path) && reply.code != http.StatusForbidden {
			t.Errorf("%s %s got %d", r.Method, r.URL.Path, reply.code)
		}
	})
	reader.run(4, "repair", "--yes", "--keep", "default/db").says("forbidden")
	w.Front.Intercept(nil)
	w.expect(leakFinding, staleFinding, mountFinding, validatorFinding)
}

type statusRecorder struct {
	http.ResponseWriter
	code int
}

func (s *statusRecorder) WriteHeader(code int) {
	s.code = code
	s.ResponseWriter.WriteHeader(code)
}

// The next pod would be given an IP, so the guard has to read the pools, whichever rule evicts.
func TestAnEvictionIsBlockedWithoutThePermissionToReadThePools(t *testing.T) {
	t.Parallel()
	w := startBare(t, testcluster.Options{})
	w.plantLeak()
	set := w.Create(fx.Workload("ReplicaSet", "web", 1, fx.Pod("web", "")))
	w.Create(fx.Installer("linkerd-cni", "node-1").RunningFor(50 * time.Second))
	w.Create(fx.PendingPod("web-0", "node-1").Meshed(linkerdProxy, linkerdValidator).OwnedBy(set).FailingInit(linkerdValidator, 95).IP("10.244.1.7"))
	printed := w.run(0, "rbac", "--repair", "--kubelets", "--rules=linkerd").stdout
	repair := []string{"repair", "--yes", "--dry-run=server", "--rules=linkerd"}

	w.grant(w.createRoles(strings.ReplaceAll(printed, "- ippools", "- others"))...).run(1, repair...).says("could not be checked whether the repair is safe", "ippools")
	w.wroteNothing()
	w.grant(w.createRoles(strings.ReplaceAll(printed, "name: kubectl-safety", "name: whole"))...).run(1, repair...).says("accepted")
}

func TestAUserOfOneNamespace(t *testing.T) {
	t.Parallel()
	w := startBare(t, testcluster.Options{})
	w.plantLeak()
	role := w.printedRoles()[0]
	w.Create(fx.New("rbac.authorization.k8s.io/v1", "RoleBinding", "default/viewer").
		With("roleRef: {kind: ClusterRole, name: %q}, subjects: [{kind: User, name: %s}]", role.Name(), testcluster.Guest))
	w.awaitRights(role, "default")
	tenant := w.grant()
	tenant.run(3, "scan", "-n", "default").says("INCOMPLETE", "outside namespace default")

	w.plantFailedValidator()
	w.Create(fx.Workload("StatefulSet", "db", 1, fx.Pod("db", "").With("spec: {terminationGracePeriodSeconds: 0}")))
	report := tenant.run(1, "scan", "-o", "json").finds(validatorFinding, "identity.zero-grace default/db")
	for _, coverage := range report.Coverage {
		if coverage.Rule == "whereabouts.orphan" && coverage.Status != check.Incomplete {
			t.Errorf("%+v", coverage)
		}
	}
}
