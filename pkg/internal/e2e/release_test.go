//go:build install

package e2e

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"
)

// startRegistry runs a registry on loopback, and returns its address. The user's file registry.crt has its certificate.
func (u user) startRegistry() string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(u.t, err)
	address := free.Addr().String()
	must(u.t, free.Close())
	registry := u.program("crane", "registry", "serve", "--address", address)
	must(u.t, registry.Start())
	u.t.Cleanup(func() { _ = registry.Wait() })
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		connection, err := net.Dial("tcp", address)
		if err == nil {
			must(u.t, connection.Close())
			break
		}
		if time.Now().After(deadline) {
			u.t.Fatal(err)
		}
	}

	// crane serves only plain HTTP, which Helm does not speak to a registry without a flag.
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}))
	u.t.Cleanup(front.Close)
	u.write("registry.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	return front.Listener.Addr().String()
}

// noWayOut is the URL of a proxy that forwards nothing, and fails the test. Go sends no request for loopback to a proxy.
func noWayOut(t *testing.T) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a tool tried to reach %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestInstallFromARegistry(t *testing.T) {
	u, tag := newUser(t), released(t).Spec.Version
	version, registry := strings.TrimPrefix(tag, "v"), u.startRegistry()
	image, chart := registry+"/team/kubectl-safety:"+tag, registry+"/team/charts/kubectl-safety"
	environment := fmt.Sprintf("export SSL_CERT_FILE=$HOME/registry.crt HTTPS_PROXY=%s COSIGN_PASSWORD= ROOT=%q; ", noWayOut(t), inRepository(t, ""))
	do := func(code int, line string) result {
		t.Helper()
		return u.shell(code, environment+line)
	}

	do(0, "cosign generate-key-pair && cosign generate-key-pair --output-key-prefix other")
	do(0, `COSIGN_KEY=$HOME/cosign.key IMAGE=`+registry+`/team/kubectl-safety "$ROOT/.ci/publish"`)

	const offline = " --insecure-ignore-tlog "
	for _, signed := range []string{image, chart + ":" + version} {
		do(0, "cosign verify --key cosign.pub"+offline+signed).says("cosign/sign")
		do(1, "cosign verify --key other.pub"+offline+signed)
	}
	do(0, "cosign verify-attestation --type spdxjson --key cosign.pub"+offline+image+" >attestations")
	do(0, `sed 's/.*"payload":"\([^"]*\)".*/\1/' attestations | base64 -d | grep -o k8s.io/client-go`)

	for _, arch := range []string{"amd64", "arm64"} {
		platform := " --platform linux/" + arch + " "
		do(0, "crane config"+platform+image).says(`"architecture":"`+arch+`"`, `"User":"65532:65532"`, `"Entrypoint":["/kubectl-safety"]`)
		do(0, "crane export"+platform+image+" - | tar xO kubectl-safety >from-image")
		do(0, `tar xzOf "$ROOT"/dist/*_linux_`+arch+`.tar.gz kubectl-safety | cmp - from-image`)
	}
	do(0, "helm template oci://"+chart+" --version "+version).says(":" + tag + `"`)
}

func TestInstallChartNamesTheReleasedImage(t *testing.T) {
	u := newUser(t)
	script := inRepository(t, ".ci/chart")
	u.finish(u.program(script, "1.2.3", "registry.test:5000/team/safety")).exits(0)
	u.shell(0, "helm template kubectl-safety-1.2.3.tgz").says(`image: "registry.test:5000/team/safety:v1.2.3"`)
	u.finish(u.program(script, "1.2.3", "registry.test/safety:latest")).exits(1).says("/image/repository")
}

func TestInstallChecksumsCoverTheChartAndTheSBOMs(t *testing.T) {
	u, tag := newUser(t), released(t).Spec.Version
	must(t, os.Symlink(inRepository(t, "dist"), u.path("dist")))
	checked := u.shell(0, "cd dist && sha256sum --check checksums.txt").says("kubectl-safety-" + strings.TrimPrefix(tag, "v") + ".tgz: OK")
	if sboms := strings.Count(checked.stdout, ".sbom.json: OK"); sboms != len(released(t).Spec.Platforms) {
		t.Errorf("%d SBOMs:\n%s", sboms, checked)
	}
}
