package address

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
)

// podEntry leads from a pod's name to one of its allocations, in 12 bytes.
type podEntry struct {
	// hash is of the pod's namespace and name. Other pods may have the same.
	hash        uint32
	pool, index int32
}

var podSeed = maphash.MakeSeed()

func hashPod(namespace, pod string) uint32 {
	return uint32(maphash.Comparable(podSeed, [2]string{namespace, pod})) //nolint:gosec // Half of the hash is enough.
}

// indexByPod returns an entry for every allocation to a pod, sorted by hash and then by subject.
func (l *Ledger) indexByPod() []podEntry {
	count := 0
	for _, pool := range l.Pools {
		count += pool.Entries.Len()
	}
	entries := make([]podEntry, 0, count)
	for i, pool := range l.Pools {
		for allocation := range pool.Allocations {
			if allocation.Pod != "" {
				hash := hashPod(allocation.Namespace, allocation.Pod)
				entries = append(entries, podEntry{hash: hash, pool: int32(i), index: int32(allocation.Index)}) //nolint:gosec // Both count what is in memory.
			}
		}
	}
	slices.SortFunc(entries, func(a, b podEntry) int {
		if a.hash != b.hash {
			return cmp.Compare(a.hash, b.hash)
		}
		return cmp.Or(strings.Compare(l.allocationOf(a).Subject(), l.allocationOf(b).Subject()), cmp.Compare(a.index, b.index))
	})
	return entries
}

func (l *Ledger) allocationOf(e podEntry) Allocation {
	return l.Pools[e.pool].allocationAt(int(e.index))
}

// OfPod returns what is allocated to a pod's namespace/name.
func (l *Ledger) OfPod(key string) []Allocation {
	namespace, pod, _ := strings.Cut(key, "/")
	return l.allocatedTo(namespace, pod)
}

// allocatedTo returns a pod's allocations, sorted by subject.
func (l *Ledger) allocatedTo(namespace, pod string) []Allocation {
	entries, hash := l.byPod(), hashPod(namespace, pod)
	first, _ := slices.BinarySearchFunc(entries, hash, func(e podEntry, hash uint32) int { return cmp.Compare(e.hash, hash) })
	var found []Allocation
	for _, e := range entries[first:] {
		if e.hash != hash {
			break
		}
		if allocation := l.allocationOf(e); allocation.Namespace == namespace && allocation.Pod == pod {
			found = append(found, allocation)
		}
	}
	return found
}
