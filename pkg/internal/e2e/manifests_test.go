package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

const (
	claimYAML = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\nspec: {accessModes: [ReadWriteOnce]}\n"
	// webYAML has a gap for its replicas.
	webYAML = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  %s
  strategy: {type: Recreate}
  template: {spec: {containers: [{name: app}], volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]}}
`
	exportYAML = `apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-1}
spec: {hostPath: {path: /a}, persistentVolumeReclaimPolicy: Delete, claimRef: {namespace: default, name: data, uid: old}}
`
)

func web(replicas string) string { return fmt.Sprintf(webYAML, replicas) }

type files map[string]string

func (u user) writeFolder(folder string, all files) string {
	for name, content := range all {
		u.write(filepath.Join(folder, name), content)
	}
	return folder
}

// Deployments and claims are compared as our records hold them, and everything else by its count.
func TestManifestsAreReadAsKubectlReadsThem(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	chart := u.writeFolder("chart", files{
		"Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n", "values.yaml": "replicas: 3\n",
		"templates/web.yaml": web("replicas: {{ .Values.replicas }}"), "templates/claim.yaml": "# a comment\n" + claimYAML,
		"templates/off.yaml": "{{- if .Values.off }}\n" + exportYAML + "{{- end }}\n", "templates/NOTES.txt": "Thanks",
	})
	item := func(document string) string {
		return "- " + strings.ReplaceAll(strings.TrimSpace(document), "\n", "\n  ") + "\n"
	}
	for name, folder := range map[string]files{
		"helm":             {"all.yaml": u.shell(0, "helm template shop "+chart).stdout},
		"hidden":           {".k8s/web.yaml": web("replicas: 2"), ".claim.yml": claimYAML, "README.md": "# Shop\n\n```yaml\n" + exportYAML + "```\n", "web.yaml~": exportYAML},
		"namesakes":        {"prod/web.yaml": web("replicas: 3"), "staging/web.yaml": web("replicas: 1")},
		"merge key last":   {"web.yaml": web("replicas: 1\n  <<: {replicas: 3}")},
		"merge key first":  {"web.yaml": web("<<: [{replicas: 3}, {replicas: 4}]\n  replicas: 1")},
		"repeated key":     {"web.yaml": web("replicas: 1\n  replicas: 5")},
		"booleans":         {"web.yaml": web("paused: y") + "---\n" + web("paused: Off")},
		"numbers":          {"web.yaml": web("replicas: 010") + "---\n" + web("replicas: 0x10") + "---\n" + web("replicas: 1_0")},
		"anchor at top":    {"all.yaml": "x: &three 3\napiVersion: v1\nkind: List\nitems:\n" + item(web("replicas: *three")) + item(claimYAML)},
		"anchor far above": {"all.yaml": "apiVersion: v1\nkind: List\nitems:\n" + item(web("replicas: &n 3")) + strings.Repeat(item(claimYAML+"#"+strings.Repeat(" x", 5000)), 40) + item(web("replicas: *n"))},
		"empty documents":  {"all.yaml": "---\n# nothing\n---\n" + claimYAML + "--- # more\n" + web("replicas: 2") + "---\n", "empty.yaml": ""},
		"Windows":          {"web.yaml": "\uFEFF" + strings.ReplaceAll(web("replicas: 2"), "\n", "\r\n")},
		"JSON":             {"all.json": fx.JSON(fx.Claim("a", "")) + "\n" + fx.JSON(fx.Claim("b", ""))},
	} {
		path := u.writeFolder(strings.ReplaceAll(name, " ", "-"), folder)
		theirs := u.write(path+".json", u.shell(0, "kubectl annotate --local -R -f "+path+" seen- -o json").stdout)
		if ours, want := recordsOf(t, u.path(path)), recordsOf(t, u.path(path+".json")); ours != want || ours == "" {
			t.Errorf("%s:\n got %s\nwant %s\nin %s", name, ours, want, theirs)
		}
	}
}

func recordsOf(t *testing.T, path string) string {
	proposed, count, err := dump.ReadManifests(dump.ManifestOptions{Paths: []string{path}, Stdin: nil, Schema: state.NewSchema(), Namespace: "default"})
	must(t, err)
	records := []string{fmt.Sprint(count.Read)}
	for _, record := range slices.Concat(proposed.Objects(state.Deployments.Kind), proposed.Objects(state.Claims.Kind)) {
		records = append(records, fx.JSON(record))
	}
	slices.Sort(records)
	return strings.Join(records, " ")
}

func TestRepositoriesAsPeopleKeepThem(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	one, three := claimYAML+"---\n"+web("replicas: 1"), claimYAML+"---\n"+web("replicas: 3")
	shared := strings.Replace(three, "ReadWriteOnce", "ReadWriteMany", 1)
	safe := strings.NewReplacer("Delete", "Retain", ", uid: old", "").Replace(exportYAML)
	release := "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: shop}\n"
	for name, c := range map[string]struct {
		files files
		code  int
		says  string
	}{
		"export beside safe": {files{"export.yaml": exportYAML, "safe.yaml": safe}, 1, "volume.unsafe-import"},
		"two environments":   {files{"prod/app.yaml": three, "staging/app.yaml": one}, 1, "prod/app.yaml"},
		"each with its own":  {files{"prod/app.yaml": shared, "staging/app.yaml": one}, 0, "PASS"},
		"any extension":      {files{"app.yaml": one, "pv.manifest": exportYAML}, 1, "volume.unsafe-import"},
		"other files": {files{
			"app.yaml": one, "README.md": "# Shop\n\n[![CI](a)](b)\n\nEvery file needs an apiVersion.\n", "Chart.yaml": "apiVersion: v1\nname: shop\n",
			"values.yaml": "kind: Deployment\nreplicas: 3\n", "run.sh": "#!/bin/sh\ncat <<EOF\n" + exportYAML + "EOF\n", ".vscode/settings.json": "// mine\n{,}",
		}, 0, "Skipped 5 files"},
		"a broken manifest":  {files{"app.yaml": one, "pv.yaml": exportYAML + "\t- ]"}, 2, "pv.yaml"},
		"an open log":        {files{"app.yaml": claimYAML + "==== START logs for x ====\n---\n" + exportYAML}, 2, "has no END line"},
		"a kustomization":    {files{"app.yaml": one, "kustomization.yaml": "resources: [app.yaml]\n"}, 0, "Read 2 objects"},
		"only a release":     {files{"app.yaml": release + "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: a}\n"}, 3, "HelmRelease default/shop"},
		"a release and more": {files{"app.yaml": release + "---\n" + one}, 3, "HelmRelease default/shop"},
		"a template":         {files{"t.json": `{"apiVersion": "template.openshift.io/v1", "kind": "Template", "objects": [` + fx.JSON(fx.Claim("a", "")) + `]}`}, 2, "oc process"},
	} {
		u.run(c.code, "preflight", "--offline", "-f", u.writeFolder(strings.ReplaceAll(name, " ", "-"), c.files)).says(c.says)
	}

	u.writeFolder("prod", files{"kustomization.yaml": "resources: [../a-kustomization]\nreplicas: [{name: web, count: 3}]\n"})
	u.run(2, "preflight", "--offline", "-f", "a-kustomization/kustomization.yaml").says("preflight -k a-kustomization")
	u.run(0, "preflight", "--offline", "-k", "a-kustomization").startsWith("PASS")
	u.run(1, "preflight", "--offline", "-k", "prod").startsWith("FAIL").says("3 pods", "a-kustomization/app.yaml:6")
	u.run(2, "preflight", "--offline", "-k", "two-environments").says("-k two-environments")
}
