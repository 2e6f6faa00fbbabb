package report

import (
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

func shown(t *testing.T, format string, r *api.Report) string {
	t.Helper()
	var out strings.Builder
	catalog := check.Catalog{{Name: "p", Title: "Problems of p"}, {Name: "absent", Title: "Problems of another system"}}
	if err := Write(&out, format, r, Options{Catalog: catalog}); err != nil {
		t.Fatal(err)
	}
	return text.OneLine(out.String())
}

func healthy() *api.Report {
	pool := func(name string, free int64) check.Usage {
		return check.Usage{Pool: name, Used: int(100 - free), Capacity: &check.Capacity{Size: 100, Free: free}}
	}
	return &api.Report{
		Complete: true,
		Coverage: []api.Coverage{
			{Rule: "p.one", Status: check.Ran}, {Rule: "p.two", Status: check.Skipped}, {Rule: "p.three", Status: check.NotApplicable},
			{Rule: "absent.one", Status: check.NotApplicable},
		},
		Pools:      []check.Usage{{Pool: "unsized"}, pool("empty", 100), pool("half", 50), pool("fullest", 20), pool("quarter", 75)},
		NodeRanges: []check.NodeUsage{{Node: "node-1", Ranges: []string{"10.244.1.0/24"}, Used: 3, Capacity: check.Capacity{Size: 253, Free: 250}}},
	}
}

func TestAHealthyScanSaysWhatWasCheckedAndHowFullThePoolsAre(t *testing.T) {
	table := shown(t, "table", healthy())
	for _, want := range []string{
		"p 1 of 2 Problems of p IP pools - Pool fullest has 80 IPs allocated, and 20 of 100 IPs free. - Pool half",
		"75 of 100 IPs free. - Use -o wide to see 2 more.",
		"Node node-1 (10.244.1.0/24) has 3 IPs allocated, and 250 of 253 IPs free.",
	} {
		if !strings.Contains(table, want) {
			t.Errorf("it does not say %q:\n%s", want, table)
		}
	}
	if !strings.HasPrefix(table, "No problems found.") || strings.Contains(table, "another system") {
		t.Errorf("want the verdict first, and no plugin that does not apply:\n%s", table)
	}
}

func TestOnlyAnAllClearListsWhatWasChecked(t *testing.T) {
	for name, edit := range map[string]func(*api.Report){
		"a finding":  func(r *api.Report) { r.Findings = []check.Finding{finding("a")} },
		"incomplete": func(r *api.Report) { r.Complete = false },
		"a gate":     func(r *api.Report) { r.Verdict = api.Pass },
	} {
		r := healthy()
		edit(r)
		if table := shown(t, "table", r); strings.Contains(table, "Problems of p") || strings.Contains(table, "IP pools") {
			t.Errorf("%s:\n%s", name, table)
		}
	}
}

func TestARunThatReadAPipeIsNotOfferedForPasting(t *testing.T) {
	for flag, pastes := range map[string]bool{"--filename=-": false, "--base=/dev/fd/63": false, "--base=old-": true} {
		step := Options{Command: "preflight", Flags: []string{flag}}.rerun("To see more", "-o", "wide")
		if (step.command != "") != pastes || !strings.Contains(step.purpose+string(step.command), "-o wide") {
			t.Errorf("%s: %+v", flag, step)
		}
	}
}

func TestAKubeletThatDidNotAnswerIsNamedOnce(t *testing.T) {
	r := healthy()
	r.Uninspected = []string{"node-9"}
	if table := shown(t, "table", r); strings.Count(table, "node-9") != 1 || !strings.HasPrefix(table, "No problems found, but") {
		t.Error(table)
	}
}

func TestEachNoteIsShownOnce(t *testing.T) {
	const limit, avoidable, notice = "Leaks were not checked.", "Redirects were not checked.", "uplicate pods were not checked"
	r := healthy()
	r.Notices = []string{"d" + notice}
	r.Systems = []check.System{
		{Area: check.Network, Name: "a", Unchecked: limit}, {Area: check.Network, Name: "b", Unchecked: limit},
		{Area: check.Network, Name: "c", Unchecked: avoidable, Remedy: "Run a probe."},
	}
	for format, limits := range map[string]int{"table": 0, "wide": 1} {
		output := shown(t, format, r)
		if strings.Count(output, limit) != limits || strings.Count(output, avoidable+" Run a probe.") != 1 || strings.Count(output, notice) != 1 {
			t.Errorf("%s:\n%s", format, output)
		}
	}
}
