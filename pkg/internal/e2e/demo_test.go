package e2e

import (
	"html"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

const (
	demoDirectory = "cmd/kubectl-safety/demo"
	demoCluster   = demoDirectory + "/cluster.jsonl"
)

func demo(t *testing.T) string { return read(t, inRepository(t, demoCluster)) }

// plantDuplicate leaves a force-deleted queue-0 running on node-1, beside its replacement.
func (w *world) plantDuplicate() {
	ghost := w.Create(fx.Pod("queue-0", "node-1"))
	must(w.t, w.ForceDelete(ghost))
	w.kubelets[0].Haunt(ghost)
	w.Create(fx.Pod("queue-0", "node-2"))
}

func ofShopRelease(object fx.Object) fx.Object {
	return object.Label("app.kubernetes.io/managed-by", "Helm").
		Annotate("meta.helm.sh/release-name", "shop").Annotate("meta.helm.sh/release-namespace", "shop")
}

// plantMissingNodePlugin has report-0 wait for its volume on node-2, whose taint keeps the CSI node plugin away.
func (w *world) plantMissingNodePlugin() {
	const driver = "nfs.csi.test"
	w.Patch(w.kubelets[1].Node, "spec: {taints: [{key: dedicated, value: reports, effect: NoSchedule}]}")
	w.Create(fx.New("storage.k8s.io/v1", "CSIDriver", driver).With("spec: {attachRequired: false}"))
	plugin := fx.Pod("kube-system/csi-nfs-node-x2k9d", "node-1").
		With("spec: {volumes: [{name: socket, hostPath: {path: /var/lib/kubelet/plugins/%s/}}]}", driver)
	w.Create(plugin.OwnedBy(w.Create(fx.Workload("DaemonSet", "kube-system/csi-nfs-node", 0, plugin))))

	claim := w.Create(ofShopRelease(fx.Claim("shop/reports", "pv-2")))
	w.Create(fx.Volume("pv-2", "csi: {driver: "+driver+", volumeHandle: vol-2}").BoundTo(claim))
	pod := fx.PendingPod("shop/report-0", "node-2").Using("reports").Waiting("ContainerCreating", "")
	w.Create(fx.Event(w.Create(pod), "FailedMount", "driver name "+driver+" not found in the list of registered CSI drivers"))
}

// plantUploads adds the PVC that the demo's release.yaml renames. Its PV is deleted with it.
func (w *world) plantUploads() {
	claim := w.Create(ofShopRelease(fx.Claim("shop/uploads", "pv-3")))
	w.Create(fx.Volume("pv-3", "csi: {driver: cloud.csi.test, volumeHandle: vol-3, fsType: ext4}").Policy("Delete").BoundTo(claim))
}

// TestDemoIncident stages what `demo` shows. With -update it records it.
func TestDemoIncident(t *testing.T) {
	w := simulated(t)
	w.Create(fx.New("v1", "Namespace", "shop"))
	for _, k := range w.kubelets {
		must(t, w.SetStatus(k.Node, k.Node.Readiness("True", 0))) // The timeline must not show a node Ready before it registered.
	}
	w.plantDuplicate()
	w.plantDoubleMount()
	w.plantLeak()
	w.plantFailedValidator()
	w.plantMissingNodePlugin()
	w.plantUploads()
	w.Front.Advance(stuck.After + time.Minute)
	want := []string{"identity.duplicate default/queue-0", mountFinding, leakFinding, validatorFinding, "volume.not-mounted shop/report-0"}
	w.expect(want...)
	if *update {
		recorded := gunzipped(t, w.path("snapshot.json.gz"))
		must(t, os.WriteFile(inRepository(t, demoCluster), []byte(strings.Replace(recorded, `"context":"test"`, `"context":"demo"`, 1)), 0o644))
		return
	}
	if !newUser(t).run(0, "demo", "-o", "json").finds(want...).Complete {
		t.Error("the rules read more than the demo has recorded; run `make record-demo`")
	}
}

func TestTheDemoShowsEachJobBriefly(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.kubeconfig = u.write("kubeconfig", "this must not be read")
	shown := u.run(0, "demo", "--report=json=scan.json").neverSays("INCOMPLETE", "Not checked").
		says("The plan has 1 repair", "has no pod on node-2", "FAIL: Found 1 critical problem", "PVC shop/uploads")
	fitsEightyColumns(t, shown)
	fitsEightyColumns(t, u.run(0, "demo", "-o", "wide"))
	if lines := strings.Count(shown.stdout, "\n"); lines > 100 {
		t.Errorf("the demo has %d lines", lines)
	}
	if saved := read(t, u.path("scan.json")); !strings.Contains(saved, "identity.duplicate") || strings.Contains(saved, `"verdict"`) {
		t.Errorf("--report should have the scan:\n%s", saved)
	}
}

var sceneStart = regexp.MustCompile(`(?m)^\n?# \d\. .*\n\$ `)

// demoScenes returns the output of each command that the demo shows.
func demoScenes(t *testing.T) map[string]string {
	scenes := map[string]string{}
	for _, scene := range sceneStart.Split(newUser(t).run(0, "demo").stdout, -1)[1:] {
		command, output, _ := strings.Cut(scene, "\n")
		scenes[command] = output
	}
	return scenes
}

var svgMarkup = regexp.MustCompile(`(?s)<style.*?</style>|<[^>]*>`)

func TestThePictureShowsTheDemo(t *testing.T) {
	t.Parallel()
	withoutSpace := func(s string) string { return strings.Join(strings.Fields(s), "") }
	drawn := html.UnescapeString(svgMarkup.ReplaceAllString(read(t, inRepository(t, "docs/demo.svg")), ""))
	if want := "$ kubectl safety scan\n" + demoScenes(t)["kubectl safety scan"]; withoutSpace(drawn) != withoutSpace(want) {
		t.Errorf("docs/demo.svg is out of date; run `make docs`. It shows:\n%s", drawn)
	}
}
