package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/all"
)

func TestLookAlikesAreSilent(t *testing.T) {
	w := simulated(t)
	w.Create(fx.PendingPod("starting", "node-1"))
	w.Create(pool.Allocating(5, "starting"))
	w.Create(fx.Volume("pv-1", fx.CSI("vol-1")).BoundTo(w.Create(fx.Claim("data", "pv-1"))))
	w.Create(fx.Pod("writer", "node-1").Using("data"))
	w.Create(fx.Pod("sidekick", "node-1").Using("data"))
	w.Create(fx.Pod("etcd-node-1", "node-1").Annotate("kubernetes.io/config.mirror", "0123456789abcdef0123456789abcdef"))
	w.Create(fx.Installer("linkerd-cni", "node-1"))
	w.Create(fx.PendingPod("recovered", "node-1").Meshed(linkerdProxy, linkerdValidator).RunningFor(time.Minute).
		With("status: {initContainerStatuses: [{name: %s, state: {terminated: {exitCode: 0}}, lastState: {terminated: {exitCode: 95}}}]}", linkerdValidator))
	w.expect()
	// A healthy cluster costs one look, however long the wait would be.
	w.run(0, "scan", "--settle=24h", "--chunk-size=2").says("No problems found.", "6 pods, 2 nodes, 2 kubelets")
	w.run(0, "repair", "--yes")
	w.wroteNothing()
}

func TestFailuresAreNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testcluster.Borrow(t, testcluster.Options{}))
	as := func(kubeconfig string) user {
		u := w.user
		u.kubeconfig = kubeconfig
		return u
	}
	short := func(r result) {
		t.Helper()
		if r.stdout != "" || strings.Count(r.stderr, "\n") != 1 {
			t.Errorf("want one line on stderr:\n%s", r)
		}
	}
	short(as("").run(2, "scan").says("no kubeconfig", "--from"))
	short(as(w.write("broken", "{{")).run(2, "scan").says("cannot be read"))
	short(w.run(2, "scan", "--context", "absent").says(`no context "absent"`))
	short(w.run(2, "scan", "--server", "https://127.0.0.1:1").says("cannot reach", "connection refused"))
	short(as(w.Kubeconfig("stranger")).run(2, "scan").says("rejected the credentials"))
	short(w.run(2, "scan", "--rules", "identity.duplicat").says("did you mean identity.duplicate"))
	short(w.run(2, "scan", "--fail-on", "loud").says("warning, critical, info, never"))
	short(w.run(2, "scan", "pods").says("unexpected argument"))
	short(w.run(2, "scna").says("unknown command"))

	guest := as(w.Kubeconfig(testcluster.Guest))
	guest.run(3, "scan").says("INCOMPLETE", "forbidden to list pods")
	guest.run(0, "scan", "--allow-incomplete")
	guest.run(3, "scan", "--allow-incomplete=volume")

	for _, coverage := range w.run(0, "scan", "--rules", "whereabouts,azure", "-o", "json").report().Coverage {
		if coverage.Status != check.NotApplicable || !strings.Contains(coverage.Reason, "the cluster has no") {
			t.Errorf("without its CRD: %+v", coverage)
		}
	}

	// A vendor's group may lack one of its kinds, and a 404 from a proxy looks just the same.
	w.InstallCRDs()
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/ippools"):
			http.NotFound(out, r)
		case r.URL.Path == "/apis" && !strings.HasPrefix(r.UserAgent(), "kubectl/"):
			fmt.Fprint(out, `{"groups": [{"name": "batch", "versions": [{"version": "v1"}]}]}`) // Nor may a partial list prove anything.
		default:
			next.ServeHTTP(out, r)
		}
	})
	w.run(3, "scan", "--rules", "whereabouts").says("could not list ippools")
	w.shell(0, "kubectl delete crd ippools.whereabouts.cni.cncf.io")
	w.Await("discovery to drop the kind", func() bool { return w.try("scan", "--rules", "whereabouts").code == 0 })

	w.Front.Intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
	short(w.run(2, "scan", "--timeout", "1s").says("--timeout 1s"))
}

func TestFormatsAndFilters(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	w.plantStaleConfig()
	asJSON, err := yaml.YAMLToJSON([]byte(w.run(1, "scan", "-o", "yaml").stdout))
	must(t, err)
	result{t: t, stdout: string(asJSON)}.finds(leakFinding, staleFinding)
	w.run(1, "scan", "-o", "wide").says("Evidence", "What to do", "sandbox-5")
	w.run(1, "scan", "--color=always").says("\x1b[31;1mcritical")
	w.run(1, "scan", "-o", "json", "-n", "default").finds(leakFinding)
	w.run(0, "scan", "-n", "kube-public").says("2 findings outside this namespace")
	w.run(3, "scan", "-n", "defualt").says("INCOMPLETE: namespace defualt does not exist") //nolint:misspell // That is the test.
	w.run(1, "repair", "--dry-run", "--keep", "default/absent").says("--keep default/absent: there is no such pod")
	w.run(1, "scan", "-o", "json", "-n", "default", "-A").finds(leakFinding, staleFinding)
	w.run(0, "scan", "-o", "json", "--skip", "azure", "--fail-on", "critical").finds(leakFinding)
	w.run(0, "scan", "--fail-on", "never")
	w.run(1, "repair", "--dry-run", "--max-repairs", "1").says("1 repair. ", "--max-repairs")
	w.run(1, "repair", "--yes", "--only", check.FindingID("whereabouts.orphan", "kube-system/10.1.0.0-24/5")[:6])
	w.expect(staleFinding)
}

func TestScansTheCapturedStaleRead(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	capture := testdata(t, "stale-read")
	f := u.run(1, "scan", "--from", capture, "--assume-complete", "-o", "json").finds("identity.duplicate default/db-0").Findings[0]
	if f.Confidence != check.Suspected || len(f.Objects) != 2 || f.Objects[0].UID == f.Objects[1].UID {
		t.Errorf("one look at two UIDs: %+v", f)
	}
	u.run(0, "scan", "--from", capture+"/cluster.yaml", "--assume-complete").says("duplicate pods were not checked")
}

// fitsEightyColumns spares commands, which are never wrapped.
func fitsEightyColumns(t *testing.T, r result) {
	t.Helper()
	for line := range strings.Lines(r.stdout) {
		if len([]rune(line)) > 81 && !strings.Contains(line, "kubectl ") && !strings.Contains(line, "crictl ") {
			t.Errorf("%s: too wide: %s", r.line, line)
		}
	}
}

func TestEveryRuleIsExplained(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	list := u.run(0, "explain")
	fitsEightyColumns(t, list)
	seen := map[string]bool{}
	for _, plugin := range all.Plugins() {
		for _, rule := range plugin.Rules {
			if seen[rule.ID] || rule.Plugin() != plugin.Name || rule.Title == "" || rule.Explanation == "" || rule.Silent == "" || rule.Advice == "" ||
				(rule.Repair == "") != (len(rule.Writes) == 0 && !rule.Local) {
				t.Errorf("%s is repeated, misnamed or undocumented", rule.ID)
			}
			for _, superseded := range rule.Supersedes {
				if all.Plugins().Rule(superseded) == nil {
					t.Errorf("%s supersedes the unknown rule %s", rule.ID, superseded)
				}
			}
			seen[rule.ID] = true
			list.says(rule.ID)
			fitsEightyColumns(t, u.run(0, "explain", rule.ID).says(rule.Advice))
		}
	}
	u.run(0, "version").says("kubectl safety")
}
