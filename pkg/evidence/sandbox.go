package evidence

import (
	"context"
	"net/netip"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Sandbox is a pod sandbox of the node's container runtime.
type Sandbox struct {
	ID        string     `json:"id"`
	Namespace string     `json:"namespace"`
	Name      string     `json:"name"`
	UID       string     `json:"uid"`
	Created   state.Time `json:"created"`
	// Ready is false for one that has been stopped.
	Ready  bool `json:"ready,omitempty"`
	Static bool `json:"static,omitempty"`
	// IPs is empty on the host's network.
	IPs []netip.Addr `json:"ips,omitempty"`
	// Containers names those that run.
	Containers []string `json:"containers,omitempty"`
}

// Key is the pod as namespace/name.
func (s Sandbox) Key() string { return state.Key(s.Namespace, s.Name) }

// Sandboxes is in all evidence.
var Sandboxes = Define("sandboxes", func(ctx context.Context, host Host) ([]Sandbox, error) { return host.Sandboxes(ctx) })

// Sandbox returns a pod's sandbox, if one was ready.
func (n *Node) Sandbox(v *state.View, uid string) (Sandbox, bool) {
	sandboxes, _ := Sandboxes.Of(v, n)
	if i := slices.IndexFunc(sandboxes, func(s Sandbox) bool { return s.UID == uid && s.Ready }); i >= 0 {
		return sandboxes[i], true
	}
	return Sandbox{}, false
}

// CollectorPrefix starts the names of the pods that `collect` runs.
const CollectorPrefix = "kubectl-safety-collect-"
