package render

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestARevisionIsReadWithoutTouchingTheRepository(t *testing.T) {
	enter(t, files{
		".gitattributes": "* export-ignore", "k8s/base/kustomization.yaml": "resources: [a.yaml]", "k8s/base/a.yaml": claim("old"),
		"k8s/prod/kustomization.yaml": "resources: [../base]", "k8s/gone/b.yaml": claim("b"),
	})
	commit(t)
	must(t, os.RemoveAll("k8s/gone"))
	write(t, files{"k8s/base/a.yaml": claim("new"), "k8s/added/c.yaml": claim("c")})
	git(t, "add", "k8s/added")
	snapshot := func() string {
		index, err := os.ReadFile(".git/index")
		must(t, err)
		return string(index) + git(t, "status", "--porcelain", "--ignored") + git(t, "for-each-ref") + git(t, "worktree", "list")
	}
	before, scratch := snapshot(), t.TempDir()
	t.Setenv("TMPDIR", scratch)

	proposed, base, err := read(t, Options{Paths: []string{"k8s/gone", "k8s/added"}, Kustomizations: []string{"k8s/prod"}, Settings: Settings{BaseRef: "HEAD"}})
	must(t, err)
	want(t, proposed, "c [] k8s/added/c.yaml:1", "new [k8s/prod] k8s/base/a.yaml:1")
	want(t, base, "b [] k8s/gone/b.yaml:1", "old [k8s/prod] k8s/base/a.yaml:1")
	if left, _ := os.ReadDir(scratch); snapshot() != before || len(left) > 0 {
		t.Errorf("the repository has changed, or files are left: %v", left)
	}

	t.Chdir("k8s/prod")
	_, base, err = read(t, Options{Settings: Settings{BaseRef: "HEAD"}})
	must(t, err)
	want(t, base, "old [.] ../base/a.yaml:1")
}

func TestWhatAChangeDoesToFailures(t *testing.T) {
	const helm = ": rendering a chart needs helm..."
	chart := files{"c/Chart.yaml": "name: c", "c/templates/a.yaml": "a"}
	app := files{"k/kustomization.yaml": "resources: [a.yaml]", "k/a.yaml": claim("a")}
	for name, c := range map[string]struct {
		before, change files
		proposed, base []string
	}{
		"a chart stays":   {chart, files{"b.yaml": ""}, []string{"[c] failed as before" + helm}, []string{"[c] failed as before" + helm}},
		"a chart changes": {chart, files{"c/templates/b.yaml": "b"}, []string{"[c] failed" + helm}, []string{"[c] failed" + helm}},
		"a file after the one that fails": {
			files{"k/kustomization.yaml": "resources: [gone.yaml, a.yaml]", "k/a.yaml": claim("a")}, files{"k/a.yaml": claim("b")},
			[]string{"[k] failed: it lists k/gone.yaml..."}, []string{"[k] failed: it lists k/gone.yaml..."},
		},
		"a file is mended": {files{"a.yaml": claim("a") + "\t- ]"}, files{"a.yaml": claim("a")}, []string{"a [] a.yaml:1"}, nil},
		"a file is broken": {
			files{"b.yaml": claim("b"), "k/kustomization.yaml": "resources: []"}, files{"b.yaml": claim("b") + "\t- ]"},
			[]string{"[b.yaml] failed: b.yaml:..."}, []string{"b [b.yaml] b.yaml:1"},
		},
		"a part is taken off the list": {
			files{"all/kustomization.yaml": "resources: [../k, ../b/b.yaml]", "b/b.yaml": claim("b"), "k/kustomization.yaml": "resources: [a.yaml]", "k/a.yaml": claim("a")},
			files{"all/kustomization.yaml": "resources: []"}, nil, []string{"a [all] k/a.yaml:1", "b [all] b/b.yaml:1"},
		},
		"a root gets an overlay": {
			app, files{"prod/kustomization.yaml": "resources: [../k]\nnamePrefix: p-"}, []string{"p-a [prod] k/a.yaml:1"}, []string{"a [k] k/a.yaml:1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			enter(t, c.before)
			commit(t)
			write(t, c.change)
			proposed, base, err := read(t, Options{Settings: Settings{BaseRef: "HEAD", LoadsAnyFile: true}})
			must(t, err)
			want(t, proposed, c.proposed...)
			want(t, base, c.base...)
		})
	}
}

func TestALinkThatPointsElsewhereIsAChange(t *testing.T) {
	enter(t, files{
		"k/kustomization.yaml": "resources: [../current]", "current": "-> v1",
		"v1/kustomization.yaml": "resources: [a.yaml]", "v1/a.yaml": claim("one"), "v2/kustomization.yaml": "resources: [a.yaml]", "v2/a.yaml": claim("two"),
	})
	commit(t)
	must(t, os.Remove("current"))
	write(t, files{"current": "-> v2"})
	proposed, base, err := read(t, Options{Kustomizations: []string{"k"}, Settings: Settings{BaseRef: "HEAD"}})
	must(t, err)
	want(t, proposed, "two [k] current/a.yaml:1")
	want(t, base, "one [k] current/a.yaml:1")
}

func TestABasePathLinesUpWithTheInput(t *testing.T) {
	all := files{"empty.yaml": "", "rendered.yaml": claim("r"), "elsewhere/.keep": ""}
	for _, side := range []string{"new", "old"} {
		all[side+"/base/kustomization.yaml"], all[side+"/base/a.yaml"] = "resources: [a.yaml]", claim(side)
		all[side+"/prod/kustomization.yaml"], all[side+"/plain/b.yaml"] = "resources: [../base]", claim("b")
	}
	enter(t, all)
	baseOf := func(options Options, paths ...string) *Result {
		options.Base = paths
		_, base, err := read(t, options)
		must(t, err)
		return base
	}
	want(t, baseOf(Options{Paths: []string{"new"}}, "old"), "old [new/prod] old/base/a.yaml:1", "b [new/plain] old/plain/b.yaml:1")
	want(t, baseOf(Options{Kustomizations: []string{"new/prod"}}, "rendered.yaml", "empty.yaml"), "r [new/prod] rendered.yaml:1")
	want(t, baseOf(Options{Paths: []string{"empty.yaml"}}, "old/prod"), "old [old/prod] old/base/a.yaml:1")
	t.Chdir("elsewhere")
	want(t, baseOf(Options{Kustomizations: []string{"../new/prod"}}, "../old/prod"), "old [../new/prod] ../old/base/a.yaml")
}

func TestABaseThatCannotBeHad(t *testing.T) {
	enter(t, files{"repo/a.yaml": claim("a"), "loose.yaml": claim("a"), "broken.yaml": "kind: [", "repo/k/kustomization.yaml": "resources: ["})
	t.Chdir("repo")
	commit(t)
	write(t, files{"a.yaml": claim("b")})
	commit(t)
	git(t, "clone", "--quiet", "--depth=1", "--no-local", ".", "../shallow")
	at := func(ref, path string) Options {
		return Options{Paths: []string{path}, Settings: Settings{BaseRef: ref}}
	}
	against := func(base, path string) Options {
		return Options{Paths: []string{path}, Stdin: strings.NewReader(""), Settings: Settings{Base: []string{base}}}
	}
	for says, options := range map[string]Options{
		"git fetch origin BRANCH":         at("mian", "."),
		"no such revision":                at("--help", "."),
		"git fetch --unshallow":           at("HEAD^", "../shallow"),
		"is not in a git repository":      at("HEAD", "../loose.yaml"),
		"now or at that revision":         at("HEAD", "b.yaml"),
		"no earlier version of stdin":     at("HEAD", "-"),
		"--base b.yaml does not exist":    against("b.yaml", "a.yaml"),
		"--base: ../broken.yaml":          against("../broken.yaml", "a.yaml"),
		"stdin: the file is empty":        against("a.yaml", "-"),
		"cannot both read stdin":          against("-", "-"),
		"-k k: invalid Kustomization":     {Kustomizations: []string{"k"}, Settings: Settings{BaseRef: "HEAD"}},
		"-k typo does not exist":          {Kustomizations: []string{"typo"}},
		"with `kubectl safety preflight ": {Paths: []string{"k/kustomization.yaml"}},
	} {
		if _, _, err := read(t, options); !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}
