//go:build nodes

package e2e

import (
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
		test(w, w.addMonitoredMachine(1, w.ChecksCallers(), w.SignedFor(1)))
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
		w.kubectl("safety rbac --kubelet-access direct | kubectl apply -f -")
		w.applyExample("cronjob.yaml", "pushgateway.monitoring:9091", pushgateway)
		w.kubectl("-n kubectl-safety create job first --from=cronjob/scan")
		waited := w.finish(w.program("sh", "-c", "kubectl -n kubectl-safety wait job/first --for=condition=Complete --timeout=2m"))
		w.shell(0, "kubectl -n kubectl-safety logs job/first -c scan").says("in-cluster", "volume.terminating-in-use", "1 kubelet").neverSays("INCOMPLETE")
		waited.exits(0)

		p := w.startPrometheus(prometheusSetup{
			rules:   []string{hurried(w.chartFile("alerts.yaml"), 0)},
			targets: []scrapeTarget{{url: "http://" + pushgateway + "/metrics", labels: labelSet{"job": "pushgateway"}, honorLabels: true}},
		})
		p.awaitAlert("KubectlSafetyCritical", labelSet{"cluster": "my-cluster", "rule": "volume.terminating-in-use", "object": "pvc/default/data"})
		p.awaitSilence("KubectlSafetyDuplicatesUnchecked")
		p.awaitSilence("KubectlSafetyBlind")

		// A push replaces only the metrics that it has, so that of a clean scan leaves finding_info behind.
		w.run(0, "scan", "--rules=volume.terminating-in-use", "--namespace=kube-system", "--report=prometheus=clean")
		w.shell(0, "curl --fail --silent --noproxy '*' --data-binary @clean http://"+pushgateway+"/metrics/job/kubectl-safety/cluster/my-cluster")
		p.awaitSilence("KubectlSafetyCritical")
		p.awaitSeries("kubectl_safety_finding_info")
	})
}
