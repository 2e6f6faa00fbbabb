package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

const (
	saveCRDs = "kubectl get customresourcedefinitions -o json > safety-all-customresourcedefinitions.json"
	poolsCRD = "ippools.whereabouts.cni.cncf.io"
)

func daemonPod(name string) fx.Object {
	return fx.Pod("kube-system/"+name+"-x", "node-1").OwnedBy(fx.New("apps/v1", "DaemonSet", "kube-system/"+name))
}

// onAWS is every Node and pod of a cluster whose CNI plugin has no custom kinds that we read.
func onAWS(more ...fx.Object) folder {
	return folder{
		"safety-all-nodes.json": fx.JSON(list("Node", fx.Node("node-1").With("spec: {providerID: 'aws:///eu-west-1a/i-1'}"))),
		"safety-all-pods.json":  fx.JSON(list("Pod", append(more, daemonPod("aws-node"), fx.Pod("shop/web", "node-1").IP("10.0.0.5"))...)),
	}
}

func (f folder) with(name, content string) folder {
	more := maps.Clone(f)
	more[name] = content
	return more
}

func (f folder) without(name string) folder {
	fewer := maps.Clone(f)
	delete(fewer, name)
	return fewer
}

func TestASystemIsRuledOutOnlyByAWholeDumpWithoutItsSigns(t *testing.T) {
	t.Parallel()
	const azure, pools, calico, cilium, multus = "azure.stale-owner", "whereabouts.orphan", "calico.orphan", "cilium.unmanaged", "multus.definition-missing"
	pod := fx.Pod("other/x", "node-1")
	node := func(patch string) folder {
		return onAWS().with("safety-all-nodes.json", fx.JSON(list("Node", fx.Node("node-1").With("%s", patch))))
	}
	podsOf := func(namespace string, pod fx.Object) folder {
		return onAWS().without("safety-all-pods.json").with(namespace+"/pods.json", fx.JSON(list("Pod", pod)))
	}
	crds := func(names ...string) fx.Object {
		var items []fx.Object
		for _, name := range names {
			items = append(items, fx.New("apiextensions.k8s.io/v1", "CustomResourceDefinition", name))
		}
		return list("", items...)
	}
	const crdFile = "safety-all-customresourcedefinitions.json"
	all := []string{azure, pools, calico, cilium, multus}
	for name, c := range map[string]struct {
		files folder
		// open are the rules that may still apply. The others must not.
		open []string
	}{
		"no sign":               {onAWS(), nil},
		"a node on Azure":       {node("spec: {providerID: 'azure:///subscriptions/1'}"), []string{azure}},
		"a label of AKS":        {node("metadata: {labels: {kubernetes.azure.com/mode: system}}"), []string{azure}},
		"CNS":                   {onAWS(daemonPod("azure-cns")), []string{azure}},
		"a node's annotation":   {node("metadata: {annotations: {projectcalico.org/IPv4Address: 10.0.0.1/24}}"), []string{calico}},
		"an image on a node":    {node("status: {images: [{names: [example.test/whereabouts:1]}]}"), []string{pools}},
		"a renamed daemon":      {onAWS(pod.With("spec: {containers: [{name: a, image: b, command: [cilium-agent]}]}")), []string{cilium}},
		"Multus":                {onAWS(daemonPod("kube-multus-ds")), []string{pools, multus}},
		"a secondary network":   {onAWS(pod.Attached("lan", "10.1.0.4")), []string{pools, multus}},
		"an unknown CNI plugin": {onAWS().with("safety-all-pods.json", fx.JSON(list("Pod", pod))), []string{pools}},
		"no nodes":              {onAWS().without("safety-all-nodes.json"), all},
		"no pods":               {onAWS().without("safety-all-pods.json"), all},
		"perhaps not all pods":  {onAWS().without("safety-all-pods.json").with("some.json", onAWS()["safety-all-pods.json"]), all},
		"another namespace":     {podsOf("other", pod), all},
		"only kube-system":      {podsOf("kube-system", daemonPod("aws-node")), []string{pools, calico, cilium, multus}},
		"a CRD and no sign":     {onAWS().with(crdFile, fx.JSON(crds(poolsCRD))), []string{pools}},
		"a sign and no CRD":     {onAWS(daemonPod("azure-cns")).with(crdFile, fx.JSON(crds("a.example.test"))), nil},
		"a page of the CRDs":    {onAWS(daemonPod("azure-cns")).with(crdFile, fx.JSON(crds("a.example.test").With("metadata: {continue: x}"))), []string{azure}},
		"CRDs that are refused": {onAWS(daemonPod("azure-cns")).with(crdFile, fx.JSON(crds())), []string{azure}},
		"pools are refused":     {onAWS().with("safety-all-"+poolsCRD+".json", fx.JSON(list(""))), []string{pools}},
	} {
		u := newUser(t)
		u.writeAll(c.files.under("dump"))
		for _, coverage := range u.try("scan", "--from=dump", "--rules", strings.Join(all, ","), "-o", "json").report().Coverage {
			open := slices.Contains(c.open, coverage.Rule)
			// Multus' definitions are needed only once a pod asks for one.
			needsKind := open && coverage.Rule != multus
			if open == (coverage.Status == check.NotApplicable) || needsKind && coverage.Status != check.Incomplete {
				t.Errorf("%s: %s is %s: %s", name, coverage.Rule, coverage.Status, coverage.Reason)
			}
		}
	}
}

func TestADaemonThatADumpMayLackIsNotAbsent(t *testing.T) {
	t.Parallel()
	u := newUser(t).piping(fx.JSON(list("", fx.Node("node-1"), fx.Pod("shop/web", "node-1"))))
	for _, rule := range []string{"multus.not-attached", "cilium.operator-error"} {
		u.run(3, "scan", "--from=-", "--rules", rule).says("some pods may be missing")
	}
}

// followAdvice runs the commands that each scan of a dump prints, until a scan is complete.
func (u user) followAdvice(t *testing.T) result {
	r := u.try("scan", "-o", "wide", "--from=dump")
	for range 5 {
		if !strings.Contains(r.String(), "INCOMPLETE") {
			return r
		}
		for _, command := range r.commands("kubectl get") {
			u.shell(0, command)
		}
		rescans := r.commands("kubectl safety scan --from=dump")
		if len(rescans) == 0 || !strings.Contains(rescans[0], "safety-all-*") {
			t.Fatalf("it does not say how to add the files:\n%s", r)
		}
		again, _, _ := strings.Cut(rescans[0], "#")
		r = u.finish(u.program("sh", "-c", again+" -o wide"))
	}
	t.Fatal("the advice does not make the scan complete")
	return result{}
}

func TestTheAdviceOnADumpWorksWithoutTheCRDs(t *testing.T) {
	t.Parallel()
	w := startBare(t, testcluster.Options{})
	w.shell(0, "kubectl cluster-info dump -A --output-directory dump")
	w.followAdvice(t).exits(0)
}

func TestTheAdviceOnADumpLeadsToTheLeak(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	w.admin.shell(0, "kubectl cluster-info dump -A --output-directory dump")
	w.admin.followAdvice(t).exits(1).says("whereabouts.orphan")
}

func TestTheAdviceOnADumpLeadsToAGhostAndToNoNewPod(t *testing.T) {
	t.Parallel()
	w := startBare(t, testcluster.Options{})
	w.shell(0, "kubectl cluster-info dump -A --output-directory dump")
	w.Create(fx.Pod("since", "node-2"))
	w.kubelets[0].Haunt(fx.Pod("gone", "node-1"))
	w.awaitFindings("identity.ghost default/gone")
	w.followAdvice(t).exits(1).says("identity.ghost", "default/gone").neverSays("default/since")
}

func TestTheFileOfAFailedCommandIsOnlyAGap(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.writeAll(onAWS(daemonPod("whereabouts")).under("dump"))
	volumes, pools := u.write("safety-all-persistentvolumes.json", ""), u.write("safety-all-"+poolsCRD+".json", "")
	configs := u.write("safety-all-nodenetworkconfigs.acn.azure.com.json", "")
	for _, assume := range []string{"--assume-complete=false", "--assume-complete"} {
		u.run(3, "scan", assume, "--from=dump", "--from", volumes, "--rules=volume.double-mount").says("is empty", "kubectl get persistentvolumes -o json")
		u.run(3, "scan", assume, "--from=dump", "--from", pools, "--rules=whereabouts").says(saveCRDs)
		u.run(0, "scan", assume, "--from=dump", "--from", configs, "--rules=azure,network.duplicate-ip")
	}
	u.run(2, "scan", "--from", volumes).says("the file is empty")
}

func TestAListThatIsSavedAgainMakesUpForAPage(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.writeAll(onAWS().with("page.json", fx.JSON(list("Pod", daemonPod("aws-node")).With("metadata: {continue: x}"))))
	scan := []string{"scan", "--rules=network.duplicate-ip", "--from=page.json", "--from=safety-all-nodes.json"}
	u.run(3, scan...).says("only some of the pods", "> safety-all-pods.json")
	u.run(0, append(scan, "--from=safety-all-pods.json")...)
}

func TestADumpThatEndsWithinALogIsAPartOfTheCluster(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const openLog = "\n==== START logs for container app of pod default/a ====\nlistening"
	nodes, first := list("Node", fx.Node("node-1")), fx.Pod("a", "node-1").IP("10.0.0.1")
	doubled := list("Pod", first, fx.Pod("b", "node-1").IP("10.0.0.1"))
	for _, text := range []string{fx.JSON(nodes) + fx.JSON(doubled), asYAML(nodes) + "---\n" + asYAML(doubled)} {
		u.piping(text+openLog).run(1, "scan", "--from=-").says("network.duplicate-ip")
	}
	u.piping(fx.JSON(nodes)+fx.JSON(list("Pod", first))+openLog).run(3, "scan", "--from=-", "--assume-complete").says("ends in the middle of a log")
}

func TestAnOldDumpWithoutKindsIsReadOrRefusedForThat(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	untyped := func(object fx.Object) string {
		return asYAML(fx.Object{"items": []fx.Object{object.With("apiVersion: null, kind: null")}})
	}
	nodes := untyped(fx.Node("node-1"))
	u.writeAll(folder{
		"nodes.yaml": nodes, "default/pods.yaml": untyped(fx.Pod("a", "node-1")), "default/services.yaml": untyped(fx.New("v1", "Service", "default/a")),
		"default/replication-controllers.yaml": untyped(fx.New("v1", "ReplicationController", "default/a")),
	}.under("old"))
	u.run(0, "scan", "--from=old", "--assume-complete").says("1 pod and 1 node")
	u.writeAll(folder{"text/dump.txt": nodes, "internal.json": `{"Items": [{"Name": "node-1", "UID": "1"}]}`})
	for _, path := range []string{"text", "text/dump.txt", "internal.json"} {
		u.run(2, "scan", "--from", path).says("has no kind")
	}
}
