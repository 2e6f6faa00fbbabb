package main

import "testing"

func TestGrowthPercent(t *testing.T) {
	const mb = 1 << 20
	for _, c := range []struct {
		name            string
		live, allocated uint64
		want            int
	}{
		{"before the first collection", 0, 0, 400},
		{"a small heap gets the headroom", 16 * mb, 20 * mb, 100},
		{"a large heap with little garbage", 400 * mb, 400 * mb, 10},
		{"more garbage earns more room", 400 * mb, 1200 * mb, 30},
		{"a long run is bounded", 400 * mb, 1 << 50, 50},
	} {
		if got := growthPercent(c.live, c.allocated); got != c.want {
			t.Errorf("%s: the heap may grow by %d%%, want %d%%", c.name, got, c.want)
		}
	}
}
