package main

import (
	"testing"
	"time"
)

func TestGrowthPercent(t *testing.T) {
	const mb = 1 << 20
	for _, c := range []struct {
		name            string
		live, allocated float64
		elapsed         time.Duration
		want            int
	}{
		{"before the first collection", 0, 0, 0, 350},
		{"a small heap, however fast it fills", 28 * mb, 9000 * mb, time.Second, 50},
		{"a large heap that waits for a server", 400 * mb, 700 * mb, 20 * time.Second, 8},
		{"faster work earns more room", 200 * mb, 800 * mb, 5 * time.Second, 33},
		{"and the same share of a heap ten times as large", 2000 * mb, 8000 * mb, 50 * time.Second, 33},
		{"the room is bounded", 400 * mb, 9000 * mb, time.Second, 48},
	} {
		if got := growthPercent(c.live, c.allocated, c.elapsed); got != c.want {
			t.Errorf("%s: the heap may grow by %d%%, want %d%%", c.name, got, c.want)
		}
	}
}
