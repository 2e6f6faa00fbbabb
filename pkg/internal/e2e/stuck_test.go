package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// requestsOfAScan lists what a clean scan asks for, sorted.
func (w *world) requestsOfAScan() []string {
	w.Front.Take()
	w.run(0, "scan")
	var requests []string
	for _, r := range w.Front.Take() {
		requests = append(requests, strings.TrimSpace(r.Path+" "+r.Query.Get("fieldSelector")))
	}
	return slices.Sorted(slices.Values(requests))
}

func TestAHealthyScanReadsNothingForCauses(t *testing.T) {
	w := simulated(t)
	w.Create(fx.Pod("web", "node-1").IP("10.244.1.7"))
	const released = 21 // What a scan of this cluster cost before it knew any cause.
	plain := w.requestsOfAScan()

	w.Create(fx.Pod("istiod", "node-1").Label("app", "istiod").IP("10.244.1.8"))
	withIstio := w.requestsOfAScan()
	if len(plain) > released || len(withIstio) > released {
		t.Errorf("want at most %d requests each:\n%q\n%q", released, plain, withIstio)
	}
	// Pods that crash or wait for room cost no more either.
	w.Create(fx.Pod("crashing", "node-1").IP("10.244.1.9").CrashLooping())
	w.Create(fx.PendingPod("large", "").Unschedulable("0/2 nodes are available: 2 Insufficient cpu."))
	if churning := w.requestsOfAScan(); !slices.Equal(churning, withIstio) {
		t.Errorf("want %q, got %q", withIstio, churning)
	}
}

func TestMessagesOfAStatusKeepNoCredential(t *testing.T) {
	w := simulated(t)
	const secret = "Pl4nted"
	login := "https://me:" + secret + "@registry.test/v2?token=" + secret
	ended := func(name, reason, message string) fx.Object {
		return fx.Pod(name, "node-1").Readiness("False", time.Hour).With(`status: {containerStatuses: [{name: app, restartCount: 3,
			state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {reason: %s, exitCode: 1, message: %q}}}]}`, reason, message)
	}
	pods := []fx.Object{
		fx.PendingPod("pull", "node-1").Waiting("ErrImagePull", "failed to do request: Head "+login),
		fx.PendingPod("hook", "node-1").Waiting("PostStartHookError", "Exec lifecycle hook ([login "+secret+"]) failed"),
		fx.PendingPod("placing", "").Unschedulable("extender: Post " + login),
		fx.PendingPod("refused", "node-1").With("status: {phase: Failed, reason: UnexpectedAdmissionError, message: 'password=%s'}", secret),
		ended("printed", "Error", "my last words are "+secret),
		ended("binary", "StartError", `environment variable value can't contain null(\x00): "LICENCE=`+secret+`\x00"`),
	}
	for _, pod := range pods {
		w.Create(pod)
	}
	w.Create(fx.Event(w.Find("v1", "Pod", "default/printed"), "Failed", "another program's words: "+secret).With("involvedObject: {kind: Secret}"))
	claim := w.Create(fx.PendingClaim("data", "disk.csi.test"))
	w.Create(fx.Event(claim, "ProvisioningFailed", "failed to provision volume: Post "+login))
	w.Create(fx.Volume("pv-1", fx.CSI("vol-1")).With("spec: {mountOptions: [ro, 'pass=%s']}", secret))
	web := w.Create(fx.Workload("Deployment", "web", 1, fx.PendingPod("web", "")))
	must(t, w.SetStatus(web, fx.Object{}.With("status: {conditions: [{type: ReplicaFailure, status: 'True', reason: FailedCreate, message: %q}]}", "failed calling webhook: Post "+login)))
	must(t, w.SetStatus(w.kubelets[1].Node, fx.Node("node-2").NotReady("network plugin: Get "+login, time.Hour)))
	w.Front.Advance(2 * stuck.After)

	w.run(0, "snapshot", "stuck.json.gz").neverSays(secret)
	if saved := gunzipped(t, w.path("stuck.json.gz")); strings.Contains(saved, secret) || strings.Count(saved, "https://registry.test/v2") < 5 {
		t.Errorf("the snapshot should have each error, without its credential:\n%s", saved)
	}
	w.run(1, "scan", "-o", "json").says("network plugin: Get").neverSays(secret)
	subjects := []string{"pvc/data", "deployment/web", "node/node-2"}
	for _, pod := range pods {
		subjects = append(subjects, "pod/"+pod.Name())
	}
	for _, subject := range subjects {
		w.run(1, "inspect", subject, "-o", "json", "--from=stuck.json.gz").neverSays(secret)
		// A live one shows what a container printed, as `kubectl describe` does.
		if live := w.run(1, "inspect", subject, "-o", "json"); subject == "pod/printed" {
			live.says("my last words")
		} else {
			live.neverSays(secret)
		}
	}
}

func TestAStuckPodFailsAScanButNotTheDeployThatMayFixIt(t *testing.T) {
	w := simulated(t)
	template := fx.PendingPod("db-0", "node-1").Mounting("nfs: {server: files.test, path: /old}").Waiting("ContainerCreating", "")
	db := w.Create(fx.Workload("StatefulSet", "db", 1, template))
	pod := w.Create(template.OwnedBy(db))
	w.Create(fx.Event(pod, "FailedMount", `MountVolume.SetUp failed for volume "data" : mount.nfs: access denied by server while mounting files.test:/old`))
	w.Create(fx.PendingPod("large", "").Unschedulable("0/2 nodes are available: 2 Insufficient cpu."))
	w.run(0, "scan").says("No problems found")

	w.Front.Advance(2 * stuck.After)
	scan := w.run(1, "scan").says("volume.not-mounted default/db-0", "because", "Pod default/large has been stuck")
	w.shell(1, scan.commands("kubectl safety inspect")[0]).says("enough cpu")
	w.run(0, "scan", "--skip=volume").says("2 pods, such as default/db-0, have been stuck").neverSays("No problems found")
	w.run(1, "inspect", "statefulset.apps/db").says("access denied by server")

	fixed := fx.Workload("StatefulSet", "db", 1, template.Mounting("nfs: {server: files.test, path: /new}"))
	w.run(0, "preflight", "-f", w.write("db.json", fx.JSON(fixed.With("metadata: {uid: null, resourceVersion: null}"))), "--skip=volume.starts-empty").says("PASS")
}

func TestPodsWithOneCauseShareARow(t *testing.T) {
	w := simulated(t)
	fail := func(name, node, output string) {
		pod := w.Create(fx.PendingPod(name, node).Mounting("nfs: {server: files.test, path: /data}").Waiting("ContainerCreating", ""))
		w.Create(fx.Event(pod, "FailedMount", `MountVolume.SetUp failed for volume "data" : mount /var/lib/kubelet/pods/`+pod.UID()+": "+output))
	}
	fail("a", "node-1", "mount.nfs: Connection timed out")
	fail("b", "node-2", "mount.nfs: Connection timed out")
	fail("c", "node-1", "the moon is full")
	fail("d", "node-2", "the moon is full")
	w.Front.Advance(2 * stuck.After)
	table := w.run(1, "scan").says("default/a, default/b 2 pods cannot mount a volume, likely because", "default/c, default/d 2 pods cannot mount a volume:")
	if rows := strings.Count(table.stdout, "\nwarning "); rows != 2 {
		t.Errorf("want a row for each cause:\n%s", table)
	}
}
