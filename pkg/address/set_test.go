package address

import (
	"math/rand/v2"
	"net/netip"
	"testing"
)

func TestSizes(t *testing.T) {
	prefix := netip.MustParsePrefix
	for name, c := range map[string]struct {
		set  Set
		want int64
	}{
		"host-local":         {HostLocal(prefix("10.0.0.0/24")), 253},
		"host-local in IPv6": {HostLocal(prefix("fd00::/120")), 254},
		"no room for a host": {HostLocal(prefix("10.0.0.0/31")), 0},
		"a bitmap":           {Bitmap(prefix("10.0.0.0/24")), 254},
		"a bitmap in IPv6":   {Bitmap(prefix("fd00::/64")), 65534},
		"all of IPv4":        {Within(prefix("0.0.0.0/0")), 1 << 32},
		"a /64":              {Within(prefix("fd00::/64")), Vast},
		"two /48s":           {Within(prefix("fd00::/48"), prefix("fd01::/48")), Vast},
		"the highest IPs":    {Within(prefix("255.255.255.0/24")).Without(Within(prefix("255.255.255.128/25"))), 128},
		"the other family":   {Within(prefix("10.0.0.0/24")).Without(Within(prefix("::/0"))), 256},
		"what is invalid":    {Union(Within(netip.Prefix{}), Only(netip.Addr{})), 0},
	} {
		if got := c.set.Size(); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestSetsAgreeWithCountingEachIP(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	ip := func(last byte) netip.Addr { return netip.AddrFrom4([4]byte{0, 0, 0, last}) }
	const count = 64
	some := func() (set Set, has [count]bool) {
		for range random.IntN(5) {
			first, last := byte(random.Uint32()%count), byte(random.Uint32()%count)
			set = Union(set, Between(ip(first), ip(last)))
			for i := first; i <= last; i++ {
				has[i] = true
			}
		}
		return set, has
	}
	for range 2000 {
		a, inA := some()
		b, inB := some()
		left := a.Without(b)
		var size int64
		for i := range byte(count) {
			want := inA[i] && !inB[i]
			if left.Contains(ip(i)) != want {
				t.Fatalf("%v without %v is %v", a, b, left)
			}
			if want {
				size++
			}
		}
		if left.Size() != size || a.Equal(b) != (inA == inB) {
			t.Fatalf("%v without %v has %d, want %d", a, b, left.Size(), size)
		}
	}
}
