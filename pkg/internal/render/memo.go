package render

import "sync"

// memo computes the value of each key once, for any number of goroutines.
type memo[K comparable, V any] struct{ entries sync.Map }

func (m *memo[K, V]) get(key K, compute func() V) V {
	entry, _ := m.entries.LoadOrStore(key, sync.OnceValue(compute))
	return entry.(func() V)()
}

// known returns a value that has been asked for before.
func (m *memo[K, V]) known(key K) (value V, ok bool) {
	if entry, ok := m.entries.Load(key); ok {
		return entry.(func() V)(), true
	}
	return value, false
}
