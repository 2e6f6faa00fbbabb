package calico

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// block is a small range with the holder of each address. An address's ordinal is its distance from the first.
type block struct {
	state.Meta `json:"metadata"`
	Spec       blockSpec `json:"spec"`
}

type blockSpec struct {
	CIDR string
	// Affinity is "host:NODE", "virtual:NAME" or empty.
	Affinity string
	// Allocations holds, by ordinal, an index into Attributes or nothing.
	Allocations indexes
	// Unallocated is the queue of free ordinals.
	Unallocated []int
	Attributes  []attribute
	Sequence    *uint64
	Sequences   sequences
	Deleted     bool
	// Unknown names the fields that this release does not know.
	Unknown []string
	// parsed is CIDR, if that is a block's.
	parsed netip.Prefix
}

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
	first := b.prefix().Addr()
	bytes := first.As16()
	low := bytes[len(bytes)-4:]
	binary.BigEndian.PutUint32(low, binary.BigEndian.Uint32(low)+uint32(ordinal)) //nolint:gosec // An ordinal has at most maxHostBits.
	if first.Is4() {
		return netip.AddrFrom4([4]byte(low))
	}
	return netip.AddrFrom16(bytes)
}

// ordinalOf is for an address within the block.
func (b *block) ordinalOf(ip netip.Addr) int {
	bytes := ip.As16()
	return int(binary.BigEndian.Uint32(bytes[len(bytes)-4:])) & (b.size() - 1)
}

// holderAt returns the attribute of an ordinal that is taken.
func (b *block) holderAt(ordinal int) (attribute, bool) {
	index, taken := b.Spec.Allocations.at(ordinal)
	if b.Spec.Deleted || !taken {
		return attribute{}, false
	}
	if b.hasAttribute(index) {
		return b.Spec.Attributes[index], true
	}
	return attribute{}, true
}

func (b *block) hasAttribute(index int) bool { return index >= 0 && index < len(b.Spec.Attributes) }

// holders yields each ordinal that is taken.
func (b *block) holders(yield func(int, attribute) bool) {
	for ordinal := range min(b.Spec.Allocations.len(), b.size()) {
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
		return fmt.Sprintf("its cidr %q is not a valid block CIDR", b.Spec.CIDR)
	}
	if b.Spec.Allocations.len() != b.size() {
		return fmt.Sprintf("it has %d allocations for %d IPs", b.Spec.Allocations.len(), b.size())
	}
	queued := make([]int, b.size())
	for _, ordinal := range b.Spec.Unallocated {
		if ordinal < 0 || ordinal >= len(queued) {
			return fmt.Sprintf("its queue of free IPs has ordinal %d, which is outside the block", ordinal)
		}
		queued[ordinal]++
	}
	for ordinal := range b.size() {
		index, taken := b.Spec.Allocations.at(ordinal)
		switch ip := b.addressAt(ordinal); {
		case taken && !b.hasAttribute(index):
			return fmt.Sprintf("IP %s is allocated to attribute %d, which the block does not have", ip, index)
		case taken && queued[ordinal] > 0:
			return fmt.Sprintf("IP %s is both allocated and queued as free", ip)
		case !taken && queued[ordinal] != 1:
			return fmt.Sprintf("IP %s is not allocated, and is queued as free %d times", ip, queued[ordinal])
		}
	}
	return ""
}
