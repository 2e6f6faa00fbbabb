//go:build nodes

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestNodesRunTheCronJobExample(t *testing.T) {
	t.Parallel()
	testcluster.WithNodes(t, testcluster.Options{ServiceAccounts: true}, func(c *testcluster.Cluster) {
		const image, pushgateway = "safety.test/kubectl-safety:dev", testcluster.Gateway + ":9091"
		w := newWorld(t, c)
		node := w.AddMachine(1, "")
		node.Load(image, os.Getenv(binaryVariable))
		// This stands in for kube-proxy.
		node.Shell("iptables -t nat -A PREROUTING -d " + testcluster.ServiceAddress + " -p tcp -j DNAT --to-destination " + strings.TrimPrefix(w.Config.Host, "https://"))
		gateway := w.program("prometheus-pushgateway", "--web.listen-address="+pushgateway)
		must(t, gateway.Start())

		claim := w.Create(fx.Claim("data", "pv-1"))
		w.Create(fx.Volume("pv-1", fx.CSI("vol-1")).Policy("Delete").BoundTo(claim))
		w.Await("the default service account", func() bool { return w.Find("v1", "ServiceAccount", "default/default") != nil })
		w.Create(quick("db", node.Name).Using("data"))
		w.Delete(claim)

		example := strings.NewReplacer("kubectl-safety:dev", image, "busybox:1.37", fx.Image, "pushgateway.monitoring:9091", pushgateway, "-o, wide,", "-o, wide, --settle=1s,").
			Replace(read(t, inRepository(t, "docs/examples/cronjob.yaml")))
		w.kubectl("safety rbac | kubectl apply -f -")
		w.piping(example).shell(0, "kubectl apply -f -").neverSays("Warning")
		w.kubectl("-n kubectl-safety create job first --from=cronjob/scan")
		waited := w.finish(w.program("sh", "-c", "kubectl -n kubectl-safety wait job/first --for=condition=Complete --timeout=2m"))
		w.shell(0, "kubectl -n kubectl-safety logs job/first -c scan").says("in-cluster", "volume.terminating-in-use", "kubelets were not asked")
		waited.exits(0)

		response, err := http.Get("http://" + pushgateway + "/metrics")
		must(t, err)
		defer response.Body.Close()
		pushed, err := io.ReadAll(response.Body)
		must(t, err)
		w.alertsOn(string(pushed))
	})
}

// alertsOn has promtool evaluate the example's alerts on pushed metrics that never change again.
func (w *world) alertsOn(metrics string) {
	series := ""
	for line := range strings.Lines(metrics) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "kubectl_safety_") {
			if strings.Contains(name, "timestamp") {
				value = "0" // promtool's clock starts there.
			}
			series += fmt.Sprintf("{series: %q, values: %s+0x90}, ", name, value)
		}
	}
	w.write("alerts.yaml", read(w.t, inRepository(w.t, "docs/examples/alerts.yaml")))
	w.write("test.yaml", `{rule_files: [alerts.yaml], tests: [
		{interval: 1m, input_series: [`+series+`], promql_expr_test: [
			{expr: ALERTS, eval_time: 45m, exp_samples: [{value: 1,
				labels: 'ALERTS{alertname="KubectlSafetyCritical", alertstate="firing", rule="volume.terminating-in-use", severity="critical"}'}]},
			{expr: 'count(ALERTS{alertname="KubectlSafetyNotRunning", alertstate="firing"})', eval_time: 80m, exp_samples: [{labels: '{}', value: 1}]}]},
		{interval: 1m, input_series: [{series: kubectl_safety_scan_complete, values: 0+0x90}, {series: 'kubectl_safety_findings{severity="warning"}', values: 1+0x90}],
			promql_expr_test: [{expr: 'count(ALERTS{alertstate="firing"})', eval_time: 45m, exp_samples: [{labels: '{}', value: 3}]}]}]}`)
	w.shell(0, "promtool test rules test.yaml")
}
