//go:build nodes && linux

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// These tests shorten nothing: the rule files, the flags of watch and the node controller's grace period are as users have them.

const (
	kubeletAlert   = "KubectlSafetyKubeletDuplicate"
	scrapeInterval = 15 * time.Second
	pageWithin     = 2 * time.Minute
)

func (w *world) monitor(target scrapeTarget) *prometheus {
	p := w.startPrometheus(prometheusSetup{rules: []string{w.chartFile("alerts.yaml")}, targets: []scrapeTarget{target}, interval: scrapeInterval})
	p.awaitSeries("kubectl_safety_watch_connected == 1")
	return p
}

func (w *world) monitorKubelets(machines ...*testcluster.Machine) *prometheus {
	setup := prometheusSetup{rules: []string{w.chartFile("kubelet-alerts.yaml")}, interval: scrapeInterval}
	for _, m := range machines {
		address := w.kubectl("get node " + m.Name + ` -o 'jsonpath={.status.addresses[?(@.type=="InternalIP")].address}'`)
		setup.targets = append(setup.targets, scrapeTarget{url: "https://" + address + ":10250/metrics", labels: labelSet{"job": "kubelet"}})
	}
	return w.startPrometheus(setup)
}

func (p *prometheus) awaitPage(fault time.Time, want labelSet) alert {
	p.w.t.Helper()
	page := p.awaitAlert(criticalAlert, want)
	took := page.ActiveAt.Sub(fault).Round(time.Second)
	if p.w.t.Logf("%s after the fault: %s", took, page.Annotations["summary"]); took > pageWithin {
		p.w.t.Errorf("the page took more than %s", pageWithin)
	}
	return page
}

// fired returns the alerts of a name that have fired at any time during the test.
func (p *prometheus) fired(name string) []labelSet {
	return p.query(fmt.Sprintf(`last_over_time(ALERTS{alertname=%q, alertstate="firing"}[1h])`, name))
}

func TestNodesLongADuplicatePages(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		stale, _, _ := moveDBBehindStaleServer(w)
		p, kubelets := w.monitor(w.watch("--settle=15s").target(nil, true)), w.monitorKubelets(one, two)
		one.Use(stale)
		fault := time.Now()
		one.Shell("systemctl restart kubelet")
		w.follow(p.awaitPage(fault, labelSet{"harm": "runs-twice", "object": "pod/default/db-0"}), "default/db-0")

		kubelets.awaitSeries("ALERTS")
		page := kubelets.awaitAlert(kubeletAlert, labelSet{"namespace": "default", "pod": "db-0"})
		t.Logf("%s after the fault: %s", time.Since(fault).Round(time.Second), page.Annotations["summary"])
		w.follow(page, "default/db-0")

		stale.Thaw()
		p.awaitSilence(criticalAlert)
		kubelets.awaitSilence(kubeletAlert)
	})
}

func TestNodesLongTwoWritersPage(t *testing.T) {
	onCSIDisk(t, false, func(w csiWorld) {
		w.Create(quick("a", w.one.Name).Using("data"))
		w.awaitReady("a", w.one.Name)
		p := w.monitor(w.watch("--settle=15s").target(nil, true))
		fault := time.Now()
		w.Create(quick("b", w.two.Name).Using("data"))
		w.follow(p.awaitPage(fault, labelSet{"harm": "two-writers", "object": "pvc/default/data"}), "default/b")
	})
}

func TestNodesLongRollingUpdatesRaiseNoAlert(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		w.addStaticPod(one)
		w.Create(fx.Workload("StatefulSet", "db", 2, quick("db", "")))
		w.Create(fx.Workload("Deployment", "web", 3, quick("web", "")))
		p, kubelets := w.monitor(w.watch("--settle=15s").target(nil, true)), w.monitorKubelets(one, two)

		// Each round moves the pods to the other node, whose kubelet is scraped at another moment.
		for end, round := time.Now().Add(3*time.Minute), 0; time.Now().Before(end); round++ {
			node := fmt.Sprint("node-", 1+round%2)
			w.kubectl("cordon " + node)
			w.kubectl("rollout restart statefulset/db deployment/web")
			w.kubectl("rollout status statefulset/db deployment/web")
			w.kubectl("uncordon " + node)
		}
		const copies = `count by (uid) (last_over_time(kubelet_container_log_filesystem_used_bytes{pod=%q}[1h]))`
		seen := len(kubelets.query(fmt.Sprintf(copies, "db-0")))
		if t.Logf("Prometheus saw %d UIDs of db-0", seen); seen < 3 || len(kubelets.query(fmt.Sprintf(copies, "static-node-1"))) != 1 {
			t.Error("Prometheus has not seen the pods come and go")
		}
		if fired := append(kubelets.fired(kubeletAlert), p.fired(criticalAlert)...); len(fired) > 0 {
			t.Errorf("these have fired: %v", fired)
		}
	})
}

func TestNodesLongADeadNodePagesAndItsRepairDoesNot(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		w.startDB(fx.PendingPod("db", ""))
		p := w.monitor(w.watch("--settle=15s").target(nil, true))
		fault := time.Now()
		one.PowerOff()
		w.follow(p.awaitPage(fault, labelSet{"harm": "dead-node", "object": "pod/default/db-0", "node": "node-1"}), "default/db-0")

		w.run(0, "repair", "--yes", "--powered-off", "node-1", "--fence")
		p.awaitSilence(criticalAlert)
		one.PowerOn()
		const stillFenced = `kubectl_safety:open_finding{rule="volume.out-of-service-live", severity="warning"}`
		p.awaitSeries(stillFenced)
		w.run(0, "repair", "--yes")
		p.awaitSeries("absent(" + stillFenced + ")")
		if fired := p.fired(criticalAlert); len(fired) != 1 {
			t.Errorf("want only the page for the dead node: %v", fired)
		}
	})
}

// watchInAPod runs a watch where the commands of the alerts look for it, and returns the URL of its metrics.
func (w *world) watchInAPod(node *testcluster.Machine) string {
	w.kubectl("create namespace kubectl-safety")
	w.kubectl("safety rbac --watch --kubelets | kubectl apply -f -")
	for role := range strings.Lines(w.kubectl("safety rbac --watch --kubelets | kubectl get -f - -o name")) {
		name := filepath.Base(strings.TrimSpace(role))
		w.kubectl("create clusterrolebinding " + name + " --clusterrole " + name + " --serviceaccount kubectl-safety:default")
	}
	w.Await("its service account", func() bool { return w.Find("v1", "ServiceAccount", "kubectl-safety/default") != nil })
	w.Create(fx.PendingPod("kubectl-safety/watch", node.Name).Label("app.kubernetes.io/name", "kubectl-safety").
		With("spec: {containers: [{name: watch, image: %q, imagePullPolicy: Never, args: [watch, --output=wide, '--listen=:9090']}]}", ownImage))
	w.kubectl("-n kubectl-safety wait pod/watch --for=condition=Ready --timeout=2m")
	return "http://" + w.Find("v1", "Pod", "kubectl-safety/watch").Text("status", "podIP") + ":9090/metrics"
}

func TestNodesLongAForceDeleteBehindAPartitionPages(t *testing.T) {
	inCluster(t, func(w *world, one *testcluster.Machine) {
		two := w.AddMachine(2, "")
		w.kubectl("cordon node-1")
		w.Create(fx.Workload("StatefulSet", "db", 1, fx.PendingPod("db", "")))
		old := w.awaitReady("db-0", two.Name)
		w.kubectl("uncordon node-1")
		p := w.monitor(scrapeTarget{url: w.watchInAPod(one), honorLabels: true})
		// The events of a database expire long before its node fails, and only the watch knows of it then.
		w.kubectl("delete events --all")

		fault := time.Now()
		two.Partition()
		w.kubectl("cordon node-2")
		must(t, w.ForceDelete(old))
		w.awaitReady("db-0", one.Name)
		page := p.awaitPage(fault, labelSet{"harm": "runs-twice", "object": "pod/default/db-0", "rule": "identity.force-deleted"})
		w.shell(0, page.Annotations["command"]).says("default/db-0", "force-deleted while it was running on node-2")
		if !runs(two, old) {
			t.Error("the old copy should still run")
		}
		two.Reconnect()
		p.awaitSilence(criticalAlert)
	})
}
