package testcluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var (
	kubeletPath = regexp.MustCompile(`^/api/v1/nodes/([^/]+)/proxy/(pods|runningpods/|metrics|metrics/cadvisor)$`)
	podPagePath = regexp.MustCompile(`^/api/v1/namespaces/([^/]+)/pods/([^/:]+)(?::\d+/proxy(/.*)|/log)$`)
)

// standIns answers for simulated nodes and their pods. On loopback no such
// request reaches the API server, which would dial the address in a fixture.
func (c *Cluster) standIns(upstream http.Handler) http.Handler {
	if c.options.address != "127.0.0.1" {
		return upstream
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if m := kubeletPath.FindStringSubmatch(r.URL.Path); m != nil {
			if allowed(w, r, upstream, "nodes", "proxy", "") {
				c.serveKubelet(w, r, m[1], m[2])
			}
		} else if m := podPagePath.FindStringSubmatch(r.URL.Path); m != nil {
			subresource := "proxy"
			if m[3] == "" {
				subresource = "log"
			}
			if allowed(w, r, upstream, "pods", subresource, m[1]) {
				c.servePage(w, m[1]+"/"+m[2], cmp.Or(m[3], "/log"))
			}
		} else {
			upstream.ServeHTTP(w, r)
		}
	})
}

// allowed has the real authorizer judge a request that it will not see.
func allowed(w http.ResponseWriter, r *http.Request, upstream http.Handler, resource, subresource, namespace string) bool {
	review := httptest.NewRequestWithContext(r.Context(), http.MethodPost, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", strings.NewReader(
		fmt.Sprintf(`{"spec": {"resourceAttributes": {"verb": "get", "resource": %q, "subresource": %q, "namespace": %q}}}`, resource, subresource, namespace)))
	review.Header = http.Header{"Authorization": r.Header["Authorization"], "Content-Type": {"application/json"}}
	reply := httptest.NewRecorder()
	upstream.ServeHTTP(reply, review)
	var result struct{ Status struct{ Allowed bool } }
	if _ = json.Unmarshal(reply.Body.Bytes(), &result); !result.Status.Allowed {
		Fail(w, http.StatusForbidden, fmt.Sprintf("cannot get resource %s/%s", resource, subresource))
	}
	return result.Status.Allowed
}

// Fail replies as the API server does to a request that fails.
func Fail(w http.ResponseWriter, code int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	fmt.Fprintf(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": %d, "message": %q}`, code, message)
}

func (c *Cluster) kubelet(node string) *Kubelet {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.kubelets[node]
}

func (c *Cluster) serveKubelet(w http.ResponseWriter, r *http.Request, node, page string) {
	running := page == "runningpods/"
	k, condition := c.kubelet(node), PoweredOff
	if k != nil {
		condition = k.current().condition
	}
	switch {
	case condition == Stopped:
		Fail(w, http.StatusServiceUnavailable, "error trying to reach service: connect: connection refused")
	case condition == PoweredOff:
		Fail(w, http.StatusServiceUnavailable, "error trying to reach service: connect: no route to host")
	case condition == Untrusted:
		Fail(w, http.StatusServiceUnavailable, "error trying to reach service: tls: failed to verify certificate: x509: certificate has expired")
	case condition == Hanging:
		<-r.Context().Done()
	case strings.HasPrefix(page, "metrics"):
		fmt.Fprintln(w, "kubelet_running_pods", len(k.answer(true)))
	case condition == NoDebugging && running:
		http.Error(w, "Debug endpoints are disabled.", http.StatusMethodNotAllowed)
	default:
		fmt.Fprintf(w, `{"kind": "PodList", "apiVersion": "v1", "items": %s}`, fixture.JSON(k.answer(running)))
	}
}

func (c *Cluster) servePage(w http.ResponseWriter, key, path string) {
	pod := c.Find("v1", "Pod", key)
	if k := c.kubelet(pod.Text("spec", "nodeName")); k != nil && k.current().page != nil {
		_, _ = io.WriteString(w, k.current().page(pod.Name(), path))
		return
	}
	Fail(w, http.StatusServiceUnavailable, "error trying to reach service: connect: connection refused")
}
