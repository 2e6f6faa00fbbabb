package e2e

import (
	"bufio"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestReleasesALeakedAddress(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	if ip := w.expect(leakFinding).Findings[0].Details["ip"]; ip != "10.1.0.5" {
		t.Errorf("details.ip = %q", ip)
	}
	plan := w.run(0, "repair", "--yes", "-o", "json").plan()
	w.wrote("PATCH ippools/10.1.0.0-24", "DELETE overlappingrangeipreservations/10.1.0.5")
	if w.allocated("5") || !w.allocated("4") || w.Get(fx.Reservation("10.1.0.4", "")) == nil {
		t.Errorf("pool: %s", fx.JSON(w.Get(pool)))
	}
	if holder := w.Find("coordination.k8s.io/v1", "Lease", "kube-system/whereabouts").Text("spec", "holderIdentity"); holder != "" {
		t.Errorf("the Lease is still held by %q", holder)
	}
	info, err := os.Stat(plan.Journal)
	must(t, err)
	if journal := read(t, plan.Journal); info.Mode().Perm() != 0o600 || !strings.Contains(journal, `"replaces":{"`+plan.Repairs[0].Finding+`":{"id":"sandbox-5"`) {
		t.Errorf("journal, mode %s:\n%s", info.Mode(), journal)
	}
	w.expect()
}

func TestReplacesAStaleConfigAndThenRestartsCNS(t *testing.T) {
	w := simulated(t)
	cns := w.plantStaleConfig()
	w.runAzure()
	w.expect(staleFinding)
	w.run(0, "repair", "--yes").says("repaired")
	w.wrote("DELETE nodenetworkconfigs/node-2", "EVICT pods/azure-cns-node-2")
	if w.Get(cns).UID() == cns.UID() {
		t.Error("CNS was not restarted")
	}
	w.expect()
}

func TestKeepsOneWriter(t *testing.T) {
	w := simulated(t)
	w.plantDoubleMount()
	w.expect(mountFinding)
	choices := w.run(1, "repair", "--yes").commands("kubectl safety repair")
	w.run(1, "repair", "--yes", "--keep", "default/db,default/restore").says("keep only one")
	w.wroteNothing()
	if len(choices) != 2 {
		t.Fatalf("want a command for each writer: %q", choices)
	}
	w.shell(0, choices[0])
	w.wrote("EVICT pods/restore")
	w.expect(unenforcedFinding)
}

func TestRecreatesAPodThatFailedValidation(t *testing.T) {
	w := simulated(t)
	w.plantFailedValidator()
	w.expect(validatorFinding)
	w.run(0, "repair", "--yes")
	w.wrote("EVICT pods/web-0")
	w.expect()
}

// converse runs the binary on a real terminal. Each answer is typed when a question has been asked.
func (u user) converse(code int, args []string, answers ...func() string) result {
	u.t.Helper()
	cmd := u.command(args...)
	cmd.Stdin = nil
	terminal, err := pty.Start(cmd)
	must(u.t, err)
	defer terminal.Close()
	var screen strings.Builder
	for in := bufio.NewReader(terminal); ; {
		text, err := in.ReadString(':')
		screen.WriteString(text)
		if err != nil {
			break
		}
		if line := screen.String()[strings.LastIndex(screen.String(), "\n")+1:]; strings.HasPrefix(line, "Type ") {
			answer := "" // A question too many is declined, and fails the test by what it leaves undone.
			if len(answers) > 0 {
				answer, answers = answers[0](), answers[1:]
			}
			_, err := terminal.WriteString(answer + "\n")
			must(u.t, err)
		}
	}
	_ = cmd.Wait()
	r := result{t: u.t, line: strings.Join(args, " "), code: cmd.ProcessState.ExitCode(), stdout: screen.String()}
	if len(answers) > 0 {
		u.t.Errorf("%d questions were not asked:\n%s", len(answers), r)
	}
	return r.exits(code)
}

func typing(answer string) func() string { return func() string { return answer } }

func TestAsksOnATerminal(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	w.plantDoubleMount()
	args := []string{"repair"}

	w.converse(1, args, typing(""), typing("y"), typing("YES"), typing("")).
		says("declined", "\x1b[", "Type the whole word", "2. default/restore (writing on node-2, started")
	w.wroteNothing()
	w.converse(1, args, typing("1"), typing("pick"), typing("no"), typing("yes"))
	w.wrote("PATCH ippools/10.1.0.0-24", "DELETE overlappingrangeipreservations/10.1.0.5")
	w.converse(0, args, typing("2"), typing("y"), typing("yes"))
	w.wrote("EVICT pods/db")
	w.expect(unenforcedFinding)
}

func TestWritesNothingUnlessConfirmed(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	w.plantStaleConfig()
	w.plantFailedValidator()

	w.run(1, "scan").neverSays("\x1b")
	w.run(1, "repair", "--dry-run", "--yes").says("3 repairs")
	w.run(1, "repair", "--save", "plan.json")
	w.run(2, "repair").says("no terminal", "--yes")
	w.piping("yes\n").run(2, "repair")
	w.run(2, "repair", "--yes", "--only", "").says("--only is empty")
	w.run(2, "repair", "--yes", "--only", "zz").says("matches no current finding")
	w.run(2, "repair", "--yes", "--journal", "missing/journal").says("nothing is changed without one")
	for _, request := range w.Front.Take() {
		reads := request.Method == http.MethodGet || testcluster.IsDryRunOfAPlan(request.Method, request.Query)
		if !reads || request.Query.Has("resourceVersion") || request.Query.Has("watch") || !strings.HasPrefix(request.UserAgent, "kubectl-safety/") {
			t.Errorf("not a consistent read of ours: %+v", request)
		}
	}

	w.run(1, "repair", "--dry-run=server", "--skip", "linkerd").says("accepted")
	writes := w.Front.Writes()
	for _, write := range writes {
		if write.Query.Get("dryRun") != "All" {
			t.Errorf("not a dry run: %+v", write)
		}
	}
	if len(writes) != 2 {
		t.Errorf("want the first write of each repair: %+v", writes)
	}
	w.expect(leakFinding, staleFinding, validatorFinding)
}

func TestTheScanCountsTowardsTheWatchOfLeases(t *testing.T) {
	w := simulated(t)
	w.Front.Take()
	w.run(0, "repair", "--dry-run")
	requests := w.Front.Take()
	first := func(resource string) int {
		return slices.IndexFunc(requests, func(r testcluster.Request) bool { return strings.HasSuffix(r.Path, "/"+resource) })
	}
	if first("leases") < 0 || first("leases") > first("pods") {
		t.Errorf("the Leases were not listed before the pods: %+v", requests)
	}
}

func TestAPlanIsOnlyPermission(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	w.run(1, "repair", "--save", "plan.json")
	resave := func(edit func(*api.Plan)) string {
		saved, err := plan.Load(w.path("plan.json"), nil)
		must(t, err)
		edit(saved)
		must(t, (&plan.Plan{Plan: *saved}).Save(w.path("other.json")))
		return "other.json"
	}
	apply := func(code int, file string) result { return w.run(code, "repair", "--yes", "--plan", file) }

	expired := resave(func(p *api.Plan) { p.Expires = state.At(time.Now().Add(-time.Minute)) })
	apply(2, expired).says("expired")
	w.run(2, "repair", "--dry-run", "--plan", expired).says("expired", "10.1.0.5")
	apply(2, resave(func(p *api.Plan) { p.Cluster.UID = "another" })).says("another cluster")
	apply(2, w.write("edited.json", strings.ReplaceAll(read(t, w.path("plan.json")), "10.1.0.5", "10.1.0.4"))).says("has been edited")
	apply(2, w.write("edited.json", strings.ReplaceAll(read(t, w.path("plan.json")), "can be reused", "are harmless"))).says("has been edited")
	// Someone who also forges the digest gains nothing.
	apply(1, resave(func(p *api.Plan) { p.Repairs[0].Steps[1].Items = []string{"10.1.0.4"} })).says("does not cover")

	w.run(0, "snapshot", "snapshot.json.gz")
	w.run(1, "repair", "--from", "snapshot.json.gz", "--save", "offline.json").says("10.1.0.5", "cannot be applied")
	apply(2, "offline.json").says("made from files")
	w.run(2, "repair", "--from", "snapshot.json.gz", "--yes")

	back := w.Create(fx.PendingPod("gone", "node-1"))
	apply(0, "plan.json").says("dropped")
	w.wroteNothing()

	must(t, w.ForceDelete(back))
	w.Patch(pool, "spec: {allocations: {'6': {id: later, podref: default/later}}}")
	apply(1, "plan.json")
	if w.allocated("5") || !w.allocated("6") {
		t.Errorf("the plan covers only key 5: %s", fx.JSON(w.Get(pool)))
	}
	w.writes()
	apply(1, "plan.json")
	w.wroteNothing()
}

func TestDropsWhatChangedWhileThePromptWaited(t *testing.T) {
	w := simulated(t)
	w.plantAll()
	w.converse(1, []string{"repair", "--keep", "default/db"}, func() string {
		w.Create(fx.PendingPod("gone", "node-1"))
		w.Create(fx.Pod("tenant", "node-2").IP("10.244.2.9"))
		must(t, w.ForceDelete(w.Find("v1", "Pod", "default/db")))
		web := w.Find("v1", "Pod", "default/web-0")
		must(t, w.SetStatus(web, web.PassedInit(linkerdValidator, 0)))
		return "yes"
	}).neverSays("repaired  ")
	w.wroteNothing()
}

// The server itself must refuse a write that the world overtakes after our last read.
func TestPreconditionsStopAWriteThatIsOvertaken(t *testing.T) {
	w := simulated(t)

	w.plantLeak()
	w.before(request("PATCH ippools/10.1.0.0-24"), func() {
		w.Create(fx.PendingPod("gone", "node-1"))
		w.Patch(pool, "spec: {allocations: {'5': {id: new-sandbox}}}")
	})
	w.run(0, "repair", "--yes").says("dropped", "allocated again")
	if !w.allocated("5") || w.Get(fx.Reservation("10.1.0.5", "")) == nil {
		t.Error("a live address was freed")
	}

	w.plantStaleConfig()
	own := fx.NodeNetworkConfig(w.kubelets[1].Node, "10.244.2.0/24")
	w.before(request("DELETE nodenetworkconfigs/node-2"), func() {
		w.Patch(own, "metadata: {ownerReferences: %s}", fx.JSON(own.Field("metadata", "ownerReferences")))
	})
	w.run(0, "repair", "--yes", "--rules=azure.stale-owner").says("dropped", "new owner")
	if w.Get(own) == nil {
		t.Error("a live node's config was deleted")
	}

	w.plantDoubleMount()
	var namesake fx.Object
	w.before(request("EVICT pods/restore"), func() {
		must(t, w.ForceDelete(w.Find("v1", "Pod", "default/restore")))
		namesake = w.Create(fx.Pod("restore", "node-2"))
	})
	w.run(0, "repair", "--yes", "--keep", "default/db", "--skip", "azure").says("dropped")
	if now := w.Get(namesake); now == nil || now.Field("metadata", "deletionTimestamp") != nil {
		t.Error("a namesake was evicted")
	}
}
