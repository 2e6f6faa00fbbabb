package e2e

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
)

// fleetReport is what a scan of several contexts prints.
type fleetReport struct {
	Reports  []*api.Report
	Failures []struct{ Context, Error string }
}

// fleet is a kubeconfig that a test fills with contexts.
type fleet struct {
	w      *world
	config *clientcmdapi.Config
}

func (w *world) fleet() fleet { return fleet{w, clientcmdapi.NewConfig()} }

// add gives a context the credentials of a cluster's administrator.
func (f fleet) add(name string, c *testcluster.Cluster, server string) *clientcmdapi.AuthInfo {
	f.config.Clusters[name] = &clientcmdapi.Cluster{Server: server, CertificateAuthority: c.Config.CAFile}
	f.config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: c.Config.BearerToken}
	f.config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	return f.config.AuthInfos[name]
}

func (f fleet) user() user {
	u := f.w.user
	u.kubeconfig = u.path("fleet")
	must(u.t, clientcmd.WriteToFile(*f.config, u.kubeconfig))
	return u
}

// listening returns a server that accepts connections and never answers.
func listening(t *testing.T) (net.Listener, string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener, "https://" + listener.Addr().String()
}

func TestThirtyContexts(t *testing.T) {
	w := simulated(t)
	w.plantDoubleMount()
	healthy := testcluster.Borrow(t, testcluster.Options{})
	f := w.fleet()
	for i := range 27 {
		f.add(fmt.Sprintf("ok-%02d", i), healthy, healthy.Front.URL)
	}
	f.add("sick $(id)", w.Cluster, w.Front.URL)
	closed, refusing := listening(t)
	must(t, closed.Close())
	f.add("dead", healthy, refusing)
	_, hanging := listening(t)
	f.add("hanging", healthy, hanging)
	u := f.user()

	var reports []string
	for _, format := range []string{"table", "wide", "yaml", "sarif", "junit", "markdown", "html", "prometheus"} {
		reports = append(reports, "--report="+format+"=fleet."+format)
	}
	began := time.Now()
	all := u.run(1, append([]string{"scan", "--all-contexts", "-o", "json"}, reports...)...)
	t.Logf("thirty contexts took %s; the hanging one is given up after 10s", time.Since(began))
	result := decode[fleetReport](all)
	if len(result.Reports) != 28 || len(result.Failures) != 2 || !slices.Equal(found(result.Reports[0]), []string{mountFinding}) {
		t.Fatal(all)
	}
	for _, advice := range result.Reports[0].Findings[0].Advice {
		if strings.HasPrefix(advice.String(), "$ kubectl") && !strings.Contains(advice.String(), "'--context=sick $(id)'") {
			t.Errorf("%s lacks its context", advice)
		}
	}
	for _, flag := range reports {
		page := read(t, u.path(flag[strings.LastIndex(flag, "=")+1:]))
		if !strings.Contains(page, "sick") || !strings.Contains(page, "hanging") || !strings.Contains(page, "volume.double-mount") {
			t.Errorf("%s lacks a cluster or its finding:\n%s", flag, page)
		}
	}
	table := u.run(1, "scan", "--contexts", "sick*,dead,ok-00").says("3 clusters: 1 with findings, 1 NOT SCANNED, 1 without findings", "dead: cannot reach")
	u.shell(1, table.commands("kubectl safety scan")[0]).says("volume.double-mount")

	u.run(0, "scan", "--contexts", "ok-0*")
	u.run(3, "scan", "--contexts", "ok-00,dead", "--allow-incomplete")
	u.run(0, "scan", "--contexts", "sick*,ok-00", "--baseline", u.write("before.json", all.stdout))
	u.run(0, "scan", "--contexts", "sick*", "--ignore-file", u.write("here.yaml", "ignore: [{rule: volume, context: 'sick*', reason: known}]"))
	u.run(1, "scan", "--contexts", "sick*", "--ignore-file", u.write("there.yaml", "ignore: [{rule: volume, context: 'ok-*', reason: known}]"))
	u.run(2, "scan", "--contexts", "ok-00,prod").says("--contexts prod matches no context")
	u.run(2, "scan", "--all-contexts", "--token", "x").says("--token applies to one cluster")
	u.run(2, "repair", "--all-contexts").says("unknown flag")
}

func TestAFleetIsReadAFewAtATime(t *testing.T) {
	w := simulated(t)
	f := w.fleet()
	for i := range 6 {
		f.add(fmt.Sprint("c", i), w.Cluster, w.Front.URL)
	}
	var reading atomic.Int32
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == "/api/v1/pods" {
			if reading.Add(1) > 2 {
				t.Error("more than two clusters are being read")
			}
			time.Sleep(200 * time.Millisecond)
			reading.Add(-1)
		}
		next.ServeHTTP(out, r)
	})
	f.user().run(0, "scan", "--all-contexts", "--concurrency=2").says("6 without findings")
}

func TestAFleetGoesThroughTheProxy(t *testing.T) {
	w := simulated(t)
	f := w.fleet()
	f.add("one", w.Cluster, w.Front.URL)
	closed, address := listening(t)
	must(t, closed.Close())
	f.user().run(0, "scan", "--all-contexts")
	f.user().try("scan", "--all-contexts", "--proxy-url", address).says("proxyconnect")
}

func TestALoginThatWaitsStallsNoOtherContext(t *testing.T) {
	w := simulated(t)
	f := w.fleet()
	credential := fmt.Sprintf(`{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": %q}}`, w.Config.BearerToken)
	for name, script := range map[string]string{"works": "echo '" + credential + "'", "prompts": "read password || exit 1", "waits": "sleep 100; exit 1"} {
		*f.add(name, w.Cluster, w.Front.URL) = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", Command: "sh", Args: []string{"-c", script}, InteractiveMode: clientcmdapi.IfAvailableExecInteractiveMode,
		}}
	}
	r := f.user().run(3, "scan", "--all-contexts", "-o", "json", "--timeout=90s").says("may be waiting for a login", "log in again")
	if result := decode[fleetReport](r); len(result.Reports) != 1 || result.Reports[0].Cluster.Context != "works" {
		t.Error(r)
	}
}

func TestASnapshotIsABaseline(t *testing.T) {
	w := simulated(t)
	w.plantDoubleMount()
	w.plantLeak()
	w.run(0, "snapshot", "before.json.gz", "--kubelets=off")
	w.healDoubleMount()
	w.run(0, "snapshot", "after.json.gz", "--kubelets=off")
	w.run(0, "scan", "--baseline", "before.json.gz").says("Resolved since the baseline - " + mountFinding)
	w.shell(0, "kubectl safety scan --from after.json.gz --baseline - <before.json.gz").says("1 earlier finding is resolved")
	w.run(1, "scan", "--from", "before.json.gz", "--baseline", "after.json.gz").says("(new)")
}
