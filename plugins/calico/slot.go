package calico

import (
	"cmp"
	"hash/maphash"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// slot is an ordinal that is taken. Its block is a position in a list, which is half the size of a pointer.
type slot struct{ block, ordinal int32 }

func newSlot(block, ordinal int) slot {
	return slot{block: int32(block), ordinal: int32(ordinal)} //nolint:gosec // Both count what is in memory.
}

func (s slot) in(blocks []*block) (b *block, ordinal int) { return blocks[s.block], int(s.ordinal) }

func countAttributes(blocks []*block) int {
	count := 0
	for _, b := range blocks {
		count += len(b.Spec.Attributes)
	}
	return count
}

// findSlots is called once all blocks have been added.
func (p *pool) findSlots() {
	p.slots = make([]slot, 0, countAttributes(p.listed))
	for i, b := range p.listed {
		for ordinal, holder := range b.holders {
			if !holder.cooling() {
				p.slots = append(p.slots, newSlot(i, ordinal))
			}
		}
	}
}

func (p *pool) Len() int { return len(p.slots) }

func (p *pool) HolderAt(index int) (ip netip.Addr, namespace, pod string) {
	b, ordinal := p.slots[index].in(p.listed)
	if holder, _ := b.holderAt(ordinal); holder.isPods() {
		namespace, pod = holder.Namespace, holder.Pod
	}
	return b.addressAt(ordinal), namespace, pod
}

func (p *pool) KeyAt(index int) string {
	b, ordinal := p.slots[index].in(p.listed)
	return p.Key(b.addressAt(ordinal))
}

func (p *pool) SandboxAt(index int) string {
	b, ordinal := p.slots[index].in(p.listed)
	if holder, _ := b.holderAt(ordinal); holder.isPods() {
		return holder.sandbox()
	}
	return ""
}

// heldAddress is one of a handle's addresses, with its block's CIDR.
type heldAddress struct {
	ip   netip.Addr
	cidr string
}

// addressesOf returns what the listed blocks give to a handle.
func addressesOf(v *state.View, handleID string) []heldAddress {
	index, hash := slotsByHandle(v), hashHandle([]byte(handleID))
	first, _ := slices.BinarySearchFunc(index.slots, hash, func(s hashedSlot, hash uint32) int { return cmp.Compare(s.hash, hash) })
	var held []heldAddress
	for _, s := range index.slots[first:] {
		if s.hash != hash {
			break
		}
		b, ordinal := s.in(index.blocks)
		if holder, _ := b.holderAt(ordinal); holder.handleID() == handleID {
			held = append(held, heldAddress{ip: b.addressAt(ordinal), cidr: b.Spec.CIDR})
		}
	}
	return held
}

// handleIndex finds the slots of a handle without keeping the text of any.
type handleIndex struct {
	// blocks are sorted by name.
	blocks []*block
	// slots are sorted by hash, and then by position.
	slots []hashedSlot
}

type hashedSlot struct {
	slot
	// hash is of the handle's id. Other handles may have the same.
	hash uint32
}

var handleSeed = maphash.MakeSeed()

func hashHandle(id []byte) uint32 {
	return uint32(maphash.Bytes(handleSeed, id)) //nolint:gosec // Half of the hash is enough.
}

var slotsByHandle = state.Derive(func(v *state.View) handleIndex {
	blocks := slices.Clone(survey(v).blocks)
	slices.SortFunc(blocks, func(a, b *block) int { return strings.Compare(a.Name, b.Name) })
	slots := make([]hashedSlot, 0, countAttributes(blocks))
	var id []byte
	for i, b := range blocks {
		for ordinal, holder := range b.holders {
			id = holder.appendHandleID(id[:0])
			slots = append(slots, hashedSlot{slot: newSlot(i, ordinal), hash: hashHandle(id)})
		}
	}
	slices.SortFunc(slots, func(a, b hashedSlot) int {
		if a.hash != b.hash {
			return cmp.Compare(a.hash, b.hash)
		}
		return cmp.Or(cmp.Compare(a.block, b.block), cmp.Compare(a.ordinal, b.ordinal))
	})
	return handleIndex{blocks: blocks, slots: slots}
})
