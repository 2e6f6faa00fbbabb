package forecast

import (
	"cmp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// family says who owns a namespace's objects of one kind. All forecasts share it,
// so that each looks only at what lies below the pods that it removes.
type family[T state.Object] struct {
	// members are the objects, and owners the UIDs of their owners, each by the UID of its own owner.
	members map[string][]T
	owners  map[string][]string
	// unread are the owners that could not be read, and that may matter.
	unread []string
}

var (
	podFamily   = familyOf(state.Pods, false)
	claimFamily = familyOf(state.Claims, true)
)

func familyOf[T state.Object](kind state.Of[T], anyKind bool) func(*state.View, string) *family[T] {
	derivation := byKey[*family[T]]()
	return func(v *state.View, namespace string) *family[T] {
		return derivation(v, namespace, func(v *state.View) *family[T] {
			f := &family[T]{members: map[string][]T{}, owners: map[string][]string{}}
			reader, followed := (&future{View: v}).ownersIn(namespace, anyKind), map[string]bool{}
			members, _ := kind.Select(v, state.Scope{Namespace: namespace})
			for _, member := range members {
				for _, ref := range member.Metadata().Owners {
					f.members[ref.UID] = append(f.members[ref.UID], member)
					f.follow(reader, ref, followed)
				}
			}
			return f
		})
	}
}

func (f *family[T]) follow(reader owners, ref state.OwnerRef, followed map[string]bool) {
	if followed[ref.UID] {
		return
	}
	followed[ref.UID] = true
	switch owner, presence := reader.read(&ref); {
	case presence == state.Unknown && (reader.anyKind || isLink(&ref)):
		f.unread = append(f.unread, ref.UID)
	case presence == state.Present && owner.UID == ref.UID:
		for _, above := range owner.Owners {
			f.owners[above.UID] = append(f.owners[above.UID], ref.UID)
			f.follow(reader, above, followed)
		}
	}
}

// below returns the members that depend on any of some owners, directly or not.
func (f *family[T]) below(uids []string) []T {
	var members []T
	queue, seen := slices.Clone(uids), map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if uid := queue[0]; !seen[uid] {
			seen[uid] = true
			members, queue = append(members, f.members[uid]...), append(queue, f.owners[uid]...)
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
