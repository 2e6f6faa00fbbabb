package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// commitAll makes the user's folder the repository's main branch.
const commitAll = "git init -q && git add . && git -c user.name=test -c user.email=test@example.test commit -q --allow-empty -m test && git update-ref refs/remotes/origin/main HEAD"

// pipeline runs the commands under a heading of docs/ci.md.
func (u user) pipeline(code int, heading string) result {
	u.t.Helper()
	commands := regexp.MustCompile("(?s)## " + heading + "\n.*?```bash\n(.*?)```").FindStringSubmatch(read(u.t, inRepository(u.t, "docs/ci.md")))[1]
	return u.finish(u.program("bash", "-c", commands)).exits(code)
}

func TestTheHelmPipelineStopsARename(t *testing.T) {
	t.Parallel()
	w := startBare(t, testcluster.Options{Controllers: true})
	w.provisionByLabel()
	w.Create(fx.New("v1", "Namespace", "shop"))
	chartWith := func(claim string) {
		w.writeFolder("chart", shop{namespace: "shop", web: "web", claims: []shopClaim{{name: claim, file: "claim", policy: "Delete"}}}.chart())
	}
	chartWith("data")
	w.pipeline(0, "Helm")
	w.awaitQuiet(shop{namespace: "shop"}, true)
	w.pipeline(0, "Helm")

	chartWith("files")
	stopped := w.pipeline(1, "Helm").says("PVC shop/data was removed from the manifests of Helm release shop/shop, so Helm deletes it. The data of PVC shop/data will be lost.")
	if claim := w.Find("v1", "PersistentVolumeClaim", "shop/data"); claim == nil || isTerminating(claim) {
		t.Fatalf("the upgrade ran: %s", stopped)
	}

	reader := w.grant(w.printedRoles()...)
	w.write("stored.yaml", w.shell(0, "helm get manifest shop -n shop").stdout)
	w.write("next.yaml", w.shell(0, "helm template shop chart -n shop").stdout)
	reader.run(3, "preflight", "-f", w.path("next.yaml")).says("is in namespace shop, not in default")
	reader.run(3, "preflight", "-f", w.path("next.yaml"), "-n", "shpo").says("not in shpo")
	reader.run(0, "preflight", "-f", w.path("next.yaml"), "-n", "shop", "--partial")
	reader.run(1, "preflight", "--uninstall", w.path("stored.yaml"), "-n", "shop").says("the uninstall deletes it")
	reader.run(1, "preflight", "--delete", "ns/shop").says("You are deleting Namespace shop")
	reader.run(0, "preflight", "--delete", "deploy/web", "-n", "shop")
	reader.run(2, "preflight", "--delete", "pvc/dta", "-n", "shop").says("there is no PersistentVolumeClaim dta")
	reader.run(2, "preflight", "--delete", "pvcc/data", "-n", "shop").says("not a known resource type")
	reader.run(2, "preflight", "-f", w.path("next.yaml"), "--prune").says("add --base")

	// The advice is followed, and the real upgrade keeps the PVC.
	advised := reader.run(1, "preflight", "-f", w.path("next.yaml"), "-n", "shop", "-o", "wide")
	w.shell(0, advised.commands("kubectl annotate pvc data helm.sh")[0])
	w.pipeline(0, "Helm")
	if claim := w.Find("v1", "PersistentVolumeClaim", "shop/data"); claim == nil || isTerminating(claim) {
		t.Error("the advice did not keep the PVC")
	}
}

// Neither controller runs. The objects have the marks that their source gives them.
func TestTheGitOpsPipelinesStopAPrune(t *testing.T) {
	t.Parallel()
	w := startBare(t, testcluster.Options{})
	w.InstallCRD("argoproj.io/v1alpha1", "Application", "applications", "Namespaced")
	w.InstallCRD("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations", "Namespaced")
	w.InstallCRD("db.example/v1", "Database", "databases", "Namespaced")
	w.AwaitCRDs()
	w.Create(fx.New("v1", "Namespace", "shop"))
	w.Create(fx.New("argoproj.io/v1alpha1", "Application", "default/shop").With("spec: {syncPolicy: {automated: {prune: true}}}"))
	kustomization := fx.New("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "default/mail").With("spec: {path: ./apps/mail, prune: true}")
	w.Create(kustomization)
	bind := func(claim fx.Object) {
		w.Create(fx.Volume(claim.Text("spec", "volumeName"), fx.CSI(claim.Name())).Policy("Delete").BoundTo(w.Create(claim)))
	}
	data, database := fx.Claim("shop/data", "pv-1"), fx.New("db.example/v1", "Database", "shop/mail")
	bind(data.Annotate("argocd.argoproj.io/tracking-id", "shop:/PersistentVolumeClaim:shop/data"))
	bind(fx.Claim("shop/mail-1", "pv-2").OwnedBy(w.Create(database.Label("kustomize.toolkit.fluxcd.io/name", "mail").Label("kustomize.toolkit.fluxcd.io/namespace", "default"))))

	reader := w.grant(w.printedRoles()...)
	settings := func(name string) string { return manifest(fx.New("v1", "ConfigMap", "shop/"+name)) }
	reader.writeFolder(".", files{
		".gitignore": "*\n!*/\n!*.yaml\n", "cluster/mail.yaml": manifest(kustomization),
		"apps/shop/data.yaml": manifest(data), "apps/shop/settings.yaml": settings("shop"),
		"apps/mail/database.yaml": manifest(database), "apps/mail/settings.yaml": settings("mail"),
	})
	reader.shell(0, commitAll)
	reader.pipeline(0, "Argo CD")
	reader.pipeline(0, "Flux")

	reader.shell(0, "rm apps/mail/database.yaml")
	reader.pipeline(0, "Argo CD")
	reader.pipeline(3, "Flux").says("forbidden to get")
	w.grant(w.Create(fx.New("rbac.authorization.k8s.io/v1", "ClusterRole", "databases").With("rules: [{apiGroups: [db.example], resources: [databases], verbs: [get]}]")))
	reader.pipeline(1, "Flux").says("Database shop/mail was removed from the manifests of Kustomization default/mail", "data of PVC shop/mail-1 will be lost")

	reader.shell(0, "rm apps/shop/data.yaml")
	if r := reader.pipeline(1, "Argo CD").says("so Argo CD deletes it"); strings.Contains(r.stdout, "mail-1") {
		t.Error(r)
	}
}
