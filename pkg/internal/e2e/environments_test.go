package e2e

import (
	"fmt"
	"maps"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// A repository has the same objects for staging and production. The cluster is production's.
func TestEnvironmentsAreToldApart(t *testing.T) {
	t.Parallel()
	data, member := fx.Claim("shop/data", "pv-data"), fx.Claim("shop/data-db-1", "pv-member")
	set := func(replicas int) fx.Object {
		return fx.Workload("StatefulSet", "shop/db", replicas, fx.Pod("db", "")).
			With("spec: {volumeClaimTemplates: [{metadata: {name: data}}], persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}")
	}
	upgraded := func(set fx.Object) fx.Object {
		return set.With("spec: {template: {spec: {containers: [{name: app, image: newer}]}}}")
	}
	deployer := func(path string) fx.Object {
		return fx.New("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux-system/apps").With("spec: {path: %s, prune: true}", path)
	}
	ofFlux := func(o fx.Object) fx.Object {
		return o.Label("kustomize.toolkit.fluxcd.io/name", "apps").Label("kustomize.toolkit.fluxcd.io/namespace", "flux-system")
	}
	cluster := func(mark func(fx.Object) fx.Object) string {
		return fx.JSON(fx.Object{"apiVersion": "v1", "kind": "List", "items": []fx.Object{
			fx.Node("node-1"), deployer("./prod"), mark(data), mark(set(2)), member, fx.Pod("shop/db-1", "node-1").Using("data-db-1").OwnedBy(set(2)),
			fx.Volume("pv-data", fx.CSI("a")).Policy("Delete").BoundTo(data), fx.Volume("pv-member", fx.CSI("b")).Policy("Delete").BoundTo(member),
		}})
	}
	before := files{
		"prod/data.yaml": manifest(data), "prod/db.yaml": manifest(set(2)), "staging/data.yaml": manifest(data), "staging/db.yaml": manifest(set(1)),
	}
	for name, c := range map[string]struct {
		edits files
		// These are the exit codes with a cluster whose objects have Flux's marks, with one whose objects have none, and offline.
		want [3]int
	}{
		"nothing changes":            {files{"README.md": "Shop"}, [3]int{0, 0, 0}},
		"both get a new image":       {files{"prod/db.yaml": manifest(upgraded(set(2))), "staging/db.yaml": manifest(upgraded(set(1)))}, [3]int{0, 0, 0}},
		"production becomes staging": {files{"prod/db.yaml": manifest(set(1))}, [3]int{1, 1, 1}},
		"staging loses its PVC":      {files{"staging/data.yaml": ""}, [3]int{0, 0, 1}},
		"production loses its PVC":   {files{"prod/data.yaml": ""}, [3]int{1, 0, 1}},
		"production is emptied":      {files{"prod/data.yaml": "", "prod/db.yaml": ""}, [3]int{1, 0, 1}},
		"only staging means it":      {files{"prod/data.yaml": "", "staging/data.yaml": manifest(data.Annotate(state.AllowErase, "true"))}, [3]int{1, 0, 1}},
		"it moves to an archive":     {files{"prod/data.yaml": "", "archive/data.yaml": manifest(data)}, [3]int{1, 0, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.writeFolder(".", files{"marked.json": cluster(ofFlux), "unmarked.json": cluster(func(o fx.Object) fx.Object { return o })})
			u.writeFolder("repo", before)
			u.shell(0, "cd repo && "+commitAll)
			after := maps.Clone(before)
			maps.Copy(after, c.edits)
			u.writeFolder("repo", after)
			for i, against := range []string{"--from ../marked.json --assume-complete", "--from ../unmarked.json --assume-complete", "--offline"} {
				u.shell(c.want[i], fmt.Sprintf("cd repo && kubectl-safety preflight -f . --base-ref HEAD %s", against))
			}
		})
	}
}

func TestChangesThatOnlyTheRenderingShows(t *testing.T) {
	t.Parallel()
	const chart = "apiVersion: v2\nname: shop\nversion: 1.0.0\n"
	application := fx.New("argoproj.io/v1alpha1", "Application", "argocd/shop").With(`spec: {destination: {namespace: shop},
		syncPolicy: {automated: {prune: true}}, sources: [{path: shop, targetRevision: main}, {repoURL: "https://127.0.0.1", chart: cache}]}`)
	settings := manifest(fx.New("v1", "ConfigMap", "shop/settings"))
	local := manifest(application.With("spec: {sources: [{path: shop, targetRevision: main}]}"))
	for name, c := range map[string]struct {
		before      files
		edit, flags string
		code        int
		says        string
	}{
		"a file is switched off": {before: files{"pvc.yaml": claimYAML, "settings.yaml": settings}, edit: "mv pvc.yaml pvc.yaml.bak", code: 1, says: "was removed from the manifests"},
		"it was always so named": {before: files{"pvc.tpl": claimYAML}, edit: "mv pvc.tpl claim.tpl", says: "PASS"},
		"values for a script":    {before: files{"prod/values.yaml": "persistence: true\n", "settings.yaml": settings}, edit: "echo persistence: false >prod/values.yaml", code: 3, says: "changes Helm values"},
		"only at the install": {
			before: files{"Chart.yaml": chart, "templates/pvc.yaml": claimYAML, "templates/settings.yaml": settings}, flags: "--enable-helm",
			edit: "sed -i -e '1i {{ if .Release.IsInstall }}' -e '$a {{ end }}' templates/pvc.yaml", code: 1, says: "was removed from the manifests",
		},
		"a chart that refuses an upgrade": {
			before: files{"Chart.yaml": chart, "templates/pvc.yaml": "{{ if .Release.IsUpgrade }}{{ fail \"no password\" }}{{ end }}\n" + claimYAML}, flags: "--enable-helm",
			edit: "touch values.yaml", says: "PASS",
		},
		"beside a remote chart": {before: files{"app.yaml": manifest(application), "shop/pvc.yaml": claimYAML, "shop/settings.yaml": settings}, edit: "rm shop/pvc.yaml", code: 1, says: "Argo CD deletes it"},
		"another branch":        {before: files{"app.yaml": local, "shop/pvc.yaml": claimYAML}, edit: "sed -i s/main/next/ app.yaml", code: 3, says: "another revision"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.writeFolder("repo", c.before)
			u.shell(0, "cd repo && "+commitAll+" && "+c.edit)
			u.shell(c.code, "cd repo && kubectl-safety preflight --offline -f . --base-ref HEAD "+c.flags).says(c.says)
		})
	}
}

// applicationFor deploys a folder to the namespace of its name, and prunes.
func applicationFor(folder string) string {
	return applicationYAML(folder, "syncPolicy: {automated: {prune: true}}, source: {path: "+folder+"}")
}

// The folder may have been deployed by an Application that was made by hand, and that the new manifest takes over.
func TestAFolderThatGetsADeployerIsComparedWithItsPast(t *testing.T) {
	t.Parallel()
	listing := func(resources string) string { return "resources: [" + resources + "]" }
	for name, c := range map[string]struct{ before, adoption files }{
		"a new Application": {nil, files{"app.yaml": applicationFor("shop")}},
		"an app of apps": {
			files{"apps/kustomization.yaml": listing("")},
			files{"apps/kustomization.yaml": listing("app.yaml"), "apps/app.yaml": applicationFor("shop")},
		},
		"a new bootstrap above its Application": {
			files{"apps/kustomization.yaml": listing("app.yaml"), "apps/app.yaml": applicationFor("shop")},
			files{"bootstrap.yaml": applicationFor("apps")},
		},
		"a line in a kustomization": {
			files{"all/kustomization.yaml": listing("")},
			files{"all/kustomization.yaml": listing("../shop")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			const gate = "cd repo && kubectl-safety preflight --offline -f . --base-ref HEAD -n shop"
			u := newUser(t)
			shop := files{"shop/kustomization.yaml": listing("pvc.yaml"), "shop/pvc.yaml": pvcYAML("data")}
			u.writeFolder("repo", shop.with(c.before))
			u.shell(0, "cd repo && "+commitAll)

			u.writeFolder("repo", c.adoption)
			u.shell(0, gate).says("PASS")
			u.writeFolder("repo", files{"shop/pvc.yaml": "# An edit that loses nothing.\n" + pvcYAML("data")})
			u.shell(0, gate).says("PASS")
			u.writeFolder("repo", files{"shop/pvc.yaml": pvcYAML("renamed")})
			u.shell(1, gate).says("PVC shop/data was removed")
		})
	}
}

func TestABrokenKustomizationRemovesNothingThatItDeployed(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.writeFolder("repo", files{
		"apps/kustomization.yaml": "resources: [self.yaml, shop.yaml]", "apps/self.yaml": applicationFor("apps"), "apps/shop.yaml": applicationFor("shop"),
		"shop/pvc.yaml": pvcYAML("data"),
	})
	u.shell(0, "cd repo && "+commitAll+" && mv apps/self.yaml .")
	u.shell(3, "cd repo && kubectl-safety preflight --offline -f . --base-ref HEAD").says("apps could not be rendered")
}
