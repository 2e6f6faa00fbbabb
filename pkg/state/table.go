package state

import (
	"slices"
	"sort"
	"strings"
	"sync"
)

// table holds the records of one kind. They never change, so that states can
// share a table, and views can tell by its address that the kind has changed.
type table struct {
	objects []Object // sorted by namespace and name

	mutex sync.Mutex
	// byField finds records by a field's value. Each field is indexed when it is first selected by.
	byField map[string]map[string][]Object
}

// within returns the records that a list of the scope would hold. The slice is shared.
func (t *table) within(scope Scope) []Object {
	if t == nil {
		return nil
	}
	objects := t.objects
	if scope.Field != "" {
		objects = t.index(scope.Field)[scope.Value]
	}
	if scope.Namespace == "" {
		return objects
	}
	first := sort.Search(len(objects), func(i int) bool { return objects[i].Metadata().Namespace >= scope.Namespace })
	end := sort.Search(len(objects), func(i int) bool { return objects[i].Metadata().Namespace > scope.Namespace })
	return objects[first:end]
}

func (t *table) index(field string) map[string][]Object {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.byField == nil {
		t.byField = map[string]map[string][]Object{}
	}
	if t.byField[field] == nil {
		t.byField[field] = map[string][]Object{}
		for _, object := range t.objects {
			value := fieldValue(object, field)
			t.byField[field][value] = append(t.byField[field][value], object)
		}
	}
	return t.byField[field]
}

// with merges objects into a copy of the table, dropping namesakes and outdated records. It may keep the slice.
func (t *table) with(objects []Object, outdated func(Object) bool) *table {
	fresh := slices.Clip(objects)
	if !slices.IsSortedFunc(fresh, compareObjects) {
		fresh = slices.SortedStableFunc(slices.Values(fresh), compareObjects)
	}
	old := t.within(Scope{})
	if len(old) == 0 {
		return &table{objects: fresh}
	}
	merged := make([]Object, 0, len(old)+len(fresh))
	for _, object := range old {
		for len(fresh) > 0 && compareObjects(fresh[0], object) < 0 {
			merged, fresh = append(merged, fresh[0]), fresh[1:]
		}
		if (len(fresh) == 0 || compareObjects(fresh[0], object) != 0) && !outdated(object) {
			merged = append(merged, object)
		}
	}
	return &table{objects: append(merged, fresh...)}
}

func compareObjects(a, b Object) int {
	other := b.Metadata()
	return a.Metadata().compare(other.Namespace, other.Name)
}

func (m *Meta) compare(namespace, name string) int {
	if m.Namespace != namespace {
		return strings.Compare(m.Namespace, namespace)
	}
	return strings.Compare(m.Name, name)
}
