package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// folder is files by their path.
type folder map[string]string

func (f folder) under(root string) folder {
	moved := folder{}
	for name, content := range f {
		moved[root+"/"+name] = content
	}
	return moved
}

func (u user) writeAll(files folder) {
	for name, content := range files {
		u.write(name, content)
	}
}

func gzipped(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, content)
	_ = w.Close()
	return out.String()
}

func (f folder) tar(t *testing.T) string {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		must(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(f[name])), Mode: 0o600}))
		_, err := io.WriteString(w, f[name])
		must(t, err)
	}
	must(t, w.Close())
	return out.String()
}

func (f folder) zip(t *testing.T) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for name, content := range f {
		member, err := w.Create(name)
		must(t, err)
		_, err = io.WriteString(member, content)
		must(t, err)
	}
	must(t, w.Close())
	return out.String()
}

func list(kind string, items ...fx.Object) fx.Object {
	return fx.Object{"apiVersion": "v1", "kind": kind + "List", "items": items}
}

func asYAML(object fx.Object) string {
	text, _ := yaml.Marshal(object)
	return string(text)
}

var (
	liveHolder = fx.Pod("shop/cache-0", "node-1").Attached("macvlan", "10.1.0.4")
	usedPool   = pool.Allocating(4, "shop/cache-0").Allocating(5, "shop/gone")
	platform   = fx.Pod("openshift-dns/dns", "node-1").IP("10.128.0.9")
)

func TestAMustGatherProvesNoLeak(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	gather := folder{
		"timestamp": "2030-01-01 00:00:00 +0000 UTC", "event-filter.html": "<html>",
		"cluster-scoped-resources/core/nodes/node-1.yaml":                         asYAML(fx.Node("node-1")),
		"namespaces/kube-system/whereabouts.cni.cncf.io/ippools/10.1.0.0-24.yaml": asYAML(usedPool),
		"namespaces/openshift-dns/core/pods.yaml":                                 asYAML(list("Pod", platform)),
		"namespaces/openshift-dns/core/configmaps.yaml":                           "",
		"namespaces/openshift-dns/pods/dns/dns.yaml":                              asYAML(platform),
		"namespaces/openshift-dns/pods/dns/app/app/logs/current.log":              `{"apiVersion": broken`,
		"etcd_info/member_list.json":                                              "Error: context deadline exceeded",
	}.under("must-gather.local.123/quay-io-image-sha256-abc")
	u.writeAll(gather)
	u.write("gather.tar.gz", gzipped(gather.tar(t)))
	u.write("GATHER.ZIP", gather.zip(t))
	const fill = "kubectl get pods -A -o json > safety-all-pods.json"
	for _, path := range []string{"must-gather.local.123", "gather.tar.gz", "GATHER.ZIP"} {
		if r := u.run(3, "scan", "--from", path, "-o", "json").says(fill); r.finds().Examined["pods"] != 1 {
			t.Errorf("the pod that is there twice is one pod:\n%s", r)
		}
	}
	u.piping(gzipped(gather.tar(t))).run(3, "scan", "--from", "-").says("INCOMPLETE", fill)
	u.run(2, "scan", "--from", "gather.tar.gz", "--assume-complete").says("refused for a must-gather")

	u.write("safety-all-pods.json", `{"apiVersion": "v1", "kind": "List", "items": []}`)
	u.run(3, "scan", "--from", "gather.tar.gz", "--from", "safety-all-pods.json", "-o", "json").says("kubectl get --raw /api/v1/pods > safety-all-pods.json").finds()
	u.write("safety-all-pods.json", fx.JSON(list("", platform, liveHolder)))
	f := u.run(1, "scan", "--from", "gather.tar.gz", "--from", "safety-all-pods.json", "-o", "json").finds(leakFinding).Findings[0]
	if f.Confidence != check.Suspected || !strings.Contains(strings.Join(f.Evidence, " "), "gather.tar.gz/must-gather.local.123/") {
		t.Errorf("want one look, and the file: %+v", f)
	}
}

func TestSupportBundle(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	namespace := func(name string) fx.Object { return fx.New("v1", "Namespace", name) }
	const pools = "custom-resources/ippools.whereabouts.cni.cncf.io/kube-system"
	bundle := folder{
		"namespaces.json": fx.JSON(list("Namespace", namespace("shop"), namespace("kube-system"))), "nodes.json": fx.JSON(list("Node", fx.Node("node-1"))),
		"pods/shop.json":                 fx.JSON([]fx.Object{liveHolder.With("apiVersion: null, kind: null")}),
		"pods/kube-system.json":          `{"kind": "PodList", "apiVersion": "v1", "items": null}`,
		"pods/logs/shop/cache-0/app.log": "{not json", "auth-cani-list/shop.json": "[1]",
		pools + ".json": fx.JSON([]fx.Object{usedPool}), pools + ".yaml": "- " + fx.JSON(usedPool),
	}
	scan := func(code int) result {
		u.write("bundle.tar.gz", gzipped(bundle.under("support-bundle-2030-01-01T00_00_00/cluster-resources").tar(t)))
		return u.run(code, "scan", "--from", "bundle.tar.gz", "-o", "json")
	}
	scan(1).finds(leakFinding)
	bundle["pods-errors.json"] = `{"shop": "timeout"}`
	scan(3).says("only some of the pods").finds()
	delete(bundle, "pods-errors.json")
	delete(bundle, "pods/shop.json")
	scan(3).says("pods only of kube-system").finds()
}

func TestClusterInfoDumpSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.run(3, "scan", "--from", testdata(t, "cluster-info"), "-o", "wide").says("1 pod and 2 nodes", "the dump has no persistentvolumes. To save", "the dump has no kubelet responses. To save")
	u.run(3, "inspect", "pod/db-0", "--from", testdata(t, "cluster-info")).says("Scheduled", "The oldest Event is from")
}

func TestKubectlsOwnDumps(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	w.plantDoubleMount()
	for _, format := range []string{"json", "yaml"} {
		w.admin.shell(0, "kubectl get pods,nodes,pv,pvc,csidrivers,ippools,overlappingrangeipreservations -A -o "+format+" > all."+format)
		w.run(1, "scan", "--from", "all."+format, "--assume-complete", "-o", "json").finds(leakFinding, mountFinding)
		w.run(1, "scan", "--from", "all."+format, "-o", "json").finds(mountFinding)
		w.admin.shell(0, "kubectl cluster-info dump -A -o "+format+" > info.txt")
		w.run(3, "scan", "--from", "info.txt").says("3 pods and 2 nodes")
	}
	w.admin.shell(0, "kubectl get pods > table.yaml")
	w.run(2, "scan", "--from", "table.yaml").says("table.yaml", "-o yaml")
}

func TestTwoDumps(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	identity := fx.New("v1", "Namespace", "kube-system")
	u.write("old.yaml", asYAML(list("", identity, fx.Node("node-1"), fx.Pod("a", "node-1").IP("10.0.0.1"), fx.Pod("b", "node-1").IP("10.0.0.1"))))
	u.write("new.yaml", asYAML(list("", identity, fx.Pod("b", "node-1").IP("10.0.0.2").With("metadata: {resourceVersion: '10'}"))))
	u.write("other.yaml", asYAML(identity.Reborn("other")))
	u.run(1, "scan", "--from", "old.yaml", "--assume-complete").says("network.duplicate-ip")
	u.run(0, "scan", "--from", "new.yaml", "--from", "old.yaml", "--assume-complete")
	u.run(2, "scan", "--from", "old.yaml", "--from", "other.yaml").says("a different cluster than old.yaml")
}

func TestATruncatedFileIsNamedAndNeverClean(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	objects := list("", fx.Node("node-1"), liveHolder, usedPool)
	files := folder{"a.json": fx.JSON(objects), "b.yaml": asYAML(objects)}
	for name, whole := range (folder{
		"list.json": files["a.json"], "list.yaml": files["b.yaml"], "list.json.gz": gzipped(files["a.json"]), "files.tar": files.tar(t),
		"files.tar.gz": gzipped(files.tar(t)), "files.zip": files.zip(t), "snapshot.jsonl": demo(t), "snapshot.json.gz": gzipped(demo(t)),
	}) {
		u.write(name, whole)
		u.run(1, "scan", "--from", name, "--assume-complete")
		cuts := []int{strings.LastIndex(strings.TrimSpace(whole), "\n") + 1, len(whole) - 12}
		for ninth := range 9 {
			cuts = append(cuts, len(whole)*ninth/9)
		}
		for _, cut := range cuts {
			u.write(name, whole[:cut])
			u.run(2, "scan", "--from", name, "--assume-complete").says(name)
		}
	}
}

func TestASnapshotIsPrivateAndAtomic(t *testing.T) {
	w := simulated(t)
	const secret = "hunter2"
	w.Create(fx.New("v1", "Secret", "default/db").With("stringData: {password: %s}", secret))
	w.Create(fx.Pod("db", "node-1").Annotate("note", secret).
		With("spec: {containers: [{name: app, image: a, command: [%[1]s], args: [%[1]s], env: [{name: PASSWORD, value: %[1]s}]}]}", secret))
	w.run(0, "snapshot", "kept.json.gz", "--kubelets=require")
	w.shell(0, "gzip -dc kept.json.gz | grep -q desired-pods")
	w.shell(1, "gzip -dc kept.json.gz | grep "+secret)
	info, err := os.Stat(w.path("kept.json.gz"))
	must(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("mode %s", info.Mode())
	}
	before := read(t, w.path("kept.json.gz"))
	w.plantLeak()
	w.run(2, "snapshot", "kept.json.gz", "--settle=1h", "--timeout=5s")
	if read(t, w.path("kept.json.gz")) != before {
		t.Error("a snapshot that failed changed the earlier one")
	}
	w.shell(1, "ls -A | grep '^.kept'")
}

func TestARefusedKubectlGetProvesNothing(t *testing.T) {
	t.Parallel()
	w := startBare(t, testcluster.Options{})
	w.grant().shell(1, "kubectl get pods -A -o json > safety-all-pods.json")
	w.shell(0, "kubectl get nodes -o json > safety-all-nodes.json")
	scan := []string{"scan", "--rules=network.duplicate-ip", "--from=safety-all-pods.json", "--from=safety-all-nodes.json"}
	w.shell(0, w.run(3, scan...).commands("kubectl get --raw")[0])
	w.run(0, scan...).says("No problems found.")
}

func TestAKubeletsAnswerWithoutItsNodeIsNeverClean(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("second.json", fx.JSON(fx.Node("node-2")))
	u.write("first.json", fx.JSON(fx.Node("node-1")))
	capture := testdata(t, "stale-read")
	u.write("pod.json", read(t, capture+"/kubelet/node-2.pods.json"))
	scan := []string{"scan", "--rules=identity.duplicate", "--assume-complete", "--from", capture + "/kubelet", "--from=pod.json"}
	u.run(3, append(scan, "--from=second.json")...).says("node-1", "kubectl get nodes")
	u.run(3, append(scan, "--from=second.json", "--kubelets=off")...).says("--kubelets=off was given").neverSays("no such Node")
	u.run(1, append(scan, "--from=first.json")...).says("default/db-0", "INCOMPLETE") // The other answers are still judged.
	u.run(1, append(scan, "--from=first.json", "--from=second.json", "-o", "json")...).finds("identity.duplicate default/db-0")
}
