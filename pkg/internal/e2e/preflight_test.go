package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// manifest writes objects as `helm template` would.
func manifest(objects ...fx.Object) string {
	var out strings.Builder
	for _, object := range objects {
		text := asYAML(object.With("metadata: {uid: null, resourceVersion: null, creationTimestamp: null}, status: null"))
		fmt.Fprintf(&out, "---\n# Source: shop/templates/%s.yaml\n%s", object.Name(), text)
	}
	return out.String()
}

// beside returns a user of w who also has old, as the context "old".
func (w *world) beside(old *world) user {
	u := w.user
	u.kubeconfig += ":" + w.write("old.kubeconfig", strings.ReplaceAll(read(w.t, old.kubeconfig), `"test"`, `"old"`))
	return u
}

func TestMovingVolumesBetweenClusters(t *testing.T) {
	w := controlled(t)
	old := startSimulated(t, testcluster.Options{Controllers: true})
	disks := map[string]hostDisk{}
	for _, name := range []string{"raw", "pv-first", "claim-first"} {
		disks[name] = newHostDisk(t)
		old.bind(disks[name].volume(name).Policy("Delete"), name)
		w.write(name+".yaml", old.admin.shell(0, fmt.Sprintf("kubectl get pv/%[1]s pvc/%[1]s -o yaml", name)).stdout)
	}

	refused := w.run(1, "preflight", "-f", "raw.yaml", "-o", "json").finds("volume.unsafe-import raw", "volume.unsafe-import default/raw")
	if f := refused.Findings[1]; f.Severity != check.Critical || f.Origin != check.FromManifest || f.Location.String() != "raw.yaml:3" {
		t.Errorf("%+v", f)
	}
	w.run(1, "preflight", "-f", "raw.yaml", "--offline").says("2 objects from the manifests, and checked 2", "at raw.yaml:3")
	w.wroteNothing()
	w.admin.shell(0, "grep -v resourceVersion raw.yaml | kubectl create -f -")
	w.Await("the raw export to destroy its data", func() bool { return !disks["raw"].intact() })

	for name, order := range map[string][2]int{"pv-first": {0, 1}, "claim-first": {1, 0}} {
		safe := w.run(0, "sanitize", "-f", name+".yaml", "--source-context=test").says("from Delete to Retain", "make a new PVC Lost").neverSays("warning")
		w.piping(safe.stdout).run(0, "preflight", "-f", "-")
		_, patches, _ := strings.Cut(safe.stderr, "run:\n")
		old.admin.shell(0, patches)
		var list struct{ Items []fx.Object }
		must(t, yaml.Unmarshal([]byte(safe.stdout), &list))
		for _, i := range order {
			w.admin.piping(fx.JSON(list.Items[i])).shell(0, "kubectl apply -f -")
			if first := list.Items[i]; i == order[0] {
				w.Await("the controller to see one without the other", func() bool {
					if first["kind"] == "PersistentVolume" {
						return w.Get(first).Text("status", "phase") == "Available"
					}
					// A waiting claim shows nothing. The controller works in order, so a later claim's event tells.
					_, _ = w.TryCreate(fx.Claim("after-"+name, ""))
					return len(w.List("v1", "Event", "involvedObject.name=after-"+name)) > 0
				})
			}
		}
		old.Delete(fx.Claim(name, ""))
		w.awaitPhase(fx.Claim(name, ""), "Bound")
		if old.awaitPhase(disks[name].volume(name), "Released"); !disks[name].intact() {
			t.Errorf("%s lost its data", name)
		}
		w.piping(safe.stdout).run(0, "preflight", "-f", "-")
		w.run(1, "preflight", "-f", name+".yaml", "-o", "wide").says("critical", "to the existing PV, which is Bound")
	}
}

func TestSourceContextAndWait(t *testing.T) {
	w := simulated(t)
	old := startSimulated(t, testcluster.Options{})
	volume := old.Create(fx.Volume("pv-1", fx.CSI("vol-1")).Policy("Delete"))
	attachment := old.Create(fx.Attachment("pv-1", "node-1").With("metadata: {finalizers: null}"))
	u, moved := w.beside(old), w.write("moved.yaml", manifest(fx.Volume("moved", fx.CSI("vol-1"))))
	u.run(0, "preflight", "-f", moved)
	u.run(2, "preflight", "-f", moved, "--source-context=test").says("is the cluster that is being checked")
	u.run(2, "preflight", "-f", moved, "--source-context=absent").says(`no context "absent"`)
	u.run(1, "preflight", "-f", moved, "--source-context=old", "--wait=1s", "-o", "wide").says("attached to node-1", "policy Delete")

	w.Front.Take()
	old.Patch(volume, "spec: {persistentVolumeReclaimPolicy: Retain}")
	old.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		if next.ServeHTTP(out, r); strings.HasSuffix(r.URL.Path, "/volumeattachments") && old.Get(attachment) != nil {
			old.Delete(attachment)
		}
	})
	u.run(0, "preflight", "-f", moved, "--source-context=old", "--wait=5m").says("preflight has not passed", "No problems found")
	old.wroteNothing()
	w.wroteNothing()
}

func TestAChangeIsJudgedByWhatItTouches(t *testing.T) {
	w := simulated(t)
	w.plantAll()
	harmless := w.piping(manifest(fx.Workload("Deployment", "front", 3, fx.Pod("front", "")), fx.New("v1", "Service", "default/front")))
	harmless.run(0, "preflight", "-f", "-").says("leaves out 4 existing findings unrelated to the change", "2 objects from the manifests, and checked 1")
	harmless.run(1, "preflight", "-f", "-", "--include-existing", "-o", "json").finds(leakFinding, staleFinding, mountFinding, validatorFinding)
	w.run(1, "preflight", "-o", "json").finds(leakFinding, staleFinding, mountFinding, validatorFinding)

	touching := manifest(fx.Workload("StatefulSet", "web", 1, fx.Pod("web", "").With("spec: {terminationGracePeriodSeconds: 0}")),
		fx.Workload("Deployment", "backup", 2, fx.Pod("backup", "").Using("data").Annotate("k8s.v1.cni.cncf.io/networks", "lan")).With("metadata: {namespace: null}"))
	w.piping(touching).run(1, "preflight", "-f", "-", "-o", "json", "--report", "sarif=out.sarif").
		finds(mountFinding, validatorFinding, "identity.zero-grace default/web", "volume.rwo-replicas default/Deployment/backup/data", "multus.definition-missing default/lan")
	if sarif := read(t, w.path("out.sarif")); !strings.Contains(sarif, `"uri": "shop/templates/backup.yaml"`) {
		t.Error(sarif)
	}
	w.piping(touching).run(1, "preflight", "-f", "-", "-n", "other", "-o", "json").
		finds(validatorFinding, "identity.zero-grace default/web", "multus.definition-missing other/lan")
	w.wroteNothing()
}

func TestBadManifestsAreNamedWithTheirLine(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n---\napiVersion: apps/v1\nkind: Deployment\n"
	for content, want := range map[string]string{
		"":                                      "in.yaml: the file is empty",
		"# nothing\n---\n":                      "in.yaml contains no Kubernetes objects",
		head + "metadata:\n  name: {{ .Name }}": "in.yaml:8: this is a template that has not been rendered",
		head + "{{- if .Values.x }}\nspec: {}":  "in.yaml:7: this is a template",
		head + "spec:\n  a: 1\n\tb: 2\n":        "in.yaml:8: not valid YAML",
		"NAME   READY   STATUS\nweb    1/1\n":   "-o yaml",
	} {
		u.write("in.yaml", content)
		u.run(2, "preflight", "-f", "in.yaml").says(want)
		if r := u.run(2, "sanitize", "-f", "in.yaml").says(want); r.stdout != "" {
			t.Error(r)
		}
	}
	u.piping(head+"spec: {replicas: two}").run(2, "preflight", "--offline", "-f", "-").says("stdin:5", "spec.replicas")
	u.run(2, "preflight", "--offline", "-f", "-").says("stdin: the file is empty")
	u.run(2, "preflight", "--offline").says("add -f")
	u.run(2, "preflight", "--drain", "").says("is empty")
	u.run(2, "preflight", "-f", "-", "--from", "-").says("all read stdin")
	u.run(2, "preflight", "-f", "in.yaml", "--report", "json=in.yaml").says("would overwrite")
}

func TestDrainGate(t *testing.T) {
	w := controlled(t)
	disk := newHostDisk(t)
	_, claim := w.bind(disk.volume("pv-1").Policy("Delete"), "data")
	w.awaitPhase(w.Create(fx.PendingPod("db", "node-1").Using("data")), "Running")
	w.awaitPhase(w.Create(fx.PendingPod("web", "node-2")), "Running")
	w.run(0, "preflight", "--drain", "node-1", "--skip", "drain")
	w.Delete(claim)
	w.run(1, "preflight", "--drain", "node-2", "--drain", "node-1", "--skip", "drain", "-o", "json").finds("volume.drain-loses-data default/data")
	w.run(0, "preflight", "--drain", "node-2", "--skip", "drain")
	w.run(2, "preflight", "--drain", "node-7").says("no such node")
	w.wroteNothing()

	w.admin.shell(0, "kubectl drain node-1 --force")
	w.Await("the drain that was refused to destroy the data", func() bool { return !disk.intact() })
}
