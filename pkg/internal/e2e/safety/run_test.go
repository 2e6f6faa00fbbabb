//go:build nodes

package safety

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
)

// run is one `repair --yes`, and all that it sent to the API server.
type run struct {
	operator operator
	args     []string
	// namespace is its -n, if its operator has a scope.
	namespace string
	// confirming means that it names repairs with --only.
	confirming bool

	code   int
	stderr string
	plan   plan

	mutex  sync.Mutex
	writes []write
}

// write is a request that would change something, and the server's reply to it.
type write struct {
	method, path string
	status       int
}

func (w write) String() string { return fmt.Sprintf("%s %s (%d)", w.method, w.path, w.status) }

func (w write) accepted() bool { return w.status < http.StatusMultipleChoices }

func (u *run) String() string {
	return fmt.Sprintf("repair %s [%s] exit %d", strings.Join(u.args, " "), u.operator, u.code)
}

func (u *run) sent() []write {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	return slices.Clone(u.writes)
}

// execute may be called from any goroutine.
func (r *round) execute(u *run) {
	if u.operator.scope != everywhere {
		u.args = append(u.args, "--namespace="+u.namespace)
	}
	if u.operator.sight == kubeletsOff {
		u.args = append(u.args, "--kubelets=off")
	}
	token := rand.Text()
	r.runsByToken.Store("Bearer "+token, u)
	home := filepath.Join(r.Dir, token)
	kubeconfig := filepath.Join(home, "kubeconfig")
	err := errors.Join(os.Mkdir(home, 0o700), os.WriteFile(kubeconfig, []byte(strings.Replace(r.kubeconfig, r.Config.BearerToken, token, 1)), 0o600))

	// A kubelet's answer lags by up to 3 s, which the second look must outlast.
	common := []string{"repair", "--yes", "--output=json", "--settle=4s", "--verify-timeout=30s", "--max-repairs=0"}
	cmd := exec.CommandContext(r.t.Context(), os.Getenv(binaryVariable), append(common, u.args...)...)
	var stdout, stderr bytes.Buffer
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"HOME=" + home, "KUBECONFIG=" + kubeconfig}, &stdout, &stderr
	if failure := cmd.Run(); !errors.As(failure, new(*exec.ExitError)) {
		err = errors.Join(err, failure)
	}
	u.code, u.stderr = cmd.ProcessState.ExitCode(), stderr.String()
	if stdout.Len() > 0 {
		err = errors.Join(err, json.Unmarshal(stdout.Bytes(), &u.plan))
	}
	if err != nil {
		r.t.Errorf("%s: %v", u, err)
	}
}

// identifyRuns has each run's requests made with its operator's rights, and notes its writes.
func (r *round) identifyRuns() {
	kubeconfig, err := os.ReadFile(r.Kubeconfig(testcluster.Admin))
	must(r.t, err)
	r.kubeconfig = string(kubeconfig)
	r.Front.Intercept(func(out http.ResponseWriter, request *http.Request, next http.Handler) {
		known, _ := r.runsByToken.Load(request.Header.Get("Authorization"))
		u, ok := known.(*run)
		if !ok {
			testcluster.Fail(out, http.StatusUnauthorized, "no run has this token")
			return
		}
		request.Header.Set("Authorization", "Bearer "+r.Config.BearerToken)
		request.Header.Set("Impersonate-User", "operator")
		request.Header.Set("Impersonate-Group", u.operator.group())
		if !changes(request) {
			next.ServeHTTP(out, request)
			return
		}
		reply := &statusRecorder{ResponseWriter: out}
		next.ServeHTTP(reply, request)
		u.mutex.Lock()
		defer u.mutex.Unlock()
		u.writes = append(u.writes, write{method: request.Method, path: request.URL.Path, status: reply.status})
	})
}

// changes is false for a read, a review and a dry run.
func changes(request *http.Request) bool {
	if request.Method == http.MethodGet || strings.HasSuffix(request.URL.Path, "reviews") {
		return false
	}
	body, _ := io.ReadAll(request.Body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	return !request.URL.Query().Has("dryRun") && !bytes.Contains(body, []byte(`"dryRun":["All"]`))
}

type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (s *statusRecorder) WriteHeader(status int) {
	s.status = status
	s.ResponseWriter.WriteHeader(status)
}
