// Package kube is the HTTP plumbing under reads and writes. It is thinner than
// client-go's REST client on purpose: replies are streamed, redirects are not
// followed, and nothing is sent twice unless the caller decides so.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Name is our field manager, and the start of our User-Agent.
const Name = "kubectl-safety"

// Client sends requests to one API server, or to one kubelet.
type Client struct {
	*connections
	base    string
	timeout time.Duration
	// mayWrite decides on every request but a GET and the dry run of a create.
	mayWrite func(Request) bool
}

// NewReader returns a client that refuses everything but GET, and the dry run of a create.
func NewReader(config *rest.Config) (*Client, error) {
	return newClient(config, writesNothing)
}

// NewWriter returns a client that can write. Only pkg/internal/repair/execute may call it.
func NewWriter(config *rest.Config) (*Client, error) {
	return newClient(config, func(Request) bool { return true })
}

// NewEventWriter returns a reader that may also create and patch Events.
func NewEventWriter(config *rest.Config) (*Client, error) { return newClient(config, writesEvent) }

func writesNothing(Request) bool { return false }

var eventPath = regexp.MustCompile(`^/api/v1/namespaces/[a-z0-9-]+/events(/[a-z0-9][a-z0-9.-]*)?$`)

func writesEvent(r Request) bool {
	return (r.Method == http.MethodPost || r.Method == http.MethodPatch) && eventPath.MatchString(r.Path)
}

func newClient(config *rest.Config, mayWrite func(Request) bool) (*Client, error) {
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	connections, err := newConnections(config)
	if err != nil {
		return nil, err
	}
	return &Client{connections: connections, base: strings.TrimSuffix(base.String(), "/"), timeout: config.Timeout, mayWrite: mayWrite}, nil
}

// WithoutTimeout returns a client on the same connections that --request-timeout does not limit.
func (c *Client) WithoutTimeout() *Client {
	unlimited := *c
	unlimited.timeout = 0
	return &unlimited
}

// Request is one call. Path is already escaped.
type Request struct {
	Method, Path        string
	Query               url.Values
	Accept, ContentType string
	Body                io.Reader
	// Uncompressed spares both ends the work of gzip.
	Uncompressed bool
}

// isDryRun reports a create that stores nothing. A DELETE with a body would ignore the query.
func (r Request) isDryRun() bool {
	return r.Method == http.MethodPost && r.Query.Get("dryRun") == metav1.DryRunAll && !strings.Contains(r.Path, "?")
}

// Do sends a request and hands a successful reply to read. Any other reply is an *Error.
func (c *Client) Do(ctx context.Context, r Request, read func(*http.Response) error) error {
	if r.Method != http.MethodGet && !r.isDryRun() && !c.mayWrite(r) {
		return fmt.Errorf("a read-only client may not send a %s request", r.Method)
	}
	credential, err := c.credential(ctx)
	if err != nil {
		return err
	}
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.timeout, fmt.Errorf("no answer within --request-timeout %s", c.timeout))
		defer cancel()
	}
	target := c.base + r.Path
	if len(r.Query) > 0 {
		target += "?" + r.Query.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, target, r.Body)
	if err != nil {
		return err
	}
	if r.Accept == "" {
		r.Accept = "application/json, */*"
	}
	request.Header.Set("Accept", r.Accept)
	if r.Uncompressed {
		request.Header.Set("Accept-Encoding", "identity")
	}
	if r.ContentType != "" {
		request.Header.Set("Content-Type", r.ContentType)
	}
	response, err := c.send(request, credential)
	if err != nil {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		return cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return c.failure(response)
	}
	return read(response)
}

// Into reads a JSON reply.
func Into(target any) func(*http.Response) error {
	return func(response *http.Response) error { return json.NewDecoder(response.Body).Decode(target) }
}

// Path is the URL path of a collection, or of an object if name is set.
func Path(kind *state.Kind, namespace, name string) string {
	path := "/apis/" + kind.APIVersion()
	if kind.Group == "" {
		path = "/api/" + kind.Version
	}
	if namespace != "" {
		path += "/namespaces/" + url.PathEscape(namespace)
	}
	path += "/" + kind.Resource
	if name != "" {
		path += "/" + url.PathEscape(name)
	}
	return path
}
