package testcluster

import (
	"bytes"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// Starting an API server costs more CPU than most tests do, so tests take turns on the same ones.
var pool struct {
	sync.Mutex
	idle []*lendable
}

// lendable is a control plane without controllers, and what its store held when it was new.
type lendable struct {
	*Cluster
	owner    *lasting
	pristine map[string]storedValue
}

// lasting stands in for the test that boots a cluster, and keeps that running after the test has ended.
type lasting struct {
	testing.TB
	cleanups []func()
}

func (l *lasting) Cleanup(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

// Failed is asked only to decide whether to log, which a test that has ended cannot.
func (l *lasting) Failed() bool { return false }

func (l *lasting) stop() {
	for _, cleanup := range slices.Backward(l.cleanups) {
		cleanup()
	}
}

// Borrow is Start on an API server that earlier tests may have used. It holds only what a new one does.
// Of the options, only Controllers and CustomKinds count. A package that calls it needs StopIdle in its TestMain.
func Borrow(t testing.TB, options Options) *Cluster {
	t.Helper()
	options = Options{Controllers: options.Controllers, CustomKinds: options.CustomKinds}
	lent := takeIdle(options)
	if lent == nil {
		lent = &lendable{owner: &lasting{TB: t}}
	}
	var c *Cluster
	t.Cleanup(func() {
		if t.Failed() || c.reconfigured(lent.pristine) {
			lent.owner.stop()
			return
		}
		c.reset(lent.pristine)
		putIdle(lent)
	})
	if lent.Cluster == nil {
		lent.Cluster = boot(lent.owner, options)
		lent.pristine = lent.Store.all()
	}
	c = &Cluster{
		Dir: lent.Dir, Config: lent.Config, Dynamic: lent.Dynamic, CA: lent.CA,
		t: t, options: lent.options, tokens: lent.tokens, direct: lent.direct, servers: map[string]*exec.Cmd{},
	}
	c.Store = &Store{cluster: c, address: lent.Store.address}
	c.Store.restore(lent.pristine) // A write of the last test's controllers may have landed after they were killed.
	c.open()
	return c
}

// maxIdle is small, because an API server that waits for a minute costs as much as starting another.
const maxIdle = 3

func putIdle(lent *lendable) {
	pool.Lock()
	defer pool.Unlock()
	pool.idle = append(pool.idle, lent)
	if len(pool.idle) > maxIdle {
		pool.idle[0].owner.stop()
		pool.idle = pool.idle[1:]
	}
}

func takeIdle(options Options) *lendable {
	pool.Lock()
	defer pool.Unlock()
	for i, lent := range pool.idle {
		if lent.options.Controllers == options.Controllers && lent.options.CustomKinds == options.CustomKinds {
			pool.idle = slices.Delete(pool.idle, i, i+1)
			return lent
		}
	}
	return nil
}

// StopIdle stops the API servers that Borrow has kept.
func StopIdle() {
	pool.Lock()
	defer pool.Unlock()
	for _, lent := range pool.idle {
		lent.owner.stop()
	}
	pool.idle = nil
}

// configuration matches the keys of the objects that change how an API server answers. It gives no sign of when it has forgotten one.
var configuration = regexp.MustCompile(`^/registry/(apiextensions|apiregistration|validating|mutating)`)

func (c *Cluster) reconfigured(pristine map[string]storedValue) bool {
	now := c.Store.all()
	for _, key := range slices.Concat(slices.Collect(maps.Keys(now)), slices.Collect(maps.Keys(pristine))) {
		if configuration.MatchString(key) && !bytes.Equal(now[key].Value, pristine[key].Value) {
			return true
		}
	}
	return false
}

// reset goes round the API, so that no finalizer holds it up. It returns once the guest has lost all permissions.
func (c *Cluster) reset(pristine map[string]storedValue) {
	c.Store.restore(pristine)
	review := fixture.New("authorization.k8s.io/v1", "SubjectAccessReview", "").
		With("metadata: null, spec: {user: %s, resourceAttributes: {verb: list, resource: pods, namespace: default}}", Guest)
	c.Await("the authorizer to forget the guest's roles", func() bool {
		answer, err := c.TryCreate(review)
		return err == nil && answer.Field("status", "allowed") != true
	})
}
