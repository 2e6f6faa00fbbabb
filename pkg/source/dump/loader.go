package dump

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Objects that every cluster has exactly once, for its whole life.
const (
	kubeSystem = "Namespace kube-system"
	apiService = "Service default/kubernetes"
)

type identity struct{ uid, file string }

// loader collects what the files hold.
type loader struct {
	options  Options
	objects  map[*state.Kind]map[string]state.Object
	kubelets map[state.Need][]*state.Pod
	readings map[state.Need]json.RawMessage
	extents  map[*state.Kind]*extent
	layouts  map[layout]bool
	snapshot *snapshotReader

	definitions       map[string]bool
	definitionsListed bool
	identities        map[string]identity
	newest            state.Time
	documents         int
	unlistedNode      string
}

func newLoader(options Options) *loader {
	return &loader{
		options: options, objects: map[*state.Kind]map[string]state.Object{}, kubelets: map[state.Need][]*state.Pod{},
		readings: map[state.Need]json.RawMessage{}, extents: map[*state.Kind]*extent{}, layouts: map[layout]bool{}, definitions: map[string]bool{}, identities: map[string]identity{},
	}
}

func (l *loader) file(file input.File) error {
	if m := kubeletFile.FindStringSubmatch(file.Path()); m != nil {
		return l.kubeletFile(file, m[1], strings.EqualFold(m[2], "pods"))
	}
	for _, reading := range check.Readings.In(l.options.Schema) {
		if name, ok := nameIn(file.Path(), reading.File); ok {
			return l.readingFile(file, reading, name)
		}
	}
	at := locate(file.Path())
	kind := at.kind(l.options.Schema)
	switch {
	case at.failed:
		return l.collectorErrors(file, kind)
	case !file.Named && (extra(file.Path(), at) || at.layout == supportBundle && kind == nil && at.resource != definitions):
		return nil
	}
	l.layouts[at.layout] = true
	r := &fileReader{loader: l, at: at, hint: kind, named: file.Named, kinds: map[*state.Kind]bool{}}
	err := file.Read(input.Visitor{Object: r.object, List: r.list, KnowsKind: kind != nil})
	if errors.Is(err, input.ErrEmpty) && at.layout == mustGather {
		return nil // It then vouches for nothing.
	}
	return err
}

// collectorErrors reads a bundle's list of what it failed to collect.
func (l *loader) collectorErrors(file input.File, kind *state.Kind) error {
	var failures any
	if kind != nil && (json.NewDecoder(file.Text()).Decode(&failures) != nil || len(fmt.Sprint(failures)) > len("map[]")) {
		l.extent(kind).cut = true
	}
	return nil
}

func (l *loader) kubeletFile(file input.File, node string, desired bool) error {
	need := state.Need{Verb: state.RunningPods, Name: node}
	if desired {
		need.Verb = state.DesiredPods
	}
	var pods []*state.Pod
	err := file.Read(input.Visitor{
		Object: func(object input.Object) error {
			if object.Kind != state.Pods.Name {
				return errors.New("this is not a kubelet's PodList; save it with `kubectl get --raw`")
			}
			pod := &state.Pod{}
			pods = append(pods, pod)
			return l.decode(object, pod)
		},
		List: func(input.List) { l.kubelets[need] = pods },
	})
	l.documents++
	return err
}

// readingFile loads the saved reply to a read that a plugin has defined.
func (l *loader) readingFile(file input.File, reading *check.Reading, name string) error {
	data, err := reading.Parse(file.Text())
	if err != nil {
		return fmt.Errorf("%s does not hold %s: %w; save it again", file.Path(), reading.What, err)
	}
	l.readings[state.Need{Verb: reading.Verb, Name: name}] = data
	l.documents++
	return nil
}

func (l *loader) decode(object input.Object, record state.Object) error {
	if err := object.Decode(record); err != nil {
		return err
	}
	l.options.Schema.Prune(record)
	record.Metadata().Source = new(object.At) // A pointer into the object would keep its JSON alive.
	return nil
}

// fileReader loads one file.
type fileReader struct {
	*loader
	at    place
	hint  *state.Kind
	named bool
	// kinds are those met since the last list ended.
	kinds map[*state.Kind]bool
	// strays means that the file is not the one list that its path promises.
	strays bool
}

func (r *fileReader) object(object input.Object) error {
	if object.APIVersion == check.APIVersion && strings.HasPrefix(object.Kind, snapshotKind) || r.snapshot.reading(object) {
		return r.snapshotObject(object)
	}
	if object.Kind == "" && r.hint != nil {
		object.APIVersion, object.Kind = r.hint.APIVersion(), r.hint.Name
	}
	if object.Kind == "" && r.at.resource != definitions {
		return r.untyped(object)
	}
	r.documents++
	kind := r.options.Schema.Kind(object.APIVersion, object.Kind)
	if kind == nil {
		r.strays = true
		return r.foreign(object)
	}
	record := kind.New()
	if err := r.decode(object, record); err != nil {
		return err
	}
	meta := record.Metadata()
	switch {
	case meta.Name == "":
		return fmt.Errorf("this %s has no name, so the file may be truncated; copy or save it again", kind.Name)
	case !kind.Namespaced:
		meta.Namespace = ""
	case meta.Namespace == "":
		meta.Namespace = "default"
	}
	r.kinds[kind] = true
	r.strays = r.strays || kind != r.hint || r.at.namespace != "" && meta.Namespace != r.at.namespace
	r.add(kind, record)
	return r.identify(kind.Name+" "+meta.Key(), meta.UID, object.At.File)
}

// untyped lets a folder hold other YAML, but never drops what looks like an object.
func (r *fileReader) untyped(object input.Object) error {
	var shape struct {
		Metadata struct{ UID string }
	}
	if _ = json.Unmarshal(object.JSON, &shape); shape.Metadata.UID != "" || object.APIVersion == "v1" && r.named {
		return errors.New("this object has no kind, nor does a list around it; save it with `kubectl get ... -o yaml`")
	}
	return nil
}

// foreign takes what little we need from kinds that no rule reads.
func (r *fileReader) foreign(object input.Object) error {
	if object.APIVersion == "" && r.at.resource != definitions {
		for _, kind := range r.options.Schema.Kinds {
			if kind.Name == object.Kind {
				return fmt.Errorf("this %s has no apiVersion; add it, or save it with `kubectl get ... -o yaml`", kind.Name)
			}
		}
	}
	if object.Kind != "Service" && r.at.resource != definitions {
		return nil
	}
	var named struct {
		Metadata struct{ Name, Namespace, UID string }
	}
	if err := object.Decode(&named); err != nil {
		return err
	}
	r.definitions[named.Metadata.Name] = r.at.resource == definitions
	return r.identify(object.Kind+" "+state.Key(named.Metadata.Namespace, named.Metadata.Name), named.Metadata.UID, object.At.File)
}

func (r *fileReader) list(list input.List) {
	r.documents++
	if typed := r.options.Schema.Kind(list.APIVersion, list.ItemKind); typed != nil {
		r.kinds[typed] = true
	}
	if r.at.advised && r.hint != nil && len(r.kinds) == 0 {
		r.extent(r.hint).doubtful = true
		return
	}
	for kind := range r.kinds {
		r.extent(kind).seen = true
		r.extent(kind).cut = r.extent(kind).cut || list.Paged
	}
	clear(r.kinds)
	r.definitionsListed = r.definitionsListed || r.at.resource == definitions && r.at.layout == supportBundle && len(r.definitions) > 0
	// kubectl get writes a plain List, so only the typed one shows cluster-info's hand.
	if r.hint == nil || r.strays || r.at.layout == clusterInfo && list.ItemKind != r.hint.Name {
		return
	}
	extent := r.extent(r.hint)
	extent.seen = true
	if r.at.namespace == "" {
		extent.whole = true
	} else {
		extent.namespaces[r.at.namespace] = true
	}
}

// add keeps one object per name: the later incarnation, or its later version.
func (l *loader) add(kind *state.Kind, record state.Object) {
	l.extent(kind).seen = true
	l.newest = max(l.newest, lastActivity(record))
	if l.objects[kind] == nil {
		l.objects[kind] = map[string]state.Object{}
	}
	key := record.Metadata().Key()
	if old, ok := l.objects[kind][key]; !ok || newer(record.Metadata(), old.Metadata()) {
		l.objects[kind][key] = record
	}
}

func newer(a, b *state.Meta) bool {
	if a.UID != b.UID && a.Created != b.Created {
		return a.Created > b.Created
	}
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err == nil && order > 0
}

func lastActivity(record state.Object) state.Time {
	last := record.Metadata().Created
	var conditions []state.Condition
	switch r := record.(type) {
	case *state.Pod:
		conditions = r.Status.Conditions
	case *state.Node:
		conditions = r.Status.Conditions
	case *state.Event:
		last = max(last, r.Last())
	case *state.Lease:
		last = max(last, r.Spec.RenewTime)
	}
	for _, condition := range conditions {
		last = max(last, condition.Since)
	}
	return last
}

func (l *loader) identify(object, uid, file string) error {
	if object != kubeSystem && object != apiService || uid == "" {
		return nil
	}
	if known, ok := l.identities[object]; ok && known.uid != uid {
		return fmt.Errorf("this is another cluster than %s (%s has another UID); scan one cluster at a time", known.file, object)
	}
	l.identities[object] = identity{uid, file}
	return nil
}
