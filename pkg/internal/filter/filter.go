// Package filter picks items by what they are. The standard library only deletes them by what they are not.
package filter

// Keep returns, in a new slice, the items that are wanted.
func Keep[T any](items []T, wanted func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if wanted(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Drop returns, in a new slice, the items that are not unwanted.
func Drop[T any](items []T, unwanted func(T) bool) []T {
	return Keep(items, func(item T) bool { return !unwanted(item) })
}
