package address

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"
	"sort"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Uses is a list that is sorted by IP, and then by pod. It keeps 16 bytes for each, and makes a Use when one is asked for.
type Uses struct {
	packed []packedUse
	shapes []useShape
}

type packedUse struct {
	pod *state.Pod
	// low is the last four bytes of the IP.
	low uint32
	// shape is an index into Uses.shapes.
	shape uint32
}

// useShape is the rest of a use, which many pods have in common.
type useShape struct {
	// base is the IP with its last four bytes set to zero.
	base    netip.Addr
	via     *Interface
	guessed bool
}

// Live returns the uses of every pod that has not finished, terminating ones included.
func Live(v *state.View) Uses { return live(v) }

var live = state.Derive(func(v *state.View) Uses {
	expected := 0
	for pod := range state.Pods.Each(v) {
		expected += max(len(pod.IPs()), 1)
		if HasInterfaces(pod) {
			expected++
		}
	}
	all := packer{Uses: Uses{packed: make([]packedUse, 0, expected)}, shapeIndexes: map[shapeKey]uint32{}}
	var ofPod []Use
	for pod := range state.Pods.Each(v) {
		if pod.Finished() {
			continue
		}
		ofPod = appendUses(ofPod[:0], pod)
		all.add(ofPod)
		if !pod.Spec.HostNetwork && Redacted(pod.Status.PodIP()) || Redacted(pod.Annotations.Get(statusKey)) {
			v.Gap("the IPs of pods have been redacted")
		}
	}
	slices.SortFunc(all.packed, func(a, b packedUse) int {
		if order := all.compareIPs(a, b); order != 0 || a.pod == b.pod {
			return order
		}
		return cmp.Or(cmp.Compare(a.pod.Namespace, b.pod.Namespace), cmp.Compare(a.pod.Name, b.pod.Name))
	})
	return all.Uses
})

// With returns a longer copy of the list.
func (u Uses) With(more []Use) Uses {
	if len(more) == 0 {
		return u
	}
	all := packer{Uses: Uses{packed: slices.Clip(u.packed), shapes: slices.Clip(u.shapes)}, shapeIndexes: map[shapeKey]uint32{}}
	all.add(more)
	slices.SortStableFunc(all.packed, func(a, b packedUse) int {
		if order := all.compareIPs(a, b); order != 0 || a.pod == b.pod {
			return order
		}
		return cmp.Compare(a.pod.Key(), b.pod.Key())
	})
	return all.Uses
}

// Len counts the uses.
func (u Uses) Len() int { return len(u.packed) }

// At returns one use, by its position.
func (u Uses) At(i int) Use {
	shape := &u.shapes[u.packed[i].shape]
	return Use{IP: u.ipAt(i), Pod: u.packed[i].pod, Interface: shape.via, Guessed: shape.guessed}
}

// All yields the uses in order.
func (u Uses) All(yield func(Use) bool) {
	for i := range u.packed {
		if !yield(u.At(i)) {
			return
		}
	}
}

// First returns the first use that passes a test.
func (u Uses) First(test func(Use) bool) (Use, bool) {
	for use := range u.All {
		if test(use) {
			return use, true
		}
	}
	return Use{}, false
}

// Any reports whether some use passes a test.
func (u Uses) Any(test func(Use) bool) bool {
	_, found := u.First(test)
	return found
}

// On returns the uses of one address.
func (u Uses) On(ip netip.Addr) Uses { return u.part(u.span(ip)) }

// In returns the uses within a range.
func (u Uses) In(prefix netip.Prefix) Uses {
	start := u.search(prefix.Masked().Addr())
	end := start
	for end < u.Len() && prefix.Contains(u.ipAt(end)) {
		end++
	}
	return u.part(start, end)
}

// ByIP yields the uses of each address in turn.
func (u Uses) ByIP(yield func(Uses) bool) {
	for start, end := 0, 0; start < u.Len(); start = end {
		for end < u.Len() && u.compareIPs(u.packed[start], u.packed[end]) == 0 {
			end++
		}
		if !yield(u.part(start, end)) {
			return
		}
	}
}

func (u Uses) part(start, end int) Uses {
	return Uses{packed: u.packed[start:end:end], shapes: u.shapes}
}

// span returns where the uses of an address start and end.
func (u Uses) span(ip netip.Addr) (start, end int) {
	start = u.search(ip)
	end = start
	for end < u.Len() && u.ipAt(end) == ip {
		end++
	}
	return start, end
}

// search returns where the uses of an address start, or would start.
func (u Uses) search(ip netip.Addr) int {
	if !ip.IsValid() {
		return 0
	}
	base, low := splitIP(ip)
	return sort.Search(u.Len(), func(i int) bool {
		if other := u.shapes[u.packed[i].shape].base; other != base {
			return base.Less(other)
		}
		return u.packed[i].low >= low
	})
}

func (u Uses) compareIPs(a, b packedUse) int {
	if a.shape != b.shape {
		if order := u.shapes[a.shape].base.Compare(u.shapes[b.shape].base); order != 0 {
			return order
		}
	}
	return cmp.Compare(a.low, b.low)
}

func (u Uses) ipAt(i int) netip.Addr {
	return withLow(u.shapes[u.packed[i].shape].base, u.packed[i].low)
}

func splitIP(ip netip.Addr) (base netip.Addr, low uint32) {
	raw := ip.As16()
	return withLow(ip, 0), binary.BigEndian.Uint32(raw[12:])
}

// withLow replaces the last four bytes of an IP.
func withLow(ip netip.Addr, low uint32) netip.Addr {
	if ip.Is4() {
		var raw [4]byte
		binary.BigEndian.PutUint32(raw[:], low)
		return netip.AddrFrom4(raw)
	}
	raw := ip.As16()
	binary.BigEndian.PutUint32(raw[12:], low)
	return netip.AddrFrom16(raw)
}

// packer builds Uses. Its caller sorts them.
type packer struct {
	Uses
	shapeIndexes map[shapeKey]uint32
}

// shapeKey is a useShape that compares by what its interface says, and not by where that is kept.
type shapeKey struct {
	base            netip.Addr
	via             Interface
	hasVia, guessed bool
}

func (p *packer) add(uses []Use) {
	for _, use := range uses {
		base, low := splitIP(use.IP)
		key := shapeKey{base: base, guessed: use.Guessed}
		if use.Interface != nil {
			key.via, key.hasVia = *use.Interface, true
		}
		index, known := p.shapeIndexes[key]
		if !known {
			index = uint32(len(p.shapes)) //nolint:gosec // No cluster has 2^32 IPs in use.
			p.shapeIndexes[key] = index
			p.shapes = append(p.shapes, useShape{base: base, via: use.Interface, guessed: use.Guessed})
		}
		p.packed = append(p.packed, packedUse{pod: use.Pod, low: low, shape: index})
	}
}
