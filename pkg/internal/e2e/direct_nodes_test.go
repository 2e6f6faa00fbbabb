//go:build nodes

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// addMonitoredMachine boots a node that has our image, and whose pods reach the API server.
func (w *world) addMonitoredMachine(n int, settings ...string) *testcluster.Machine {
	node := w.AddMachine(n, strings.Join(settings, ", "))
	node.Load(ownImage, os.Getenv(binaryVariable))
	// This stands in for kube-proxy.
	node.Shell("iptables -t nat -A PREROUTING -d " + testcluster.ServiceAddress + " -p tcp -j DNAT --to-destination " + strings.TrimPrefix(w.Config.Host, "https://"))
	w.Await("the default service account", func() bool { return w.Find("v1", "ServiceAccount", "default/default") != nil })
	return node
}

// scanInPod returns what a scan without flags prints in a pod of node-1.
func (w *world) scanInPod(name string) result {
	w.Create(fx.PendingPod(name, "node-1").With("spec: {restartPolicy: Never, containers: [{name: app, image: %q, args: [scan, --settle=1s]}]}", ownImage))
	w.Await(name+" to end", func() bool {
		phase := w.Find("v1", "Pod", "default/"+name).Text("status", "phase")
		return phase == "Succeeded" || phase == "Failed"
	})
	return w.shell(0, "kubectl logs "+name)
}

func TestNodesAreAskedDirectly(t *testing.T) {
	t.Parallel()
	testcluster.WithNodes(t, testcluster.Options{ServiceAccounts: true}, func(c *testcluster.Cluster) {
		w := newWorld(t, c)
		w.addMonitoredMachine(1, w.ChecksCallers(), w.SignedFor(1))
		bindToPods := func(role string) {
			w.kubectl(fmt.Sprintf("create clusterrolebinding pods-%s --clusterrole=%[1]s --serviceaccount=default:default", role))
		}

		reader := w.grant(w.printedRoles()...)
		bindToPods("kubectl-safety")
		reader.run(3, "scan", direct).says("not checked on node-1", "get nodes/pods")
		w.scanInPod("refused").says("INCOMPLETE", "you may not query kubelets")

		w.grant(w.printedRoles(direct)...)
		bindToPods("kubectl-safety-kubelets-direct")
		w.Await("the kubelet to forget its refusal", func() bool { return reader.try("scan", direct, "--kubelets=require").code == 0 })
		reader.run(3, "scan").says("get nodes/proxy")
		w.scanInPod("allowed").says("No problems found").neverSays("not checked")

		selfSigned := w.AddMachine(2, w.ChecksCallers())
		reader.run(3, "scan", direct).says("not checked on node-2,", "self-signed", "serverTLSBootstrap")
		reader.run(0, "scan", direct, "--kubelet-insecure-tls")
		bundle := w.write("kubelets.pem", string(w.CA.PEM)+selfSigned.Shell("cat /var/lib/kubelet/pki/kubelet.crt"))
		reader.run(0, "scan", direct, "--kubelet-ca="+bundle)

		selfSigned.Shell("systemctl stop kubelet")
		reader.run(3, "scan", direct).says("kubelet of node-2 could not be checked: connection refused")
	})
}
