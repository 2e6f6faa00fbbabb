package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/creack/pty"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
)

// loginScript gives a token that has to be renewed at once. While the file "hang" exists, it adds its process id to "hung" and waits.
const loginScript = `
if [ -e "$HOME/hang" ]; then echo $$ >>"$HOME/hung"; fi
while [ -e "$HOME/hang" ]; do sleep 0.1; done
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s", "expirationTimestamp": "2020-01-01T00:00:00Z"}}'`

func scriptedLogin(script string) *clientcmdapi.AuthInfo {
	return &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "sh", Args: []string{"-c", script}, InteractiveMode: "Never",
	}}
}

func (w *world) withLoginScript() user {
	return w.loggingInWith(scriptedLogin(fmt.Sprintf(loginScript, w.Config.BearerToken)))
}

// hungLogins counts the logins that have hung, and whose processes still exist.
func (u user) hungLogins() (count int) {
	ids, _ := os.ReadFile(u.path("hung"))
	for id := range strings.FieldsSeq(string(ids)) {
		pid, err := strconv.Atoi(id)
		must(u.t, err)
		if process, err := os.FindProcess(pid); err == nil && process.Signal(syscall.Signal(0)) == nil {
			count++
		}
	}
	return count
}

// signalOnceHung runs a command until its login hangs, and checks that the login ends with it.
func (w *world) signalOnceHung(u user, signal os.Signal, args ...string) result {
	var stdout, stderr bytes.Buffer
	cmd := u.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	must(w.t, cmd.Start())
	w.Await("the login to hang", func() bool { return u.hungLogins() > 0 })
	must(w.t, cmd.Process.Signal(signal))
	_ = cmd.Wait()
	if u.hungLogins() > 0 {
		w.t.Errorf("the login outlives %q", args)
	}
	return result{w.t, strings.Join(args, " "), cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func TestEveryCommandEndsWhileItsLoginHangs(t *testing.T) {
	w := simulated(t)
	for i, line := range []string{"scan", "preflight", "repair --yes", "probe node-1 --yes", "inspect node/node-1", "snapshot out.json.gz", "watch"} {
		u := w.withLoginScript()
		u.write("hang", "")
		signal := []os.Signal{os.Interrupt, syscall.SIGTERM}[i%2]
		w.signalOnceHung(u, signal, strings.Fields(line)...).exits(2).says("credential plugin sh is still running: interrupted")
	}
	u := w.withLoginScript()
	u.write("hang", "")
	u.run(2, "scan", "--timeout=500ms").says("did not finish within --timeout")
	u.run(3, "scan", "--all-contexts", "--timeout=500ms").says("did not finish within --timeout")
}

func TestARepairWhoseLoginHangsStillEndsItsJournal(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	u := w.withLoginScript()
	// The Lease cannot be read, so the repair keeps trying until its token has to be renewed.
	var hang sync.Once
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.Contains(r.URL.Path, "/leases/whereabouts") {
			next.ServeHTTP(out, r)
			return
		}
		hang.Do(func() { u.write("hang", "") })
		testcluster.Fail(out, http.StatusServiceUnavailable, "not now")
	})
	w.signalOnceHung(u, syscall.SIGTERM, "repair", "--yes", "--journal=journal.jsonl").says("interrupted")
	if journal := read(t, u.path("journal.jsonl")); !strings.Contains(journal, `"event":"end"`) || !w.allocated("5") {
		t.Error(journal)
	}
}

func TestAPersonLogsInAtTheTerminal(t *testing.T) {
	w := simulated(t)
	login := scriptedLogin(`[ -t 2 ] && printf 'Code?' >&2 && read code && printf '` +
		`{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}' "$code"`)
	login.Exec.InteractiveMode = clientcmdapi.AlwaysExecInteractiveMode
	u := w.loggingInWith(login)
	u.run(2, "scan").says("standard input is not a terminal")

	cmd := u.command("scan", "--rules=volume.duplicate-pv")
	cmd.Stdin = nil
	terminal, err := pty.Start(cmd)
	must(t, err)
	defer terminal.Close()
	screen := bufio.NewReader(terminal)
	_, err = screen.ReadString('?')
	must(t, err)
	fmt.Fprintln(terminal, w.Config.BearerToken)
	shown, _ := io.ReadAll(screen)
	if err := cmd.Wait(); err != nil {
		t.Errorf("%v:\n%s", err, shown)
	}
}

func TestAFleetNamesEachLoginsError(t *testing.T) {
	w := simulated(t)
	f := w.fleet()
	says := map[string]string{"expired": "the SSO session has expired", "denied": "AccessDenied for role admin", "absent": "absent-login-helper not found"}
	for name, words := range says {
		*f.add(name, w.Cluster, w.Front.URL) = *scriptedLogin("echo '" + words + "' >&2; exit 1")
	}
	f.config.AuthInfos["absent"].Exec.Command = "absent-login-helper"
	r := f.user().run(3, "scan", "--all-contexts", "-o", "json")
	for _, failure := range decode[fleetReport](r).Failures {
		if strings.Contains(failure.Error, says[failure.Context]) {
			delete(says, failure.Context)
		}
	}
	if len(says) > 0 {
		t.Errorf("it does not give %q:\n%s", says, r)
	}
}

func TestWatchOutlastsALoginThatHangs(t *testing.T) {
	w := watched(t)
	w.user = w.withLoginScript()
	w.plantDoubleMount()
	v := w.watch()
	v.survives("the credential plugin sh is still running", func(meanwhile func()) {
		w.write("hang", "")
		meanwhile()
		if hung := w.hungLogins(); hung > 1 {
			t.Errorf("%d logins have piled up", hung)
		}
		must(t, os.Remove(w.path("hang")))
	})
}

func TestWatchIsNotHealthyWhileItsScansFail(t *testing.T) {
	w := watched(t)
	v := w.watch("--rules=volume.double-mount")
	var failing atomic.Bool
	failing.Store(true)
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		if failing.Load() && r.URL.Path == "/api/v1/persistentvolumes" && !r.URL.Query().Has("watch") {
			testcluster.Fail(out, http.StatusBadRequest, "lists are refused")
		} else {
			next.ServeHTTP(out, r)
		}
	})
	w.plantDoubleMount()
	v.awaitLog("lists are refused")
	v.awaitHealth(http.StatusServiceUnavailable)
	failing.Store(false)
	v.awaitOpen(mountFinding)
	v.awaitHealth(http.StatusOK)
}

// fullPipe returns the end of a pipe on which every write blocks.
func fullPipe(t *testing.T) *os.File {
	reader, writer, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { reader.Close() })
	go func() { _, _ = writer.Write(make([]byte, 8<<20)) }()
	// The write above fills the pipe in one go, and this read makes too little room for another.
	_, err = io.ReadFull(reader, make([]byte, 1))
	must(t, err)
	return writer
}

func TestWatchSaysThatStdoutIsBlocked(t *testing.T) {
	w := watched(t)
	v := &watcher{w: w, cmd: w.command("watch", "--rules=volume.double-mount", "--listen=127.0.0.1:0")}
	v.cmd.Stdout = fullPipe(t)
	stderr, err := v.cmd.StderrPipe()
	must(t, err)
	must(t, v.cmd.Start())
	v.reading.Go(func() { v.eachLine(stderr, func(line string) { v.log += line + "\n" }) })
	v.awaitLog("serving")
	v.url = servedAt.FindStringSubmatch(v.logged())[1]
	v.awaitHealth(http.StatusOK)

	w.plantDoubleMount()
	v.awaitLog("lost coverage: stdout is blocked")
	if code, _ := v.get("/healthz"); code != http.StatusServiceUnavailable || v.metric("kubectl_safety_scan_complete") != 0 {
		t.Errorf("/healthz gives %d, or the metrics claim a complete scan", code)
	}
	v.stop()
	must(t, v.cmd.Wait())
}

func TestTimeoutEndsACommandWhoseOutputIsBlocked(t *testing.T) {
	t.Parallel()
	var stderr strings.Builder
	cmd := newUser(t).command("version", "--timeout=1ms")
	cmd.Stdout, cmd.Stderr = fullPipe(t), &stderr
	if _ = cmd.Run(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(stderr.String(), "--timeout 1ms") {
		t.Error(cmd.ProcessState, stderr.String())
	}
}
