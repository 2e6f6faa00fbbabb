package live

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// A kubelet renews its Lease every 10 s, so it must do so in any span of
// minSpan. The newest span is at most maxSpan, or an old renewal would count.
const (
	minSpan     = 12 * time.Second
	maxSpan     = 25 * time.Second
	samplePause = 4 * time.Second
	// maxAge is how much older than at its freshest a Lease may be seen, with time for the lists.
	maxAge = 15 * time.Second
)

type leaseSample struct {
	at       time.Time
	renewals map[string]state.Time
}

// leaseHistory keeps every list of node Leases, so that the time spent scanning
// and confirming counts towards the watch.
type leaseHistory struct {
	mutex   sync.Mutex
	samples []leaseSample
}

func (h *leaseHistory) add(objects []state.Object) {
	sample := leaseSample{at: time.Now(), renewals: map[string]state.Time{}}
	for _, object := range objects {
		if lease, ok := object.(*state.Lease); ok {
			sample.renewals[lease.Name] = lease.Spec.RenewTime
		}
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for len(h.samples) > 1 && sample.at.Sub(h.samples[1].at) > 2*state.LeaseWatch {
		h.samples = h.samples[1:]
	}
	h.samples = append(h.samples, sample)
}

// pulses judges every node by three samples, or returns nil if it is too early.
func (h *leaseHistory) pulses() map[string]state.Pulse {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	newest := func(suits func(time.Time) bool) *leaseSample {
		for i, sample := range slices.Backward(h.samples) {
			if suits(sample.at) {
				return &h.samples[i]
			}
		}
		return nil
	}
	last := h.samples[len(h.samples)-1]
	middle := newest(func(at time.Time) bool { return last.at.Sub(at) >= minSpan })
	if middle == nil || last.at.Sub(middle.at) > maxSpan {
		return nil
	}
	first := newest(func(at time.Time) bool { return last.at.Sub(at) >= state.LeaseWatch && middle.at.Sub(at) >= minSpan })
	if first == nil {
		return nil
	}
	pulses := map[string]state.Pulse{}
	for node, now := range last.renewals {
		switch before, between := first.renewals[node], middle.renewals[node]; {
		case before == now:
			pulses[node] = state.Frozen
		case before != between && between != now && !h.lapsed(node, first.at):
			pulses[node] = state.Beating
		default:
			pulses[node] = state.Faltering
		}
	}
	return pulses
}

// lapsed reports a Lease that was overdue in some sample since a time, as that of a node which has come back meanwhile.
// It compares ages with each other, because the node's clock may be off.
func (h *leaseHistory) lapsed(node string, since time.Time) bool {
	var ages []time.Duration
	for _, sample := range h.samples {
		if !sample.at.Before(since) {
			ages = append(ages, sample.at.Sub(sample.renewals[node].Std()))
		}
	}
	return slices.Max(ages)-slices.Min(ages) > maxAge
}

func (h *leaseHistory) earliestEnd() time.Time {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.samples[0].at.Add(state.LeaseWatch)
}

func (s *Source) watchLeases(ctx context.Context, answer *state.Answer) error {
	for {
		objects, _, err := s.list(ctx, state.NodeLeases.Kind, state.Scope{Namespace: state.NodeLeases.Only})
		if err != nil {
			return err
		}
		s.leases.add(objects)
		if answer.Pulses = s.leases.pulses(); answer.Pulses != nil {
			return nil
		}
		end, pause := s.leases.earliestEnd(), samplePause
		if left := time.Until(end); left > 0 {
			pause = min(pause, left)
		}
		show := func(string) { s.options.Progress(kube.Remaining("watching node Leases for a renewal", end)) }
		if err := kube.Countdown(ctx, pause, "", show); err != nil {
			return err
		}
	}
}
