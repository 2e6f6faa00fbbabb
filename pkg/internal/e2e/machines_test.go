//go:build nodes

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// onMachines runs a test on a cluster whose node-1 and node-2 are real kubelets.
func onMachines(t *testing.T, test func(w *world, one, two *testcluster.Machine)) {
	t.Parallel()
	testcluster.WithNodes(t, testcluster.Options{}, func(c *testcluster.Cluster) {
		w := newWorld(t, c)
		test(w, w.AddMachine(1, ""), w.AddMachine(2, ""))
	})
}

func (w *world) kubectl(args string) string {
	w.t.Helper()
	return w.shell(0, "kubectl "+args).stdout
}

// quick is a pod that stops promptly, and that a silent node loses after a second instead of five minutes.
func quick(name, node string) fx.Object {
	return fx.PendingPod(name, node).With(`spec: {terminationGracePeriodSeconds: 2,
		tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 1}]}`)
}

func (w *world) awaitReady(name, node string) fx.Object {
	w.t.Helper()
	var pod fx.Object
	w.Await(name+" to be Ready on "+node, func() bool {
		pod = w.Find("v1", "Pod", "default/"+name)
		return testcluster.Ready(pod) && pod.Text("spec", "nodeName") == node && pod.Field("metadata", "deletionTimestamp") == nil
	})
	return pod
}

func (w *world) awaitNotReady(node string) {
	w.t.Helper()
	w.Await(node+" to turn NotReady", func() bool { return !testcluster.Ready(w.Find("v1", "Node", node)) })
}

// startDB runs StatefulSet pod db-0 on node-1.
func (w *world) startDB(template fx.Object) fx.Object {
	w.kubectl("cordon node-2")
	w.Create(fx.Workload("StatefulSet", "db", 1, template))
	pod := w.awaitReady("db-0", "node-1")
	w.kubectl("uncordon node-2")
	return pod
}

// addStaticPod starts one, whose name is "static-" and that of the machine.
func (w *world) addStaticPod(m *testcluster.Machine) {
	static := quick("static", "").With("metadata: {uid: null, creationTimestamp: null, resourceVersion: null}")
	must(w.t, os.WriteFile(filepath.Join(m.Dir, "manifests", "static.json"), []byte(fx.JSON(static)), 0o600))
}

// runs asks a machine's container runtime itself.
func runs(m *testcluster.Machine, pod fx.Object) bool {
	return strings.TrimSpace(m.Shell("crictl 2>/dev/null ps --quiet --label io.kubernetes.pod.uid="+pod.UID())) != ""
}

// awaitCNI waits until a machine's runtime has loaded a CNI configuration that holds a word.
func (w *world) awaitCNI(m *testcluster.Machine, word string) {
	w.t.Helper()
	w.Await("the runtime of "+m.Name+" to load "+word, func() bool { return strings.Contains(m.Shell("crictl 2>/dev/null info"), word) })
}
