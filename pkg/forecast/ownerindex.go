package forecast

import (
	"cmp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// ownerIndex says who owns a namespace's objects of one kind. All forecasts share it,
// so that each looks only at what lies below the pods that it removes.
type ownerIndex[T state.Object] struct {
	// objectsOwnedBy holds, by an owner's UID, the pods or PVCs that it owns directly.
	objectsOwnedBy map[state.UID][]T
	// ownersOwnedBy holds the UIDs of the owners in between, such as a Deployment's ReplicaSets.
	ownersOwnedBy map[state.UID][]state.UID
	// unread are the owners that could not be read, and that may matter.
	unread []state.UID
}

var (
	podOwners   = indexOwners(state.Pods, false)
	claimOwners = indexOwners(state.Claims, true)
)

func indexOwners[T state.Object](kind state.Of[T], anyKind bool) func(*state.View, string) *ownerIndex[T] {
	derivation := byKey[*ownerIndex[T]]()
	return func(v *state.View, namespace string) *ownerIndex[T] {
		return derivation(v, namespace, func(v *state.View) *ownerIndex[T] {
			x := &ownerIndex[T]{objectsOwnedBy: map[state.UID][]T{}, ownersOwnedBy: map[state.UID][]state.UID{}}
			reader, followed := (&simulation{View: v}).ownersIn(namespace, anyKind), map[state.UID]bool{}
			members, _ := kind.Select(v, state.Scope{Namespace: namespace})
			for _, member := range members {
				for _, ref := range member.Metadata().Owners() {
					x.objectsOwnedBy[ref.UID] = append(x.objectsOwnedBy[ref.UID], member)
					x.follow(reader, ref, followed)
				}
			}
			return x
		})
	}
}

func (x *ownerIndex[T]) follow(reader owners, ref state.OwnerRef, followed map[state.UID]bool) {
	if followed[ref.UID] {
		return
	}
	followed[ref.UID] = true
	switch owner, presence := reader.read(&ref); {
	case presence == state.Unknown && (reader.anyKind || isPassiveOwner(&ref)):
		x.unread = append(x.unread, ref.UID)
	case presence == state.Present && owner.UID == ref.UID:
		for _, above := range owner.Owners() {
			x.ownersOwnedBy[above.UID] = append(x.ownersOwnedBy[above.UID], ref.UID)
			x.follow(reader, above, followed)
		}
	}
}

// below returns the objects that depend on any of some owners, directly or not.
func (x *ownerIndex[T]) below(uids []state.UID) []T {
	var members []T
	queue, seen := slices.Clone(uids), map[state.UID]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if uid := queue[0]; !seen[uid] {
			seen[uid] = true
			members = append(members, x.objectsOwnedBy[uid]...)
			queue = append(queue, x.ownersOwnedBy[uid]...)
		}
	}
	return inOrder(members)
}

// inOrder sorts the objects of one namespace, and drops repeats.
func inOrder[T state.Object](objects []T) []T {
	slices.SortFunc(objects, func(a, b T) int { return cmp.Compare(a.Metadata().Name, b.Metadata().Name) })
	return slices.CompactFunc(objects, func(a, b T) bool { return a.Metadata().Name == b.Metadata().Name })
}

// byKey is state.Derive with one value for each key. Equal keys must come with equal ways to build.
func byKey[T any]() func(v *state.View, key string, build func(*state.View) T) T {
	derivations := state.Derive(func(*state.View) map[string]func(*state.View) T { return map[string]func(*state.View) T{} })
	return func(v *state.View, key string, build func(*state.View) T) T {
		known := derivations(v)
		if known[key] == nil {
			known[key] = state.Derive(build)
		}
		return known[key](v)
	}
}
