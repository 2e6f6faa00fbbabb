package main

import "testing"

func TestGrowthPercent(t *testing.T) {
	const mb = 1 << 20
	for _, c := range []struct {
		name            string
		live, allocated uint64
		want            int
	}{
		{"before the first collection", 0, 0, 350},
		{"a small heap gets the headroom", 14 * mb, 20 * mb, 100},
		{"a large heap with little garbage", 400 * mb, 400 * mb, 8},
		{"more garbage earns more room", 400 * mb, 2000 * mb, 20},
		{"a long run is bounded", 400 * mb, 1 << 50, 33},
	} {
		if got := growthPercent(c.live, c.allocated); got != c.want {
			t.Errorf("%s: the heap may grow by %d%%, want %d%%", c.name, got, c.want)
		}
	}
}
