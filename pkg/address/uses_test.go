package address

import (
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// The IPs are on both sides of the point at which Uses cuts them in two.
var someIPs = []string{"0.0.0.0", "10.0.0.1", "10.0.0.2", "255.255.255.255", "::", "::a00:1", "fd00::1", "fd00::ffff:ffff", "fd00::1:0:0", "fd00:1::1"}

func TestUsesReadAsASortedSlice(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var plain []Use
		pod := &state.Pod{}
		for range r.IntN(20) {
			via := []*Interface{nil, {}, {Network: "lan", Name: "net1"}, {Network: "lan", Default: true}}[r.IntN(4)]
			plain = append(plain, Use{IP: netip.MustParseAddr(someIPs[r.IntN(len(someIPs))]), Pod: pod, Interface: via, Guessed: r.IntN(4) == 0})
		}
		half := len(plain) / 2
		uses := Uses{}.With(plain[:half]).With(plain[half:])
		slices.SortStableFunc(plain, func(a, b Use) int { return a.IP.Compare(b.IP) })
		expect := func(what string, got Uses, belongs func(netip.Addr) bool) {
			var want []Use
			for _, use := range plain {
				if belongs(use.IP) {
					want = append(want, use)
				}
			}
			if !reflect.DeepEqual(slices.Collect(got.All), want) {
				t.Fatalf("%s: got %v, want %v", what, slices.Collect(got.All), want)
			}
		}
		expect("all", uses, netip.Addr.IsValid)
		expect("on no IP", uses.On(netip.Addr{}), func(netip.Addr) bool { return false })
		for _, text := range someIPs {
			ip := netip.MustParseAddr(text)
			expect("on "+text, uses.On(ip), func(other netip.Addr) bool { return other == ip })
			prefix := netip.PrefixFrom(ip, r.IntN(ip.BitLen()+1))
			expect("in "+prefix.String(), uses.In(prefix), prefix.Contains)
		}
		seen := 0
		for group := range uses.ByIP {
			expect("by IP", group, func(ip netip.Addr) bool { return ip == group.At(0).IP })
			seen += group.Len()
		}
		if seen != len(plain) {
			t.Fatalf("ByIP yielded %d of %d uses", seen, len(plain))
		}
	}
}
