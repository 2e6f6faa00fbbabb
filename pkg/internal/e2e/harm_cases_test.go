//go:build nodes

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// harmCase is one of several tests that share a cluster and its waits. Its name is its namespace.
type harmCase struct {
	*world
	name     string
	machines map[string]*testcluster.Machine
	// network serves the namespace and its neighbour.
	network *testcluster.Network
}

// runHarmCases runs all the cases at once, on node-1 to node-N.
func runHarmCases(t *testing.T, nodes int, cases map[string]func(harmCase)) {
	t.Parallel()
	testcluster.WithNodes(t, testcluster.Options{}, func(c *testcluster.Cluster) {
		machines := map[string]*testcluster.Machine{}
		for n := range nodes {
			m := c.AddMachine(n+1, "volumeStatsAggPeriod: 5s")
			machines[m.Name] = m
		}
		ipam, kubeconfig := c.StartIPAM(slices.Collect(maps.Values(machines))...), c.Kubeconfig(testcluster.Admin)
		c.ReportHealth()
		var running sync.WaitGroup
		defer running.Wait()
		for i, name := range slices.Sorted(maps.Keys(cases)) {
			h := harmCase{name: name, machines: machines}
			c.Create(fx.New("v1", "Namespace", name))
			c.Create(fx.New("v1", "Namespace", h.neighbour()))
			h.network = ipam.AddNetwork(fmt.Sprint("10.120.", i), name, h.neighbour())
			running.Go(func() {
				t.Run(name, func(t *testing.T) {
					u := newUser(t)
					u.kubeconfig = kubeconfig
					h.world = &world{Cluster: c, user: u, admin: u}
					cases[name](h)
				})
			})
		}
	})
}

func (h harmCase) neighbour() string { return h.name + "-neighbour" }

func (h harmCase) key(name string) string { return h.name + "/" + name }

// Await fails this case, and not all that share its cluster.
func (h harmCase) Await(what string, holds func() bool) {
	h.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(300 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (h harmCase) containersIn(namespace string) []testcluster.Container {
	return slices.DeleteFunc(h.Containers(), func(c testcluster.Container) bool { return c.Namespace != namespace })
}

// awaitRunning waits until a namespace has so many containers, all Ready, and returns them by name.
func (h harmCase) awaitRunning(namespace string, count int) map[string]testcluster.Container {
	h.t.Helper()
	var ready map[string]testcluster.Container
	h.Await(fmt.Sprintf("%d pods in %s", count, namespace), func() bool {
		ready = map[string]testcluster.Container{}
		for _, c := range h.containersIn(namespace) {
			if testcluster.Ready(h.Find("v1", "Pod", namespace+"/"+c.Name)) {
				ready[c.Name] = c
			}
		}
		return len(ready) == count
	})
	return ready
}

func (h harmCase) stillRuns(c testcluster.Container) bool { return slices.Contains(h.Containers(), c) }

// allowOn lets the pods from movable be scheduled to a node.
func (h harmCase) allowOn(node string) {
	h.Patch(fx.New("v1", "Node", node), "metadata: {labels: {%s: allowed}}", h.name)
}

// movable is a template for pods that start on a node, and may later be allowed on others.
func (h harmCase) movable(writer testcluster.Writer, node string) fx.Object {
	h.allowOn(node)
	return writer.Pod("template", "").With("spec: {nodeSelector: {%s: allowed}}", h.name)
}

// dataWriter writes to the claim that bindData makes.
var dataWriter = testcluster.Writer{Volume: "persistentVolumeClaim: {claimName: data}"}

func (h harmCase) bindData(namespace string, volume fx.Object) fx.Object {
	h.Create(volume)
	return h.Create(fx.Claim(namespace+"/data", volume.Name()))
}

func (d hostDisk) localTo(node, name string) fx.Object {
	return fx.Volume(name, fmt.Sprintf(`local: {path: %q}, nodeAffinity: {required: {nodeSelectorTerms: [
		{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}]}}`, d, node))
}

func (h harmCase) wantOneWriterAtATime(disk hostDisk) {
	h.t.Helper()
	if pairs := testcluster.Interleaved(read(h.t, string(disk)+"/log")); len(pairs) > 0 {
		h.t.Errorf("two pods took turns in one file: %q", pairs)
	}
}

// repairYes waits long enough between its looks for a kubelet's answer, which lags by up to 3 s.
func (u user) repairYes(flags ...string) result {
	u.t.Helper()
	return u.try(append([]string{"repair", "--yes", "-o", "json", "--settle=4s", "--verify-timeout=1m"}, flags...)...)
}
