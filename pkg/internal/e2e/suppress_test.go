package e2e

import (
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestIgnoreFile(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	scan := func(code int, entries string, more ...string) result {
		u.write("ignore.yaml", "ignore:\n"+entries)
		return u.run(code, append([]string{"scan", "--from", testdata(t, "stale-read"), "--assume-complete", "--ignore-file", "ignore.yaml"}, more...)...)
	}
	id := check.FindingID("identity.duplicate", "default/db-0")
	for _, selector := range []string{"rule: identity", "rule: identity.duplicate, subject: '*/db-*'", "id: '" + id[:8] + "'", "subject: default/db-0, expires: 2999-01-01, x-owner: me"} {
		scan(0, "- {reason: known, "+selector+"}").says("No problems found. This report leaves out 1 ignored finding.").neverSays("warning")
	}
	if hidden := scan(0, "- {reason: known, rule: identity}", "-o", "json").finds().Suppressed; len(hidden) != 1 || hidden[0].Reason != "known" {
		t.Errorf("%+v", hidden)
	}
	for _, selector := range []string{"rule: volume", "rule: identity, subject: db-0", "subject: default/db-.", "id: '00000000'"} {
		scan(1, "- {reason: known, "+selector+"}")
	}
	scan(1, "")
	scan(1, "- {reason: known, rule: identity, expires: 2020-01-01}").says("expired on 2020-01-01")
	for entry, want := range map[string]string{
		"{rule: identity}": "no reason", "{reason: a}": "would hide every finding", "{reason: a, rule: identiy}": "did you mean identity",
		"{reason: a, rule: identity, subjet: b}": `unknown field "subjet"`, "{reason: a, rule: identity, namespace: b}": `unknown field "namespace"`,
		"{reason: a, rule: identity, expires: 01/02/2030}": "is not a date", "{reason: a, id: ab}": "hex digits", "identity": "must have fields",
		"{reason: a, rule: identity, subject: }": "subject is empty", "{reason: a, rule: identity, Subject: }": "Subject is empty",
	} {
		scan(2, "- "+entry).says("ignore.yaml, entry 1", want)
	}
}

func TestBaseline(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	ghost := fx.Pod("stray", "node-1").Reborn("5a1e0000-0000-4000-8000-000000000001")
	w.kubelets[0].Haunt(ghost)
	w.run(1, "scan", "--report", "json=base.json", "--report", "yaml=base.yaml")
	w.run(0, "scan", "--baseline", "base.yaml").says("2 findings are in the baseline")
	compare := func(code, resolved, unchecked int, args ...string) *api.Report {
		t.Helper()
		r := w.run(code, append(args, "--baseline", "base.json", "-o", "json")...)
		if report := r.report(); len(report.Resolved) != resolved || len(report.Unchecked) != unchecked {
			t.Errorf("want %d resolved and %d unchecked:\n%s", resolved, unchecked, r)
		}
		return r.report()
	}
	compare(0, 0, 1, "scan", "--kubelets=off")
	compare(0, 0, 1, "scan", "--skip=whereabouts")
	compare(0, 0, 0, "scan", "-n", "kube-public")
	compare(0, 0, 0, "preflight", "--drain", "node-2")

	w.plantStaleConfig()
	w.Patch(pool, "spec: {allocations: {'5': {podref: default/late}}}")
	w.Create(fx.PendingPod("late", "node-2"))
	w.Delete(fx.Reservation("10.1.0.5", ""))
	for _, f := range compare(1, 1, 0, "scan").Findings {
		if (f.Baseline == api.New) != (f.Rule == "azure.stale-owner") {
			t.Errorf("%s is %s", f.Rule, f.Baseline)
		}
	}
	w.kubelets[0].Die()
	compare(1, 1, 1, "scan")
	w.run(2, "scan", "--baseline", w.write("notes.yaml", "a: b")).says("is not a report")
}

func TestSuppressionLiftsNoGuard(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	w.kubelets[1].Die()
	w.write("quiet.yaml", "ignore: [{rule: identity, reason: decommissioned}]")
	w.run(1, "repair", "--yes", "--ignore-file", "quiet.yaml").says("--powered-off node-2")
	w.write("all.yaml", "ignore: [{subject: '*', reason: leave it}]")
	w.run(3, "repair", "--yes", "--ignore-file", "all.yaml", "--accept-uninspected", "all").says("0 repairs", "node node-2 was not checked")
	w.wroteNothing()
}
