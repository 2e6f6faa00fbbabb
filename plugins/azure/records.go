package azure

import (
	"net/netip"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// CNS reads only kube-system/<node name>.
const namespace = "kube-system"

var configs = state.Define[config](state.Kind{
	Group: "acn.azure.com", Version: "v1alpha", Name: "NodeNetworkConfig", Resource: "nodenetworkconfigs", Namespaced: true, Only: namespace, Claim: true,
	ServesAllNamespaces: true,
	// These are a Node's providerID, its labels, and CNS itself.
	Signs: &state.Signs{Words: []string{"azure://", "azure.com", "azure-cns"}, Namespace: namespace},
})

// config is a NodeNetworkConfig.
type config struct {
	state.Meta `json:"metadata"`
	Status     struct {
		Containers []networkContainer `json:"networkContainers,omitempty"`
	} `json:"status,omitzero"`
}

type networkContainer struct {
	ID          string `json:"id,omitempty"`
	Mode        string `json:"assignmentMode,omitempty"`
	Type        string `json:"type,omitempty"`
	NodeIP      string `json:"nodeIP,omitempty"`
	PrimaryIP   string `json:"primaryIP,omitempty"`
	PrimaryIPv6 string `json:"primaryIPV6,omitempty"`
	Assignments []struct {
		IP string `json:"ip,omitempty"`
	} `json:"ipAssignments,omitempty"`
}

// static covers overlay and block modes, where CNS keys addresses by their text.
func (nc *networkContainer) static() bool { return nc.Mode == "static" }

// owner returns the Node that controls the config, or nil.
func (c *config) owner() *state.OwnerRef {
	if c.ControlledBy("Node") {
		return c.Controller()
	}
	return nil
}

// serves reports a config that belongs to this incarnation of a node, and is not on its way out.
func (c *config) serves(node *state.Node) bool {
	return node != nil && c.owner() != nil && c.owner().UID == node.UID && !c.Terminating()
}

// ranges returns the pod addresses. In dynamic mode the primary address is not one.
func (c *config) ranges() []netip.Prefix {
	var ranges []netip.Prefix
	for _, nc := range c.Status.Containers {
		var texts []string
		if nc.static() {
			texts = []string{nc.PrimaryIP, nc.PrimaryIPv6}
		}
		for _, assignment := range nc.Assignments {
			texts = append(texts, assignment.IP)
		}
		for _, text := range texts {
			if prefix, err := netip.ParsePrefix(text); err == nil {
				ranges = append(ranges, prefix.Masked())
			} else if ip, err := netip.ParseAddr(text); err == nil {
				ranges = append(ranges, netip.PrefixFrom(ip, ip.BitLen()))
			}
		}
	}
	return ranges
}

// addressed returns the primary addresses of live pods.
func addressed(pods []*state.Pod) []address.Use {
	var uses []address.Use
	for _, pod := range pods {
		for _, use := range address.Of(pod) {
			if use.InStatus() && !pod.Finished() {
				uses = append(uses, use)
			}
		}
	}
	return uses
}

const cnsContainer = "cns-container"

// cnsAmong returns the CNS pod, Linux or Windows, of a node's pods, or nil.
func cnsAmong(pods []*state.Pod) *state.Pod {
	for _, pod := range pods {
		labelled := pod.Namespace == namespace && strings.TrimSuffix(pod.Labels().Get("k8s-app"), "-win") == "azure-cns"
		relabelled := pod.ControlledBy("DaemonSet") && pod.Spec.Container(cnsContainer) != nil
		if (labelled || relabelled) && !pod.Terminating() && !pod.Finished() {
			return pod
		}
	}
	return nil
}

// cnsStarted is when the running CNS process began, or 0 if there is none.
func cnsStarted(pod *state.Pod) state.Time {
	if status := pod.ContainerStatus(cnsContainer); status != nil && status.State.Running != nil {
		return status.State.Running.StartedAt
	}
	return 0
}
