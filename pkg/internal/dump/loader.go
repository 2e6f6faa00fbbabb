package dump

import (
	"errors"
	"fmt"

	json "github.com/go-json-experiment/json/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/snapshot"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Objects that every cluster has exactly once, for its whole life.
const (
	kubeSystem = "Namespace kube-system"
	apiService = "Service default/kubernetes"
)

type identity struct{ uid, file string }

// loader collects what the files hold. A collector's marker may come last in an
// archive, so files are first read one by one, and then judged together.
type loader struct {
	options  Options
	sharer   *state.Sharer
	files    []*loadedFile
	kubelets map[state.Need][]*state.Pod
	// unreadKubelets says why a kubelet's answer is missing, though its file is there.
	unreadKubelets map[state.Need]string
	readings       map[state.Need]json.RawMessage
	snapshot       *snapshot.Reader
	// documents counts what has been read, so that a path which gives nothing can be refused.
	documents  int
	collectors map[collector]bool

	objects map[*state.Kind]map[string]state.Object
	headers headers
	extents map[*state.Kind]*extent
	// definitions are all of the cluster's custom kinds, or nil if no file lists them.
	definitions map[string]bool
	// definitionsDoubtful means an empty list of them from `kubectl get`; see extent.doubtful.
	definitionsDoubtful bool
	unseenWords         unseenWords
	identities          map[string]identity
	newest              state.Time
	account             source.Files
}

func newLoader(options Options) *loader {
	return &loader{
		options: options, kubelets: map[state.Need][]*state.Pod{}, readings: map[state.Need]json.RawMessage{}, collectors: map[collector]bool{},
		unreadKubelets: map[state.Need]string{}, sharer: state.NewSharer(), unseenWords: wordsOf(options.Schema),
		objects: map[*state.Kind]map[string]state.Object{}, extents: map[*state.Kind]*extent{}, identities: map[string]identity{},
	}
}

func (l *loader) passOver(file, reason string) {
	l.account.PassedOver = append(l.account.PassedOver, api.PassedOver{File: file, Reason: reason})
}

func (l *loader) file(file input.File) error {
	if c, ok := markedBy(file.Path()); ok {
		l.collectors[c] = true
	}
	f := &loadedFile{loader: l, name: file.Name, path: file.Path(), archive: file.Archive, named: file.Named, broken: file.Broken, at: locate(file.Path())}
	f.hint = f.at.kind(l.options.Schema)
	l.files = append(l.files, f)
	f.err = f.read(file)
	// A snapshot is one file, and never a part of something that can do without it.
	if file.Named || l.snapshot != nil && l.snapshot.File == file.Name || errors.Is(f.err, errOneSnapshot) {
		return f.err
	}
	return nil
}

func (l *loader) decode(object input.Object, record state.Object) error {
	if err := object.Decode(record); err != nil {
		return err
	}
	l.options.Schema.Prune(record)
	l.sharer.Share(record)
	record.Metadata().Unshare().Source = new(object.At) // A pointer into the object would keep its JSON alive.
	return nil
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
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion.String(), b.ResourceVersion.String())
	return err == nil && order > 0
}

func lastActivity(record state.Object) state.Time {
	last := record.Metadata().Created
	var conditions []state.Condition
	switch r := record.(type) {
	case *state.Pod:
		conditions = r.Status.Conditions()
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

func (l *loader) identify(f *loadedFile) error {
	for uid, object := range f.identified {
		if known, ok := l.identities[object]; ok && known.uid != uid {
			return fmt.Errorf("%s is from a different cluster than %s (%s has a different UID); scan one cluster at a time", f.name, known.file, object)
		}
		l.identities[object] = identity{uid, f.name}
	}
	return nil
}
