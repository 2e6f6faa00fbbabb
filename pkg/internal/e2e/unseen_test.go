package e2e

import (
	"testing"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// No event or Lease is left of these nodes.
func TestARecordOfALongGoneNodeNeedsPoweredOff(t *testing.T) {
	w := withCalico(t)
	w.Create(fx.Pod("web", "node-1").OnCalico("live", "10.245.0.0"))
	block := w.Create(fx.NewBlock(calicoCIDR, "node-1").Assign(fx.PodHolder("web", "node-1", "live"), fx.PodHolder("gone", "node-8", "dead")).Object())
	config := w.Create(fx.NodeNetworkConfig(fx.Node("node-9"), "10.244.9.0/24"))

	w.run(1, "repair", "--yes").says("--powered-off node-8", "--powered-off node-9")
	w.run(2, "repair", "--yes", "--powered-off", "node-7").says("there is no such node")
	w.wroteNothing()
	w.run(0, "repair", "--yes", "--powered-off", "node-8,node-9")
	if fx.ReadBlock(w.Get(block)).HandleAt(1) != "" || w.Get(config) != nil {
		t.Error("want both records gone")
	}
}

func TestARecordOfAMachineThatIsShownToBeGoneNeedsNoFlag(t *testing.T) {
	w := simulated(t)
	config := w.Create(fx.NodeNetworkConfig(fx.Node("node-9"), "10.244.9.0/24"))
	tell := func(name, reason string) {
		w.Create(fx.Event(fx.Pod(name, ""), reason, "").With("involvedObject: {apiVersion: v1, kind: Node, name: node-9, namespace: null}"))
	}
	tell("cloud", "DeletingNode")
	w.run(1, "repair", "--yes").says("--powered-off node-9")
	w.wroteNothing()

	tell("autoscaler", "ScaleDown")
	if r := w.try("repair", "--yes"); w.Get(config) != nil {
		t.Errorf("the config of a machine that was scaled down is left:\n%s", r)
	}
}
