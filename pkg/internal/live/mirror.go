package live

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	// heartbeatPause is how often a Mirror makes sure that the API server still reaches etcd.
	heartbeatPause = 3 * time.Second
	// heartbeatLimit is longer than connectTimeout, so that a server which does not answer is named as the cause.
	heartbeatLimit = 15 * time.Second
)

// Mirror is a source that costs the cluster little: it keeps lists current with
// watches, and repeats other reads in rotation. It may lag, so it can only
// nominate findings. Consistent is the source that proves them.
type Mirror struct {
	source   *Source
	rotation *rotation
	// ctx ends when the mirror does.
	ctx context.Context

	mutex  sync.Mutex
	feeds  map[state.Need]*feed
	breaks []string
}

// Mirror starts one that asks each kubelet once in an interval. It takes over the force
// deletes that an earlier one saw, which may be nil. The context that it returns
// ends, with the cause, when the API server stops giving consistent answers.
func (s *Source) Mirror(ctx context.Context, interval time.Duration, earlier *Mirror) (*Mirror, context.Context) {
	ctx, end := context.WithCancelCause(ctx)
	m := &Mirror{source: s, ctx: ctx, feeds: map[state.Need]*feed{}, rotation: newRotation(s, interval)}
	if earlier != nil {
		m.rotation.inherit(earlier.rotation)
	}
	go m.rotation.run(ctx)
	go func() { end(m.heartbeat(ctx)) }()
	return m, ctx
}

// heartbeat is needed because a server that is cut off from etcd keeps its watches open, and silent.
func (m *Mirror) heartbeat(ctx context.Context) error {
	for {
		if err := kube.Sleep(ctx, heartbeatPause); err != nil {
			return err
		}
		if err := m.beat(ctx); err != nil {
			return err
		}
	}
}

// beat has a limit of its own, because a read waits for as long as a login takes.
func (m *Mirror) beat(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, heartbeatLimit, fmt.Errorf("nothing could be read for %s", heartbeatLimit))
	defer cancel()
	if _, err := m.source.identify(ctx); err != nil {
		return err
	}
	m.source.rediscover(ctx)
	return nil
}

func (m *Mirror) noteBreak(reason string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.breaks = append(m.breaks, reason)
}

// Breaks says why watches have broken since the last call, even if they work again.
func (m *Mirror) Breaks() []string {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	breaks := m.breaks
	m.breaks = nil
	return breaks
}

// Failing reports that some list is not being kept current.
func (m *Mirror) Failing() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, f := range m.feeds {
		if f.outcome() == state.Failed {
			return true
		}
	}
	return false
}

// Cluster is that of the source.
func (m *Mirror) Cluster() state.Cluster { return m.source.Cluster() }

// Now is that of the source.
func (m *Mirror) Now() state.Time { return m.source.Now() }

// Settle offers no second check, which would prove nothing.
func (m *Mirror) Settle(context.Context, time.Duration) (bool, error) { return false, nil }

// Fetch waits only for what has never been asked before.
func (m *Mirror) Fetch(ctx context.Context, needs []state.Need) ([]state.Answer, error) {
	feeds := make([]*feed, len(needs))
	for i, need := range needs {
		feeds[i] = m.feedFor(need)
	}
	var answers []state.Answer
	var others []state.Need
	for i, need := range needs {
		if feeds[i] == nil {
			others = append(others, need)
			continue
		}
		select {
		case <-feeds[i].listed:
			answers = append(answers, feeds[i].answer(need))
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	rotated, err := m.rotation.fetch(ctx, others)
	return append(answers, rotated...), err
}

// feedFor returns the feed that can answer a need, or nil. Whole kinds and the
// events of one reason get a feed. Narrower reads are too many for that.
func (m *Mirror) feedFor(need state.Need) *feed {
	if need.Kind == nil || need.Kind.Only != "" && need.Namespace != "" && need.Namespace != need.Kind.Only {
		return nil
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if f := cmp.Or(m.feeds[need], m.feeds[state.Need{Verb: state.List, Kind: need.Kind}]); f != nil {
		return f
	}
	if need.Verb != state.List || need.Scope != (state.Scope{}) && need.Scope != state.WithReason(need.Value) && need.Scope != state.AboutNodes() {
		return nil
	}
	f := &feed{mirror: m, need: need, listed: make(chan struct{})}
	m.feeds[need] = f
	go f.run(m.ctx)
	return f
}

// Consistent returns a source that reads as a scan does, and knows of the force deletes.
func (m *Mirror) Consistent() source.Source {
	return consistent{Source: m.source, rotation: m.rotation}
}

type consistent struct {
	*Source
	rotation *rotation
}

func (c consistent) Fetch(ctx context.Context, needs []state.Need) ([]state.Answer, error) {
	return c.rotation.askNow(ctx, needs)
}
