package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestInspectLiveAndFromASnapshot(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	w.plantStaleConfig()
	w.plantDoubleMount()
	w.Create(fx.Attachment("pv-1", "node-1"))
	w.Create(fx.Pod("bystander", "node-1").IP("10.244.1.7"))
	w.kubelets[1].Haunt(fx.Pod("stray", "node-2").Reborn("5a1e0000-0000-4000-8000-000000000001"))
	w.Create(fx.Event(fx.Pod("node-2", "node-2"), "Rebooted", "boot id: \x1b[2Jtwo").With("involvedObject: {kind: Node, namespace: null}, lastTimestamp: %q", fx.Ago(time.Minute)))
	w.Create(fx.Event(fx.Pod("earlier", "node-2"), "Evicted", "low on memory"))
	w.Create(fx.Event(w.Find("v1", "Pod", "default/restore"), "Unhealthy", "probe failed"))
	w.run(0, "snapshot", "incident.json.gz")

	const ghost = "identity.ghost default/stray"
	for target, want := range map[string]struct{ findings, says []string }{
		"pod/db": {[]string{mountFinding}, []string{
			"Node node-1: Ready; its kubelet runs this pod", "PersistentVolumeClaim default/data: Bound", "Disk disk.csi.test:vol-1", "attached to node-1",
			"Pod default/restore: Running, Ready, on node-2", "attachment to node-1 requested", "Ready became True", "on node-2): probe", "The oldest Event is from",
		}},
		"pvc/default/data":      {[]string{mountFinding}, []string{"Pod default/db", "Pod default/restore"}},
		"persistentvolume/pv-1": {[]string{mountFinding}, []string{"policy Retain", "Pod default/restore"}},
		"node/node-2":           {[]string{staleFinding, mountFinding, ghost}, []string{`Rebooted: boot id: \x1b[2Jtwo`, "Pod default/earlier: Evicted", "GHOST", "does NOT belong to a current node"}},
		"pod/stray":             {[]string{ghost, staleFinding}, []string{"not found in the API server", "GHOST on node-2"}},
		"10.1.0.5":              {[]string{leakFinding}, []string{"allocated to default/gone", "Reservation kube-system/10.1.0.5"}},
		"pod/gone":              {[]string{leakFinding}, []string{"not found in the API server", "IP 10.1.0.5, allocated to this pod name"}},
		"10.1.0.4":              {nil, []string{"Pod default/cache-0: has this IP on default/macvlan"}},
		"pod/bystander":         {nil, []string{"IP 10.244.1.7 on the cluster network", "No problems found."}},
		"10.9.9.9":              {nil, []string{"no pod, IP pool or node has this IP"}},
	} {
		code := min(len(want.findings), 1)
		fitsEightyColumns(t, w.run(code, "inspect", target).says(want.says...).neverSays("\x1b"))
		live, replayed := w.run(code, "inspect", target, "-o", "json"), w.run(code, "inspect", target, "-o", "json", "--from", "incident.json.gz")
		live.finds(want.findings...)
		replayed.finds(want.findings...)
		a, b := decode[api.Inspection](live), decode[api.Inspection](replayed)
		if fx.JSON(a.Tree) != fx.JSON(b.Tree) || !slices.Equal(a.Timeline, b.Timeline) ||
			!slices.IsSortedFunc(a.Timeline, func(x, y api.Moment) int { return int(x.Time - y.Time) }) {
			t.Errorf("%s\n%s", live, replayed)
		}
	}
	if r := w.run(1, "inspect", "node", "node-2"); strings.Contains(r.stdout, "Unhealthy") {
		t.Errorf("a node's timeline has more of its pods than their removal:\n%s", r)
	}
	w.run(2, "inspect", "pod/db", "-n", "other").says("Pod other/db was not found")
	w.run(2, "inspect", "db").says("use pod/NAME")
	w.wroteNothing()
}
