//go:build nodes

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

const orphanRule = "whereabouts.orphan"

func (h harmCase) wantAddressKept(c testcluster.Container) {
	h.t.Helper()
	if !h.stillRuns(c) {
		h.t.Fatalf("%s should still run", c)
	}
	if h.network.Holders()[c.IP] == "" {
		h.t.Errorf("%s was freed, and %s still has it", c.IP, c)
	}
}

// Pod Security refuses the mirror pod, so only the kubelet knows of the static one.
func releaseSparesAStaticPod(h harmCase) {
	h.Patch(fx.New("v1", "Namespace", h.name), "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
	pod := testcluster.Writer{}.Pod(h.key("vip"), "").With("metadata: {uid: null, resourceVersion: null, creationTimestamp: null}")
	must(h.t, os.WriteFile(filepath.Join(h.machines["node-1"].Dir, "manifests", "vip.json"), []byte(fx.JSON(pod)), 0o600))
	h.Await("the static pod", func() bool { return len(h.containersIn(h.name)) == 1 })
	vip := h.containersIn(h.name)[0]

	for _, kubelets := range []string{"auto", "off"} {
		r := h.repairYes("-n", h.name, "--kubelets="+kubelets)
		h.wantAddressKept(vip)
		r.wantBlocked(orphanRule)
	}
}

// A deleted Node stands in the way of every release, so this case has a cluster of its own.
func TestNodesHarmOfADeletedNode(t *testing.T) {
	runHarmCases(t, 2, map[string]func(harmCase){"release-deleted-node": func(h harmCase) {
		machine := h.machines["node-1"]
		pod := h.Create(testcluster.Writer{}.Pod(h.key("web"), machine.Name))
		web := h.awaitRunning(h.name, 1)["web"]
		machine.Partition()
		h.Delete(fx.New("v1", "Node", machine.Name))
		h.Await("the pod garbage collector", func() bool { return h.Get(pod) == nil })

		r := h.repairYes()
		h.wantAddressKept(web)
		r.wantLiftedBy(orphanRule, "--powered-off")

		machine.PowerOff()
		h.repairYes("--powered-off", machine.Name).wantRepaired(orphanRule)
		if left := h.network.Holders(); len(left) > 0 {
			h.t.Errorf("the pool still has %v", left)
		}
	}})
}
