package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func (w *world) awaitRunning(count int) []fx.Object {
	w.t.Helper()
	var pods []fx.Object
	w.Await(fmt.Sprint(count, " running pods"), func() bool {
		pods = w.List("v1", "Pod", "status.phase=Running")
		return len(pods) == count && len(w.List("v1", "Pod")) == count
	})
	return pods
}

func (r result) startsWith(words string) result {
	r.t.Helper()
	if !strings.HasPrefix(r.stdout, words) {
		r.t.Errorf("want a first line that starts with %q:\n%s", words, r)
	}
	return r
}

func TestAScaleDownThatErasesAVolumeFailsTheGate(t *testing.T) {
	w := controlled(t)
	disks := []hostDisk{newHostDisk(t), newHostDisk(t)}
	for i, disk := range disks {
		w.bind(disk.volume(fmt.Sprint("pv-", i)).Policy("Delete"), fmt.Sprint("data-db-", i))
	}
	set := fx.Workload("StatefulSet", "db", 2, fx.Pod("db", "").Using("data").With("spec: {volumes: null}")).With(`spec: {
		persistentVolumeClaimRetentionPolicy: {whenScaled: Delete},
		volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}`)
	w.admin.piping(manifest(set)).shell(0, "kubectl apply -f -")
	w.awaitRunning(2)

	for _, harmless := range []string{"spec: {replicas: 3}", "spec: {replicas: 1, persistentVolumeClaimRetentionPolicy: null}", "spec: {replicas: 1, persistentVolumeClaimRetentionPolicy: {whenScaled: Retain}}"} {
		w.piping(manifest(set.With("%s", harmless))).run(0, "preflight", "-f", "-").startsWith("PASS")
	}
	w.piping(manifest(set.With("spec: {replicas: null}"))).run(1, "preflight", "-f", "-").says("default/data-db-1")
	w.write("smaller.yaml", manifest(set.With("spec: {replicas: 1}")))
	w.run(1, "preflight", "-f", "smaller.yaml").startsWith("FAIL: Found 1 critical").says("volume.change-loses-data default/data-db-1", "at smaller.yaml")
	autoscaler := fx.New("autoscaling/v2", "HorizontalPodAutoscaler", "default/db").With("spec: {scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: db}, maxReplicas: 1}")
	w.write("capped.yaml", manifest(autoscaler))
	w.run(1, "preflight", "-f", "capped.yaml").says("volume.change-loses-data default/data-db-1", "at capped.yaml")
	w.run(0, "snapshot", "before.json.gz", "--kubelets=off")
	w.run(1, "preflight", "-f", "capped.yaml", "--from", "before.json.gz").says("volume.change-loses-data default/data-db-1")
	w.wroteNothing()

	w.admin.shell(0, "kubectl apply -f smaller.yaml")
	w.Await("the scale-down to erase the volume", func() bool { return !disks[1].intact() })
	if !disks[0].intact() {
		t.Error("the other member's volume is gone too")
	}
}

func TestASecondWorkloadOnALiveClaimFailsTheGate(t *testing.T) {
	w := controlled(t)
	w.bind(newHostDisk(t).volume("pv-1"), "data")
	on := func(name, node string) fx.Object {
		return fx.Workload("Deployment", name, 1, fx.Pod(name, "").Using("data").With("spec: {nodeSelector: {kubernetes.io/hostname: %s}}", node)).
			With("spec: {strategy: {type: Recreate}}")
	}
	w.Create(on("db", "node-1"))
	w.awaitRunning(1)
	w.piping(manifest(on("db", "node-1"))).run(0, "preflight", "-f", "-")
	w.piping(manifest(on("backup", "node-1"))).run(0, "preflight", "-f", "-")
	second := manifest(on("backup", "node-2"))
	w.piping(second).run(1, "preflight", "-f", "-", "-o", "json").finds("volume.shared-claim default/data")

	w.admin.piping(second).shell(0, "kubectl apply -f -")
	if pods := w.awaitRunning(2); pods[0].Text("spec", "nodeName") == pods[1].Text("spec", "nodeName") {
		t.Error("want the claim in use on two nodes")
	}
	w.awaitFindings("volume.double-mount pv-1")
}

func TestTheDrainGateAgreesWithKubectl(t *testing.T) {
	w := controlled(t)
	kubectlDrains := func(code int) result {
		return w.admin.shell(code, "kubectl drain node-1 --dry-run=server --delete-emptydir-data --timeout=3s")
	}
	w.admin.shell(0, "kubectl cordon node-2")
	w.Create(fx.Workload("Deployment", "web", 2, fx.Pod("web", "")))
	cache := w.Create(fx.Workload("Deployment", "cache", 1, fx.Pod("cache", "").Mounting("emptyDir: {}")))
	w.awaitRunning(3)
	w.run(1, "preflight", "--drain", "node-1").says("drain.cannot-move", "no other node can run the pod")
	w.admin.shell(0, "kubectl uncordon node-2")
	w.run(1, "preflight", "--drain", "node-1,node-2").says("drain.cannot-move")
	w.run(0, "preflight", "--drain", "node-1").startsWith("PASS: Found 1 info").says("drain.local-data")
	kubectlDrains(0)
	w.Delete(cache)
	w.awaitRunning(2)

	budget := w.Create(fx.New("policy/v1", "PodDisruptionBudget", "default/web").With("spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}"))
	w.Await("the budget's status", func() bool { return w.Get(budget).Field("status", "currentHealthy") == int64(2) })
	kubectlDrains(1).says("disruption budget")
	w.run(1, "preflight", "--drain", "node-1").startsWith("FAIL").says("drain.blocked")
	w.Patch(budget, "spec: {minAvailable: 1}")
	w.run(0, "preflight", "--drain", "node-1", "--wait=1m")
	kubectlDrains(0)

	bare := w.awaitPhase(w.Create(fx.PendingPod("bare", "node-1")), "Running")
	kubectlDrains(1).says("declare no controller")
	w.run(1, "preflight", "--drain", "node-1", "-o", "json").finds("drain.not-recreated default/bare")
	w.Delete(bare)

	w.bind(newHostDisk(t).volume("pv-1").With("spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}]}}}"), "data")
	w.Create(fx.Workload("StatefulSet", "db", 1, fx.Pod("db", "").Using("data")))
	w.Create(fx.Workload("StatefulSet", "tied", 1, fx.Pod("tied", "").With("spec: {nodeSelector: {kubernetes.io/hostname: node-1}}")))
	w.awaitRunning(4)
	w.run(1, "preflight", "--drain", "node-1", "-o", "json").finds("drain.cannot-move default/db-0", "drain.cannot-move default/tied-0")
	w.wroteNothing()
}

func TestTheGatePassesNothingThatAnOldRoleCannotRead(t *testing.T) {
	t.Parallel()
	w := startBare(t, testcluster.Options{Controllers: true})
	w.bind(fx.Volume("pv-1", fx.CSI("vol-1")), "data")
	web := fx.Workload("Deployment", "web", 1, fx.Pod("web", "").Using("data")).With("spec: {replicas: null, strategy: {type: Recreate}}")
	w.Create(web)
	node := w.awaitRunning(1)[0].Text("spec", "nodeName")
	w.admin.shell(0, "kubectl apply -f "+testdata(t, "first-roles.yaml"))
	reader := w.grant(w.Find("rbac.authorization.k8s.io/v1", "ClusterRole", "kubectl-safety"))
	reader.piping(manifest(web)).run(3, "preflight", "-f", "-").startsWith("INCOMPLETE").says("forbidden", "deployments")
	reader.run(3, "preflight", "--drain", node).startsWith("INCOMPLETE").says("poddisruptionbudgets")
	reader.run(0, "preflight", "--drain", node, "--allow-incomplete")

	// The upgrade step: apply the role that this release prints.
	w.admin.shell(0, "kubectl safety rbac | kubectl apply -f -")
	w.awaitRights(w.Find("rbac.authorization.k8s.io/v1", "ClusterRole", "kubectl-safety"), "")
	reader.piping(manifest(web)).run(0, "preflight", "-f", "-", "--wait=1m").startsWith("PASS")
	reader.run(0, "preflight", "--drain", node).startsWith("PASS")
}
