package render

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
)

type files map[string]string

func claim(name string) string {
	return "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: " + name + "}\n"
}

const component = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write takes "-> TARGET" for a link.
func write(t testing.TB, all files) {
	t.Helper()
	for name, content := range all {
		must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			must(t, os.Symlink(target, name))
		} else {
			must(t, os.WriteFile(name, []byte(content), 0o600))
		}
	}
}

func enter(t testing.TB, all files) {
	t.Helper()
	t.Chdir(t.TempDir())
	write(t, all)
}

func git(t testing.TB, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_OPTIONAL_LOCKS=0")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return string(out)
}

func commit(t testing.TB) {
	t.Helper()
	git(t, "init", "--quiet")
	git(t, "add", "--all")
	git(t, "commit", "--quiet", "--message", "change")
}

func read(t testing.TB, options Options) (proposed, base *Result, err error) {
	if options.Paths == nil && options.Kustomizations == nil {
		options.Paths = []string{"."}
	}
	options.Namespace = "default"
	options.Check = func(o input.Object) error {
		if o.Kind == "" {
			return errors.New("it has no kind")
		}
		return nil
	}
	return Read(t.Context(), options)
}

// want compares lines of "NAME UNIT LOCATION" and of "UNIT failed: REASON". A wanted line that ends in "..." is a prefix.
func want(t *testing.T, result *Result, wanted ...string) {
	t.Helper()
	var got []string
	for _, o := range result.Objects {
		got = append(got, fmt.Sprintf("%s [%s] %s", newObject(o.Object).name, o.Unit, o.At))
	}
	for _, failure := range result.Failures {
		verb := map[bool]string{false: "failed", true: "failed as before"}[failure.Unchanged]
		got = append(got, fmt.Sprintf("[%s] %s: %s", failure.Unit, verb, failure.Reason))
	}
	slices.Sort(got)
	slices.Sort(wanted)
	if !slices.EqualFunc(got, wanted, func(line, pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(pattern, "...")
		return line == pattern || isPrefix && strings.HasPrefix(line, prefix)
	}) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(wanted, "\n"))
	}
}

func TestAFolderGivesEachObjectOnce(t *testing.T) {
	chart := func(name string) string { return "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n" }
	for name, c := range map[string]struct {
		files files
		want  []string
	}{
		"an overlay and its base": {files{
			"base/kustomization.yaml": "resources: [all.yaml]", "base/all.yaml": claim("data") + "---\n" + claim("data-2"),
			"prod/kustomization.yml": "namePrefix: p-\nresources: [../base]", "plain/a.yaml": claim("a"),
		}, []string{"p-data [prod] base/all.yaml:1", "p-data-2 [prod] base/all.yaml:5", "a [] plain/a.yaml:1"}},
		"environments stay apart": {files{
			"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": claim("a"),
			"prod/kustomization.yaml": "resources: [../base]", "test/Kustomization": "bases: [../base]",
		}, []string{"a [prod] prod/kustomization.yaml (base/a.yaml:1)", "a [test] test/Kustomization (base/a.yaml:1)"}},
		"patches and unlisted files": {files{
			"kustomization.yaml": "resources: [lists/a.yaml]\n# - ./old/e.yaml\npatches: [{path: patches/a.yaml}]\nconfigMapGenerator: [{name: c, files: [k=data/b.yaml], options: {disableNameSuffixHash: true}}]",
			"lists/a.yaml":       claim("a"), "patches/a.yaml": claim("a"), "data/b.yaml": claim("b"), "off.yaml": claim("off"), "lists/off.yaml": claim("off"),
			"other/d.yaml": claim("d"), "old/e.yaml": claim("e"),
		}, []string{"a [.] lists/a.yaml:1", "c [.] kustomization.yaml", "d [] other/d.yaml:1"}},
		"a component that nothing uses": {files{
			"c/kustomization.yaml": component + "resources: [../part]", "part/kustomization.yaml": "resources: [a.yaml]", "part/a.yaml": claim("a"), "b.yaml": claim("b"),
		}, []string{"b [] b.yaml:1"}},
		"failures": {files{
			"gone/kustomization.yaml": "resources: [a.yaml]", "broken/kustomization.yaml": "resources: [", "broken/patch.yaml": claim("p"),
			"x/kustomization.yaml": "resources: [../y]", "y/kustomization.yaml": "resources: [../x]", "stray.yaml": claim("s") + "\t- ]",
			"empty/kustomization.yaml": "", "good/kustomization.yaml": "resources: [a.yaml]", "good/a.yaml": claim("a"),
		}, []string{
			"a [good] good/a.yaml:1", "[gone] failed: it lists gone/a.yaml, which does not exist; correct the path",
			"[empty] failed: kustomization.yaml is empty...",
			"[broken] failed: invalid Kustomization...", "[x] failed: accumulation err...", "[stray.yaml] failed: stray.yaml:...",
		}},
		"charts without helm": {files{
			"shop/Chart.yaml": chart("shop") + "dependencies: [{name: part, repository: 'file://../part'}]", "shop/values-prod.yaml": "kind: x\nmetadata: {}",
			"shop/charts/db/Chart.yaml": chart("db"), "shop/charts/db/templates/a.yaml": claim("{{ .x }}"),
			"part/Chart.yaml": chart("part"), "part/templates/a.yaml": claim("a"), "lib/Chart.yaml": chart("lib") + "type: library", "lib/templates/_a.tpl": "",
			"k/kustomization.yaml": "resources: [a.yaml]\nhelmCharts: [{name: own}]", "k/a.yaml": claim("a"),
			"k/charts/own/Chart.yaml": chart("own"), "k/charts/own/templates/a.yaml": claim("b"),
		}, []string{
			"[shop] failed: rendering a chart needs helm; add --enable-helm",
			"a [k] k/a.yaml:1", "[k] failed: chart own: rendering a chart needs helm; add --enable-helm",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			enter(t, c.files)
			proposed, _, err := read(t, Options{})
			must(t, err)
			want(t, proposed, c.want...)
		})
	}
}

func TestTheLoadRestrictorIsKustomizes(t *testing.T) {
	enter(t, files{"app/kustomization.yaml": "resources: [../common/a.yaml]", "common/a.yaml": claim("a")})
	if _, _, err := read(t, Options{Kustomizations: []string{"app"}}); !strings.Contains(fmt.Sprint(err), "add --load-restrictor LoadRestrictionsNone") {
		t.Errorf("got %v", err)
	}
	for _, options := range []Options{{Kustomizations: []string{"app"}}, {}, {Paths: []string{"."}, Kustomizations: []string{"app"}}} {
		options.LoadsAnyFile = true
		proposed, _, err := read(t, options)
		must(t, err)
		want(t, proposed, "a [app] common/a.yaml:1")
	}
}

func TestAFoundKustomizationStaysInTheRepository(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, claim("remote"))
	}))
	defer server.Close()
	plugin := "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: p}\npath: " + server.URL + "/a.yaml\n"
	enter(t, files{
		"private/kustomization.yaml": "resources: [a.yaml]", "private/a.yaml": claim("private"), "repo/.git/config": "",
		"repo/up/kustomization.yaml":   "resources: [../../private]",
		"repo/link/kustomization.yaml": "resources: [a.yaml]", "repo/link/a.yaml": "-> ../../private/a.yaml",
		"repo/git/kustomization.yaml":    "configMapGenerator: [{name: c, files: [../.git/config]}]",
		"repo/remote/kustomization.yaml": "resources: [a.yaml, '" + server.URL + "/a.yaml']", "repo/remote/a.yaml": claim("a"),
		"repo/renamed/kustomization.yaml": "-> other.txt", "repo/renamed/other.txt": "resources: ['" + server.URL + "/a.yaml']",
		"repo/plugin/kustomization.yaml": "transformers: [t.yaml]", "repo/plugin/t.yaml": plugin,
		"repo/inline/kustomization.yaml": fmt.Sprintf("transformers: [%q]", plugin),
		"repo/exec/kustomization.yaml":   "generators: [g.yaml]",
		"repo/exec/g.yaml":               "apiVersion: a/v1\nkind: G\nmetadata: {name: g, annotations: {config.kubernetes.io/function: 'exec: {path: ./run}'}}",
	})
	t.Chdir("repo")
	proposed, _, err := read(t, Options{Settings: Settings{LoadsAnyFile: true}})
	must(t, err)
	needsURL := " failed: it needs " + server.URL + "/a.yaml, which is not fetched; add --enable-remote-bases"
	want(t, proposed,
		"[up] failed: ../private is outside the repository...", "[link] failed: link/a.yaml is outside the repository...",
		"[git] failed: .git/config is outside the repository...", "[exec] failed: it needs a kustomize plugin...",
		"a [remote] remote/a.yaml:1", "[remote]"+needsURL, "[renamed]"+needsURL, "[plugin]"+needsURL, "[inline]"+needsURL)
	if requests.Load() > 0 {
		t.Error("something was fetched")
	}

	for _, options := range []Options{{Kustomizations: []string{"remote"}}, {Paths: []string{"remote"}, Settings: Settings{EnableRemoteBases: true}}} {
		proposed, _, err = read(t, options)
		must(t, err)
		want(t, proposed, "a [remote] remote/a.yaml:1", "remote [remote] remote/kustomization.yaml")
	}
}

// kustomize has one schema for all builds, so this one is for the race detector too.
func TestOneKustomizationsSchemaIsNotAnothers(t *testing.T) {
	all := manyKustomizations(8)
	all["app-3/kustomization.yaml"] += "openapi: {path: schema.json}\n"
	all["app-3/schema.json"] = `{"definitions": {}}`
	enter(t, all)
	proposed, _, err := read(t, Options{})
	must(t, err)
	var merged []string
	for _, o := range proposed.Objects {
		// Only the built-in schema knows that containers are merged by name.
		if o.Kind == "Deployment" && strings.Contains(string(o.JSON), "sidecar") {
			merged = append(merged, o.Unit)
		}
	}
	if len(merged) != 7 || slices.Contains(merged, "app-3") {
		t.Errorf("merged in %v; failures: %v", merged, proposed.Failures)
	}
}

func manyKustomizations(count int) files {
	const web = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {template: {spec: {containers: [%s]}}}\n"
	all := files{
		"base/kustomization.yaml": "resources: [web.yaml, claim.yaml]\nconfigMapGenerator: [{name: settings, literals: [a=b]}]\n",
		"base/web.yaml":           fmt.Sprintf(web, "{name: app}, {name: sidecar}"), "base/claim.yaml": claim("data"),
	}
	for i := range count {
		folder := fmt.Sprint("app-", i)
		all[folder+"/kustomization.yaml"] = "namespace: " + folder + "\nresources: [../base]\npatches: [{path: patch.yaml}]\n"
		all[folder+"/patch.yaml"] = fmt.Sprintf(web, "{name: app, image: "+folder+"}")
	}
	return all
}

func BenchmarkHundredKustomizations(b *testing.B) {
	enter(b, manyKustomizations(100))
	b.Run("folder", func(b *testing.B) {
		for b.Loop() {
			if proposed, _, err := read(b, Options{}); err != nil || len(proposed.Objects) != 300 {
				b.Fatal(err, proposed)
			}
		}
	})
	b.Run("kubectl in turn", func(b *testing.B) {
		if _, err := exec.LookPath("kubectl"); err != nil {
			b.Skip(err)
		}
		for b.Loop() {
			for i := range 100 {
				must(b, exec.Command("kubectl", "kustomize", fmt.Sprint("app-", i)).Run())
			}
		}
	})
}
