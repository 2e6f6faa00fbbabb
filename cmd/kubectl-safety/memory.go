package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go's default lets the heap double between two collections. That collects a
// small heap too often, and wastes 200 MB on a large one.
const (
	// The heap may always grow by the larger of these.
	leastBytes   = 14 << 20
	leastPercent = 8
	// Work that waits for no server allocates fast, and would be spent collecting.
	// So the heap may also grow by what is allocated in this time, up to about half its size.
	usualInterval = time.Second / 3
	// A larger heap takes longer to collect. Above this size the interval grows with it, so that the cost stays linear.
	usualBytes = 160 << 20
)

// paceCollector sets the collector's target now, and again after each collection.
func paceCollector(started time.Time) {
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(heap)
	debug.SetGCPercent(growthPercent(float64(heap[0].Value.Uint64()), float64(heap[1].Value.Uint64()), time.Since(started)))
	runtime.AddCleanup(new(*byte), paceCollector, started)
}

func growthPercent(live, allocated float64, elapsed time.Duration) int {
	live = max(live, 4<<20) // Go scales its least heap size, 4 MB, by the same percentage.
	least := max(leastBytes, live*leastPercent/100)
	most := (live - leastBytes) / 2
	usual := allocated * usualInterval.Seconds() / max(elapsed, usualInterval).Seconds()
	usual *= max(1, live/usualBytes)
	return int(100 * max(least, min(usual, most)) / live)
}
