package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go's default lets the heap double between two collections. That collects a small heap
// too often, and wastes 200 MB on a large one. So the heap may grow by the largest of:
const (
	headroomBytes = 14 << 20
	// a share of what is live,
	leastPercent = 8
	// and a share of all that was ever allocated, so that work with much garbage is not spent collecting.
	allocatedPercent = 4
	// mostPercent bounds that last share.
	mostPercent = 33
)

// paceCollector sets the collector's target now, and again after each collection.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(heap)
	debug.SetGCPercent(growthPercent(heap[0].Value.Uint64(), heap[1].Value.Uint64()))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}

func growthPercent(live, allocated uint64) int {
	live = max(live, 4<<20) // Go scales its least heap size, 4 MB, by the same percentage.
	return int(max(100*headroomBytes/live, leastPercent, min(allocatedPercent*allocated/live, mostPercent)))
}
