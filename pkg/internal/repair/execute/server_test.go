package execute

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// server is an API server in memory, so that a test can run on the fake clock of testing/synctest.
// It knows UIDs, resourceVersions and JSON patches. The end-to-end tests make each kind of write on a real one.
type server struct {
	t      *testing.T
	schema *state.Schema
	// timePerRead makes a check of many objects slow.
	timePerRead time.Duration

	mutex   sync.Mutex
	objects map[string]fx.Object // by path
	version int
	// intercept, if set, handles each write. It calls pass to have the write carried out.
	intercept func(c call, pass func() *http.Response) (*http.Response, error)
}

// call is one request.
type call struct {
	method, path string
	body         []byte
	dryRun       bool
	ctx          context.Context
}

func (c call) isLease() bool { return strings.Contains(c.path, "/leases") }

var errNoReply = errors.New("connection reset by peer")

func (s *server) pathOf(object fx.Object) string {
	return kube.Path(s.schema.Kind(object.Text("apiVersion"), object.Text("kind")), object.Namespace(), object.Name())
}

// put writes as someone else would, and gives the object a new resourceVersion.
func (s *server) put(object fx.Object) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.store(s.pathOf(object), object)
}

func (s *server) store(path string, object fx.Object) {
	s.version++
	s.objects[path] = object.With("metadata: {resourceVersion: '%d'}", s.version)
}

func (s *server) get(like fx.Object) fx.Object {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.objects[s.pathOf(like)]
}

func (s *server) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	c := call{method: r.Method, path: r.URL.Path, dryRun: r.URL.Query().Has("dryRun"), ctx: r.Context()}
	if r.Body != nil {
		c.body, _ = io.ReadAll(r.Body)
	}
	switch {
	case strings.HasSuffix(c.path, "reviews"), strings.HasSuffix(c.path, "/events"):
		return reply(http.StatusCreated, `{"status": {"allowed": true}}`), nil
	case c.method == http.MethodGet, s.intercept == nil:
		return s.serve(c), nil
	}
	return s.intercept(c, func() *http.Response { return s.serve(c) })
}

func (s *server) serve(c call) *http.Response {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	path, eviction := strings.CutSuffix(c.path, "/eviction")
	object, exists := s.objects[path]
	switch {
	case c.method == http.MethodPost && !eviction:
		var lease fx.Object
		s.decode(c.body, &lease)
		namespace := strings.Split(path, "/")[5]
		lease = fx.New("coordination.k8s.io/v1", "Lease", namespace+"/"+lease.Name()).With("spec: %s", fx.JSON(lease["spec"]))
		if s.objects[s.pathOf(lease)] != nil {
			return refusal(http.StatusConflict, "")
		}
		s.store(s.pathOf(lease), lease)
	case !exists:
		return refusal(http.StatusNotFound, fmt.Sprintf(`"name": %q`, path[strings.LastIndex(path, "/")+1:]))
	case eviction, c.method == http.MethodDelete:
		delete(s.objects, path)
	case c.method == http.MethodPatch:
		var patch jsonpatch.Patch
		s.decode(c.body, &patch)
		patched, err := patch.Apply([]byte(fx.JSON(object)))
		if err != nil {
			return refusal(http.StatusUnprocessableEntity, "")
		}
		if !c.dryRun {
			var next fx.Object
			s.decode(patched, &next)
			s.store(path, next)
		}
	}
	return reply(http.StatusOK, fx.JSON(object))
}

func (s *server) decode(data []byte, into any) {
	if err := json.Unmarshal(data, into); err != nil {
		s.t.Error(err)
	}
}

func reply(code int, body string) *http.Response {
	return &http.Response{StatusCode: code, Body: io.NopCloser(strings.NewReader(body))}
}

func refusal(code int, details string) *http.Response {
	return reply(code, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "code": %d, "message": "refused", "details": {%s}}`, code, details))
}

// The server is also the source that rules and guards read.

func (s *server) Cluster() state.Cluster { return state.Cluster{Context: "test", UID: "test"} }

func (s *server) Now() state.Time { return state.At(time.Now()) }

func (s *server) Settle(ctx context.Context, wait time.Duration) (bool, error) {
	return true, kube.Sleep(ctx, wait)
}

func (s *server) Fetch(ctx context.Context, needs []state.Need) ([]state.Answer, error) {
	time.Sleep(time.Duration(len(needs)) * s.timePerRead)
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	s.mutex.Lock()
	all := fx.JSON(slices.Collect(maps.Values(s.objects)))
	s.mutex.Unlock()
	files, err := dump.Load(dump.Options{Paths: []string{"-"}, Stdin: strings.NewReader(all), Schema: s.schema, AssumeComplete: true})
	if err != nil {
		return nil, err
	}
	answers, err := files.Fetch(ctx, needs)
	for i, answer := range answers {
		if answer.Verb == state.RunningPods {
			answers[i].Read = state.Read{Outcome: state.Complete}
		}
	}
	return answers, err
}
