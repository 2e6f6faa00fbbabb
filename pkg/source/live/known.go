package live

import (
	"slices"
	"strings"
	"sync"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// knownRecords holds the latest whole list of each kind, sorted. A later read that
// brings the same version of an object shares its record, so a second check costs little memory.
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

// namesake returns the known record with an object's name and UID, or nil.
func (k *knownRecords) namesake(kind *state.Kind, object state.Object) state.Object {
	k.mutex.Lock()
	list := k.lists[kind]
	k.mutex.Unlock()
	if i, found := slices.BinarySearchFunc(list, object, byName); found && list[i].Metadata().UID == object.Metadata().UID {
		return list[i]
	}
	return nil
}

// reuse replaces each object that has not changed with its known record.
func (k *knownRecords) reuse(kind *state.Kind, objects []state.Object) {
	for i, object := range objects {
		version := object.Metadata().ResourceVersion
		if known := k.namesake(kind, object); known != nil && version != "" && known.Metadata().ResourceVersion == version {
			objects[i] = known
		}
	}
}

// asListed returns the listed record for a pod that a kubelet runs just as the API
// describes it, and else the kubelet's own. That halves the memory of a scan.
func (k *knownRecords) asListed(running *state.Pod, node string) *state.Pod {
	listed, ok := k.namesake(state.Pods.Kind, running).(*state.Pod)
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
