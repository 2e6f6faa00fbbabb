//go:build nodes

package safety

import (
	"bytes"
	"cmp"
	"context"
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
	"sync/atomic"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
)

// run is one `repair --yes`, and all that it sent to the API server.
type run struct {
	operator operator
	args     []string
	// namespace is its -n, if its operator has a scope.
	namespace string
	approval  approval
	// home has its journal. If it is empty, the run is on a machine that has seen no other.
	home string
	// patience is its --verify-timeout.
	patience time.Duration
	// kill, if set, is where it is to be killed, and killed says that it got that far.
	kill   *killPoint
	killed atomic.Bool
	stop   context.CancelFunc
	// steps counts its writes, without those of Leases and Events.
	steps atomic.Int64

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
	end := fmt.Sprint("exit ", u.code)
	if u.killed.Load() {
		end = "killed"
	}
	return fmt.Sprintf("repair %s [%s] %s", strings.Join(u.args, " "), u.operator, end)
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
	u.args = append(u.args, u.approval.flags()...)
	ctx, stop := context.WithCancel(r.t.Context())
	defer stop()
	u.stop = stop
	token := rand.Text()
	r.runsByToken.Store("Bearer "+token, u)
	u.home = cmp.Or(u.home, filepath.Join(r.Dir, token))
	kubeconfig := filepath.Join(u.home, token+".kubeconfig")
	err := errors.Join(os.MkdirAll(u.home, 0o700), os.WriteFile(kubeconfig, []byte(strings.Replace(r.kubeconfig, r.Config.BearerToken, token, 1)), 0o600))

	// A kubelet's answer lags by up to 3 s, which the second look must outlast.
	common := []string{"repair", "--yes", "--output=json", "--settle=4s", "--verify-timeout=" + cmp.Or(u.patience, time.Minute).String(), "--max-repairs=0"}
	cmd := exec.CommandContext(ctx, os.Getenv(binaryVariable), append(common, u.args...)...)
	var stdout, stderr bytes.Buffer
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"HOME=" + u.home, "KUBECONFIG=" + kubeconfig}, &stdout, &stderr
	if failure := cmd.Run(); !errors.As(failure, new(*exec.ExitError)) && !u.killed.Load() {
		err = errors.Join(err, failure)
	}
	u.code, u.stderr = cmd.ProcessState.ExitCode(), stderr.String()
	if stdout.Len() > 0 && !u.killed.Load() {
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
		fatal := u.reachesKillPoint(request)
		if fatal && !u.kill.applied {
			u.die()
			testcluster.Fail(out, http.StatusServiceUnavailable, "the run is killed")
			return
		}
		reply := &statusRecorder{ResponseWriter: out}
		next.ServeHTTP(reply, request)
		if fatal {
			time.AfterFunc(u.kill.delay, u.die)
		}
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
