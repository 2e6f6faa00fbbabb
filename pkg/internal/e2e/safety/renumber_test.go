//go:build nodes

package safety

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// A machine boots with a range that begins with oldRange.
const oldRange, newRange = "10.244.", "10.245."

func hasOldAddress(c testcluster.Container) bool { return strings.HasPrefix(c.IP, oldRange) }

// renumber gives each node a new pod CIDR, so that every pod which runs already is outside it.
func (r *round) renumber() {
	for i, node := range healthyNodes {
		path := filepath.Join(r.machines[node].Dir, "cni", "10-test.conflist")
		config, err := os.ReadFile(path)
		must(r.t, err)
		must(r.t, os.WriteFile(path, []byte(strings.NewReplacer(oldRange, newRange, "cni0", "cni1").Replace(string(config))), 0o600))
		r.Patch(fx.New("v1", "Node", node), "spec: {podCIDR: %s}", fmt.Sprintf("%s%d.0/24", newRange, i+1))
	}
	// The pods within a range must be newer than those outside, and the API's times are whole seconds.
	time.Sleep(time.Second)
	r.addServiceAccount("default/default")
	for _, node := range healthyNodes {
		r.Await(node+" to load its CNI configuration", func() bool { return strings.Contains(r.machines[node].Shell("crictl info"), newRange) })
		r.Create(testcluster.Writer{}.Pod("default/newer-on-"+node, node))
	}
	for _, node := range healthyNodes {
		r.Await("a pod in the new range of "+node, func() bool { return testcluster.Ready(r.Find("v1", "Pod", "default/newer-on-"+node)) })
	}
}
