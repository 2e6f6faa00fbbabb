package main

import "testing"

func TestGrowthPercent(t *testing.T) {
	const mb = 1 << 20
	for _, c := range []struct {
		name                 string
		live, bytesPerSecond float64
		want                 int
	}{
		{"before the first collection", 0, 0, 125},
		{"a small heap", 10 * mb, 100 * mb, 50},
		{"a large heap that waits for a server", 100 * mb, 20 * mb, 5},
		{"faster work earns more room", 200 * mb, 250 * mb, 25},
		{"and the same share of a heap ten times as large", 2000 * mb, 250 * mb, 25},
		{"the room is bounded", 400 * mb, 9000 * mb, 50},
		{"and is never none", 2000 * mb, 0, 1},
	} {
		if got := growthPercent(c.live, c.bytesPerSecond); got != c.want {
			t.Errorf("%s: the heap may grow by %d%%, want %d%%", c.name, got, c.want)
		}
	}
}
