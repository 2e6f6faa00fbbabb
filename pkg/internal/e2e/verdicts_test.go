package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// accept runs the command by which an incomplete report says that it can be accepted.
func (u user) accept(code int, r result) result {
	u.t.Helper()
	commands := r.commands("kubectl safety " + strings.Fields(r.line)[0])
	if len(commands) == 0 {
		u.t.Fatalf("it offers no way on:\n%s", r)
	}
	return u.shell(code, commands[len(commands)-1])
}

func TestTheReadOnlyRoleGivesNoAllClear(t *testing.T) {
	t.Parallel()
	w := startBare(t, testcluster.Options{})
	db := w.Create(fx.Pod("db-0", "node-2"))
	w.kubelets[0].Haunt(fx.Pod("db-0", "node-1").Reborn("earlier"))
	w.awaitFindings("identity.duplicate default/db-0")
	w.run(0, "scan", "--fail-on=never", "--report", "json=baseline.json")
	reader := w.grant(w.printedRoles()...)

	for _, command := range []string{"scan", "preflight"} {
		r := reader.run(3, command).startsWith("INCOMPLETE: duplicate pods were not checked, because you may not query kubelets").
			says("kubectl safety rbac --kubelets").neverSays("No problems")
		reader.accept(0, r).says("No problems found, but duplicate pods were not checked")
	}
	reader.run(0, "scan", "--kubelets=off").startsWith("No problems found, but duplicate pods were not checked")
	reader.run(3, "repair", "--yes").startsWith("INCOMPLETE: duplicate pods")
	reader.run(3, "snapshot", "partial.json.gz")
	reader.run(3, "scan", "--from", "partial.json.gz")
	reader.run(3, "inspect", "pod/"+db.Name()).startsWith("INCOMPLETE: duplicate pods")
	for format, sign := range map[string]string{
		"json": `"complete": false`, "yaml": "complete: false", "sarif": `"executionSuccessful": false`, "junit": "<error",
		"markdown": "INCOMPLETE", "html": "INCOMPLETE", "prometheus": "kubectl_safety_scan_complete 0",
	} {
		reader.run(3, "scan", "-o", format).says(sign)
	}
	if report := reader.run(3, "scan", "--baseline", "baseline.json", "-o", "json").report(); len(report.Resolved) > 0 {
		t.Errorf("resolved: %+v", report.Resolved)
	}

	manifest := w.write("web.json", fx.JSON(fx.Workload("Deployment", "web", 1, fx.Pod("web", ""))))
	reader.run(0, "preflight", "-f", manifest).startsWith("PASS")
	reader.run(3, "preflight", "-f", manifest, "--include-existing")
	reader.run(3, "preflight", "-f", manifest, "--rules", "identity.duplicate")
}

func TestWhatWasAskedForMustHaveBeenChecked(t *testing.T) {
	u := newUser(t)
	web := fx.Pod("shop/web", "node-1")
	u.write("dump.json", fx.JSON([]fx.Object{fx.Node("node-1"), web, fx.Lease("node-1", 0), fx.New("v1", "Namespace", "empty")}))
	old := fx.New(api.Version, "NodeEvidence", "x").With("format: 1, node: node-1, bootID: boot-1, time: %q, parts: {sandboxes: []}", fx.Ago(2*time.Hour))
	u.write("old.json", fx.JSON(old))
	for _, command := range []string{"scan", "preflight"} {
		try := func(code int, args ...string) result {
			return u.run(code, append([]string{command, "--assume-complete", "--from", "dump.json"}, args...)...)
		}
		try(0).says("duplicate pods were not checked")
		try(0, "-n", "shop")
		try(0, "-n", "empty")
		try(0, "--rules", "azure")
		try(3, "-n", "shpo").startsWith("INCOMPLETE: namespace shpo does not exist")
		u.accept(0, try(3, "--rules", "identity.duplicate,volume").startsWith("INCOMPLETE: rule identity.duplicate could not be checked"))
		try(3, "--rules", "identity.duplicate", "-o", "markdown").says("add --allow-incomplete=identity.duplicate")
		try(3, "--rules", "hostlocal").says("the rule needs node evidence")
		try(3, "--rules", "identity.force-deleted").says("only `watch` can detect")
		try(2, "--rules", "drain.blocked,volume").says("--rules drain.blocked does not run")
		try(3, "--evidence", "old.json", "--rules", "identity").says("cannot confirm a finding")
	}
}

func TestABaselineDoesNotExcuseOtherPods(t *testing.T) {
	u := newUser(t)
	clash := func(name, one, other string) string {
		return u.write(name, fx.JSON([]fx.Object{
			fx.Node("node-1"), fx.Node("node-2"), fx.Pod(one, "node-1").IP("10.0.1.5"), fx.Pod(other, "node-2").IP("10.0.1.5"),
		}))
	}
	known := clash("known.json", "shop/p", "shop/q")
	before := u.run(1, "scan", "--assume-complete", "--from", known, "--report", "json=baseline.json", "-o", "json").report()
	u.run(0, "scan", "--assume-complete", "--from", known, "--baseline", "baseline.json")
	after := u.run(1, "scan", "--assume-complete", "--from", clash("new.json", "shop/p", "bank/pay"), "--baseline", "baseline.json", "-o", "json").report()
	if f := after.Findings[0]; f.Baseline != api.New || f.ID != before.Findings[0].ID {
		t.Errorf("%+v", f)
	}
}
