package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var (
	chartEdits = flag.Int("edits", 8, "how many edited charts the gate is compared with their real deploy on")
	firstEdit  = flag.Int("first-edit", 0, "the seed of the first of them")
)

// deployTool is a way to deploy a chart, as shell lines with the namespace as %[1]s and the chart as %[2]s.
type deployTool struct {
	name, deploy string
	// gate holds the flags that docs/ci.md gives for it. The earlier manifests are in %[1]s/before.yaml.
	gate string
}

const rendered = "helm template shop %[2]s -n %[1]s"

var deployTools = []deployTool{
	{name: "Helm", deploy: "helm upgrade --install shop %[2]s -n %[1]s"},
	{name: "an ApplySet", deploy: rendered + " | KUBECTL_APPLYSET=true kubectl apply -n %[1]s --prune --applyset shop -f -"},
	{name: "Helm, patching as version 3 does", deploy: "helm upgrade --install shop %[2]s -n %[1]s --server-side=false", gate: "--base %[1]s/before.yaml"},
	{name: "a prune by label", deploy: rendered + " | kubectl apply -n %[1]s --prune -l shop=%[1]s -f -", gate: "--base %[1]s/before.yaml --prune"},
}

// The gate must call critical exactly the PVCs under Delete that the real tool and the real controllers then delete.
func TestTheGateAgreesWithRealDeploys(t *testing.T) {
	t.Parallel()
	// Many edits leave too much behind for a cluster that is used again.
	w := withSimulatedNodes(t, testcluster.Start(t, testcluster.Options{Controllers: true}))
	w.provisionByLabel()
	erasing, erased := 0, 0
	for seed := *firstEdit; seed < *firstEdit+*chartEdits; seed++ {
		if lost := w.compareWithDeploy(seed); lost > 0 {
			erasing, erased = erasing+1, erased+lost
		}
	}
	t.Logf("%d of %d edits erased %d volumes", erasing, *chartEdits, erased)
	if *chartEdits >= 8 && (erasing == 0 || erasing == *chartEdits) {
		t.Error("the edits must be of both kinds")
	}
}

// provisionByLabel stands in for a provisioner. Nothing mounts its PVs.
func (w *world) provisionByLabel() {
	w.Every(100*time.Millisecond, func() {
		for _, claim := range w.List("v1", "PersistentVolumeClaim") {
			if claim.Text("spec", "volumeName") == "" {
				pv := fx.Volume("pv-"+claim.UID(), "storageClassName: stand-in, nfs: {server: 127.0.0.1, path: /"+claim.UID()+"}")
				_, _ = w.TryCreate(pv.Policy(claim.Text("metadata", "labels", policyLabel)).BoundTo(claim)) // It may exist already.
			}
		}
	})
}

// compareWithDeploy returns how many volumes the edit erased.
func (w *world) compareWithDeploy(seed int) int {
	random := rand.New(rand.NewPCG(uint64(seed), 29))
	tool, namespace := deployTools[seed%len(deployTools)], fmt.Sprintf("shop-%d", seed)
	before := drawShop(random, namespace)
	after, edits := before.edited(random)
	if random.IntN(2) == 0 {
		var second string
		after, second = after.edited(random)
		edits += ", " + second
	}
	do := func(line string, chart string) result {
		return w.finish(w.program("sh", "-c", fmt.Sprintf(line, namespace, namespace+"/"+chart)))
	}
	w.writeFolder(namespace+"/old", before.chart())
	w.writeFolder(namespace+"/new", after.chart())
	w.Create(fx.New("v1", "Namespace", namespace))
	do(tool.deploy+" && "+rendered+" >%[1]s/before.yaml", "old").exits(0)
	w.addUnchartedClaims(before)
	w.awaitQuiet(before, true)
	claims := w.claimsOf(before)

	gate := do(rendered+" | kubectl-safety preflight -n %[1]s -f - --rules volume.change-loses-data -o json "+tool.gate, "new")
	var foretold, lost []string
	for _, f := range gate.report().Findings {
		if f.Severity == check.Critical {
			foretold = append(foretold, f.Subject)
		}
	}
	do(tool.deploy, "new").exits(0)
	w.awaitQuiet(after, false)
	for _, claim := range claims {
		now := w.Get(claim)
		if (now.UID() != claim.UID() || isTerminating(now)) && claim.Text("metadata", "labels", policyLabel) == "Delete" {
			lost = append(lost, claim.Namespace()+"/"+claim.Name())
		}
	}
	slices.Sort(foretold)
	slices.Sort(lost)
	if !slices.Equal(foretold, lost) || !gate.report().Complete {
		w.t.Errorf("-first-edit %d -edits 1 (%s, with %s): the deploy erased %q, and the gate said %q\nbefore %+v\nafter  %+v\n%s",
			seed, edits, tool.name, lost, foretold, before, after, gate)
	}
	// Its pods would fill the nodes.
	w.shell(0, "kubectl delete deployments,statefulsets --all --wait=false -n "+namespace)
	return len(lost)
}

func (w *world) addUnchartedClaims(s shop) {
	claim := func(key string) fx.Object {
		return fx.Claim(key, "").Label(policyLabel, "Delete").With("spec: {storageClassName: stand-in}")
	}
	w.Create(claim(s.namespace + "/owned").OwnedBy(w.Find("v1", "ConfigMap", s.namespace+"/owner")))
	if s.annex {
		w.Create(claim(s.annexName() + "/archive"))
	}
}

func (w *world) claimsOf(s shop) []fx.Object {
	return slices.Concat(
		w.List("v1", "PersistentVolumeClaim", "metadata.namespace="+s.namespace), w.List("v1", "PersistentVolumeClaim", "metadata.namespace="+s.annexName()))
}

func isTerminating(object fx.Object) bool {
	return object.Field("metadata", "deletionTimestamp") != nil
}

// awaitQuiet waits until no controller has a PVC left to delete. After the first deploy, all must also be Bound.
func (w *world) awaitQuiet(s shop, isFirst bool) {
	isQuiet := false
	defer func() {
		if !isQuiet {
			w.t.Log(w.shell(0, "kubectl get statefulsets,pods,pvc,events -n "+s.namespace))
		}
	}()
	w.Await(fmt.Sprintf("the controllers to finish with %+v", s), func() bool {
		for _, set := range w.List("apps/v1", "StatefulSet", "metadata.namespace="+s.namespace) {
			if !w.hasItsMembers(set) {
				return false
			}
		}
		for _, claim := range w.claimsOf(s) {
			isUnbound := isFirst && claim.Text("status", "phase") != "Bound"
			if !isTerminating(claim) && (isUnbound || w.awaitsDeletion(claim)) {
				return false
			}
		}
		return true
	})
	isQuiet = true
}

func (w *world) hasItsMembers(set fx.Object) bool {
	number := func(path ...string) int64 {
		value, _ := set.Field(path...).(int64)
		return value
	}
	var want, have []string
	for i := range number("spec", "replicas") {
		want = append(want, fmt.Sprintf("%s-%d", set.Name(), number("spec", "ordinals", "start")+i))
	}
	for _, pod := range w.List("v1", "Pod", "metadata.namespace="+set.Namespace()) {
		if strings.HasPrefix(pod.Name(), set.Name()+"-") {
			have = append(have, pod.Name())
		}
	}
	return slices.Equal(want, have) && number("status", "observedGeneration") == number("metadata", "generation")
}

// awaitsDeletion reports a PVC whose namespace is being emptied, or whose owners are all gone.
func (w *world) awaitsDeletion(claim fx.Object) bool {
	owners, _ := claim.Field("metadata", "ownerReferences").([]any)
	exists := func(owner any) bool {
		fields, _ := owner.(map[string]any)
		ref := fx.Object(fields)
		return w.Find(ref.Text("apiVersion"), ref.Text("kind"), claim.Namespace()+"/"+ref.Text("name")).UID() == ref.Text("uid")
	}
	return isTerminating(w.Find("v1", "Namespace", claim.Namespace())) || len(owners) > 0 && !slices.ContainsFunc(owners, exists)
}
