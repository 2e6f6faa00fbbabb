package state

// derivation has a size, so that each has an address of its own.
type derivation struct{ _ byte }

type derived struct {
	value any
	view  *View
}

// Derive turns build into a function that rules can share: it runs once per
// state or overlay, until the records it read change. Its needs and gaps become the caller's.
func Derive[T any](build func(*View) T) func(*View) T {
	key := new(derivation)
	return func(v *View) T {
		cache := v.state.derived
		if v.overlay != nil {
			cache = v.overlay.derived
		}
		cached, ok := cache[key]
		if !ok || cached.view.state != v.state || cached.view.expired() {
			cached.view = v.state.View()
			cached.view.overlay = v.overlay
			cached.value = build(cached.view)
			cache[key] = cached
		}
		if !v.absorbed[cached.view] {
			v.absorb(cached.view)
			v.absorbed[cached.view] = true
		}
		value, _ := cached.value.(T)
		return value
	}
}

// expired is Outdated for a cached value, which stays good while its pending
// reads are still pending.
func (v *View) expired() bool {
	return v.applied != v.state.applied && v.Outdated()
}

var podsByNode = Derive(func(v *View) map[string][]*Pod {
	index := map[string][]*Pod{}
	for pod := range Pods.Each(v) {
		index[pod.Spec.NodeName] = append(index[pod.Spec.NodeName], pod)
	}
	return index
})

// PodsOn returns the listed pods that are bound to a node.
func (v *View) PodsOn(node string) []*Pod { return podsByNode(v)[node] }

var podsByClaim = Derive(func(v *View) map[[2]string][]*Pod {
	index := map[[2]string][]*Pod{}
	for pod := range Pods.Each(v) {
		for name := range pod.ClaimNames() {
			key := [2]string{pod.Namespace, name}
			if users := index[key]; len(users) == 0 || users[len(users)-1] != pod {
				index[key] = append(users, pod)
			}
		}
	}
	return index
})

// PodsUsing returns the listed pods that name a claim, in any phase.
func (v *View) PodsUsing(namespace, claim string) []*Pod {
	return podsByClaim(v)[[2]string{namespace, claim}]
}
