package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/plugins/all"
)

func pvcYAML(name string) string {
	return strings.Replace(claimYAML, "name: data", `name: "`+name+`"`, 1) + "---\n"
}

func objectYAML(apiVersion, kind, key, rest string) string {
	namespace, name, _ := strings.Cut(key, "/")
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: %s}\n%s\n---\n", apiVersion, kind, name, namespace, rest)
}

func fluxYAML(name, spec string) string {
	if !strings.Contains(spec, "sourceRef") {
		spec += ", sourceRef: {kind: GitRepository, name: flux-system}"
	}
	return objectYAML("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux/"+name, "spec: {prune: true, "+spec+"}")
}

func fluxSourceYAML(kind, name, spec string) string {
	return objectYAML("source.toolkit.fluxcd.io/v1", kind, "flux/"+name, "spec: {"+spec+"}")
}

func helmReleaseYAML(name, spec string) string {
	return objectYAML("helm.toolkit.fluxcd.io/v2", "HelmRelease", "flux/"+name, "spec: {"+spec+"}")
}

func applicationYAML(name, spec string) string {
	return objectYAML("argoproj.io/v1alpha1", "Application", "argocd/"+name, "spec: {destination: {namespace: "+name+"}, "+spec+"}")
}

func applicationSetYAML(name, spec, appName, path string) string {
	template := "template: {metadata: {name: '" + appName + "'}, spec: {destination: {namespace: '" + appName + "'}, source: {" + ourURL + ", path: '" + path + "'}}}"
	return objectYAML("argoproj.io/v1alpha1", "ApplicationSet", "argocd/"+name, "spec: {"+spec+", "+template+"}")
}

const ourURL = "repoURL: 'https://git.example/team/ops.git'"

// shopChart has one PVC, which is named after the release and two values.
func shopChart(folder string) files {
	return files{
		folder + "/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n", folder + "/values.yaml": "a: x\nb: x\n",
		folder + "/templates/pvc.yaml": pvcYAML("{{ .Release.Name }}-{{ .Values.a }}{{ .Values.b }}"),
	}
}

func (f files) with(more files) files {
	for name, content := range more {
		f[name] = content
	}
	return f
}

// deployed lists a folder's PVCs with their deployers, the deployers that were not rendered, and the failures.
func deployed(t *testing.T, folder string, enableHelm bool) []string {
	options := dump.ManifestOptions{Paths: []string{folder}, Schema: all.Plugins().Schema(), Namespace: "default"}
	options.EnableHelm = enableHelm
	manifests, count, err := dump.ReadManifests(options)
	must(t, err)
	var lines []string
	for _, m := range manifests.All {
		switch {
		case m.Kind == "PersistentVolumeClaim" && m.NamespaceAssumed:
			lines = append(lines, strings.TrimSpace("?/"+m.Name+" "+m.Deployer.Name))
		case m.Kind == "PersistentVolumeClaim":
			lines = append(lines, strings.TrimSpace(m.Key()+" "+m.Deployer.Name))
		case slices.Contains([]string{"Kustomization", "HelmRelease", "Application", "ApplicationSet"}, m.Kind) && !m.Rendered:
			lines = append(lines, "unrendered "+m.Name)
			count.Unrendered--
		}
	}
	if count.Unrendered != 0 {
		t.Errorf("the count of unrendered objects is off by %d", count.Unrendered)
	}
	for _, failure := range manifests.Failures {
		cause, _, _ := strings.Cut(failure.Reason, ";")
		lines = append(lines, strings.NewReplacer(folder+"/", "", folder, "REPO").Replace("failed "+failure.Unit+": "+cause))
	}
	slices.Sort(lines)
	return lines
}

type sourceCase struct {
	files      files
	enableHelm bool
	want       []string
}

func runSourceCases(t *testing.T, cases map[string]sourceCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.writeFolder("repo", c.files.with(files{".git/config": "[core]\n[remote \"origin\"]\n\turl = git@git.example:fork/Ops\n"}))
			slices.Sort(c.want)
			if got := deployed(t, u.path("repo"), c.enableHelm); !slices.Equal(got, c.want) {
				t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(c.want, "\n"))
			}
		})
	}
}

func TestFluxIsFollowedToItsSources(t *testing.T) {
	t.Parallel()
	app := func() files {
		return files{"app/kustomization.yaml": "resources: [a.yaml]", "app/a.yaml": pvcYAML("a")}
	}
	settings := func(value string) string { return objectYAML("v1", "ConfigMap", "flux/settings", "data: {"+value+"}") }
	const fromSettings = "postBuild: {substituteFrom: [{kind: ConfigMap, name: settings}]}"
	const localChart = "chart: {spec: {chart: ./shop, sourceRef: {kind: GitRepository, name: flux-system}}}"
	runSourceCases(t, map[string]sourceCase{
		"edits": {files: app().with(files{
			"ks.yaml": fluxYAML("ks", "path: ./app, targetNamespace: shop, namePrefix: p-, nameSuffix: -s, components: [../backup], postBuild: {substitute: {APP: web}},"+
				` patches: [{target: {name: a}, patch: '[{"op": "replace", "path": "/metadata/name", "value": "b"}]'}]`),
			"backup/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [pvc.yaml]", "backup/pvc.yaml": pvcYAML("${APP}-${SIZE:=small}${UNSET}"),
		}), want: []string{"shop/p-b-s ks", "shop/p-web-small-s ks"}},
		"a bootstrap deploys itself": {files: app().with(files{
			"cluster/flux-system/kustomization.yaml": "resources: [sync.yaml]", "cluster/apps.yaml": fluxYAML("apps", "path: app"), "cluster/deep/b.yml": pvcYAML("b"),
			"cluster/flux-system/sync.yaml": fluxYAML("flux-system", "path: ./cluster") + fluxSourceYAML("GitRepository", "flux-system", "url: 'ssh://git@git.example/team/ops'"),
			"cluster/.sops.yaml":            "creation_rules: []", "cluster/notes/todo.yaml": "- a", ".sourceignore": "notes/",
		}), want: []string{"?/a apps", "?/b flux-system"}},
		"each cluster has its own variables": {files: files{
			"app/a.yaml":         pvcYAML("${ENV}"),
			"clusters/a/ks.yaml": fluxYAML("ks", "path: app, "+fromSettings), "clusters/a/settings.yaml": settings("ENV: a"),
			"clusters/b/ks.yaml": fluxYAML("ks", "path: app, "+fromSettings) + fluxYAML("vars", "path: vars"), "vars/settings.yaml": settings("ENV: b"),
		}, want: []string{"?/a ks", "?/b ks"}},
		"a name from a Secret": {files: files{
			"app/a.yaml": pvcYAML("${NAME}") + pvcYAML("${OTHER:-b}"),
			"ks.yaml":    fluxYAML("ks", "path: app, postBuild: {substituteFrom: [{kind: Secret, name: s}]}") + objectYAML("v1", "Secret", "flux/s", "data: {NAME: c2VjcmV0}"),
		}, want: []string{
			"?/${NAME} ks", "?/b ks", "unrendered ks",
			"failed app: app/a.yaml:1: ${NAME}: the name of this PersistentVolumeClaim has a variable from a Secret, or from a ConfigMap that is not in the input",
		}},
		"sources that are elsewhere": {files: app().with(files{
			"ks.yaml": fluxYAML("missing", "path: other") + fluxYAML("top", "path: ./, sourceRef: {kind: OCIRepository, name: x}") + fluxYAML("up", "path: ../..") +
				fluxYAML("theirs", "path: app, sourceRef: {kind: GitRepository, name: theirs}") + fluxSourceYAML("GitRepository", "theirs", "url: 'https://git.example/team/podinfo'") +
				fluxYAML("pinned", "path: app, sourceRef: {kind: GitRepository, name: pinned}") + fluxSourceYAML("GitRepository", "pinned", "url: 'https://git.example/team/ops', ref: {tag: v1}") +
				helmReleaseYAML("remote", "chart: {spec: {chart: a, sourceRef: {kind: HelmRepository, name: r}}}") + fluxSourceYAML("HelmRepository", "r", "url: 'https://charts.example'"),
		}), want: []string{"?/a", "unrendered missing", "unrendered top", "unrendered up", "unrendered theirs", "unrendered pinned", "unrendered remote"}},
		"an archive": {
			files: app().with(files{"ks.yaml": fluxYAML("ks", "path: app"), ".archive/old/b.yaml": pvcYAML("b")}), want: []string{"?/a ks"},
		},
		"a hidden cluster": {files: app().with(files{".k8s/ks.yaml": fluxYAML("ks", "path: app")}), want: []string{"?/a ks"}},
		"a generated artifact": {files: app().with(files{
			"ks.yaml": fluxYAML("ks", "path: ./x, sourceRef: {kind: ExternalArtifact, name: apps}") + objectYAML("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "flux/g",
				"spec: {sources: [{alias: r, kind: GitRepository, name: flux-system}], artifacts: [{name: apps, copy: [{from: '@r/app/**', to: '@artifact/x/'}]}]}"),
		}), want: []string{"?/a ks"}},
		"a release without helm": {
			files: shopChart("shop").with(files{"hr.yaml": helmReleaseYAML("hr", localChart)}),
			want:  []string{"unrendered hr", "failed shop: rendering a chart needs helm"},
		},
		"releases": {enableHelm: true, files: shopChart("shop").with(files{
			"hr.yaml": settings("values.yaml: '{a: m, b: m}', one: p") +
				helmReleaseYAML("values", localChart+", targetNamespace: t, values: {b: i}, valuesFrom: [{kind: ConfigMap, name: settings}]") +
				helmReleaseYAML("path", localChart+", releaseName: r, valuesFrom: [{kind: ConfigMap, name: settings, valuesKey: one, targetPath: a}]") +
				helmReleaseYAML("patched", localChart+`, postRenderers: [{kustomize: {patches: [{target: {name: patched-xx}, patch: '[{"op": "replace", "path": "/metadata/name", "value": "p"}]'}]}}]`) +
				helmReleaseYAML("secret", localChart+", valuesFrom: [{kind: Secret, name: s, optional: true}]"),
		}), want: []string{
			"t/t-values-mi values", "flux/r-px path", "flux/p patched", "unrendered secret",
			"failed shop (HelmRelease flux/secret in REPO): it takes values from Secret s, and this tool never reads Secrets",
		}},
	})
}

func TestArgoCDIsFollowedToItsSources(t *testing.T) {
	t.Parallel()
	runSourceCases(t, map[string]sourceCase{
		"directories": {files: files{
			"apps.yaml": applicationYAML("flat", "source: {"+ourURL+", path: flat}") +
				applicationYAML("deep", "source: {"+ourURL+", path: deep, targetRevision: main, directory: {recurse: true, exclude: '{*/c.yaml,d.yaml}'}}"),
			"flat/a.yaml": pvcYAML("a"), "flat/sub/b.yaml": pvcYAML("b"), "deep/sub/a.yaml": pvcYAML("a"), "deep/sub/c.yaml": pvcYAML("c"),
		}, want: []string{"flat/a flat", "?/b", "deep/a deep", "?/c"}},
		"an app of apps that includes itself": {files: files{
			"apps/kustomization.yaml": "resources: [all.yaml]",
			"apps/all.yaml":           applicationYAML("root", "source: {"+ourURL+", path: apps}") + applicationYAML("shop", "source: {"+ourURL+", path: shop, kustomize: {namePrefix: p-}}"),
			"shop/kustomization.yaml": "resources: [a.yaml]", "shop/a.yaml": pvcYAML("a"), "shop/.argocd-source.yaml": "kustomize: {nameSuffix: -s}",
		}, want: []string{"shop/p-a-s shop"}},
		"sources that are elsewhere": {files: files{
			"app/a.yaml": pvcYAML("a"), "env/values.yaml": "a: b",
			"apps.yaml": applicationYAML("theirs", "source: {repoURL: 'https://git.example/other', path: app}") +
				applicationYAML("pinned", "source: {"+ourURL+", path: app, targetRevision: v1.2.0}") + applicationYAML("plugin", "source: {"+ourURL+", path: app, plugin: {name: a}}") +
				applicationYAML("lent", "sources: [{repoURL: 'https://charts.example', chart: a, helm: {valueFiles: [$v/env/values.yaml]}}, {"+ourURL+", ref: v}]"),
		}, want: []string{
			"?/a", "unrendered theirs", "unrendered pinned", "unrendered plugin", "unrendered lent", "failed REPO (Application argocd/lent): rendering a chart needs helm",
		}},
		"charts": {enableHelm: true, files: shopChart("shop").with(files{
			"shop/values-prod.yaml": "{a: p, b: p}",
			"apps.yaml": applicationYAML("plain", "source: {"+ourURL+", path: shop}") +
				applicationYAML("prod", "source: {"+ourURL+", path: shop, helm: {releaseName: r, valueFiles: [values-prod.yaml, none.yaml], ignoreMissingValueFiles: true, valuesObject: {b: o}}}") +
				applicationYAML("set", "source: {"+ourURL+", path: shop, helm: {values: 'a: v', parameters: [{name: b, value: s}]}}"),
		}), want: []string{"plain/plain-xx plain", "prod/r-po prod", "set/set-vs set"}},
		"beside a remote base": {files: files{
			"argocd/kustomization.yaml": "resources: ['https://git.example/install.yaml', all.yaml]\npatches: [{path: patch.yaml}]", "argocd/patch.yaml": pvcYAML("remote"),
			"argocd/all.yaml": applicationYAML("shop", "source: {"+ourURL+", path: shop}") + pvcYAML("unpatched"), "shop/a.yaml": pvcYAML("a"),
		}, want: []string{"shop/a shop", "failed argocd: it needs https://git.example/install.yaml, which is not fetched"}},
		"sets": {files: files{
			"apps/a/x.yaml": pvcYAML("a"), "apps/B_c/x.yaml": pvcYAML("b"), "apps/off/x.yaml": pvcYAML("off"), "lib/x.yaml": pvcYAML("l"), "envs/one/config.json": `{"team": {"name": "t"}}`,
			"sets.yaml": applicationSetYAML("git", "generators: [{git: {"+ourURL+", directories: [{path: apps/*}, {path: apps/off, exclude: true}]}}]", "{{ path.basenameNormalized }}", "{{path}}") +
				applicationSetYAML("list", "goTemplate: true, generators: [{list: {elements: [{env: P}, {env: Q}]}}]", "{{ .env | lower }}", "lib") +
				applicationSetYAML("matrix", "generators: [{matrix: {generators: [{list: {elements: [{e: m}]}}, {git: {"+ourURL+", files: [{path: 'envs/*/config.json'}]}}]}}]",
					"{{e}}-{{team.name}}-{{path[1]}}", "lib") +
				applicationSetYAML("clusters", "generators: [{clusters: {}}]", "{{name}}", "lib"),
		}, want: []string{"a/a a", "b-c/b b-c", "?/off", "p/l p", "q/l q", "m-t-one/l m-t-one", "unrendered clusters"}},
	})
}

func TestChartsThatNothingDeploys(t *testing.T) {
	t.Parallel()
	runSourceCases(t, map[string]sourceCase{
		"environments": {enableHelm: true, files: shopChart("c").with(files{"c/values-prod.yaml": "a: p", "c/ci/test-values.yaml": "a: t"}), want: []string{"?/shop-xx", "?/shop-px"}},
		"required values": {enableHelm: true, files: shopChart("c").with(files{
			"c/values.test.yaml": "c: t", "c/templates/pvc.yaml": strings.Replace(pvcYAML("{{ required `c is needed` .Values.c }}"), "{name", "{namespace: {{ .Release.Namespace }}, name", 1),
		}), want: []string{"?/t"}},
		"a dependency beside it": {enableHelm: true, files: shopChart("part").with(files{
			"c/Chart.yaml": "apiVersion: v2\nname: all\nversion: 1.0.0\ndependencies: [{name: shop, version: 1.0.0, repository: 'file://../part'}]", "c/values.yaml": "shop: {a: d}",
		}), want: []string{"?/all-dx"}},
		"in a kustomization": {enableHelm: true, files: shopChart("k/charts/shop").with(files{
			"k/v.yaml": "{a: f, b: f}",
			"k/kustomization.yaml": "namespace: k\nhelmCharts: [{name: shop, releaseName: r, valuesFile: v.yaml, valuesInline: {b: i}}," +
				" {name: shop, valuesFile: v.yaml, valuesInline: {b: i}, valuesMerge: merge}]",
		}), want: []string{"k/r-fi", "k/release-name-ff"}},
	})
}
