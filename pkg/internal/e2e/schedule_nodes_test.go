//go:build nodes

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

const ownImage = "safety.test/kubectl-safety:dev"

// inCluster runs a test on one node that has our image, and whose pods reach the API server.
func inCluster(t *testing.T, test func(w *world, node *testcluster.Machine)) {
	t.Parallel()
	testcluster.WithNodes(t, testcluster.Options{ServiceAccounts: true}, func(c *testcluster.Cluster) {
		w := newWorld(t, c)
		node := w.AddMachine(1, "")
		node.Load(ownImage, os.Getenv(binaryVariable))
		// This stands in for kube-proxy.
		node.Shell("iptables -t nat -A PREROUTING -d " + testcluster.ServiceAddress + " -p tcp -j DNAT --to-destination " + strings.TrimPrefix(w.Config.Host, "https://"))
		w.Await("the default service account", func() bool { return w.Find("v1", "ServiceAccount", "default/default") != nil })
		test(w, node)
	})
}

func (w *world) applyExample(name string, replacements ...string) {
	replacements = append(replacements, "kubectl-safety:dev", ownImage, "busybox:1.37", fx.Image, "-o, wide,", "-o, wide, --settle=1s,")
	example := strings.NewReplacer(replacements...).Replace(read(w.t, inRepository(w.t, "docs/examples/"+name)))
	w.piping(example).shell(0, "kubectl apply -f -").neverSays("Warning")
}

// deleteClaimInUse is a critical finding that lasts.
func (w *world) deleteClaimInUse(node string) {
	claim := w.Create(fx.Claim("data", "pv-1"))
	w.Create(fx.Volume("pv-1", fx.CSI("vol-1")).Policy("Delete").BoundTo(claim))
	w.Create(quick("db", node).Using("data"))
	w.Delete(claim)
}

func TestNodesRunTheCronJobExample(t *testing.T) {
	inCluster(t, func(w *world, node *testcluster.Machine) {
		const pushgateway = testcluster.Gateway + ":9091"
		gateway := w.program("prometheus-pushgateway", "--web.listen-address="+pushgateway)
		must(t, gateway.Start())

		w.deleteClaimInUse(node.Name)
		w.kubectl("safety rbac | kubectl apply -f -")
		w.applyExample("cronjob.yaml", "pushgateway.monitoring:9091", pushgateway)
		w.kubectl("-n kubectl-safety create job first --from=cronjob/scan")
		waited := w.finish(w.program("sh", "-c", "kubectl -n kubectl-safety wait job/first --for=condition=Complete --timeout=2m"))
		w.shell(0, "kubectl -n kubectl-safety logs job/first -c scan").says("in-cluster", "volume.terminating-in-use", "duplicate pods were not checked")
		waited.exits(0)

		response, err := http.Get("http://" + pushgateway + "/metrics")
		must(t, err)
		defer response.Body.Close()
		pushed, err := io.ReadAll(response.Body)
		must(t, err)
		w.alertsOn(string(pushed), "KubectlSafetyCritical", "KubectlSafetyDuplicatesUnchecked")
	})
}

// alertsOn has promtool evaluate the example's alerts on metrics that never change
// again. Beside them is another cluster, which is healthy and must hide nothing.
func (w *world) alertsOn(metrics string, want ...string) {
	series := `{series: 'kubectl_safety_scan_timestamp_seconds{cluster="other"}', values: 0+60x90},
		{series: 'kubectl_safety_scan_complete{cluster="other"}', values: 1+0x90},
		{series: 'kubectl_safety_rule_status{cluster="other", rule="identity.duplicate", status="ran"}', values: 1+0x90}, `
	for line := range strings.Lines(metrics) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "kubectl_safety_") {
			if strings.Contains(name, "timestamp") {
				value = "0" // promtool's clock starts there.
			}
			series += fmt.Sprintf("{series: %q, values: %s+0x90}, ", name, value)
		}
	}
	firing := func(minute int, alerts ...string) string {
		var samples []string
		for _, alert := range alerts {
			samples = append(samples, fmt.Sprintf(`{value: 1, labels: '{alertname=%q, cluster="my-cluster"}'}`, alert))
		}
		return fmt.Sprintf(`{expr: 'count by (alertname, cluster) (ALERTS{alertstate="firing"})', eval_time: %dm, exp_samples: [%s]}`, minute, strings.Join(samples, ","))
	}
	w.write("alerts.yaml", read(w.t, inRepository(w.t, "docs/examples/alerts.yaml")))
	w.write("test.yaml", `{rule_files: [alerts.yaml], tests: [
		{interval: 1m, input_series: [`+series+`], promql_expr_test: [`+firing(45, want...)+`, `+firing(80, append(want, "KubectlSafetyNotRunning")...)+`]},
		{interval: 1m, input_series: [{series: kubectl_safety_scan_complete, values: 0+0x90}, {series: 'kubectl_safety_findings{severity="warning"}', values: 1+0x90},
				{series: 'kubectl_safety_findings_opened_total{severity="critical"}', values: 0+0x40 1+0x50}],
			promql_expr_test: [{expr: 'count(ALERTS{alertstate="firing"})', eval_time: 45m, exp_samples: [{labels: '{}', value: 4}]}]}]}`)
	w.shell(0, "promtool test rules test.yaml")
}
