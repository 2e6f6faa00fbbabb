//go:build nodes

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// The chart has its default roles, and the kubelets check every token. Only the waits are shortened.
func TestNodesTheChartPagesForADuplicateAndCannotExec(t *testing.T) {
	t.Parallel()
	testcluster.WithNodes(t, testcluster.Options{ServiceAccounts: true}, func(c *testcluster.Cluster) {
		w := newWorld(t, c)
		one, two := w.addMachineForTheChart(1), w.addMachineForTheChart(2)
		w.installChart("--set 'clusterName=prod,extraArgs={--settle=1s,--kubelet-interval=3s}'")
		w.awaitReplicasOn("safety", "safety", one.Name, two.Name)
		setup := prometheusSetup{rules: []string{hurried(w.chartFile("alerts.yaml"), time.Minute)}}
		for _, pod := range w.replicas("safety", "safety") {
			setup.targets = append(setup.targets, scrapeTarget{url: "http://" + pod.Text("status", "podIP") + ":9090/metrics", honorLabels: true})
		}
		p := w.startPrometheus(setup)
		p.awaitSeries("min(kubectl_safety_scan_complete) == 1 and min(kubectl_safety_inspected_nodes) == 2")

		stale, _, successor := moveDBBehindStaleServer(w)
		one.Use(stale)
		one.Shell("systemctl restart kubelet")
		page := p.awaitAlert(criticalAlert, labelSet{"rule": "identity.duplicate", "cluster": "prod", "namespace": "default", "object": "pod/default/db-0"})
		w.follow(page, "default/db-0")
		w.Await("the Event on the pod", func() bool {
			described := flat(w.kubectl("describe pod " + successor.Name()))
			return strings.Contains(described, "Warning "+state.FindingReason) && strings.Contains(described, "identity.duplicate on default/db-0 (critical)")
		})

		token := strings.TrimSpace(w.kubectl("-n safety create token safety-kubectl-safety"))
		asMonitor := "kubectl --server=" + w.Config.Host + " --token=" + token
		w.shell(1, asMonitor+" exec db-0 -- true").says("forbidden", "pods/exec")
		w.shell(1, asMonitor+" get --raw /api/v1/nodes/node-2/proxy/pods").says("forbidden", "nodes/proxy")
		for request, want := range map[string]string{
			"GET /runningpods/": "200",
			"GET /exec/default/db-0/app?command=true&output=1": "403",
			"POST /run/default/db-0/app?cmd=true":              "403",
			"GET /containerLogs/default/db-0/app":              "403",
		} {
			method, path, _ := strings.Cut(request, " ")
			const curl = "curl --silent --noproxy '*' --cacert %s/ca.crt --resolve node-2:10250:127.0.0.1 --output /dev/null --write-out '%%{http_code}' " +
				"--oauth2-bearer %s --request %s 'https://node-2:10250%s'"
			if got := two.Shell(fmt.Sprintf(curl, w.Dir, token, method, path)); got != want {
				t.Errorf("%s: the kubelet answers %s, want %s", request, got, want)
			}
		}
	})
}
