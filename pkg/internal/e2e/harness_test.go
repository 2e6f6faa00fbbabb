package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
)

var update = flag.Bool("update", false, "rewrite generated and recorded files")

// binaryVariable names the built plugin. Set it to test another build, such as a release.
const binaryVariable = "SAFETY_BINARY"

// redactAll makes expect check a redacted snapshot too. Without it, the rule harness still does so for every case.
var redactAll = os.Getenv("SAFETY_REDACT_ALL") != ""

var raceBinary = flag.Bool("race-binary", false, "build the plugin with the race detector")

func TestMain(m *testing.M) {
	flag.Parse()
	debug.SetGCPercent(400) // Every request passes through this process, which has little to keep.
	code := withBinary(m.Run)
	testcluster.StopIdle()
	os.Exit(code)
}

func withBinary(run func() int) int {
	if os.Getenv(binaryVariable) != "" {
		return run()
	}
	dir, err := os.MkdirTemp("", "safety-bin-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary := filepath.Join(dir, "kubectl-safety")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-race="+fmt.Sprint(*raceBinary), "-o", binary, "../../../cmd/kubectl-safety")
	build.Env = append(os.Environ(), "CGO_ENABLED="+map[bool]string{false: "0", true: "1"}[*raceBinary])
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	if err := os.Setenv(binaryVariable, binary); err != nil {
		panic(err)
	}
	return run()
}

// user runs the built binary, with a home folder of their own and no terminal.
type user struct {
	t                testing.TB
	home, kubeconfig string
	stdin            string
}

func newUser(t testing.TB) user {
	u := user{t: t, home: t.TempDir()}
	t.Cleanup(u.checkJournals)
	return u
}

func (u user) path(name string) string { return filepath.Join(u.home, name) }

func (u user) write(name, content string) string {
	u.t.Helper()
	must(u.t, os.MkdirAll(filepath.Dir(u.path(name)), 0o700))
	must(u.t, os.WriteFile(u.path(name), []byte(content), 0o600))
	return u.path(name)
}

func (u user) piping(stdin string) user {
	u.stdin = stdin
	return u
}

func (u user) program(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.t.Context(), name, args...)
	path := strings.Join([]string{filepath.Dir(os.Getenv(binaryVariable)), os.Getenv("KUBEBUILDER_ASSETS"), os.Getenv("PATH")}, string(os.PathListSeparator))
	cmd.Dir, cmd.Env, cmd.Stdin = u.home, []string{"HOME=" + u.home, "KUBECONFIG=" + u.kubeconfig, "PATH=" + path}, strings.NewReader(u.stdin)
	return cmd
}

// command shortens the wait between the two checks, unless the test sets one.
func (u user) command(args ...string) *exec.Cmd {
	if slices.Contains([]string{"scan", "repair", "snapshot", "preflight", "inspect", "watch"}, args[0]) {
		args = slices.Insert(slices.Clone(args), 1, "--settle=300ms")
	}
	return u.program(os.Getenv(binaryVariable), args...)
}

type result struct {
	t              testing.TB
	line           string
	code           int
	stdout, stderr string
}

var routine = regexp.MustCompile(`\s*\{\s*"rule": "[^"]*",\s*"status": "(ran|not-applicable|skipped)",[^}]*\},?`)

func (r result) String() string {
	return fmt.Sprintf("$ %s\n%s%s[exit %d]", r.line, routine.ReplaceAllString(r.stdout, ""), r.stderr, r.code)
}

func (u user) finish(cmd *exec.Cmd) result {
	u.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		u.t.Error(err)
	}
	r := result{u.t, strings.Join(cmd.Args[1:], " "), cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	if strings.Contains(r.stderr, "goroutine ") {
		u.t.Errorf("it crashed:\n%s", r)
	}
	return r
}

func (u user) try(args ...string) result {
	u.t.Helper()
	return u.finish(u.command(args...))
}

func (u user) run(code int, args ...string) result {
	u.t.Helper()
	return u.try(args...).exits(code)
}

// shell runs a command as someone who pastes it would.
func (u user) shell(code int, line string) result {
	u.t.Helper()
	return u.finish(u.program("sh", "-c", line)).exits(code)
}

func (r result) exits(code int) result {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("want exit %d:\n%s", code, r)
	}
	return r
}

// flat lets a phrase match wherever the line was wrapped.
func flat(s string) string { return strings.Join(strings.Fields(s), " ") }

// has also finds a phrase at the start of a sentence, because one clause may be shown in both places.
func (r result) has(phrase string) bool {
	output := flat(r.stdout + " " + r.stderr)
	return strings.Contains(output, phrase) || strings.Contains(output, strings.ToUpper(phrase[:1])+phrase[1:])
}

func (r result) says(phrases ...string) result {
	r.t.Helper()
	for _, phrase := range phrases {
		if !r.has(phrase) {
			r.t.Errorf("it does not say %q:\n%s", phrase, r)
		}
	}
	return r
}

func (r result) neverSays(phrases ...string) result {
	r.t.Helper()
	for _, phrase := range phrases {
		if r.has(phrase) {
			r.t.Errorf("it says %q:\n%s", phrase, r)
		}
	}
	return r
}

// commands returns the lines of the output that are to be pasted.
func (r result) commands(prefix string) []string {
	var found []string
	for line := range strings.Lines(r.stdout) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, prefix) {
			found = append(found, line)
		}
	}
	return found
}

// decode also checks the output against its schema.
func decode[T any](r result) *T {
	r.t.Helper()
	document := new(T)
	if err := json.Unmarshal([]byte(r.stdout), document); err != nil {
		r.t.Fatalf("%v:\n%s", err, r)
	}
	conforms(r.t, r.stdout)
	return document
}

func (r result) report() *api.Report { return decode[api.Report](r) }

func (r result) plan() *api.Plan { return decode[api.Plan](r) }

// found lists findings as "rule subject".
func found(report *api.Report) []string {
	var all []string
	for _, f := range report.Findings {
		all = append(all, f.Rule+" "+f.Subject)
	}
	slices.Sort(all)
	return all
}

func (r result) finds(want ...string) *api.Report {
	r.t.Helper()
	report := r.report()
	if got := found(report); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		r.t.Fatalf("found %q, want %q:\n%s", got, want, r)
	}
	return report
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

// world is a real cluster and its user.
type world struct {
	*testcluster.Cluster
	user
	admin user
	// kubelets are the simulated ones of node-1 and node-2.
	kubelets [2]*testcluster.Kubelet
}

func newWorld(t testing.TB, cluster *testcluster.Cluster) *world {
	w := &world{Cluster: cluster, user: newUser(t)}
	w.kubeconfig = w.Kubeconfig(testcluster.Admin)
	w.admin = w.user
	return w
}

// expect scans, and returns the report if it is complete and has exactly these
// findings. It also shows that a snapshot gives what the live cluster gives.
func (w *world) expect(want ...string) *api.Report {
	w.t.Helper()
	live := w.try("scan", "-o", "json")
	report := live.finds(want...)
	code := 0
	if report.Fails(check.Warning) {
		code = 1
	}
	live.exits(code)
	if !report.Complete {
		w.t.Fatalf("the scan is incomplete:\n%s", live)
	}
	w.run(0, "snapshot", "snapshot.json.gz")
	linesConform(w.t, "snapshot", gunzipped(w.t, w.path("snapshot.json.gz")))
	replayed := w.run(code, "scan", "-o", "json", "--from", "snapshot.json.gz").finds(want...)
	for i, f := range report.Findings {
		again := replayed.Findings[i]
		if f.ID != again.ID || f.Severity != again.Severity || f.Confidence != again.Confidence || f.Repairable != again.Repairable ||
			!slices.Equal(f.Objects, again.Objects) || !slices.Equal(f.Nodes, again.Nodes) {
			w.t.Errorf("the snapshot differs:\nlive     %+v\nsnapshot %+v", f, again)
		}
	}
	if redactAll {
		w.expectRedacted(report, code)
	}
	return report
}

// awaitFindings waits until the cluster has settled into these findings.
func (w *world) awaitFindings(want ...string) *api.Report {
	w.t.Helper()
	var last result
	settled := false
	defer func() {
		if !settled {
			w.t.Log(last)
		}
	}()
	w.Await(fmt.Sprintf("findings %q", want), func() bool {
		last = w.try("scan", "-o", "json")
		return last.code != 2 && last.report().Complete && slices.Equal(found(last.report()), slices.Sorted(slices.Values(want)))
	})
	settled = true
	return w.expect(want...)
}

func (w *world) wroteNothing() {
	w.t.Helper()
	if writes := w.Front.Writes(); len(writes) > 0 {
		w.t.Errorf("the server received writes: %+v", writes)
	}
}

// writes lists the writes since the last call as "METHOD resource/name", apart from those to Leases.
func (w *world) writes() []string {
	var all []string
	for _, request := range w.Front.Writes() {
		if !strings.Contains(request.Path, "/leases") {
			all = append(all, describe(request.Method, request.Path))
		}
	}
	return all
}

func describe(method, path string) string {
	parts := strings.Split(strings.TrimSuffix(path, "/eviction"), "/")
	if strings.HasSuffix(path, "/eviction") {
		method = "EVICT"
	}
	return method + " " + strings.Join(parts[len(parts)-2:], "/")
}

func (w *world) wrote(want ...string) {
	w.t.Helper()
	if got := w.writes(); !slices.Equal(got, want) {
		w.t.Errorf("writes:\n got %q\nwant %q", got, want)
	}
}

func testdata(t testing.TB, name string) string { return inRepository(t, "testdata/"+name) }

func inRepository(t testing.TB, name string) string {
	path, err := filepath.Abs(filepath.Join("..", "..", "..", name))
	must(t, err)
	return path
}
