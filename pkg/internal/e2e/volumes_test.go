package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// hostDisk is a folder with data that the real controller manager erases under Delete.
type hostDisk string

func newHostDisk(t testing.TB) hostDisk {
	dir, err := os.MkdirTemp("/tmp", "safety-disk-") // Its deleter refuses any other place.
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	must(t, os.WriteFile(filepath.Join(dir, "rows"), []byte("precious"), 0o600))
	return hostDisk(dir)
}

func (d hostDisk) intact() bool {
	data, _ := os.ReadFile(filepath.Join(string(d), "rows"))
	return string(data) == "precious"
}

func (d hostDisk) volume(name string) fx.Object {
	return fx.Volume(name, fmt.Sprintf("hostPath: {path: %q}", d))
}

func (w *world) awaitPhase(object fx.Object, phase string) fx.Object {
	w.t.Helper()
	w.Await(object.Name()+" to be "+phase, func() bool { return w.Get(object).Text("status", "phase") == phase })
	return w.Get(object)
}

// bind has the controller manager bind a new volume to a new claim.
func (w *world) bind(volume fx.Object, claim string) (fx.Object, fx.Object) {
	w.t.Helper()
	w.Create(volume)
	bound := w.awaitPhase(w.Create(fx.Claim(claim, volume.Name())), "Bound")
	return w.Get(volume), bound
}

func TestLostClaimIsReboundWithItsData(t *testing.T) {
	w := controlled(t)
	disk := newHostDisk(t)
	claim := w.Create(fx.Claim("data", "pv-1").Annotate("pv.kubernetes.io/bind-completed", "yes"))
	w.awaitPhase(claim, "Lost")
	w.expect("volume.lost-claim default/data")
	volume := w.awaitPhase(w.Create(disk.volume("pv-1").BoundTo(claim.Reborn("of-the-old-cluster"))), "Released")

	id := w.expect("volume.claim-uid-mismatch pv-1").Findings[0].ID
	w.run(1, "repair", "--yes").says("--only " + id)
	w.wroteNothing()

	w.before(request("PATCH persistentvolumes/pv-1"), func() { w.Patch(volume, "spec: {claimRef: {uid: of-someone-else}}") })
	w.run(1, "repair", "--yes", "--only", id).says("dropped", "has changed")
	w.run(0, "repair", "--yes", "--only", id)
	if w.Get(claim).Text("status", "phase") != "Bound" || w.Get(volume).Text("spec", "claimRef", "uid") != claim.UID() || !disk.intact() {
		t.Errorf("want it bound, with its data: %s", fx.JSON(w.Get(volume)))
	}
}

func TestYesAloneSetsRetainAndDoesNotRebind(t *testing.T) {
	w := simulated(t)
	claim := w.Create(fx.Claim("data", "pv-1").With("status: {phase: Lost}"))
	volume := w.Create(fx.Volume("pv-1", fx.CSI("vol-1")).Policy("Delete").BoundTo(claim.Reborn("old")))
	w.expect("volume.claim-uid-mismatch pv-1")

	var namesake fx.Object
	w.before(request("PATCH persistentvolumes/pv-1"), func() {
		w.Delete(volume)
		must(t, w.TryPatch(volume, `{"metadata": {"finalizers": null}}`))
		namesake = w.Create(volume)
	})
	w.run(1, "repair", "--yes").says("dropped")
	if now := w.Get(namesake); now.Text("spec", "persistentVolumeReclaimPolicy") != "Delete" {
		t.Errorf("another volume of that name was changed: %s", fx.JSON(now))
	}
	w.run(1, "repair", "--yes").says("repaired", "--only")
	if now := w.Get(volume); now.Text("spec", "persistentVolumeReclaimPolicy") != "Retain" || now.Text("spec", "claimRef", "uid") != "old" {
		t.Errorf("want Retain and the old uid: %s", fx.JSON(now))
	}
}

func TestTerminatingClaimKeepsItsPodAndItsData(t *testing.T) {
	w := controlled(t)
	disk, control := newHostDisk(t), newHostDisk(t)
	_, claim := w.bind(disk.volume("pv-1").Policy("Delete"), "data")
	pod := w.awaitPhase(w.Create(fx.PendingPod("db", "node-1").Using("data")), "Running")
	w.Delete(claim)
	w.expect("volume.terminating-in-use default/data")
	w.run(0, "repair", "--yes", "--fail-on=critical")
	w.wrote("PATCH persistentvolumes/pv-1")

	_, unsaved := w.bind(control.volume("pv-2").Policy("Delete"), "control")
	w.Delete(unsaved)
	w.Delete(pod)
	w.awaitPhase(disk.volume("pv-1"), "Released")
	w.Await("the control disk to be erased", func() bool { return !control.intact() })
	if !disk.intact() {
		t.Error("the data is gone")
	}
}

func TestOurAdviceReplacesADeletedClaim(t *testing.T) {
	t.Parallel()
	for name, volumeToo := range map[string]bool{"the claim": false, "the volume too": true} {
		t.Run(name, func(t *testing.T) {
			w := controlled(t)
			disk := newHostDisk(t)
			volume, claim := w.bind(disk.volume("pv-1").Policy("Delete"), "data")
			pod := w.awaitPhase(w.Create(fx.PendingPod("db", "node-1").Using("data")), "Running")
			if w.Delete(claim); volumeToo {
				w.Delete(volume)
			}
			for _, entry := range w.expect("volume.terminating-in-use default/data").Findings[0].Advice {
				switch line, isCommand := string(entry.Command), entry.Command != ""; {
				case strings.HasPrefix(entry.Text, "Scale the workload to 0"):
					w.Delete(pod)
				case strings.HasPrefix(line, "kubectl safety repair") && !volumeToo:
					w.admin.converse(0, strings.Fields(line)[2:], typing("yes"))
				case isCommand:
					w.admin.shell(0, line)
				}
			}
			if again := w.awaitPhase(claim, "Bound"); again.UID() == claim.UID() || again.Text("spec", "volumeName") != "pv-1" || !disk.intact() {
				t.Errorf("want a new claim with the old data: %s", fx.JSON(again))
			}
		})
	}
}

func TestFenceSetsRetainFirstAndIsLiftedAfterAReboot(t *testing.T) {
	w := controlled(t)
	disk := newHostDisk(t)
	volume, claim := w.bind(disk.volume("pv-1").Policy("Delete"), "data")
	pod := w.awaitPhase(w.Create(fx.PendingPod("db", "node-1").Using("data").With("spec: {terminationGracePeriodSeconds: 1}")), "Running")
	w.kubelets[0].Die()
	w.Delete(claim)
	w.Delete(pod)
	w.awaitFindings("identity.stranded default/db", "identity.uninspected-node node-1")
	w.run(0, "repair", "--yes", "--powered-off", "node-1", "--fence")
	w.wrote("PATCH persistentvolumes/pv-1", "PATCH nodes/node-1")
	w.awaitPhase(volume, "Released")
	if !disk.intact() {
		t.Error("the fence destroyed the data")
	}

	node := w.kubelets[0].Node
	w.kubelets[0].Become(testcluster.Healthy)
	w.Await("its Lease, without which the node controller undoes Ready", func() bool {
		return w.Get(fx.Lease("node-1", 0)).Text("spec", "renewTime") > fx.Ago(time.Minute)
	})
	must(t, w.SetStatus(node, fx.Node("node-1")))
	w.awaitFindings("volume.out-of-service-live node-1")
	w.run(1, "repair", "--yes").says("--rebooted node-1")
	w.wroteNothing()
	w.before(request("PATCH nodes/node-1"), func() {
		w.Patch(node, "spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute, value: again}]}")
	})
	w.run(1, "repair", "--yes", "--rebooted", "node-1").says("fenced again")
	w.run(0, "repair", "--yes", "--rebooted", "node-1")
	if strings.Contains(fx.JSON(w.Get(node)), "fenced-boot\"") {
		t.Error("our label is still on the node")
	}
}

// runAttacher stands in for a CSI attacher, and for the kubelets' part in attaching vol-1.
func (w *world) runAttacher() {
	attachedTo := func(node string) bool {
		for _, va := range w.List("storage.k8s.io/v1", "VolumeAttachment") {
			if va.Text("spec", "nodeName") == node && va.Field("status", "attached") == true {
				return true
			}
		}
		return false
	}
	for _, k := range w.kubelets {
		w.Patch(k.Node, "metadata: {annotations: {volumes.kubernetes.io/controller-managed-attach-detach: 'true'}}")
		k.OnStart(func(pod fx.Object) fx.Object {
			if attachedTo(k.Node.Name()) {
				return pod.RunningFor(0)
			}
			return pod
		})
	}
	w.Every(500*time.Millisecond, func() {
		for _, va := range w.List("storage.k8s.io/v1", "VolumeAttachment") {
			if va.Field("metadata", "deletionTimestamp") != nil {
				_ = w.TryPatch(va, `{"metadata": {"finalizers": null}}`)
			} else if w.TryPatch(va, `{"metadata": {"finalizers": ["external-attacher/disk-csi-test"]}}`) == nil {
				_ = w.SetStatus(va, va.With("status: {attached: true}"))
			}
		}
		for _, k := range w.kubelets {
			inUse := "[]"
			if len(w.List("v1", "Pod", "spec.nodeName="+k.Node.Name())) > 0 {
				inUse = "['kubernetes.io/csi/disk.csi.test^vol-1']"
			}
			if k.Alive() {
				_ = w.SetStatus(k.Node, fx.Object{}.With("status: {volumesInUse: %s}", inUse))
			}
		}
	})
}

func TestHandOverIsSilentAndADeadNodeLetsGoAfterTheFence(t *testing.T) {
	w := controlled(t)
	w.runAttacher()
	w.bind(fx.Volume("pv-1", fx.CSI("vol-1")), "data")
	old := w.awaitPhase(w.Create(fx.PendingPod("old", "node-2").Using("data")), "Running")
	successor := w.Create(fx.PendingPod("new", "node-1").Using("data"))
	silentUntil := func(what string, done func() bool) {
		w.Await(what, func() bool {
			w.run(0, "scan", "--fail-on=info", "--settle=0")
			return done()
		})
	}
	silentUntil("the Multi-Attach event", func() bool { return heldElsewhere.MatchString(fx.JSON(w.List("v1", "Event"))) })
	w.Create(fx.Event(old, "Killing", "Stopping container app")) // As a real kubelet reports.
	w.Delete(old)
	silentUntil("the hand-over", func() bool { return testcluster.Ready(w.Get(successor)) })

	w.kubelets[0].Die()
	third := w.Create(fx.PendingPod("third", "node-2").Using("data"))
	w.awaitFindings("volume.held-by-dead-node disk.csi.test:vol-1", "identity.stranded default/new", "identity.uninspected-node node-1")
	w.run(0, "repair", "--yes", "--powered-off", "node-1", "--fence")
	w.awaitPhase(third, "Running")
}

func TestSurplusAttachment(t *testing.T) {
	w := controlled(t)
	w.runAttacher()
	w.bind(fx.Volume("pv-1", fx.CSI("vol-1")), "data")
	w.awaitPhase(w.Create(fx.PendingPod("db", "node-1").Using("data")), "Running")
	surplus := w.Create(fx.Attachment("pv-1", "node-2"))
	w.awaitFindings("volume.double-attach disk.csi.test:vol-1")

	w.kubelets[1].Become(testcluster.Stopped)
	w.run(1, "repair", "--yes").says("could not be inspected")
	w.kubelets[1].Become(testcluster.Healthy)
	w.kubelets[1].Haunt(fx.Pod("unknown", "node-2"))
	w.run(1, "repair", "--yes").says("still on node node-2")
	w.kubelets[1].Haunt()
	var arrival fx.Object
	w.converse(1, []string{"repair"}, func() string {
		arrival = w.Create(fx.PendingPod("arrival", "node-2").Using("data"))
		return "yes"
	}).says("dropped")
	w.wroteNothing()

	must(t, w.ForceDelete(arrival))
	w.Await("the detach", func() bool { return w.try("repair", "--yes").code == 0 })
	if w.Get(surplus) != nil || len(w.List("storage.k8s.io/v1", "VolumeAttachment")) != 1 {
		t.Error("want only the attachment that is in use")
	}
}

func TestInformationTakesOneLine(t *testing.T) {
	w := simulated(t)
	w.Create(fx.New("storage.k8s.io/v1", "CSIDriver", "disk.csi.test").With("spec: {attachRequired: false}"))
	for i := range 30 {
		w.Create(fx.Volume(fmt.Sprint("pv-", i), fx.CSI(fmt.Sprint("vol-", i))))
	}
	if table := w.run(0, "scan").says("30 info", "volume.unenforced-rwo 30 findings PLUGIN"); strings.Count(table.stdout, "unenforced-rwo") != 1 {
		t.Error(table)
	}
}

// heldElsewhere is the attach/detach controller's event, as Kubernetes 1.34 and 1.37 word it.
var heldElsewhere = regexp.MustCompile(`Multi-Attach error|Waiting for detach`)
