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

// SpanOf is a whole range, but for its network and broadcast addresses.
func SpanOf(prefix netip.Prefix) Span {
	return Span{First: prefix.Addr().Next(), Last: address.Last(prefix).Prev()}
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

// Usable returns the IPs of a range that the configuration hands out. It may name that range several times, with other bounds.
func (m *IPAM) Usable(prefix netip.Prefix) address.Set {
	var sets []address.Set
	for _, r := range m.ranges() {
		if r.prefix() == prefix {
			sets = append(sets, r.span().Set())
		}
	}
	return address.Union(sets...)
}

// Set returns the span's IPs in a form that can be counted.
func (s Span) Set() address.Set {
	return address.Between(s.First, s.Last).Without(address.Within(s.Excluded...))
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
			ip = address.Last(s.Excluded[i])
		} else if !yield(ip) {
			return
		}
	}
}
