package attach

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
)

// Span is the part of a range that an IPAM plugin hands out.
type Span struct {
	First, Last netip.Addr
	Excluded    []netip.Prefix
}

// last returns the highest address of a prefix.
func last(prefix netip.Prefix) netip.Addr {
	raw := prefix.Addr().AsSlice()
	for bit := prefix.Bits(); bit < len(raw)*8; bit++ {
		raw[bit/8] |= 0x80 >> (bit % 8)
	}
	ip, _ := netip.AddrFromSlice(raw)
	return ip
}

// SpanOf is a whole range, but for its network and broadcast addresses.
func SpanOf(prefix netip.Prefix) Span {
	return Span{First: prefix.Addr().Next(), Last: last(prefix).Prev()}
}

// Span narrows one of the configured ranges by its bounds and exclusions.
func (m *IPAM) Span(prefix netip.Prefix) Span {
	span := SpanOf(prefix)
	for _, r := range m.ranges() {
		if r.prefix() == prefix {
			span = span.Intersect(r.span())
		}
	}
	return span
}

func (r addressRange) span() Span {
	prefix := r.prefix()
	span := SpanOf(prefix)
	if start, end, ok := strings.Cut(r.Range, "-"); ok {
		r.Start, r.End = start, end
	}
	if ip, ok := address.Parse(r.Start); ok && prefix.Contains(ip) && span.First.Less(ip) {
		span.First = ip
	}
	if ip, ok := address.Parse(r.End); ok && prefix.Contains(ip) && ip.Less(span.Last) {
		span.Last = ip
	}
	for _, text := range r.Exclude {
		if excluded, err := netip.ParsePrefix(text); err == nil {
			span.Excluded = append(span.Excluded, excluded)
		} else if ip, ok := address.Parse(text); ok {
			span.Excluded = append(span.Excluded, netip.PrefixFrom(ip, ip.BitLen()))
		}
	}
	return span
}

// Intersect returns the addresses that are in both spans.
func (s Span) Intersect(other Span) Span {
	if s.First.Less(other.First) {
		s.First = other.First
	}
	if other.Last.Less(s.Last) {
		s.Last = other.Last
	}
	s.Excluded = slices.Concat(s.Excluded, other.Excluded)
	return s
}

// All yields the span's addresses in order. It jumps over exclusions, so that it never walks a vast range.
func (s Span) All(yield func(netip.Addr) bool) {
	for ip := s.First; ip.IsValid() && ip.Compare(s.Last) <= 0; ip = ip.Next() {
		if i := slices.IndexFunc(s.Excluded, func(prefix netip.Prefix) bool { return prefix.Contains(ip) }); i >= 0 {
			ip = last(s.Excluded[i])
		} else if !yield(ip) {
			return
		}
	}
}
