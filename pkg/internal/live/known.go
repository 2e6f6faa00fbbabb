package live

import (
	"slices"
	"strings"
	"sync"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/wire"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// knownRecords holds the latest whole list of each kind, sorted. A later read that
// brings the same version of an object shares its record, so a second check decodes only what has changed.
type knownRecords struct {
	mutex sync.Mutex
	lists map[*state.Kind][]state.Object
}

func byName(a, b state.Object) int {
	first, second := a.Metadata(), b.Metadata()
	if order := strings.Compare(first.Namespace, second.Namespace); order != 0 {
		return order
	}
	return strings.Compare(first.Name, second.Name)
}

func (k *knownRecords) set(kind *state.Kind, sorted []state.Object) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.lists == nil {
		k.lists = map[*state.Kind][]state.Object{}
	}
	k.lists[kind] = sorted
}

// finder returns the known record of a version of an object, or nil.
type finder func(wire.Version) state.Object

func (k *knownRecords) list(kind *state.Kind) []state.Object {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.lists[kind]
}

// finder is nil if no record of the kind is known.
func (k *knownRecords) finder(kind *state.Kind) finder {
	list := k.list(kind)
	if len(list) == 0 {
		return nil
	}
	return func(version wire.Version) state.Object {
		known := namesake(list, version)
		if known == nil || version.ResourceVersion.IsZero() || known.Metadata().ResourceVersion != version.ResourceVersion {
			return nil
		}
		return known
	}
}

// namesake returns the record with that name and UID, in any version, or nil.
func namesake(sorted []state.Object, wanted wire.Version) state.Object {
	i, found := slices.BinarySearchFunc(sorted, wanted, func(object state.Object, wanted wire.Version) int {
		meta := object.Metadata()
		if meta.Namespace != wanted.Namespace {
			return strings.Compare(meta.Namespace, wanted.Namespace)
		}
		return strings.Compare(meta.Name, wanted.Name)
	})
	if !found || sorted[i].Metadata().UID != wanted.UID {
		return nil
	}
	return sorted[i]
}

// asListed returns the listed record for a pod that a kubelet runs just as the API
// describes it, and else the kubelet's own. That halves the memory of a scan.
func (k *knownRecords) asListed(running *state.Pod, node string) *state.Pod {
	listed, ok := namesake(k.list(state.Pods.Kind), wire.Version{Namespace: running.Namespace, Name: running.Name, UID: running.UID}).(*state.Pod)
	if !ok || listed.Spec.NodeName != node || listed.Static() {
		return running
	}
	for _, container := range listed.Spec.Containers {
		if running.Spec.Container(container.Name) == nil {
			return running
		}
	}
	return listed
}
