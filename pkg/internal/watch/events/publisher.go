// Package events puts the findings of a watch on their objects, as Kubernetes Events.
package events

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	// renewal is well within the hour for which an API server keeps an Event.
	renewal    = 20 * time.Minute
	retryPause = 30 * time.Second
	// writePause is the time between Events once a burst of maxNotes is spent. It bounds findings that come and go.
	writePause = 2 * time.Second
	idlePause  = 200 * time.Millisecond
)

// Publisher keeps an Event on the objects of open findings. It works beside the watch, and never holds that up.
type Publisher struct {
	rules map[string]*check.Rule
	// namespace is that of -n, outside which nothing is written.
	namespace string
	log       func(string)
	limiter   *rate.Limiter

	mutex sync.Mutex
	// open has the most important first. Ended are written once.
	open, ended []*entry
	// warned is when a failure was last logged.
	warned time.Time
}

// entry is a note, and how writing it has gone.
type entry struct {
	note
	// due is zero until the note has been tried.
	due     time.Time
	written int32
}

func (e *entry) tried() bool { return !e.due.IsZero() }

// NewPublisher takes the namespace of -n, which may be empty.
func NewPublisher(rules []*check.Rule, namespace string, log func(string)) *Publisher {
	p := &Publisher{rules: map[string]*check.Rule{}, namespace: namespace, log: log, limiter: rate.NewLimiter(rate.Every(writePause), maxNotes)}
	for _, rule := range rules {
		p.rules[rule.ID] = rule
	}
	return p
}

// Update takes all the findings that are open, and the changes that led to them.
func (p *Publisher) Update(open []check.Finding, changes []api.Event) {
	notes := p.notesOf(open)
	resolved := map[string]bool{}
	for _, change := range changes {
		resolved[change.Finding.ID] = change.Event == api.Resolved && !change.Replaced
	}

	p.mutex.Lock()
	defer p.mutex.Unlock()
	earlier := map[string]*entry{}
	for _, e := range p.open {
		earlier[e.name] = e
		if resolved[e.findingID] && e.tried() && len(p.ended) < maxNotes {
			p.ended = append(p.ended, &entry{note: e.resolved()})
		}
	}
	p.open = nil
	for _, n := range notes {
		e := earlier[n.name]
		// A new wording waits for the renewal, because many summaries count minutes or pods.
		if e == nil || e.urgency != n.urgency {
			e = &entry{}
			p.ended = slices.DeleteFunc(p.ended, func(end *entry) bool { return end.name == n.resolved().name })
		}
		e.note = n
		p.open = append(p.open, e)
	}
}

// Run writes until the context ends. Now is the API server's clock.
func (p *Publisher) Run(ctx context.Context, config *rest.Config, now func() state.Time) {
	client, err := kube.NewEventWriter(config)
	if err != nil {
		p.log("warning: no Events will be written: " + err.Error())
		return
	}
	defer client.Close()
	for ctx.Err() == nil {
		wrote := p.writeNext(time.Now(), func(e entry) error { return write(ctx, client, e, now()) })
		if !wrote {
			_ = kube.Sleep(ctx, idlePause)
		}
	}
}

// writeNext returns false if nothing is due, or too much has been written lately.
func (p *Publisher) writeNext(now time.Time, write func(entry) error) bool {
	e, sent := p.take(now)
	if e == nil {
		return false
	}
	err := write(sent)
	if p.settle(e, now, err) {
		p.log(failure(sent.note, err))
	}
	return true
}

// take also returns a copy of the entry, which Update may change while it is being written.
func (p *Publisher) take(now time.Time) (*entry, entry) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	e := p.nextDue(now)
	if e == nil || !p.limiter.AllowN(now, 1) {
		return nil, entry{}
	}
	p.ended = slices.DeleteFunc(p.ended, func(end *entry) bool { return end == e })
	e.due = now.Add(retryPause)
	return e, *e
}

// settle notes how a write has ended, and reports whether to warn of it.
func (p *Publisher) settle(e *entry, now time.Time, err error) (warn bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if err == nil {
		e.due, e.written = now.Add(renewal), e.written+1
		return false
	}
	warn = worthAWarning(err) && now.Sub(p.warned) > renewal
	if warn {
		p.warned = now
	}
	return warn
}

// nextDue prefers what is new, then what has ended, then what has waited longest.
func (p *Publisher) nextDue(now time.Time) *entry {
	var next *entry
	for _, e := range slices.Concat(p.open, p.ended) {
		if !e.due.After(now) && (next == nil || e.due.Before(next.due)) {
			next = e
		}
	}
	return next
}

// worthAWarning leaves out a namespace that is gone, as a ghost's may be, and a lost connection, which the watch reports.
func worthAWarning(err error) bool {
	return kube.Code(err) != 0 && kube.Code(err) != http.StatusNotFound
}

func failure(n note, err error) string {
	line := fmt.Sprintf("warning: the Event for %s was not written: %v", n.about, err)
	if kube.Code(err) == http.StatusForbidden {
		line += "; bind the role that `kubectl safety rbac --events` prints"
	}
	return line
}
