package state

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The kinds that describe nodes.
var (
	Nodes = Define[Node](Kind{Version: "v1", Name: "Node", Resource: "nodes", Upstream: reflect.TypeFor[corev1.Node]()})
	// NodeLeases lists only the kubelets' heartbeats; Get reaches any Lease.
	NodeLeases = Define[Lease](Kind{
		Group: "coordination.k8s.io", Version: "v1", Name: "Lease", Resource: "leases", Namespaced: true,
		Only: corev1.NamespaceNodeLease, Upstream: reflect.TypeFor[coordinationv1.Lease](),
	})
)

// FencedBoot is the label in which a fence records the node's boot id, so that a
// later reboot can be proved. It also holds the taint's time, so that a record
// left by an earlier fence proves nothing about this one.
const FencedBoot = "kubectl-safety.github.io/fenced-boot"

// Node is a machine, as its kubelet last described it.
type Node struct {
	Meta `json:"metadata"`
	Spec struct {
		PodCIDR       string   `json:"podCIDR,omitempty"`
		PodCIDRs      []string `json:"podCIDRs,omitempty"`
		ProviderID    string   `json:"providerID,omitempty"`
		Unschedulable bool     `json:"unschedulable,omitempty"`
		Taints        []Taint  `json:"taints,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Allocatable struct {
			Pods *resource.Quantity `json:"pods,omitempty"`
		} `json:"allocatable,omitzero"`
		Conditions []Condition `json:"conditions,omitempty"`
		Addresses  []struct {
			Type    string `json:"type,omitempty"`
			Address string `json:"address,omitempty"`
		} `json:"addresses,omitempty"`
		Info struct {
			BootID          string `json:"bootID,omitempty"`
			MachineID       string `json:"machineID,omitempty"`
			SystemUUID      string `json:"systemUUID,omitempty"`
			KubeletVersion  string `json:"kubeletVersion,omitempty"`
			OSImage         string `json:"osImage,omitempty"`
			OperatingSystem string `json:"operatingSystem,omitempty"`
		} `json:"nodeInfo,omitzero"`
		VolumesInUse    []string `json:"volumesInUse,omitempty"`
		VolumesAttached []struct {
			Name string `json:"name,omitempty"`
		} `json:"volumesAttached,omitempty"`
	} `json:"status,omitzero"`
}

// Taint is one taint of a node.
type Taint struct {
	Key    string `json:"key,omitempty"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect,omitempty"`
	Added  Time   `json:"timeAdded,omitempty"`
}

// BootRecord is the value of FencedBoot for a fence that is set now.
func (n *Node) BootRecord(fence Taint) (string, bool) {
	record := fmt.Sprintf("%s.%d", n.Status.Info.BootID, fence.Added.Std().Unix())
	return record, len(validation.IsValidLabelValue(record)) == 0
}

// RebootedSinceFence reports proof of a reboot since we set the node's present fence.
func (n *Node) RebootedSinceFence() bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t Taint) bool {
		boot, ours := strings.CutSuffix(n.Labels().Get(FencedBoot), fmt.Sprintf(".%d", t.Added.Std().Unix()))
		return t.Key == corev1.TaintNodeOutOfService && ours && n.Status.Info.BootID != "" && boot != n.Status.Info.BootID
	})
}

// Ready reports Ready=True. A node keeps it for about 50 s after its kubelet stops.
func (n *Node) Ready() bool { return n.ReadyCondition().Status == "True" }

// ReadyCondition returns the Ready condition, empty if there is none.
func (n *Node) ReadyCondition() Condition { return readyCondition(n.Status.Conditions) }

// Tainted reports a taint with this key, whatever its effect.
func (n *Node) Tainted(key string) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t Taint) bool { return t.Key == key })
}

// Fenced reports the out-of-service taint.
func (n *Node) Fenced() bool { return n.Tainted(corev1.TaintNodeOutOfService) }

// InternalIPs returns the node's IPs within the cluster, as its kubelet lists them.
func (n *Node) InternalIPs() []netip.Addr {
	var ips []netip.Addr
	for _, entry := range n.Status.Addresses {
		if ip, err := netip.ParseAddr(entry.Address); err == nil && entry.Type == string(corev1.NodeInternalIP) {
			ips = append(ips, ip)
		}
	}
	return ips
}

// MaxPods is how many pods the scheduler may place on the node, or 0 if that is not known.
func (n *Node) MaxPods() int64 {
	if pods := n.Status.Allocatable.Pods; pods != nil {
		return pods.Value()
	}
	return 0
}

// Virtual reports a virtual-kubelet node, which has no container runtime to ask.
func (n *Node) Virtual() bool {
	return n.Labels().Get("type") == "virtual-kubelet" || n.Tainted("virtual-kubelet.io/provider")
}

// Windows reports the node's operating system.
func (n *Node) Windows() bool {
	return n.Status.Info.OperatingSystem == "windows" || n.Labels().Get(corev1.LabelOSStable) == "windows"
}

// Lease is a heartbeat or a lock.
type Lease struct {
	Meta `json:"metadata"`
	Spec struct {
		Holder    string `json:"holderIdentity,omitempty"`
		RenewTime Time   `json:"renewTime,omitempty"`
	} `json:"spec,omitzero"`
}
