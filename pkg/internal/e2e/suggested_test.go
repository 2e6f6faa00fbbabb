package e2e

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/cli"
	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/all"
)

// The rule harness checks the commands of each finding. These tests are about all other places that print one.

// TestCommandsInMessagesParse covers errors, guards and policies, which no case of a rule prints.
func TestCommandsInMessagesParse(t *testing.T) {
	t.Parallel()
	program, count := cli.Program{Catalog: all.Plugins(), Demo: &cli.Demo{}}, 0
	for _, folder := range []string{"pkg", "plugins", "docs/examples"} {
		must(t, filepath.WalkDir(inRepository(t, folder), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "/ruletest/") || strings.HasSuffix(path, "check/safety.go") {
				return err
			}
			for line := range strings.Lines(read(t, path)) {
				if strings.Contains(line, "Example:") {
					continue // There the backticks are Go's.
				}
				for _, args := range check.Mentions(line) {
					count++
					if err := program.Parse(args); err != nil {
						t.Errorf("%s: kubectl safety %s: %v", path, strings.Join(args, " "), err)
					}
				}
			}
			return nil
		}))
	}
	if count < 50 {
		t.Errorf("only %d commands were found", count)
	}
}

// pasteAll runs each of our commands that an output suggests, and wants these flags on it.
func (u user) pasteAll(r result, flags ...string) {
	u.t.Helper()
	lines := r.commands("kubectl safety ")
	if len(lines) == 0 {
		u.t.Errorf("it suggests nothing:\n%s", r)
	}
	for _, line := range lines {
		for _, flag := range flags {
			if !strings.Contains(line, flag) {
				u.t.Errorf("%s lacks %s", line, flag)
			}
		}
		if pasted := u.finish(u.program("sh", "-c", line+" --settle=0")); pasted.code == 2 {
			u.t.Errorf("it does not run:\n%s", pasted)
		}
	}
}

// deadNodeDump is what `kubectl get nodes,pods -A` shows an hour after node-1 has died under a database.
func deadNodeDump(more ...fx.Object) string {
	set := fx.Workload("StatefulSet", "db", 1, fx.Pod("db", ""))
	return fx.JSON(list("", slices.Concat([]fx.Object{
		fx.Node("node-1").Readiness("Unknown", time.Hour), fx.Node("node-2"), fx.Lease("node-1", time.Hour), fx.Lease("node-2", 0),
		fx.Pod("db-0", "node-1").OwnedBy(set).Aged(2 * time.Hour),
	}, more)...))
}

func TestTheCommandsOnADumpStayOnIt(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("my dump.json", deadNodeDump())
	flags := []string{"--from=my dump.json", "--assume-complete"}
	scan := u.run(1, append([]string{"scan"}, flags...)...).says("What to do about identity.stranded", "--fence", "--dry-run").neverSays("suspected")
	u.pasteAll(scan, flags...)
	u.pasteAll(u.run(1, append([]string{"repair"}, flags...)...), append(flags, "--dry-run")...)
	u.run(2, append([]string{"repair", "--only=0"}, flags...)...).says("`kubectl safety scan -o wide --assume-complete '--from=my dump.json'`")
}

func TestAPlainDumpIsPlannedAsFarAsItGoes(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	repair := []string{"repair", "--dry-run", "--from", u.write("dump.json", deadNodeDump())}
	u.run(1, repair...).says("0 repairs", "powered off, or only unreachable")
	u.run(1, append(repair, "--powered-off=node-1", "--fence")...).
		says("1 repair", "Fence node node-1", "a real run may differ or be blocked, because a check could not be made: the dump has no kubelet responses").neverSays("rbac")
}

func TestTheRunbookOfACutOffNodeKeepsTheEvidence(t *testing.T) {
	w := simulated(t)
	w.Create(fx.Pod("db-0", "node-2"))
	w.kubelets[0].Die()
	ghost := fx.Pod("db-0", "node-1").Reborn("uid-old")
	proof := rt.NodeEvidence("node-1", "sandboxes: [%s]", rt.Sandbox(ghost))
	w.write("node.json", fx.JSON(proof.With("apiVersion: safety/v1, kind: NodeEvidence, format: 1, time: %q", fx.Ago(0))))
	flags := []string{"--evidence=node.json", "--kubeconfig=" + w.kubeconfig}

	scan := w.run(1, append([]string{"scan"}, flags...)...).says("identity.duplicate", "Restore the connection").neverSays("stale API server")
	if cordon := scan.commands("kubectl cordon"); !slices.Equal(cordon, []string{"kubectl cordon node-1 " + flags[1]}) {
		t.Errorf("kubectl gets the wrong flags: %q", cordon)
	}
	w.pasteAll(scan, flags...)
	w.run(1, "scan", "--from=incident.json.gz").says("identity.duplicate")
	w.wroteNothing()
}
