package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/wire"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	// pageTimeout is a little over the API server's own limit for a request.
	pageTimeout   = 65 * time.Second
	objectTimeout = 20 * time.Second
	pagesInFlight = 2
	listAttempts  = 3
)

// errSnapshotLost means that the pages so far cannot be continued consistently.
var errSnapshotLost = errors.New("the list was interrupted")

// cursor is where a list ended, and so where a watch goes on.
type cursor struct {
	kind    *state.Kind
	scope   state.Scope
	version string
}

func (s *Source) fetchList(ctx context.Context, answer *state.Answer, kind *state.Kind) (cursor, error) {
	scope := answer.Scope
	scope.Namespace = cmp.Or(scope.Namespace, kind.Only)
	objects, version, err := s.list(ctx, kind, scope)
	if kube.ServerSaid(err, http.StatusForbidden) && kind.Namespaced && scope.Namespace == "" && s.options.Namespace != "" {
		scope.Namespace = s.options.Namespace
		if objects, version, err = s.list(ctx, kind, scope); err == nil {
			answer.Read = state.Read{
				Outcome: state.Partial, Cause: state.CauseForbidden, Namespaces: []string{scope.Namespace},
				Reason: fmt.Sprintf("forbidden to list %s outside namespace %s", kind, scope.Namespace),
			}
		}
	}
	if err == nil && kind == state.NodeLeases.Kind {
		s.leases.add(objects)
	}
	if err == nil && answer.Scope == (state.Scope{}) {
		if earlier := s.known.list(kind); slices.Equal(earlier, objects) {
			objects = earlier // Nothing has changed, so both checks can have one slice.
		}
		s.known.set(kind, objects)
	}
	answer.Objects = objects
	return cursor{kind: kind, scope: scope, version: version}, err
}

// list starts again when its snapshot is lost. The token in a 410 reply is never
// used: it would join pages from different moments.
func (s *Source) list(ctx context.Context, kind *state.Kind, scope state.Scope) (objects []state.Object, version string, err error) {
	for attempt := 1; ; attempt++ {
		objects, version, err = s.listOnce(ctx, kind, scope)
		if attempt == listAttempts || kube.Code(err) != http.StatusGone && !errors.Is(err, errSnapshotLost) {
			return objects, version, err
		}
	}
}

// pager reads the pages of one list, asking for each as soon as the one before
// has revealed its token.
type pager struct {
	*Source
	kind  *state.Kind
	scope state.Scope
	group *errgroup.Group
	// decoders also bounds the pages in flight.
	decoders chan *wire.Decoder

	mutex sync.Mutex
	pages [][]state.Object
	count int
	// version is the same on every page.
	version string
}

func (s *Source) listOnce(ctx context.Context, kind *state.Kind, scope state.Scope) ([]state.Object, string, error) {
	group, ctx := errgroup.WithContext(ctx)
	p := &pager{Source: s, kind: kind, scope: scope, group: group, decoders: make(chan *wire.Decoder, pagesInFlight)}
	for range pagesInFlight {
		var decoder *wire.Decoder
		if !kind.Custom() {
			decoder = wire.NewDecoder(kind, s.options.Schema)
			decoder.Known = s.known.finder(kind)
		}
		p.decoders <- decoder
	}
	group.Go(func() error { return p.page(ctx, "") })
	err := group.Wait()
	objects := slices.Concat(p.pages...)
	slices.SortFunc(objects, byName)
	return objects, p.version, err
}

func (p *pager) page(ctx context.Context, token string) error {
	decoder := <-p.decoders
	defer func() { p.decoders <- decoder }()

	continued := false
	onMeta := func(meta metav1.ListMeta) {
		if token == "" {
			p.version = meta.ResourceVersion
		}
		if meta.Continue != "" && !continued {
			continued = true
			p.group.Go(func() error { return p.page(ctx, meta.Continue) })
		}
	}
	client := p.client
	if p.scope.Field == "" {
		client = p.bulk
	}
	return getFrom(ctx, client, pageTimeout, p.request(token), func(response *http.Response) error {
		var objects []state.Object
		var err error
		if decoder != nil && strings.HasPrefix(response.Header.Get("Content-Type"), runtime.ContentTypeProtobuf) {
			objects, err = decoder.DecodeList(response.Body, onMeta)
		} else {
			objects, err = p.decodeAPIList(response.Body, p.kind, p.known.finder(p.kind), onMeta)
		}
		if err != nil && token == "" && continued {
			// Asking for the first page again would start another snapshot.
			return permanent{fmt.Errorf("%w: %w", errSnapshotLost, err)}
		}
		if err == nil {
			p.collect(objects)
		}
		return err
	})
}

func selecting(scope state.Scope) url.Values {
	query := url.Values{}
	if scope.Field != "" {
		query.Set("fieldSelector", fields.OneTermEqualSelector(scope.Field, scope.Value).String())
	}
	return query
}

func (p *pager) request(token string) kube.Request {
	query := selecting(p.scope)
	if p.options.ChunkSize > 0 {
		query.Set("limit", strconv.Itoa(p.options.ChunkSize))
	}
	if token != "" {
		query.Set("continue", token)
	}
	request := kube.Request{Path: kube.Path(p.kind, p.scope.Namespace, ""), Query: query, Uncompressed: p.near.Load()}
	if !p.kind.Custom() {
		request.Accept = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	}
	return request
}

func (p *pager) collect(objects []state.Object) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.pages, p.count = append(p.pages, objects), p.count+len(objects)
	if p.kind == state.Pods.Kind && p.scope == (state.Scope{}) {
		p.options.Progress(fmt.Sprintf("listing: %d pods", p.count))
	}
}
