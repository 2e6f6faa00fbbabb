package forecast

import (
	"cmp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// gcResult is what the garbage collector would do with an object. The zero value means that it stays.
type gcResult struct {
	// with is the removal that causes the object to be deleted.
	with *removal
	// unread is an owner on which it depends, and which could not be read.
	unread *state.OwnerRef
	// absent is an owner that is gone already, and so keeps nothing.
	absent bool
}

// owners follows owner references upwards, because nothing lists an object's dependents.
type owners struct {
	*simulation
	namespace string
	// anyKind also reads custom resources.
	anyKind bool
	// known holds the owners that have been followed, by UID.
	known map[state.UID]gcResult
}

func (s *simulation) ownersIn(namespace string, anyKind bool) owners {
	return owners{simulation: s, namespace: namespace, anyKind: anyKind, known: map[state.UID]gcResult{}}
}

// resultFor follows the garbage collector, which deletes an object once all its owners are gone.
func (o owners) resultFor(object *state.Meta) gcResult {
	var result gcResult
	stays := false
	for i := range object.Owners() {
		owner := o.resultForOwner(&object.Owners()[i])
		stays = stays || owner == gcResult{}
		result.with = leastCertain(result.with, owner.with)
		result.unread = cmp.Or(result.unread, owner.unread)
	}
	switch {
	case stays:
		return gcResult{}
	case result.unread != nil:
		return gcResult{unread: result.unread}
	}
	return result
}

func (o owners) resultForOwner(ref *state.OwnerRef) gcResult {
	if with := o.gone[ref.UID]; with != nil {
		return gcResult{with: with}
	}
	if _, followed := o.known[ref.UID]; !followed {
		o.known[ref.UID] = gcResult{} // Objects that own each other stay.
		o.known[ref.UID] = o.follow(ref)
	}
	return o.known[ref.UID]
}

func (o owners) follow(ref *state.OwnerRef) gcResult {
	owner, presence := o.read(ref)
	switch {
	case presence == state.Unknown && o.ownsEveryRemovedPod(ref):
		return gcResult{}
	case presence == state.Unknown:
		return gcResult{unread: ref}
	case presence == state.Absent, owner.UID != ref.UID:
		return gcResult{absent: true}
	}
	return o.resultFor(owner)
}

// ownsEveryRemovedPod reports an owner of all removed pods or of their controllers. Such an owner cannot also belong to one of those pods.
func (o owners) ownsEveryRemovedPod(ref *state.OwnerRef) bool {
	isIt := func(owner state.OwnerRef) bool { return owner.UID == ref.UID }
	for _, pod := range o.losses[o.namespace].pods {
		if o.gone[pod.UID].pod != pod || slices.ContainsFunc(pod.Owners(), isIt) {
			continue
		}
		if controller, _ := o.Controller(pod); controller == nil || !slices.ContainsFunc(controller.Owners(), isIt) {
			return false
		}
	}
	return true
}

// read ignores a failed read of an owner that is no pod or PVC, because most owners do not affect the outcome.
// The caller reports an Unknown owner that does affect it.
func (o owners) read(ref *state.OwnerRef) (*state.Meta, state.Presence) {
	named := state.Ref{APIVersion: ref.APIVersion, Kind: ref.Kind}
	switch {
	case state.Pods.Is(named):
		return metaIn(o.View, state.Pods, o.namespace, ref.Name)
	case state.Claims.Is(named):
		return metaIn(o.View, state.Claims, o.namespace, ref.Name)
	}
	for _, kind := range state.WorkloadKinds() {
		if kind.Is(named) {
			return metaIn(o.Quietly(), kind, o.namespace, ref.Name)
		}
	}
	if !o.anyKind && !isPassiveOwner(ref) {
		return nil, state.Unknown
	}
	return metaOfAnyKind(o.Quietly(), o.namespace, ref)
}

// isPassiveOwner reports a ConfigMap or the like, which does nothing by itself: it owns an object only so that both are
// deleted together. A custom resource nearly always belongs to an operator, and outlives pods.
func isPassiveOwner(ref *state.OwnerRef) bool {
	return ref.APIVersion == "v1" && ref.Kind != state.ReplicationControllers.Name && ref.Kind != state.Nodes.Name
}

// BelongsOnlyTo reports an object of the core API that the garbage collector deletes with a pod. It is false if the object may not be read.
func BelongsOnlyTo(v *state.View, pod *state.Pod, kind, name string) bool {
	object, presence := metaOfAnyKind(v.Quietly(), pod.Namespace, &state.OwnerRef{APIVersion: "v1", Kind: kind, Name: name})
	isAnother := func(owner state.OwnerRef) bool { return owner.UID != pod.UID }
	return presence == state.Present && len(object.Owners()) > 0 && !slices.ContainsFunc(object.Owners(), isAnother)
}

// AnyOwner says whether an object has an owner that exists. The garbage collector deletes one whose owners are all Absent.
func AnyOwner(v *state.View, object *state.Meta) state.Presence {
	owners := (&simulation{View: v}).ownersIn(object.Namespace, true)
	found := state.Absent
	for _, ref := range object.Owners() {
		switch owner, presence := owners.read(&ref); {
		case presence == state.Unknown:
			found = state.Unknown
		case presence == state.Present && owner.UID == ref.UID:
			return state.Present
		}
	}
	return found
}
