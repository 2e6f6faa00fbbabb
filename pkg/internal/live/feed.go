package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	json "github.com/go-json-experiment/json/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	// watchSpan is short, so that a stream which has silently died is soon noticed.
	watchSpan = 30 * time.Second
	// eventWatchSpan is long, because events get no bookmarks, and so can seldom be resumed.
	eventWatchSpan = time.Hour
	// notServedPause is how soon a new CRD is noticed.
	notServedPause = 5 * time.Second
	longestPause   = 30 * time.Second
)

// feed keeps one list current, with a watch.
type feed struct {
	mirror *Mirror
	need   state.Need
	// listed is closed when the first list has ended.
	listed chan struct{}

	mutex   sync.Mutex
	read    state.Read
	objects []state.Object // sorted
	// lent means that an answer has the same slice, so a change must copy it first.
	lent bool
}

// answer meets the feed's own need, or a narrower one.
func (f *feed) answer(need state.Need) state.Answer {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	answer := state.Answer{Need: need, Read: f.read}
	switch {
	case need.Verb == state.Get:
		if i, found := slices.BinarySearchFunc(f.objects, state.Object(&state.Meta{Namespace: need.Namespace, Name: need.Name}), byName); found {
			answer.Objects = []state.Object{f.objects[i]}
		}
	case need.Scope == state.Scope{}:
		answer.Objects, f.lent = f.objects, true
		f.mirror.source.known.set(need.Kind, answer.Objects)
	default:
		for _, object := range f.objects {
			if need.Contains(object) {
				answer.Objects = append(answer.Objects, object)
			}
		}
	}
	return answer
}

func (f *feed) outcome() state.Outcome {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.read.Outcome
}

func (f *feed) set(read state.Read, objects []state.Object) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.read, f.objects, f.lent = read, objects, true
}

// run lists, follows the list for as long as it can, and starts again.
func (f *feed) run(ctx context.Context) {
	source := f.mirror.source
	markListed := sync.OnceFunc(func() { close(f.listed) })
	for pause := time.Second; ; pause = min(2*pause, longestPause) {
		answer := state.Answer{Need: f.need, Read: state.Read{Outcome: state.Complete}}
		end, err := source.fetchKind(ctx, &answer)
		if err != nil {
			answer.Read, answer.Objects = source.failedRead(f.need, err), nil
		}
		f.mirror.rotation.listed(answer.Objects)
		f.set(answer.Read, answer.Objects)
		markListed()
		switch began := time.Now(); {
		case answer.Outcome == state.NotServed:
			pause = notServedPause
		case err == nil:
			f.broke(ctx, f.follow(ctx, end))
			if time.Since(began) > watchSpan {
				pause = time.Second
			}
		}
		if kube.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// broke withdraws the list, because what it lacks now proves nothing.
func (f *feed) broke(ctx context.Context, err error) {
	read := state.Read{Outcome: state.Failed, Reason: fmt.Sprintf("the watch of %s failed: %v", f.need.Kind, err)}
	if kube.ServerSaid(err, http.StatusForbidden) {
		read.Reason = fmt.Sprintf("forbidden to watch %s; `kubectl safety rbac --watch` prints the role", f.need.Kind)
	}
	f.set(read, nil)
	if ctx.Err() == nil {
		f.mirror.noteBreak(read.Reason)
	}
}

// follow applies changes until one may have been missed, and returns why.
func (f *feed) follow(ctx context.Context, at cursor) error {
	for {
		began := time.Now()
		if err := f.watchOnce(ctx, &at); err != nil {
			return err
		}
		// A proxy that ends every watch at once must not make us spin.
		if err := kube.Sleep(ctx, time.Second-time.Since(began)); err != nil {
			return err
		}
	}
}

func (f *feed) watchOnce(ctx context.Context, at *cursor) error {
	span := watchSpan
	if at.kind == state.Events.Kind {
		span = eventWatchSpan
	}
	ctx, cancel := context.WithTimeoutCause(ctx, span+connectTimeout, errors.New("the watch has stalled"))
	defer cancel()
	query := selecting(at.scope)
	query.Set("watch", "true")
	query.Set("allowWatchBookmarks", "true")
	query.Set("resourceVersion", at.version)
	query.Set("timeoutSeconds", strconv.Itoa(int(span.Seconds())))
	request := kube.Request{Method: http.MethodGet, Path: kube.Path(at.kind, at.scope.Namespace, ""), Query: query, Uncompressed: true}
	return f.mirror.source.streaming.Do(ctx, request, func(response *http.Response) error {
		sharer := state.NewSharer()
		for stream := json.NewDecoder(response.Body); ; {
			var event metav1.WatchEvent
			if err := stream.Decode(&event); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
			if err := f.receive(&event, at, sharer); err != nil {
				return err
			}
		}
	})
}

func (f *feed) receive(event *metav1.WatchEvent, at *cursor, sharer *state.Sharer) error {
	change := watch.EventType(event.Type)
	if change == watch.Error {
		var status metav1.Status
		_ = json.Unmarshal(event.Object.Raw, &status) // Without its words, it is an error all the same.
		return &kube.Error{Code: int(status.Code), Message: status.Message, Status: &status}
	}
	object, err := f.mirror.source.decodeJSON(event.Object.Raw, at.kind)
	if err != nil {
		return err
	}
	at.version = object.Metadata().ResourceVersion.String()
	if change == watch.Bookmark {
		return nil
	}
	for _, neighbour := range f.neighbours(object) {
		sharer.Adopt(neighbour)
	}
	sharer.Share(object)
	// The kubelets' answers learn of it first, so that no check sees it in only one of the two.
	if pod, ok := object.(*state.Pod); ok {
		f.mirror.rotation.podChanged(pod, change == watch.Deleted)
	}
	if node, ok := object.(*state.Node); ok && change == watch.Deleted {
		f.mirror.rotation.nodeDeleted(node)
	}
	f.apply(object, change == watch.Deleted)
	return nil
}

// neighbours returns the records next to an object's place in the list. They are most likely its earlier version, or of its workload.
// Without their parts, every object that changes would have its own, and `watch` would grow by the day.
func (f *feed) neighbours(object state.Object) []state.Object {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	i, _ := slices.BinarySearchFunc(f.objects, object, byName)
	return slices.Clone(f.objects[max(i-1, 0):min(i+1, len(f.objects))])
}

func (f *feed) apply(object state.Object, deleted bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.lent {
		f.objects, f.lent = slices.Clone(f.objects), false
	}
	switch i, found := slices.BinarySearchFunc(f.objects, object, byName); {
	case found && deleted:
		f.objects = slices.Delete(f.objects, i, i+1)
	case found:
		f.objects[i] = object
	case !deleted:
		f.objects = slices.Insert(f.objects, i, object)
	}
}
