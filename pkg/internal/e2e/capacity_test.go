package e2e

import (
	"fmt"
	"testing"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestCapacityIsTheSameLiveAndInARedactedSnapshot(t *testing.T) {
	w := simulated(t)
	must(t, w.TryPatch(w.kubelets[0].Node, `{"spec": {"podCIDR": "10.244.1.0/29"}}`))
	for i := 2; i <= 5; i++ {
		w.Create(fx.Pod(fmt.Sprint("web-", i), "node-1").IP(fmt.Sprint("10.244.1.", i)))
	}
	const warning = "at most 1 of 5 IPs free, but has room for 996 more pods"
	w.run(1, "scan", "-o", "json").says(warning, `"nodeRanges"`)
	w.run(0, "snapshot", "--redact", "redacted.json.gz")
	w.run(1, "scan", "--from", "redacted.json.gz", "-o", "json").says(warning)
}

func TestLeaksThatFillAPoolGiveNoSecondFinding(t *testing.T) {
	w := simulated(t)
	pool := fx.Pool("10.1.0.4/30")
	w.Create(pool.Allocating(1, "gone").Allocating(2, "lost"))
	w.run(1, "scan", "-o", "json").finds("whereabouts.orphan kube-system/10.1.0.4-30/1", "whereabouts.orphan kube-system/10.1.0.4-30/2")
	w.run(1, "scan", "-o", "json", "--rules", "network").finds("network.low-capacity kube-system/10.1.0.4-30/leaks")
	w.run(1, "scan", "-o", "prometheus").says(`pool="kube-system/10.1.0.4-30",state="free"} 0`)
}
