package e2e

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// sharing is a double mount, as objects.
func sharing() (nodes, volumes, rest []fx.Object) {
	claim := fx.Claim("data", "pv-1")
	return []fx.Object{fx.Node("node-1"), fx.Node("node-2")},
		[]fx.Object{fx.Volume("pv-1", fx.CSI("vol-1")).BoundTo(claim), fx.New("storage.k8s.io/v1", "CSIDriver", "disk.csi.test").With("spec: {attachRequired: false}")},
		[]fx.Object{claim, fx.Pod("db", "node-1").Using("data"), fx.Pod("restore", "node-2").Using("data")}
}

func xzipped(t *testing.T, content string) string {
	var out bytes.Buffer
	w, err := xz.NewWriter(&out)
	must(t, err)
	_, err = io.WriteString(w, content)
	must(t, errors.Join(err, w.Close()))
	return out.String()
}

// everyPacking scans the same files as a folder and as archives, under names that say nothing.
func (u user) everyPacking(t *testing.T, files folder, code int, flags ...string) (results []result) {
	name := rand.Text()
	u.writeAll(files.under(name))
	u.write(name+".a", gzipped(files.tar(t)))
	u.write(name+".b", files.under("x/y").zip(t))
	u.write(name+".c", xzipped(t, files.under("z").tar(t)))
	for _, suffix := range []string{"", ".a", ".b", ".c"} {
		results = append(results, u.run(code, append([]string{"scan", "-o", "wide", "--from", name + suffix}, flags...)...))
	}
	return results
}

func TestCollectorsAreKnownByTheirFiles(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	untyped := fx.JSON(fx.Pod("helper", "node-1").With("apiVersion: null, kind: null"))
	gather := folder{
		"cluster-scoped-resources/core/nodes/node-1.yaml": asYAML(fx.Node("node-1")),
		"namespaces/openshift-dns/core/pods.yaml":         asYAML(list("Pod", platform)),
		"nodes/debug":              "[a/b/c]\n" + asYAML(liveHolder),
		"insights-data/old.tar.gz": gzipped(folder{"config/pod/old.json": fx.JSON(liveHolder), "broken.json": "{"}.tar(t)),
		"aggregated-discovery-apis.yaml": `{apiVersion: apidiscovery.k8s.io/v2, kind: APIGroupDiscoveryList, items: [
			{metadata: {name: apps}, versions: [{resources: [{resource: deployments}]}]},
			{metadata: {name: whereabouts.cni.cncf.io}, versions: [{resources: [{resource: ippools}]}]}]}`,
	}
	for _, r := range u.everyPacking(t, gather, 3) {
		r.says("1 pod and 1 node", "Skipped 3 files", "nodes/debug: the file has objects among", "no ippools.whereabouts").neverSays("nodenetworkconfigs")
	}
	bundle := folder{
		"cluster-info/cluster_version.json": `{"info": {}}`, "run-pod/helper.json": untyped, "run-pod/typed.json": fx.JSON(fx.Pod("shop/helper", "node-1")),
		"redis/result.json": "", "cluster-resources/nodes.json": fx.JSON([]fx.Object{fx.Node("node-1")}),
		"cluster-resources/pods/shop.json": fx.JSON([]fx.Object{liveHolder.IP("***HIDDEN***"), fx.Pod("shop/b", "node-1").IP("***HIDDEN***")}),
	}
	for _, r := range u.everyPacking(t, bundle, 3) {
		r.says("2 pods and 1 node", "Skipped 4 files", "IPs of pods have been redacted").neverSays("critical")
	}
	sysdump := folder{
		"cilium-sysdump.log": "collecting", "k8s-pods-20300101-000000.yaml": asYAML(list("Pod", liveHolder)), "k8s-pods-20300101-000000.txt": "NAME   READY\n",
		"k8s-nodes-20300101-000000.yaml": asYAML(list("Node", fx.Node("node-1"))), "cilium-bugtool/cmd/status.json": "Error: no agent", "helm-values.yaml": "a: [",
	}
	for _, r := range u.everyPacking(t, sysdump, 0, "--rules=network.duplicate-ip,identity.no-node", "--assume-complete") {
		r.says("1 pod and 1 node", "Skipped 4 files")
	}
}

func TestTheInnermostCollectorJudgesAFile(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	nodes, volumes, rest := sharing()
	inner := folder{"cilium-sysdump.log": "collecting", "more.yaml": asYAML(list("", slices.Concat(volumes, rest)...))}
	u.writeAll(folder{"cluster-info/cluster_version.json": `{"info": {}}`, "cluster-resources/nodes.json": fx.JSON(nodes), "inner.tar": inner.tar(t)}.under("both"))
	for range 20 { // The collectors are kept in a map.
		u.run(1, "scan", "--from", "both").says("volume.double-mount")
	}
}

func TestNothingInAFolderIsDroppedInSilence(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	nodes, volumes, rest := sharing()
	own := folder{
		"cluster-resources/nodes.yaml": asYAML(list("", nodes...)), "support-bundle/pv.log": asYAML(list("", volumes...)),
		"namespaces/default/apps/all.yaml": asYAML(list("", rest...)), "README.md": "# Notes\nWe applied this.\n\n    apiVersion: v1\n    kind: Pod\n",
		"settings.json": "{broken", ".old.yaml": "kind: Pod",
	}
	for _, r := range u.everyPacking(t, own, 1, "--assume-complete") {
		r.says("volume.double-mount", "Skipped 3 files", "settings.json: not valid").neverSays("INCOMPLETE")
	}
	whole := own["support-bundle/pv.log"]
	delete(own, "support-bundle/pv.log")
	u.everyPacking(t, own, 3, "--assume-complete")[0].says("no Bound PVC has its PersistentVolume in the dump")
	for name, content := range (folder{
		"pv.yaml": whole[:len(whole)/2], "empty.yaml": "", "refused.json": "Error from server (Forbidden): no", "table.yaml": "NAME   CAPACITY\n",
		"pv.yaml.gz": gzipped(whole)[:60], "wide.yaml": strings.Join(strings.Split(whole, ""), "\x00"),
		"wide.txt": strings.Join(strings.Split(whole, ""), "\x00"), "terminal.txt": "$ kubectl get pv -o yaml\n" + whole, "pv.json.zst": "\x28\xb5\x2f\xfd",
		"curl.json": `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 403}`, "later.yaml": asYAML(nodes[0]) + "error: You must be logged in\n",
		"lower.json": fx.JSON(fx.New("v1", "pod", "a")), "core.json": fx.JSON(fx.New("core/v1", "Pod", "a")),
	}) {
		u.write("with/"+name+"/nodes.yaml", asYAML(list("", append(nodes, rest[1].With("spec: {volumes: null}"))...)))
		u.run(0, "scan", "--assume-complete", "--from", "with/"+name)
		path := u.write("with/"+name+"/"+name, content)
		u.run(3, "scan", "--assume-complete", "--from", "with/"+name).says(name + "/" + name)
		u.run(2, "scan", "--from", path).says(name)
	}
}

func TestDumpsThatCannotBeWhole(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	nodes, volumes, rest := sharing()
	scan := func(code int, objects ...[]fx.Object) result {
		return u.piping(fx.JSON(list("", slices.Concat(objects...)...))).run(code, "scan", "--assume-complete", "--from", "-", "-o", "wide")
	}
	scan(3, nodes, []fx.Object{fx.Pod("a", "node-1").With("status: null")}).says("without a status or a UID")
	scan(3, []fx.Object{fx.Node("elsewhere"), fx.Pod("a", "node-1")}).says("no pod has its Node in the dump")
	hidden := []fx.Object{fx.Volume("pv-2", fx.CSI("***HIDDEN***")), fx.Volume("pv-3", fx.CSI("***HIDDEN***"))}
	scan(3, nodes, volumes, rest[:2], hidden).says("persistentvolumes have ***HIDDEN***").neverSays("volume.duplicate-pv  ")
}

func TestWatchEventsAndKYAML(t *testing.T) {
	w := simulated(t)
	w.plantDoubleMount()
	w.admin.shell(0, "kubectl get nodes,pv,pvc,csidrivers -o json > rest.json")
	w.admin.shell(0, "timeout 3 kubectl get pods --watch --output-watch-events -o json > events.json; test -s events.json")
	scan := []string{"scan", "--assume-complete", "--from=rest.json", "--from=events.json", "-o", "json"}
	w.run(1, scan...).finds(mountFinding)
	stream := read(t, w.path("events.json"))
	w.write("events.json", stream+`{"type": "DELETED", "object": `+fx.JSON(w.Find("v1", "Pod", "default/restore"))+"}")
	w.run(0, scan...)
	w.write("events.json", stream+`{"type": "ERROR", "object": {"kind": "Status", "message": "too old"}}`)
	w.run(2, scan...).says("the watch failed here (too old)")

	for i := range 150 {
		w.Create(fx.Pod(fmt.Sprint("filler-", i), "node-1").Annotate("note", strings.Repeat("  }, {\n", 400)))
	}
	w.admin.shell(0, "KUBECTL_KYAML=true kubectl get pods -o kyaml > pods.yaml || kubectl get pods -o yaml > pods.yaml") // kubectl has it since 1.34.
	if r := w.run(1, "scan", "--assume-complete", "--from=rest.json", "--from=pods.yaml", "-o", "json"); r.finds(mountFinding).Examined["pods"] != 152 {
		t.Error(r)
	}
}
