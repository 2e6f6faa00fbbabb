package address

import (
	"encoding/binary"
	"math/bits"
	"net/netip"
	"slices"
	"sort"
)

// Vast is the size of every set that has more IPs. It is the largest integer that JSON readers and Prometheus keep exactly.
const Vast int64 = 1<<53 - 1

// Set is a set of IPs. It keeps only the ends of each run, so an IPv6 range costs no more than one IP.
type Set struct {
	// runs are sorted, and do not overlap.
	runs []run
}

type run struct{ first, last netip.Addr }

// Between returns the IPs from first to last, both included.
func Between(first, last netip.Addr) Set {
	sameFamily := first.IsValid() && first.BitLen() == last.BitLen()
	if !sameFamily || last.Less(first) {
		return Set{}
	}
	return Set{[]run{{first, last}}}
}

// Only returns the set of these IPs. Invalid ones are left out.
func Only(ips ...netip.Addr) Set {
	sets := make([]Set, len(ips))
	for i, ip := range ips {
		sets[i] = Between(ip, ip)
	}
	return Union(sets...)
}

// Within returns every IP of the prefixes, their first and last included.
func Within(prefixes ...netip.Prefix) Set {
	sets := make([]Set, len(prefixes))
	for i, prefix := range prefixes {
		sets[i] = Between(prefix.Masked().Addr(), Last(prefix))
	}
	return Union(sets...)
}

// Last returns the highest IP of a prefix.
func Last(prefix netip.Prefix) netip.Addr {
	if !prefix.IsValid() {
		return netip.Addr{}
	}
	raw := prefix.Addr().AsSlice()
	for bit := prefix.Bits(); bit < len(raw)*8; bit++ {
		raw[bit/8] |= 0x80 >> (bit % 8)
	}
	ip, _ := netip.AddrFromSlice(raw)
	return ip
}

// Union returns the IPs that are in any of the sets.
func Union(sets ...Set) Set {
	var all []run
	for _, set := range sets {
		all = append(all, set.runs...)
	}
	slices.SortFunc(all, func(a, b run) int { return a.first.Compare(b.first) })
	merged := all[:0]
	for _, next := range all {
		end := len(merged) - 1
		switch {
		case end < 0 || merged[end].last.Less(next.first):
			merged = append(merged, next)
		case merged[end].last.Less(next.last):
			merged[end].last = next.last
		}
	}
	return Set{merged}
}

// Without returns the IPs that are not in the other set.
func (s Set) Without(other Set) Set {
	var left []run
	for _, rest := range s.runs {
		for _, hole := range other.runs[other.search(rest.first):] {
			if rest.last.Less(hole.first) {
				break
			}
			left = append(left, Between(rest.first, hole.first.Prev()).runs...)
			rest.first = hole.last.Next()
			if !rest.first.IsValid() {
				break // The hole ends at the highest IP that there is.
			}
		}
		left = append(left, Between(rest.first, rest.last).runs...)
	}
	return Set{left}
}

// Contains reports whether an IP is in the set.
func (s Set) Contains(ip netip.Addr) bool {
	i := s.search(ip)
	return i < len(s.runs) && !ip.Less(s.runs[i].first)
}

// search returns the position of the first run that does not end before an IP.
func (s Set) search(ip netip.Addr) int {
	return sort.Search(len(s.runs), func(i int) bool { return !s.runs[i].last.Less(ip) })
}

// Equal reports whether both sets have the same IPs.
func (s Set) Equal(other Set) bool { return s.Without(other).Size()+other.Without(s).Size() == 0 }

// Size counts the IPs, up to Vast.
func (s Set) Size() int64 {
	var size int64
	for _, r := range s.runs {
		size = min(size+r.size(), Vast)
	}
	return size
}

func (r run) size() int64 {
	first, last := r.first.As16(), r.last.As16()
	low, borrow := bits.Sub64(binary.BigEndian.Uint64(last[8:]), binary.BigEndian.Uint64(first[8:]), 0)
	high, _ := bits.Sub64(binary.BigEndian.Uint64(last[:8]), binary.BigEndian.Uint64(first[:8]), borrow)
	if high > 0 || low >= uint64(Vast) {
		return Vast
	}
	return int64(low) + 1
}
