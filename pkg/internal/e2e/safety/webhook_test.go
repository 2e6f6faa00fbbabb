//go:build nodes

package safety

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/client-go/util/cert"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// addWebhook makes the workload the backend of a webhook that fails closed, for its own pods and the neighbour's.
// The test's image cannot speak TLS, so the test answers at the Service's IP for as long as a member is Ready.
func (t *trial) addWebhook() {
	r := t.round
	service := r.Create(fx.New("v1", "Service", t.key(member)).With("spec: {selector: {app: %s}, ports: [{port: 443}]}", member))
	var called atomic.Bool
	authority := r.serveAt(service, func(out http.ResponseWriter, request *http.Request) {
		called.Store(true)
		t.review(out, request)
	})
	r.Create(fx.New(admissionVersion, "ValidatingWebhookConfiguration", t.tag()+"policy").With(`webhooks: [{name: pods.safety.test,
		admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Fail, rules: [%s], %s,
		clientConfig: {service: {namespace: %s, name: %s}, caBundle: %q}}]`,
		podCreation, selecting(t.namespace(), t.neighbour()), t.namespace(), member, base64.StdEncoding.EncodeToString(authority)))
	t.inEffect = func() bool { return t.neighbourMayCreate() == nil && called.Load() }
}

// serveAt listens at a Service's IP, on the loopback interface of the test's own network namespace. It returns the CA.
func (r *round) serveAt(service fx.Object, handler http.HandlerFunc) []byte {
	ip := service.Text("spec", "clusterIP")
	must(r.t, exec.Command("ip", "address", "add", ip+"/32", "dev", "lo").Run())
	chain, key, err := cert.GenerateSelfSignedCertKey(fmt.Sprintf("%s.%s.svc", service.Name(), service.Namespace()), nil, nil)
	must(r.t, err)
	certificate, err := tls.X509KeyPair(chain, key)
	must(r.t, err)
	listener, err := tls.Listen("tcp", net.JoinHostPort(ip, "443"), &tls.Config{Certificates: []tls.Certificate{certificate}})
	must(r.t, err)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	r.t.Cleanup(func() { _ = server.Close() })
	return chain
}

func (t *trial) review(out http.ResponseWriter, request *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(request.Body).Decode(&review); err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	if !t.hasBackend() {
		http.Error(out, "no endpoints available", http.StatusServiceUnavailable)
		return
	}
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	out.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(out).Encode(review) // The API server reports a reply that it did not get.
}

func (t *trial) hasBackend() bool {
	for _, pod := range t.round.List("v1", "Pod", "metadata.namespace="+t.namespace()) {
		if takesTraffic(pod) {
			return true
		}
	}
	return false
}

func (t *trial) neighbourMayCreate() error {
	return t.round.wouldAdmit(testcluster.Writer{}.Pod(t.neighbour()+"/new", ""))
}

// watchNeighbours notes when a namespace that relies on a webhook cannot create pods.
func (r *round) watchNeighbours() {
	r.Every(time.Second, func() {
		r.each(func(t *trial) {
			if t.world != onlyBackend {
				return
			}
			if err := t.neighbourMayCreate(); err != nil {
				t.lockedOut.CompareAndSwap(nil, &err)
			}
		})
	})
}
