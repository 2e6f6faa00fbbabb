package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go's default lets the heap double between two collections, which wastes 80 MB on the largest cluster.
// No constant does better: a low one collects a small heap all the time, and makes reading a dump several times slower.
const (
	// leastGrowth is by how many bytes the heap may always grow.
	leastGrowth = 5 << 20
	// fullSpeed is about how many bytes a second are allocated by work that waits for no server.
	// At that rate the heap may grow by mostPercent, and at a lower rate by less.
	fullSpeed   = 500 << 20
	mostPercent = 50
)

// paceCollector sets the collector's target now, and again after each collection.
func paceCollector(started time.Time) {
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(heap)
	live, allocated := float64(heap[0].Value.Uint64()), float64(heap[1].Value.Uint64())
	debug.SetGCPercent(growthPercent(live, allocated/time.Since(started).Seconds()))
	runtime.AddCleanup(new(*byte), paceCollector, started)
}

func growthPercent(live, bytesPerSecond float64) int {
	live = max(live, 4<<20) // Go scales its least heap size, 4 MB, by the same percentage.
	return int(max(100*leastGrowth/live, mostPercent*min(1, bytesPerSecond/fullSpeed), 1))
}
