//go:build nodes

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// addMachineForTheChart boots a node whose kubelet checks its callers, and whose pods reach the kubelets of other nodes.
func (w *world) addMachineForTheChart(n int) *testcluster.Machine {
	node := w.addMonitoredMachine(n, w.ChecksCallers(), w.SignedFor(n))
	// The other nodes have no route to these pods.
	node.Shell("iptables -t nat -A POSTROUTING -o eth0 -s 10.244.0.0/16 -j MASQUERADE")
	return node
}

// installChart makes the release safety, in a restricted namespace of that name.
func (w *world) installChart(flags string) {
	w.restrictedNamespace("safety")
	repository, tag, _ := strings.Cut(ownImage, ":")
	w.helm(0, "install safety $CHART -n safety --wait --set image.repository="+repository+",image.tag="+tag+" "+flags).quietly()
}

var (
	recordingFile  = regexp.MustCompile(`safety-\w+\.\w+-\w+\.json\.gz`)
	strandedSeries = regexp.MustCompile(`(?m)^kubectl_safety_findings\{rule="identity.stranded".*\} 1$`)
)

func TestNodesLongTheChartOutlivesANode(t *testing.T) {
	t.Parallel()
	testcluster.WithNodes(t, testcluster.Options{ServiceAccounts: true}, func(c *testcluster.Cluster) {
		w := newWorld(t, c)
		one, two := w.addMachineForTheChart(1), w.addMachineForTheChart(2)
		w.write("ignore.yaml", "ignore: [{rule: volume.terminating-in-use, reason: It is known.}]")
		w.write("ca.pem", string(w.CA.PEM))
		w.installChart("--set recordings.enabled=true,extraArgs={--settle=1s} --set-file ignoreFile=ignore.yaml,kubelets.ca=ca.pem")
		w.awaitReplicasOn("safety", "safety", one.Name, two.Name)
		replicas := w.replicas("safety", "safety")
		survivor := replicas[slices.IndexFunc(replicas, func(pod fx.Object) bool { return pod.Text("spec", "nodeName") == two.Name })]
		metrics := func(pod fx.Object) string {
			return two.Shell("curl --silent --noproxy '*' http://" + pod.Text("status", "podIP") + ":9090/metrics")
		}
		w.Await("a complete scan", func() bool { return strings.Contains(metrics(survivor), "\nkubectl_safety_scan_complete 1\n") })
		w.deleteClaimInUse(two.Name)
		w.Await("the ignore file to hide a finding", func() bool { return strings.Contains(metrics(survivor), "\nkubectl_safety_ignored_findings 1\n") })

		w.startDB(quick("db", ""))
		one.PowerOff()
		poweredOff := time.Now()

		logs := "-n safety logs " + survivor.Name()
		w.Await("the finding about db-0", func() bool { return strings.Contains(w.kubectl(logs), "default/db-0") })
		t.Logf("the other replica reported db-0 after %s", time.Since(poweredOff).Round(time.Second))
		w.awaitReplicasOn("safety", "safety", two.Name, two.Name)
		t.Logf("the lost replica was replaced after %s", time.Since(poweredOff).Round(time.Second))
		for _, pod := range w.replicas("safety", "safety") {
			w.Await(pod.Name()+" to serve the finding", func() bool { return strandedSeries.MatchString(metrics(pod)) })
		}
		for _, finding := range w.try("scan", "-o", "json").report().Findings {
			if strings.Contains(finding.Subject, "kubectl-safety") {
				t.Errorf("the chart's own pod is a finding: %+v", finding)
			}
		}

		// This is the way of docs/chart.md, with the log in place of `kubectl cp`, because these nodes cannot run `kubectl exec`.
		w.kubectl("-n safety debug " + survivor.Name() + " --target=watch --container=copy --profile=restricted --image=" + fx.Image +
			" -- sh -c 'cd /proc/1/root/recordings && busybox tar c . | busybox base64 && echo copied >&2'")
		w.Await("the recordings", func() bool {
			return strings.Contains(w.shell(0, "kubectl "+logs+" -c copy || true").stdout, "copied")
		})
		files := recordingFile.FindAllString(w.shell(0, "kubectl "+logs+" -c copy | grep -v '^copied$' | base64 -d | tar xv").stdout, -1)
		if len(files) == 0 {
			t.Fatal("there is no recording")
		}
		w.run(1, "scan", "--from", slices.Max(files)).says("db-0")
	})
}
