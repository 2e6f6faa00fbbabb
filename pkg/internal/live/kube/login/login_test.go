//go:build unix

package login

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const answer = `echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "made-up"}}'`

// running returns a config whose plugin is a script, and the folder that the script knows as $DIR.
func running(t *testing.T, script string) (*rest.Config, string) {
	dir := t.TempDir()
	config := &rest.Config{Host: "https://cluster.test", ExecProvider: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "sh", Args: []string{"-c", script},
		Env: []clientcmdapi.ExecEnvVar{{Name: "DIR", Value: dir}}, InteractiveMode: clientcmdapi.IfAvailableExecInteractiveMode,
	}}
	return config, dir
}

// loginOf behaves alike whether or not the tests run in a terminal.
func loginOf(t *testing.T, config *rest.Config) *Login {
	l, err := For(config)
	if err != nil {
		t.Fatal(err)
	}
	l.plugin.attended = false
	t.Cleanup(l.stop)
	return l
}

func fifo(t *testing.T, dir string) string {
	path := filepath.Join(dir, "fifo")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRequestsGiveUpWhileOneLoginGoesOn(t *testing.T) {
	config, dir := running(t, `echo run >>$DIR/runs; read code <$DIR/fifo; `+answer)
	person := fifo(t, dir)
	l := loginOf(t, config)
	var requests sync.WaitGroup
	for range 20 {
		requests.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			if _, err := l.Credential(ctx); !errors.Is(err, context.DeadlineExceeded) {
				t.Error(err)
			}
		})
	}
	requests.Wait()
	requests.Go(func() { _ = os.WriteFile(person, []byte("1234\n"), 0o600) })
	// Another client of the same kubeconfig gets the same login.
	other, _ := For(rest.CopyConfig(config))
	if credential, err := other.Credential(t.Context()); err != nil || credential.Token != "made-up" {
		t.Fatal(credential, err)
	}
	if runs, _ := os.ReadFile(filepath.Join(dir, "runs")); string(runs) != "run\n" {
		t.Errorf("the plugin's runs: %q", runs)
	}
}

func TestAStoppedPluginLeavesNoChildAndIsRunAgain(t *testing.T) {
	config, dir := running(t, `if mkdir $DIR/hung 2>/dev/null; then sleep 1000 >$DIR/fifo & wait; fi; `+answer)
	path := fifo(t, dir)
	l := loginOf(t, config)
	_, hung := l.keptOrRunning()
	child, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer child.Close()
	l.stop()
	_, _ = io.ReadAll(child) // It ends when the child does.
	if !Failed(hung.err) {
		t.Error(hung.err)
	}
	if _, err := l.Credential(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestAPluginThatHangsEndsAtItsLimit(t *testing.T) {
	config, _ := running(t, `sleep 1000`)
	if _, err := loginOf(t, config).plugin.run(t.Context(), 50*time.Millisecond); err == nil || !strings.Contains(err.Error(), "no answer within 50ms") {
		t.Error(err)
	}
}

func TestAFailureSaysWhyAndQuotesNoCredential(t *testing.T) {
	for script, want := range map[string]string{
		`echo 'the SSO session has expired, token=Pl4nted' >&2; exit 7`: "exit status 7 (it printed: the SSO session has expired",
		`echo Pl4nted`: "did not print an ExecCredential",
		strings.Replace(answer, `"token": "made-up"`, "", 1): "neither a token nor",
		strings.Replace(answer, "/v1", "/v1beta1", 1):        "did not print an ExecCredential",
	} {
		config, _ := running(t, script)
		if _, err := loginOf(t, config).Credential(t.Context()); !Failed(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "Pl4nted") {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func TestThePluginIsToldOfTheCluster(t *testing.T) {
	config, dir := running(t, `echo "$KUBERNETES_EXEC_INFO" >$DIR/info; `+answer)
	config.ExecProvider.ProvideClusterInfo = true
	if _, err := loginOf(t, config).Credential(t.Context()); err != nil {
		t.Fatal(err)
	}
	info, _ := os.ReadFile(filepath.Join(dir, "info"))
	for _, want := range []string{`"kind":"ExecCredential"`, `"server":"https://cluster.test"`, `"interactive":false`} {
		if !strings.Contains(string(info), want) {
			t.Errorf("%s lacks %s", info, want)
		}
	}
}
