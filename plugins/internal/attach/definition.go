package attach

import (
	"cmp"
	"net/netip"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Definitions is the NetworkAttachmentDefinition kind.
var Definitions = state.Define[Definition](state.Kind{
	Group: "k8s.cni.cncf.io", Version: "v1", Name: "NetworkAttachmentDefinition", Resource: "network-attachment-definitions", Namespaced: true,
	Signs: &state.Signs{Words: MultusWords()},
})

// MultusWords show that a cluster may have secondary networks. The second is in pods' requests, and in the definitions' group.
func MultusWords() []string { return []string{"multus", "cni.cncf.io"} }

// Definition is a secondary network.
type Definition struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		Config Config `json:"config,omitzero"`
	} `json:"spec,omitzero"`
}

// Config is a CNI configuration, which the API stores as JSON in a string. Only
// what says where addresses come from and which link they are on is kept, because the rest can hold credentials.
type Config struct {
	// Name is the CNI network's, and Type the first plugin's.
	Name, Type string
	IPAM       *IPAM
	link       linkConfig
}

// IsEmpty reports a configuration that is missing, cannot be read, or is in a file on the nodes.
func (c Config) IsEmpty() bool { return c.Type == "" && c.IPAM == nil }

// IPAM is how a network gets its addresses.
type IPAM struct {
	Type    string `json:"type,omitempty"`
	Network string `json:"network_name,omitempty"`
	addressRange
	Ranges []addressRange `json:"ipRanges,omitempty"`
	Static []struct {
		Address string `json:"address,omitempty"`
	} `json:"addresses,omitempty"`
	// CheckOverlap is false where ranges overlap on purpose, because they are on different links.
	CheckOverlap *bool `json:"enable_overlapping_ranges,omitempty"`
	// File is a configuration on the node, which may add to all of this.
	File string `json:"configuration_path,omitempty"`

	// The rest is host-local's. It keeps its records in a folder of DataDir that is named after the network.
	subnet
	Subnets subnetSets `json:"ranges,omitempty"`
	DataDir string     `json:"dataDir,omitempty"`
}

type addressRange struct {
	// Range is a CIDR, or "first-last/bits".
	Range   string   `json:"range,omitempty"`
	Start   string   `json:"range_start,omitempty"`
	End     string   `json:"range_end,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
}

// prefix is masked, and invalid if the range cannot be read.
func (r addressRange) prefix() netip.Prefix {
	prefix, _ := netip.ParsePrefix(r.Range[strings.LastIndex(r.Range, "-")+1:])
	return prefix.Masked()
}

func (m *IPAM) ranges() []addressRange { return append([]addressRange{m.addressRange}, m.Ranges...) }

type pluginConfig struct {
	Name    string         `json:"name,omitempty"`
	Type    string         `json:"type,omitempty"`
	IPAM    *IPAM          `json:"ipam,omitempty"`
	Plugins []pluginConfig `json:"plugins,omitempty"`
}

// UnmarshalJSON leaves IPAM nil where the configuration cannot be read.
func (c *Config) UnmarshalJSON(data []byte) error {
	var text string
	var config pluginConfig
	if json.Unmarshal(data, &text) == nil && json.Unmarshal([]byte(text), &config) == nil {
		c.Name, c.Type, c.IPAM = config.Name, config.Type, config.IPAM
		c.link = parseLink(text)
		for _, plugin := range config.Plugins {
			c.Type, c.IPAM = cmp.Or(c.Type, plugin.Type), cmp.Or(c.IPAM, plugin.IPAM)
		}
	}
	return nil
}

// MarshalJSON writes what was kept, in the API's shape.
func (c Config) MarshalJSON() ([]byte, error) {
	config, err := json.Marshal(struct {
		pluginConfig
		linkConfig
	}{pluginConfig{Name: c.Name, Type: c.Type, IPAM: c.IPAM}, c.link})
	if err != nil {
		return nil, err
	}
	return json.Marshal(string(config))
}

// Whereabouts reports whether Whereabouts hands out the addresses.
func (m *IPAM) Whereabouts() bool { return m != nil && m.Type == "whereabouts" }

// HostLocal reports whether each node hands out the IPs by itself.
func (m *IPAM) HostLocal() bool { return m != nil && m.Type == "host-local" }

// Prefixes returns the masked ranges.
func (m *IPAM) Prefixes() []netip.Prefix {
	var prefixes []netip.Prefix
	for _, r := range m.ranges() {
		if prefix := r.prefix(); prefix.IsValid() {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

// DefinitionOf returns the definition behind an IP, or nil.
func DefinitionOf(v *state.View, use address.Use) *Definition {
	if use.Interface == nil {
		return nil
	}
	namespace, name, _ := strings.Cut(use.Interface.Definition(use.Pod), "/")
	return Definitions.Find(v, namespace, name)
}

// ConfigOf returns the configuration behind an address, which is empty if that cannot be determined.
func ConfigOf(v *state.View, use address.Use) Config {
	if definition := DefinitionOf(v, use); definition != nil {
		return definition.Spec.Config
	}
	return Config{}
}

// Assigns reports an address that the configuration gives every pod, besides one from its range.
func (m *IPAM) Assigns(ip netip.Addr) bool {
	for _, static := range m.Static {
		if parsed, _ := address.Parse(static.Address); parsed == ip {
			return true
		}
	}
	return false
}
