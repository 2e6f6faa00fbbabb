//go:build nodes

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// The real host-local must start exactly as many more pods as the report calls free.
func TestNodesLongFreeIPsAreThoseThatHostLocalHandsOut(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		const cidr = "10.244.1.0/29"
		config := filepath.Join(one.Dir, "cni/10-test.conflist")
		must(t, os.WriteFile(config, []byte(strings.Replace(read(t, config), "10.244.1.0/24", cidr, 1)), 0o600))
		w.awaitCNI(one, cidr)
		must(t, w.TryPatch(w.Find("v1", "Node", one.Name), fmt.Sprintf(`{"spec": {"podCIDR": %q}}`, cidr)))
		started := 0
		start := func() {
			started++
			name := fmt.Sprint("app-", started)
			w.Create(quick(name, one.Name))
			w.awaitReady(name, one.Name)
		}

		start()
		ranges := w.run(0, "scan", "-o", "json").report().NodeRanges
		if len(ranges) != 1 || ranges[0].Used != 1 {
			t.Fatalf("want one range with one pod: %+v", ranges)
		}
		for range ranges[0].Free {
			start()
		}
		w.awaitFindings("network.low-capacity " + one.Name + "/IPv4")
		w.run(1, "scan", "-o", "wide").says("5 IPs allocated, and 0 of 5 IPs free")

		w.Create(quick("one-too-many", one.Name))
		w.awaitFindings("network.exhausted default/one-too-many")
	})
}

func TestWhereaboutsHandsOutAsManyIPsAsAreReportedFree(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		const whole = `"range": "10.50.0.0/24"`
		const narrowed = whole + `, "range_start": "10.50.0.248", "exclude": ["10.50.0.250/31"]`
		w.useWhereabouts("none", one)
		config := filepath.Join(one.Dir, "cni/10-test.conflist")
		must(t, os.WriteFile(config, []byte(strings.Replace(read(t, config), whole, narrowed, 1)), 0o600))
		w.awaitCNI(one, "10.50.0.248")
		w.Create(fx.Definition("same", `{"type": "whereabouts", `+narrowed+`}`))
		db := w.Create(fx.Workload("StatefulSet", "db", 1, quick("db", "")).With("spec: {template: {spec: {nodeName: %s}}}", one.Name))
		scaleTo := func(replicas int64) {
			must(t, w.TryPatch(db, fmt.Sprintf(`{"spec": {"replicas": %d}}`, replicas)))
		}

		w.awaitReady("db-0", one.Name)
		pool := w.run(0, "scan", "-o", "json").report().Pools[0]
		if pool.Capacity == nil || pool.AtMost {
			t.Fatalf("want an exact count: %s", fx.JSON(pool))
		}
		scaleTo(1 + pool.Free)
		w.awaitReady(fmt.Sprint("db-", pool.Free), one.Name)
		w.run(0, "scan", "-o", "wide").says("0 of 5 IPs free") // It is full, and sized to fit.

		scaleTo(2 + pool.Free)
		w.awaitFindings(fmt.Sprint("network.exhausted default/db-", 1+pool.Free))
	})
}
