package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestCompletionThroughKubectl(t *testing.T) {
	w := simulated(t)
	u := w.admin
	u.shell(0, "mkdir bin && kubectl safety completion kubectl > bin/kubectl_complete-safety && chmod +x bin/*")
	for typed, want := range map[string]string{
		"rep":                            "repair",
		"scan --rules azure,identity.du": "azure,identity.duplicate",
		"explain whereabouts.orphan-":    "whereabouts.orphan-reservation",
		"repair --powered-off ''":        "node-1 node-2",
		"preflight --drain node-":        "node-1 node-2",
		"inspect node/":                  "node/node-1 node/node-2",
		"scan -n kube-s":                 "kube-system",
		"scan --kubelets ''":             "auto require off",
	} {
		if got := flat(u.shell(0, "PATH=$HOME/bin:$PATH kubectl __complete safety "+typed+" | cut -f1 | grep -v '^:'").stdout); got != want {
			t.Errorf("%s completes to %q, want %q", typed, got, want)
		}
	}
	u.finish(u.program("bash", "-c", "source <(kubectl-safety completion bash) && complete -p")).exits(0).says("__start_kubectl-safety kubectl-safety")
	u.run(2, "completion", "tcsh").says("bash, fish, kubectl")
}

// loggingInWith returns a user whose kubeconfig has these credentials.
func (w *world) loggingInWith(credentials *clientcmdapi.AuthInfo) user {
	config, err := clientcmd.LoadFromFile(w.kubeconfig)
	must(w.t, err)
	config.AuthInfos["test"] = credentials
	u := newUser(w.t)
	u.kubeconfig = u.path("kubeconfig")
	must(w.t, clientcmd.WriteToFile(*config, u.kubeconfig))
	return u
}

func TestCredentialPlugins(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	const protocol = "client.authentication.k8s.io/v1"
	execs := func(command string, args ...string) user {
		return w.loggingInWith(&clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{APIVersion: protocol, Command: command, Args: args, InteractiveMode: "Never"}})
	}
	execs("false").run(2, "scan").says("log in again")
	execs("absent-login-helper").run(2, "scan").says("absent-login-helper not found")

	// The proxy stands in for an API server that trusts an OIDC issuer.
	idToken := "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, time.Now().Add(time.Hour).Unix())) + ".e30"
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Set("Authorization", strings.Replace(r.Header.Get("Authorization"), idToken, w.Config.BearerToken, 1))
		next.ServeHTTP(out, r)
	})
	oidc := &clientcmdapi.AuthProviderConfig{Name: "oidc", Config: map[string]string{"idp-issuer-url": w.Front.URL, "client-id": "test", "id-token": idToken}}
	w.loggingInWith(&clientcmdapi.AuthInfo{AuthProvider: oidc}).run(1, "scan", "-o", "json").finds(leakFinding)

	w.Front.Take()
	execs("echo", fmt.Sprintf(`{"apiVersion": %q, "kind": "ExecCredential", "status": {"token": %q}}`, protocol, w.Config.BearerToken)).run(0, "repair", "--yes")
	ours := regexp.MustCompile(`^kubectl-safety/\S+ \(\w+/\w+\)$`)
	for _, r := range w.Front.Take() {
		if !ours.MatchString(r.UserAgent) || r.Method == http.MethodPatch && r.Query.Get("fieldManager") != "kubectl-safety" {
			t.Errorf("a request does not say that it is ours: %+v", r)
		}
	}
}
