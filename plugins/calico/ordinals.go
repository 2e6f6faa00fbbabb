package calico

import (
	"maps"
	"math"
	"strconv"
)

// A block has two numbers for each ordinal. Both are kept in a slice, and what only a corrupt block has goes to a map beside it.

// largestBlock counts the IPs of the largest block that Calico makes.
const largestBlock = 4096

// indexes holds, by ordinal, an index into a block's attributes.
type indexes struct {
	ByOrdinal []int16
	// Odd has the indexes that ByOrdinal marks as oddIndex.
	Odd map[int]int
}

const (
	noIndex  = -1
	oddIndex = -2
)

func packIndexes(list []*int) indexes {
	if list == nil {
		return indexes{}
	}
	packed := indexes{ByOrdinal: make([]int16, len(list))}
	for ordinal, index := range list {
		switch {
		case index == nil:
			packed.ByOrdinal[ordinal] = noIndex
		case *index >= 0 && *index <= math.MaxInt16:
			packed.ByOrdinal[ordinal] = int16(*index) //nolint:gosec // The case has checked the range.
		default:
			packed.ByOrdinal[ordinal] = oddIndex
			packed.Odd = withEntry(packed.Odd, ordinal, *index)
		}
	}
	return packed
}

func (x indexes) len() int { return len(x.ByOrdinal) }

func (x indexes) at(ordinal int) (index int, taken bool) {
	switch {
	case ordinal >= x.len(), x.ByOrdinal[ordinal] == noIndex:
		return 0, false
	case x.ByOrdinal[ordinal] == oddIndex:
		return x.Odd[ordinal], true
	}
	return int(x.ByOrdinal[ordinal]), true
}

// unpack returns a list that the caller may change. A free ordinal is nil in it.
func (x indexes) unpack() []*int {
	if x.ByOrdinal == nil {
		return nil
	}
	list := make([]*int, x.len())
	for ordinal := range list {
		if index, taken := x.at(ordinal); taken {
			list[ordinal] = new(index)
		}
	}
	return list
}

// sequences holds, by ordinal, the block's sequence number at the time of the allocation.
type sequences struct {
	// ByOrdinal has 0 where there is none.
	ByOrdinal []uint64
	// Odd has the numbers that really are 0, and those whose key is no ordinal.
	Odd map[string]uint64
}

func packSequences(byKey map[string]uint64) sequences {
	length := 0
	for key := range byKey {
		if ordinal, ok := parseOrdinal(key); ok {
			length = max(length, ordinal+1)
		}
	}
	packed := sequences{ByOrdinal: make([]uint64, length)}
	for key, number := range byKey {
		if ordinal, ok := parseOrdinal(key); ok && number != 0 {
			packed.ByOrdinal[ordinal] = number
		} else {
			packed.Odd = withEntry(packed.Odd, key, number)
		}
	}
	return packed
}

// parseOrdinal accepts only what Calico writes: "7", and not "07" or "+7".
func parseOrdinal(key string) (int, bool) {
	ordinal, err := strconv.Atoi(key)
	inRange := ordinal >= 0 && ordinal < largestBlock
	return ordinal, err == nil && inRange && strconv.Itoa(ordinal) == key
}

func (s sequences) at(ordinal int) (number uint64, present bool) {
	if ordinal < len(s.ByOrdinal) && s.ByOrdinal[ordinal] != 0 {
		return s.ByOrdinal[ordinal], true
	}
	number, present = s.Odd[strconv.Itoa(ordinal)]
	return number, present
}

// unpack returns a map that the caller may change.
func (s sequences) unpack() map[string]uint64 {
	byKey := map[string]uint64{}
	maps.Copy(byKey, s.Odd)
	for ordinal, number := range s.ByOrdinal {
		if number != 0 {
			byKey[strconv.Itoa(ordinal)] = number
		}
	}
	return byKey
}

// withEntry makes the map if there is none yet.
func withEntry[K comparable, V any](entries map[K]V, key K, value V) map[K]V {
	if entries == nil {
		entries = map[K]V{}
	}
	entries[key] = value
	return entries
}
