package calico

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// block is a small range with the holder of each address. An address's ordinal is its distance from the first.
type block struct {
	state.Meta `json:"metadata"`
	Spec       blockSpec `json:"spec"`
}

type blockSpec struct {
	CIDR string `json:"cidr"`
	// Affinity is "host:NODE", "virtual:NAME" or empty.
	Affinity string `json:"affinity,omitempty"`
	// Allocations holds, by ordinal, an index into Attributes or nil.
	Allocations []*int `json:"allocations"`
	// Unallocated is the queue of free ordinals.
	Unallocated []int       `json:"unallocated"`
	Attributes  []attribute `json:"attributes"`
	// Sequence numbers start at a time in nanoseconds, which a float64 would round.
	Sequence  *uint64           `json:"sequenceNumber,omitempty"`
	Sequences map[string]uint64 `json:"sequenceNumberForAllocation,omitempty"`
	Deleted   bool              `json:"deleted,omitempty"`
	// parsed is CIDR, if that is a block's.
	parsed netip.Prefix
	// Unknown names the fields that this release does not know. It is ours, so that a snapshot keeps it.
	Unknown []string `json:"unknownFields,omitempty"`
}

// attribute says who holds an address.
type attribute struct {
	Handle     string     `json:"handle_id,omitempty"`
	Secondary  state.Tags `json:"secondary,omitzero"`
	Alternate  state.Tags `json:"alternateOwnerAttrs,omitzero"`
	ReleasedAt string     `json:"releasedAt,omitempty"`
}

var (
	blockFields = []string{
		"cidr", "affinity", "affinityClaimTime", "strictAffinity", "allocations", "unallocated", "attributes",
		"sequenceNumber", "sequenceNumberForAllocation", "deleted", "unknownFields",
	}
	attributeFields = []string{"handle_id", "secondary", "alternateOwnerAttrs", "releasedAt"}
	// podFields are all that the entry of an ordinary pod has.
	podFields = []string{"namespace", "pod", "node", "timestamp"}
)

// UnmarshalJSON also notes the fields that we do not know, because Calico changes this format.
func (s *blockSpec) UnmarshalJSON(data []byte) error {
	defer func() { s.parsed = parseBlock(s.CIDR) }()
	type plain blockSpec
	known := struct {
		*plain
		AffinityClaimTime json.RawMessage `json:"affinityClaimTime"`
		StrictAffinity    json.RawMessage `json:"strictAffinity"`
	}{plain: (*plain)(s)}
	if jsonv2.Unmarshal(data, &known, jsonv2.RejectUnknownMembers(true)) == nil {
		return nil
	}
	var fields map[string]json.RawMessage
	var nested struct {
		Attributes []map[string]json.RawMessage `json:"attributes"`
	}
	if err := errors.Join(json.Unmarshal(data, (*plain)(s)), json.Unmarshal(data, &fields), json.Unmarshal(data, &nested)); err != nil {
		return err
	}
	s.Unknown = append(s.Unknown, unknownKeys(fields, blockFields)...)
	for _, fields := range nested.Attributes {
		s.Unknown = append(s.Unknown, unknownKeys(fields, attributeFields)...)
	}
	s.Unknown = slices.Compact(slices.Sorted(slices.Values(s.Unknown)))
	return nil
}

func unknownKeys(fields map[string]json.RawMessage, known []string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(key string) bool { return slices.Contains(known, key) })
}

// handleID cuts off what a migration bug appended.
func (a attribute) handleID() string {
	id, _, _ := strings.Cut(a.Handle, "\r")
	return id
}

// sandbox is the end of a pod's handle, after the network's name.
func (a attribute) sandbox() string { return a.handleID()[strings.LastIndex(a.handleID(), ".")+1:] }

// podKey is the pod as namespace/name.
func (a attribute) podKey() string {
	return state.Key(a.Secondary.Get("namespace"), a.Secondary.Get("pod"))
}

// isPods leaves out tunnels, Windows' reserved addresses, LoadBalancers and VMs, none of which a pod's absence frees.
func (a attribute) isPods() bool {
	ofVM := strings.Contains(a.Handle, ".vmi.") || a.Secondary.Get("vmi-name") != "" || a.Alternate.Len() > 0
	return a.Secondary.Get("pod") != "" && a.Secondary.Get("namespace") != "" && a.Secondary.Get("type") == "" && a.Handle != "" && !ofVM
}

// unknownToAPod returns the fields that the entry of an ordinary pod does not have.
func (a attribute) unknownToAPod() []string {
	var unknown []string
	for _, field := range a.Secondary.All() {
		if !slices.Contains(podFields, field.Key) {
			unknown = append(unknown, field.Key)
		}
	}
	return unknown
}

// cooling reports an address that has been freed, and rests before it is queued.
func (a attribute) cooling() bool { return a.ReleasedAt != "" && a.Handle == "" }

// maxHostBits is far above Calico's largest block, and keeps an ordinal an int.
const maxHostBits = 20

// prefix is invalid if the block's CIDR is no block's.
func (b *block) prefix() netip.Prefix { return b.Spec.parsed }

func parseBlock(cidr string) netip.Prefix {
	prefix, err := netip.ParsePrefix(cidr)
	if err != nil || prefix.Addr().BitLen()-prefix.Bits() > maxHostBits {
		return netip.Prefix{}
	}
	return prefix.Masked()
}

func (b *block) size() int { return 1 << (b.prefix().Addr().BitLen() - b.prefix().Bits()) }

func (b *block) addressAt(ordinal int) netip.Addr {
	bytes := b.prefix().Addr().AsSlice()
	low := bytes[len(bytes)-4:]
	binary.BigEndian.PutUint32(low, binary.BigEndian.Uint32(low)+uint32(ordinal)) //nolint:gosec // An ordinal has at most maxHostBits.
	ip, _ := netip.AddrFromSlice(bytes)
	return ip
}

// ordinalOf is for an address within the block.
func (b *block) ordinalOf(ip netip.Addr) int {
	bytes := ip.As16()
	return int(binary.BigEndian.Uint32(bytes[len(bytes)-4:])) & (b.size() - 1)
}

// holderAt returns the attribute of an ordinal that is taken.
func (b *block) holderAt(ordinal int) (attribute, bool) {
	if b.Spec.Deleted || ordinal >= len(b.Spec.Allocations) || b.Spec.Allocations[ordinal] == nil {
		return attribute{}, false
	}
	if index := *b.Spec.Allocations[ordinal]; index >= 0 && index < len(b.Spec.Attributes) {
		return b.Spec.Attributes[index], true
	}
	return attribute{}, true
}

// holders yields each ordinal that is taken.
func (b *block) holders(yield func(int, attribute) bool) {
	for ordinal := range min(len(b.Spec.Allocations), b.size()) {
		if holder, taken := b.holderAt(ordinal); taken && !yield(ordinal, holder) {
			return
		}
	}
}

func (b *block) countOf(handleID string) int {
	count := 0
	for _, holder := range b.holders {
		if holder.handleID() == handleID {
			count++
		}
	}
	return count
}

// node returns the node that the block is affine to, or "".
func (b *block) node() string {
	if node, ok := strings.CutPrefix(b.Spec.Affinity, "host:"); ok {
		return node
	}
	return ""
}

// malformed says how a block contradicts itself, or returns "". Calico trusts its queue, so it may issue an address twice.
func (b *block) malformed() string {
	if !b.prefix().IsValid() {
		return fmt.Sprintf("its cidr %q is not that of a block", b.Spec.CIDR)
	}
	if len(b.Spec.Allocations) != b.size() {
		return fmt.Sprintf("it has %d allocations for %d addresses", len(b.Spec.Allocations), b.size())
	}
	queued := make([]int, b.size())
	for _, ordinal := range b.Spec.Unallocated {
		if ordinal < 0 || ordinal >= len(queued) {
			return fmt.Sprintf("its queue has ordinal %d, which is outside the block", ordinal)
		}
		queued[ordinal]++
	}
	for ordinal, index := range b.Spec.Allocations {
		switch ip := b.addressAt(ordinal); {
		case index != nil && (*index < 0 || *index >= len(b.Spec.Attributes)):
			return fmt.Sprintf("the holder of %s is attribute %d, which it does not have", ip, *index)
		case index != nil && queued[ordinal] > 0:
			return fmt.Sprintf("%s is both allocated and queued as free", ip)
		case index == nil && queued[ordinal] != 1:
			return fmt.Sprintf("%s is not allocated, and is queued %d times", ip, queued[ordinal])
		}
	}
	return ""
}
