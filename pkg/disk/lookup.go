package disk

import (
	"slices"
	"sort"
	"strings"
)

// lookup finds items by a name that each has. It takes a tenth of what a map would.
type lookup[T any] struct {
	nameOf func(T) string
	sorted []T
}

// newLookup sorts the slice that it is given. Namesakes stay in their order.
func newLookup[T any](items []T, nameOf func(T) string) lookup[T] {
	slices.SortStableFunc(items, func(a, b T) int { return strings.Compare(nameOf(a), nameOf(b)) })
	return lookup[T]{nameOf: nameOf, sorted: items}
}

// all returns the items that have a name. The slice is shared.
func (l lookup[T]) all(name string) []T {
	first := sort.Search(len(l.sorted), func(i int) bool { return l.nameOf(l.sorted[i]) >= name })
	rest := l.sorted[first:]
	return rest[:sort.Search(len(rest), func(i int) bool { return l.nameOf(rest[i]) != name })]
}
