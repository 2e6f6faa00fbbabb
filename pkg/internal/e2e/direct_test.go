package e2e

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

const direct = "--kubelet-access=direct"

// listener stands in for a kubelet's port on loopback, and notes the credentials that reach it.
type listener struct {
	*httptest.Server
	mutex       sync.Mutex
	credentials []string
	reply       http.HandlerFunc
}

// listen serves an empty list of pods, with a certificate for some names and IPs.
func listen(t testing.TB, ca *testcluster.CA, owner string, hosts ...string) *listener {
	certificate, err := tls.X509KeyPair(ca.Issue(pkix.Name{CommonName: owner}, hosts...))
	must(t, err)
	l := &listener{reply: func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, `{"kind": "PodList", "items": []}`) }}
	l.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		l.note(r.Header.Get("Authorization"))
		l.mutex.Lock()
		reply := l.reply
		l.mutex.Unlock()
		reply(out, r)
	}))
	l.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequestClientCert, VerifyConnection: func(c tls.ConnectionState) error {
		for _, shown := range c.PeerCertificates {
			l.note(shown.Subject.CommonName)
		}
		return nil
	}}
	l.Config.ErrorLog = log.New(io.Discard, "", 0)
	l.StartTLS()
	t.Cleanup(l.Close)
	return l
}

func (l *listener) note(credential string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.credentials = append(l.credentials, credential)
}

// take returns the credentials that have arrived since the last call.
func (l *listener) take() []string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	got := l.credentials
	l.credentials = nil
	return got
}

func (l *listener) answer(reply http.HandlerFunc) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.reply = reply
}

// publish makes a Node name the listener as its kubelet.
func (w *world) publish(node fx.Object, l *listener) {
	host, port, _ := net.SplitHostPort(l.Listener.Addr().String())
	status := node.With("status: {addresses: [{type: InternalIP, address: %q}], daemonEndpoints: {kubeletEndpoint: {Port: %s}}}", host, port)
	must(w.t, w.SetStatus(node, status))
}

// withOneNode has node-1, whose kubelet is whatever the test publishes.
func withOneNode(t *testing.T) (*world, fx.Object) {
	t.Parallel()
	w := newWorld(t, testcluster.Borrow(t, testcluster.Options{}))
	return w, w.Create(fx.Node("node-1"))
}

func (r result) lacks(cause state.Cause) {
	r.t.Helper()
	for _, coverage := range r.report().Coverage {
		if slices.ContainsFunc(coverage.Causes, func(gap state.Gap) bool { return gap.Cause == cause }) {
			return
		}
	}
	r.t.Errorf("no gap has the cause %s:\n%s", cause, r)
}

func TestNoCredentialReachesAKubeletThatDoesNotVerify(t *testing.T) {
	w, node := withOneNode(t)
	other := testcluster.NewCA(t)
	otherCA := "--kubelet-ca=" + w.write("other.pem", "\ufeff"+strings.ReplaceAll(string(other.PEM), "\n", "\r\n"))
	certificate, key := w.CA.Issue(pkix.Name{CommonName: "someone"})
	withCertificate := []string{"--client-certificate=" + w.write("user.crt", string(certificate)), "--client-key=" + w.write("user.key", string(key))}

	for name, c := range map[string]struct {
		kubelet *listener
		flags   []string
		// refusal is empty if the kubelet is to be asked.
		refusal string
	}{
		"the cluster's CA, for the IP":     {kubelet: listen(t, w.CA, "system:node:node-1", "127.0.0.1")},
		"the cluster's CA, for the name":   {kubelet: listen(t, w.CA, "node-1", "node-1")},
		"a CA that is named":               {kubelet: listen(t, other, "node-1@1", "node-1"), flags: []string{otherCA}},
		"the flag":                         {kubelet: listen(t, other, "node-1@1", "elsewhere"), flags: []string{"--kubelet-insecure-tls"}},
		"self-signed":                      {kubelet: listen(t, other, "node-1@1", "node-1", "127.0.0.1"), refusal: "serverTLSBootstrap"},
		"the kubeconfig verifies nothing":  {kubelet: listen(t, other, "node-1@1", "127.0.0.1"), flags: []string{"--insecure-skip-tls-verify"}, refusal: "self-signed"},
		"not the CA that is named":         {kubelet: listen(t, w.CA, "node-1", "127.0.0.1"), flags: []string{otherCA}, refusal: "not trusted"},
		"for another host":                 {kubelet: listen(t, w.CA, "web", "web.example", "127.0.0.2"), refusal: "neither the Node's name nor its IP"},
		"another node, which got the IP":   {kubelet: listen(t, w.CA, "system:node:node-2", "127.0.0.1"), refusal: "another node answers"},
		"the name of the API server alone": {kubelet: listen(t, w.CA, "api", "localhost"), flags: []string{"--tls-server-name=127.0.0.1"}, refusal: "neither"},
	} {
		w.publish(node, c.kubelet)
		scan := w.try(slices.Concat([]string{"scan", direct}, withCertificate, c.flags)...)
		got := c.kubelet.take()
		if c.refusal != "" {
			scan.exits(3).says("node-1", c.refusal).neverSays("No problems")
			if len(got) > 0 {
				t.Errorf("%s: the kubelet got %q", name, got)
			}
			continue
		}
		scan.exits(0)
		if len(got) != 2 || got[0] != "someone" || !strings.HasPrefix(got[1], "Bearer ") {
			t.Errorf("%s: the kubelet got %q", name, got)
		}
	}
	for _, request := range w.Front.Take() {
		if strings.Contains(request.Path, "proxy") {
			t.Errorf("the API server's proxy was asked for %s", request.Path)
		}
	}
}

func TestOnlyTheNodesOwnPortIsDialed(t *testing.T) {
	w, node := withOneNode(t)
	w.run(3, "scan", direct).says("does not list the kubelet's port")

	kubelet, elsewhere := listen(t, w.CA, "node-1", "127.0.0.1"), listen(t, w.CA, "node-1", "127.0.0.1")
	w.publish(node, kubelet)
	kubelet.answer(func(out http.ResponseWriter, r *http.Request) {
		http.Redirect(out, r, elsewhere.URL+r.URL.Path, http.StatusTemporaryRedirect)
	})
	w.run(3, "scan", direct).says("redirect")
	if got := elsewhere.take(); len(got) > 0 {
		t.Errorf("the redirect was followed, with %q", got)
	}

	// Outside a pod, a forbidden proxy leads to no kubelet, whatever the role.
	kubelet.take()
	w.grant(append(w.printedRoles(), w.printedRoles(direct)...)...).run(3, "scan").says("nodes/proxy", direct)
	w.run(2, "scan", direct, "--as=someone").says("impersonation")
	w.run(0, "scan", direct, "--kubelets=off")
	if got := kubelet.take(); len(got) > 0 {
		t.Errorf("the kubelet was dialed, with %q", got)
	}
}

func TestAKubeletsRefusalSaysWhatToDo(t *testing.T) {
	w, node := withOneNode(t)
	kubelet := listen(t, w.CA, "node-1", "node-1")
	w.publish(node, kubelet)
	refuse := func(code int, body string) {
		kubelet.answer(func(out http.ResponseWriter, _ *http.Request) { http.Error(out, body, code) })
	}

	refuse(http.StatusForbidden, "Forbidden (user=guest, verb=get, resource=nodes, subresource(s)=[pods proxy])")
	w.run(3, "scan", direct).says("not checked on node-1", "get nodes/pods", "kubectl safety rbac --kubelet-access=direct").neverSays("nodes/proxy")
	w.run(3, "scan", direct, "-o", "json").lacks(state.CauseKubeletForbids)
	w.run(3, "snapshot", direct, "refused.json")
	w.run(3, "scan", "--from=refused.json").says("get nodes/pods")

	for _, subresources := range []string{"subresource=proxy", "subresource(s)=[proxy]"} {
		refuse(http.StatusForbidden, "Forbidden (user=system:serviceaccount:pods:pods, verb=get, resource=nodes, "+subresources+")")
		w.run(3, "scan", direct).says("before Kubernetes 1.33", "KubeletFineGrainedAuthz")
	}

	// A kubelet cannot speak for the API server: it ends no run, and deletes no Node.
	refuse(http.StatusUnauthorized, `{"kind": "Status", "code": 401}`)
	w.run(3, "scan", direct).says("rejects your credentials")
	refuse(http.StatusNotFound, `{"kind": "Status", "code": 404, "details": {"name": "node-1"}}`)
	w.run(3, "scan", direct).says("kubelet of node-1")
}

func TestAnUntrustedKubeletKeepsOpenOnlyWhatItCouldHide(t *testing.T) {
	w, node := withOneNode(t)
	kubelet, selfSigned := listen(t, w.CA, "node-1", "node-1"), listen(t, testcluster.NewCA(t), "any", "127.0.0.1")
	w.publish(node, kubelet)
	addUntrusted := func(name string) { w.publish(w.Create(fx.Node(name)), selfSigned) }
	addUntrusted("node-2")
	ghost := fx.Pod("lost", "node-1").Reborn("01d00000-0000-4000-8000-000000000001")
	run := func(pods ...fx.Object) {
		kubelet.answer(func(out http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(out, `{"kind": "PodList", "items": %s}`, fx.JSON(pods))
		})
	}
	run(ghost)
	w.run(1, "scan", direct, "--report=json=before.json").says("identity.ghost")

	run()
	addUntrusted("node-3")
	again := []string{"scan", direct, "--baseline=before.json"}
	w.run(3, again...).says("not checked on node-2", "(1 other node had the same problem;")
	if report := w.run(3, append(again, "-o", "json")...).report(); len(report.Resolved) != 1 {
		t.Errorf("resolved: %+v", report.Resolved)
	}

	w.publish(node, selfSigned)
	if report := w.try(append(again, "-o", "json")...).report(); len(report.Resolved) != 0 {
		t.Errorf("resolved: %+v", report.Resolved)
	}
}

func TestAMachineThatShowsACertificateIsNotOff(t *testing.T) {
	w, node := withOneNode(t)
	node = node.Readiness("Unknown", time.Hour)
	w.Create(fx.Lease("node-1", time.Hour))
	w.Create(fx.Pod("db-0", "node-1").OwnedBy(w.Create(fx.Workload("StatefulSet", "db", 1, fx.Pod("db", "")))))
	w.publish(node, listen(t, testcluster.NewCA(t), "node-1@1", "node-1"))

	w.try("repair", direct, "--yes", "--fence", "--powered-off=node-1", "--accept-uninspected=node-1").says("something on the machine answered")
	w.wroteNothing()
}

func TestTheFlagsOfDirectAccessAreChecked(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	ca := u.write("ca.pem", string(testcluster.NewCA(t).PEM))
	u.run(2, "scan", direct, "--kubelet-ca=missing.pem").says("--kubelet-ca", "missing.pem")
	u.run(2, "watch", direct, "--kubelet-ca="+u.write("text.pem", "no certificate")).says("name a PEM file")
	u.run(2, "scan", direct, "--kubelet-ca="+ca, "--kubelet-insecure-tls").says("remove one of them")
	u.run(2, "scan", "--kubelet-access=proxy", "--kubelet-ca="+ca).says("only to direct access")
	u.run(0, "rbac", "--watch", "--events", "--kubelets", direct).says("nodes/pods", "nodes/metrics").neverSays("/proxy", "pods/log", "nodes/stats")
	u.run(0, "rbac", "--repair", direct).says("nodes/stats").neverSays("/proxy")
}

func TestWithoutLogsAndPodProxyARuleIsIncompleteOnlyWhereItWouldAsk(t *testing.T) {
	t.Parallel()
	w := startBare(t, testcluster.Options{})
	reader := w.grant(append(w.printedRoles(), w.printedRoles(direct)...)...)
	scan := []string{"scan", "--rules=linkerd,azure,pod", "--kubelets=off"}
	w.Create(fx.Installer("linkerd-cni", "node-1").RunningFor(time.Hour))
	w.Create(fx.PendingPod("guarded", "node-1").Meshed(linkerdProxy, linkerdValidator).PassedInit(linkerdValidator, time.Minute))
	reader.run(0, scan...)

	// Only its proxy's metrics can clear a pod that has no validator, and is older than the plugin.
	w.Create(fx.PendingPod("early", "node-1").Meshed(linkerdProxy, "").RunningFor(2 * time.Hour))
	reader.try(scan...).says("forbidden to get pods/proxy", "kubectl safety rbac --pod-proxy").neverSays("rbac --kubelets")
	w.grant(w.printedRoles("--pod-proxy")...).try(scan...).neverSays("forbidden")
}
