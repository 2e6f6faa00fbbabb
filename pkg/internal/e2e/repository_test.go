package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

// inGit makes the user's folder "repo" a repository with one commit.
func (u user) inGit(all files) {
	u.writeFolder("repo", all)
	u.shell(0, "cd repo && git init -q && git add -A && git -c user.name=a -c user.email=a@example.com commit -qm first")
}

func (u user) gateAgainstHead(code int, flags ...string) result {
	u.t.Helper()
	return u.run(code, append([]string{"preflight", "--offline", "-f", "repo", "--base-ref", "HEAD"}, flags...)...)
}

func TestAPullRequestToAFluxRepository(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	repository := files{
		"cluster/sync.yaml":                fluxYAML("flux-system", "path: cluster") + fluxYAML("apps", "path: apps"),
		"apps/kustomization.yaml":          "resources: [shop/ks.yaml]\ncommonLabels: {team: a}",
		"apps/shop/ks.yaml":                fluxYAML("shop", "path: apps/shop/app, targetNamespace: shop, postBuild: {substitute: {APP: shop}}"),
		"apps/shop/app/kustomization.yaml": "resources: [pvc.yaml]", "apps/shop/app/pvc.yaml": pvcYAML("${APP}-data"),
		"broken/kustomization.yaml": "resources: [gone.yaml]",
	}
	u.inGit(repository)
	u.run(3, "preflight", "--offline", "-f", "repo").startsWith("INCOMPLETE").says("repo/broken/gone.yaml")
	if r := u.gateAgainstHead(0).startsWith("PASS"); r.stderr != "" {
		t.Errorf("kustomize's warnings are shown: %s", r.stderr)
	}
	edited := func(file, old, next string) {
		u.shell(0, "cd repo && git checkout -q .")
		u.write("repo/"+file, strings.Replace(repository[file], old, next, 1))
	}
	edited("apps/shop/ks.yaml", "APP: shop", "APP: store")
	u.gateAgainstHead(1).says("shop/shop-data", "repo/apps/shop/app/pvc.yaml:1").neverSays(os.TempDir())
	edited("apps/kustomization.yaml", "shop/ks.yaml", "")
	u.gateAgainstHead(1).says("shop/shop-data")
	// What is behind a part that fails has not left.
	edited("apps/kustomization.yaml", "shop/ks.yaml", "shop/ks.yaml, typo.yaml")
	u.gateAgainstHead(3).says("repo/apps/typo.yaml").neverSays("shop-data")
	edited("apps/shop/ks.yaml", "apps/shop/app", "moved")
	u.shell(0, "cd repo && mv apps/shop/app moved")
	u.gateAgainstHead(0)
	u.shell(0, "rm -r repo/moved && cd repo && git checkout -q . && rm -r apps/shop/app")
	u.gateAgainstHead(3).says("the directory does not exist")
}

func TestABaseMayBeAPipeOrEmpty(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.writeFolder(".", shopChart("chart").with(files{"old.yaml": pvcYAML("live-xx"), "empty.yaml": ""}))
	gate := func(code int, flags string) result {
		return u.shell(code, `bash -c 'kubectl-safety preflight --offline -n shop `+flags+`'`)
	}
	gate(1, "-f empty.yaml --base <(cat old.yaml)").says("shop/live-xx")
	gate(1, "-f deleted --base old.yaml").says("shop/live-xx")
	gate(0, "-f old.yaml --base <(true)")
	gate(2, "-f <(true) --base old.yaml").says("empty")
	gate(3, "-f chart --base old.yaml").says("--enable-helm").neverSays("live-xx")
	gate(1, "-f chart --base old.yaml --enable-helm").says("shop/live-xx")
	gate(0, "-f chart --base old.yaml --enable-helm --release-name live")
	gate(2, "-f chart --base old.yaml --base-ref HEAD").says("remove one")
	gate(2, "-f old.yaml --prune").says("--base")
}

func TestChartsAreFetchedOnceAndNotIntoTheWorkTree(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.writeFolder(".", shopChart("published"))
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".tgz") {
			downloads.Add(1)
		}
		http.FileServer(http.Dir(u.path("served"))).ServeHTTP(w, r)
	}))
	defer server.Close()
	u.shell(0, "helm package published -d served && helm repo index served")
	repository := files{
		"k/kustomization.yaml": "helmCharts: [{name: shop, repo: '" + server.URL + "', version: 1.0.0, releaseName: k, valuesInline: {a: old}}]",
		"c/Chart.yaml":         "apiVersion: v2\nname: c\nversion: 1.0.0\ndependencies: [{name: shop, version: 1.0.0, repository: '" + server.URL + "'}]",
		"c/values.yaml":        "shop: {a: old}",
		"flux.yaml": fluxSourceYAML("HelmRepository", "r", "url: '"+server.URL+"'") +
			helmReleaseYAML("hr", "chart: {spec: {chart: shop, version: 1.0.0, sourceRef: {kind: HelmRepository, name: r}}}, values: {a: old}"),
		"argo.yaml": applicationYAML("app", "syncPolicy: {automated: {prune: true}}, source: {repoURL: '"+server.URL+"', chart: shop, targetRevision: 1.0.0, helm: {values: 'a: old'}}"),
	}
	u.inGit(repository)
	for name, content := range repository {
		u.write("repo/"+name, strings.Replace(content, "a: old", "a: new", 1))
	}
	u.gateAgainstHead(3).says("--enable-helm")
	u.run(2, "preflight", "--offline", "-k", "repo/k").says("add --enable-helm")
	u.gateAgainstHead(1, "--enable-helm", "-o", "wide").says("k-oldx", "c-oldx", "flux/hr-oldx", "app/app-oldx")
	if untracked := u.shell(0, "cd repo && git ls-files --others").stdout; untracked != "" || downloads.Load() != 1 {
		t.Errorf("%d downloads; new files: %s", downloads.Load(), untracked)
	}
}

func TestWhatARepositoryCanMakeHelmDo(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	// This helm only notes how it was called.
	must(t, os.Chmod(u.write("bin/helm", "#!/bin/sh\necho \"$* $HELM_CONFIG_HOME\" >>"+u.path("calls")+"\n"), 0o700))
	u.write("private.yaml", "a: private")
	u.writeFolder("repo", shopChart("linked").with(shopChart("flag/charts/shop")).with(shopChart("values")).with(files{
		".git/config":             "",
		"flag/kustomization.yaml": "helmGlobals: {configHome: own-plugins}\nhelmCharts: [{name: shop, releaseName: --post-renderer=./run}]",
		"deployers.yaml": applicationYAML("values", "source: {"+ourURL+", path: values, helm: {valueFiles: [../../private.yaml]}}") +
			applicationYAML("scheme", "source: {repoURL: 's3://bucket', chart: a}") +
			helmReleaseYAML("oci", "chartRef: {kind: OCIRepository, name: o}") + fluxSourceYAML("OCIRepository", "o", "url: 'oci://registry.example/a', ref: {tag: 1.2.3}"),
	}))
	must(t, os.Symlink("../../private.yaml", u.path("repo/linked/secret.txt")))
	const gate = `PATH="$PWD/bin:$PATH" kubectl-safety preflight --offline -o json -f repo`
	u.shell(3, gate)
	if _, err := os.Stat(u.path("calls")); err == nil {
		t.Fatal("helm ran without --enable-helm")
	}
	u.shell(3, gate+" --enable-helm").says("linked/secret.txt is outside the repository", "private.yaml is outside the repository", "only by HTTP, HTTPS or OCI")
	u.shell(0, "cat calls").says(" -- --post-renderer=./run ", "--version=1.2.3 -- oci://registry.example/a").neverSays("own-plugins", "s3://")
}
