package attach

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// linkConfig holds the fields by which CNI plugins name a node's interface.
type linkConfig struct {
	Master      string `json:"master,omitempty"`
	InContainer bool   `json:"linkInContainer,omitempty"`
	Mode        string `json:"mode,omitempty"`
	VLANID      int    `json:"vlanId,omitempty"`
	Bridge      string `json:"bridge,omitempty"`
	VLAN        int    `json:"vlan,omitempty"`
	Device      string `json:"device,omitempty"`

	// These make a bridge the node's own router for its pods.
	IsGateway        bool `json:"isGateway,omitempty"`
	IsDefaultGateway bool `json:"isDefaultGateway,omitempty"`
	Masquerade       bool `json:"ipMasq,omitempty"`
	// Only the presence of a trunk matters. The bridge plugin and ovs have different names for it.
	VLANTrunk []struct{} `json:"vlanTrunk,omitempty"`
	Trunk     []struct{} `json:"trunk,omitempty"`
}

// parseLink reads the first plugin, which makes the interface. Other plugins use these names
// with other types, so a field that cannot be read is left out and spoils nothing else.
func parseLink(text string) linkConfig {
	var config struct {
		linkConfig
		Plugins []linkConfig `json:"plugins"`
	}
	_ = json.Unmarshal([]byte(text), &config)
	if len(config.Plugins) > 0 {
		return config.Plugins[0]
	}
	return config.linkConfig
}

// LinkOf returns the link of a definition's network, if it has one on the nodes.
func LinkOf(v *state.View, d *Definition) (check.Link, bool) {
	link, onNodes := d.link()
	link.Nodes = nodesByDefinition(v)[d.Key()]
	return link, onNodes
}

func (d *Definition) link() (check.Link, bool) {
	config := d.Spec.Config.link
	link := check.Link{Definition: Definitions.Ref(d)}
	switch d.Spec.Config.Type {
	case "macvlan", "ipvlan":
		link.Interface, link.Implied = config.Master, config.Master == ""
	case "vlan":
		link.Interface, link.VLAN = config.Master, config.VLANID
	case "bridge", "cnv-bridge", "ovs":
		link.Interface, link.Implied, link.VLAN = cmp.Or(config.Bridge, "cni0"), config.Bridge == "", config.VLAN
	case "host-device":
		link.Interface = config.Device
		return link, config.Device != ""
	default:
		return link, false
	}
	switch {
	case config.InContainer:
		link.Obstacle = "its master interface is in the pod, not on the node"
	case config.isRouted():
		link.Obstacle = "ipvlan in mode " + config.Mode + " does not answer ARP or NDP"
	}
	return link, true
}

// ResourceKey names the pool of devices from which a definition's interfaces come.
const ResourceKey = "k8s.v1.cni.cncf.io/resourceName"

// LinkName is equal for definitions whose pods are on one link. It is empty if the definition does not show its link.
func (d *Definition) LinkName() string {
	config := d.Spec.Config
	link, onNodes := d.link()
	resource := d.Annotations.Get(ResourceKey)
	switch {
	case config.Type == "sriov" && resource != "":
		return tagged(resource, config.link.VLAN)
	case !onNodes, config.link.InContainer:
		return ""
	case config.link.isTrunk():
		return "" // The pod decides which of the VLANs it uses.
	case link.Implied && config.Type == "ovs":
		return "" // The device decides which bridge it is.
	}
	return tagged(cmp.Or(link.Interface, "the default interface"), link.VLAN)
}

// tagged writes a VLAN as Linux names its interface, so that a master of eth1.100 is VLAN 100 on eth1.
func tagged(name string, vlan int) string {
	if vlan == 0 {
		return name
	}
	return name + "." + strconv.Itoa(vlan)
}

// nodesByDefinition holds, sorted, the nodes that run a pod of each network.
var nodesByDefinition = state.Derive(func(v *state.View) map[string][]string {
	sets := map[string]map[string]bool{}
	for use := range address.Live(v).All {
		if use.Interface == nil {
			continue
		}
		definition := use.Interface.Definition(use.Pod)
		if sets[definition] == nil {
			sets[definition] = map[string]bool{}
		}
		sets[definition][use.Pod.Spec.NodeName] = true
	}
	nodes := map[string][]string{}
	for definition, set := range sets {
		nodes[definition] = slices.Sorted(maps.Keys(set))
	}
	return nodes
})
