// Package login gets credentials from a kubeconfig's credential plugin.
//
// client-go can do that too, but it cannot stop a plugin, lets no request give up
// waiting for one, and does not say why one failed.
package login

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/utils/dump"
)

type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// Failed reports a request that was not sent, because the plugin gave no credentials.
func Failed(err error) bool {
	_, ok := errors.AsType[failure](err)
	return ok
}

// Credential has a token, a client certificate or both.
type Credential struct {
	Token string
	// Certificate and Key are PEM.
	Certificate, Key string
	// expires is zero if the credential is good until the server rejects it.
	expires time.Time
}

// Login keeps the credential of one plugin. However many requests wait, the plugin runs once at a time.
type Login struct {
	plugin plugin

	mutex sync.Mutex
	// latest is nil until the plugin has answered once.
	latest   *Credential
	rejected bool
	running  *attempt
}

// attempt is one run of the plugin.
type attempt struct {
	stop context.CancelFunc
	// done is closed when the fields below are set.
	done       chan struct{}
	credential *Credential
	err        error
}

// logins holds each Login by its plugin, so that a person logs in once for all clients.
var logins sync.Map

// For returns the login of a config that has a credential plugin.
func For(config *rest.Config) (*Login, error) {
	p, err := newPlugin(config)
	if err != nil {
		return nil, err
	}
	shared, _ := logins.LoadOrStore(dump.ForHash(p), &Login{plugin: p})
	return shared.(*Login), nil
}

// StopAll ends the plugins that still run, so that none outlives the program.
func StopAll() {
	for _, l := range logins.Range {
		l.(*Login).stop()
	}
}

func (l *Login) stop() {
	l.mutex.Lock()
	running := l.running
	l.mutex.Unlock()
	if running != nil {
		running.stop()
		<-running.done
	}
}

// Credential runs the plugin if the last credential is no longer good.
// If the context ends first, the plugin runs on: a person may be halfway through a login.
func (l *Login) Credential(ctx context.Context) (*Credential, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	credential, running := l.keptOrRunning()
	if credential != nil {
		return credential, nil
	}
	select {
	case <-running.done:
		return running.credential, running.err
	case <-ctx.Done():
		return nil, failure{fmt.Errorf("the credential plugin %s is still running: %w", l.plugin.Command, context.Cause(ctx))}
	}
}

func (l *Login) keptOrRunning() (*Credential, *attempt) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if kept := l.latest; kept != nil && !l.rejected && (kept.expires.IsZero() || time.Now().Before(kept.expires)) {
		return kept, nil
	}
	if l.running == nil {
		ctx, stop := context.WithCancel(context.Background())
		l.running = &attempt{stop: stop, done: make(chan struct{})}
		go l.run(ctx, l.running, l.plugin.limit(l.latest != nil))
	}
	return nil, l.running
}

func (l *Login) run(ctx context.Context, a *attempt, limit time.Duration) {
	defer close(a.done)
	defer a.stop()
	credential, err := l.plugin.run(ctx, limit)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.running = nil
	if err != nil {
		a.err = failure{err}
		return
	}
	a.credential = credential
	l.latest, l.rejected = credential, false
}

// Reject notes that the server refused a credential, so that the next request gets another.
func (l *Login) Reject(credential *Credential) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if credential == l.latest {
		l.rejected = true
	}
}
