//go:build unix

package kube

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
)

// whoAmI answers with the credentials that it got, and rejects the token "stale". closed gets a value for each connection that ends.
func whoAmI(t *testing.T) (config *rest.Config, closed chan struct{}) {
	closed = make(chan struct{}, 100)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer stale" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, r.Header.Get("Authorization"))
		if shown := r.TLS.PeerCertificates; len(shown) > 0 {
			fmt.Fprint(w, shown[0].DNSNames[0])
		}
	}))
	server.TLS, server.EnableHTTP2 = &tls.Config{ClientAuth: tls.RequestClientCert}, true
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			closed <- struct{}{}
		}
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}, closed
}

// withPlugin returns the function that sets what the plugin answers.
func withPlugin(t *testing.T, config *rest.Config) func(status map[string]string) {
	const version = "client.authentication.k8s.io/v1beta1"
	path := filepath.Join(t.TempDir(), "answer")
	config.ExecProvider = &clientcmdapi.ExecConfig{APIVersion: version, Command: "cat", Args: []string{path}, InteractiveMode: "Never"}
	return func(status map[string]string) {
		answer, _ := json.Marshal(map[string]any{"apiVersion": version, "kind": "ExecCredential", "status": status})
		if err := os.WriteFile(path, answer, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func reader(t *testing.T, config *rest.Config) *Client {
	client, err := NewReader(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func ask(ctx context.Context, client *Client) (string, error) {
	var reply strings.Builder
	err := client.Do(ctx, Request{Method: http.MethodGet, Path: "/"}, func(response *http.Response) error {
		_, err := io.Copy(&reply, response.Body)
		return err
	})
	return reply.String(), err
}

func TestARejectedCredentialIsRenewedWithItsCertificate(t *testing.T) {
	config, _ := whoAmI(t)
	answer := withPlugin(t, config)
	client := reader(t, config)
	for _, step := range []struct{ token, name, want string }{{"stale", "first", ""}, {"fresh", "second", "Bearer freshsecond"}, {"unasked", "third", "Bearer freshsecond"}} {
		certificate, key, err := cert.GenerateSelfSignedCertKey(step.name, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		answer(map[string]string{"token": step.token, "clientCertificateData": string(certificate), "clientKeyData": string(key)})
		if got, err := ask(t.Context(), client); got != step.want {
			t.Errorf("got %q and %v, want %q", got, err, step.want)
		}
	}
}

func TestAGivenTokenTakesThePluginsPlace(t *testing.T) {
	config, _ := whoAmI(t)
	withPlugin(t, config) // It would fail, because it has no answer.
	config.BearerToken = "given"
	if got, err := ask(t.Context(), reader(t, config)); got != "Bearer given" {
		t.Error(got, err)
	}
}

func TestCloseEndsTheConnection(t *testing.T) {
	config, closed := whoAmI(t)
	client := reader(t, config)
	if _, err := ask(t.Context(), client); err != nil {
		t.Fatal(err)
	}
	client.Close()
	<-closed
}

type forgetful struct{}

func (forgetful) Persist(map[string]string) error { return nil }

func TestARequestGivesUpOnAnOIDCIssuerThatHangs(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	var asked atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		asked.Add(1)
		interrupt()
		<-t.Context().Done()
	}))
	t.Cleanup(issuer.Close)
	config, _ := whoAmI(t)
	expired := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp": 1}`)) + ".e30"
	config.AuthConfigPersister, config.AuthProvider = forgetful{}, &clientcmdapi.AuthProviderConfig{
		Name: "oidc", Config: map[string]string{"idp-issuer-url": issuer.URL, "client-id": "test", "id-token": expired, "refresh-token": "made-up"},
	}
	if _, err := ask(ctx, reader(t, config)); !errors.Is(err, context.Canceled) || asked.Load() != 1 {
		t.Error(err, asked.Load())
	}
}

func TestAnEventWriterWritesOnlyEvents(t *testing.T) {
	config, _ := whoAmI(t)
	client, err := NewEventWriter(config)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for line, allowed := range map[string]bool{
		"POST /api/v1/namespaces/shop/events":                 true,
		"PATCH /api/v1/namespaces/shop/events/kubectl.1":      true,
		"DELETE /api/v1/namespaces/shop/events/kubectl.1":     false,
		"PATCH /api/v1/namespaces/shop/events/..":             false,
		"PATCH /api/v1/namespaces/shop/events/../pods/db-0":   false,
		"POST /api/v1/namespaces/events/pods/events/eviction": false,
	} {
		method, path, _ := strings.Cut(line, " ")
		if err := client.Do(t.Context(), Request{Method: method, Path: path}, func(*http.Response) error { return nil }); (err == nil) != allowed {
			t.Errorf("%s: %v", line, err)
		}
	}
}
