package live

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// retryPause is how soon a read that has failed is made again.
const retryPause = 10 * time.Second

// rotation repeats the reads that cannot be watched, and answers with the latest result.
type rotation struct {
	source   *Source
	interval time.Duration

	mutex   sync.Mutex
	entries map[state.Need]*rotated
	// changed holds, by node and UID, the pods that have changed since that kubelet's answer.
	changed map[string]map[state.UID]podChange
	forced  forceDeletes
	deleted deletedNodes
}

type rotated struct {
	answer           state.Answer
	asked, due, used time.Time
}

type podChange struct {
	at time.Time
	// running is nil if the pod has ended.
	running *state.Pod
}

func newRotation(source *Source, interval time.Duration) *rotation {
	return &rotation{source: source, interval: interval, entries: map[state.Need]*rotated{}, changed: map[string]map[state.UID]podChange{}}
}

func (r *rotation) inherit(earlier *rotation) {
	earlier.mutex.Lock()
	defer earlier.mutex.Unlock()
	r.forced = slices.Clone(earlier.forced)
	r.deleted = slices.Clone(earlier.deleted)
}

func (r *rotation) run(ctx context.Context) {
	for kube.Sleep(ctx, min(r.interval, 500*time.Millisecond)) == nil {
		if due := r.takeDue(time.Now()); len(due) > 0 {
			// A kubelet that hangs must not hold up the next. An error here ends the heartbeat too.
			go func() { _, _ = r.askNow(ctx, due) }()
		}
	}
}

// takeDue returns what is to be read again, and forgets what no rule asks for any more.
func (r *rotation) takeDue(now time.Time) []state.Need {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var due []state.Need
	for need, entry := range r.entries {
		switch {
		case now.Sub(entry.used) > max(r.interval, time.Minute):
			delete(r.entries, need)
		case now.After(entry.due):
			entry.due = now.Add(max(r.interval, objectTimeout))
			due = append(due, need)
		}
	}
	for node, changes := range r.changed {
		entry := r.entries[state.Need{Verb: state.RunningPods, Name: node}]
		maps.DeleteFunc(changes, func(_ state.UID, change podChange) bool {
			return entry == nil && now.Sub(change.at) > time.Minute || entry != nil && entry.asked.Sub(change.at) > state.RuntimeLag+r.interval
		})
		if len(changes) == 0 {
			delete(r.changed, node)
		}
	}
	return due
}

// fetch answers from memory, and reads what is new.
func (r *rotation) fetch(ctx context.Context, needs []state.Need) ([]state.Answer, error) {
	var answers []state.Answer
	var missing []state.Need
	r.mutex.Lock()
	for _, need := range needs {
		if entry := r.entries[need]; entry != nil {
			entry.used = time.Now()
			answers = append(answers, r.updated(entry))
		} else {
			missing = append(missing, need)
		}
	}
	r.mutex.Unlock()
	asked := time.Now()
	fresh, err := r.askNow(ctx, missing)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, answer := range fresh {
		if answer.Verb != state.ForceDeletes && answer.Verb != state.DeletedNodes {
			// The first pause is random, which spreads the reads over the interval.
			entry := &rotated{used: asked}
			r.entries[answer.Need] = entry
			r.store(entry, answer, asked, rand.N(r.interval))
			answer = r.updated(entry)
		}
		answers = append(answers, answer)
	}
	return answers, err
}

// askNow reads the cluster, and keeps the results that are in rotation.
func (r *rotation) askNow(ctx context.Context, needs []state.Need) ([]state.Answer, error) {
	asked := time.Now()
	answers, err := r.source.Fetch(ctx, needs)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for i, answer := range answers {
		if answer.Verb == state.ForceDeletes {
			answers[i].Read = state.Read{Outcome: state.Complete, Pods: r.forced.pods(asked)}
		} else if answer.Verb == state.DeletedNodes {
			answers[i].Read = state.Read{Outcome: state.Complete, Nodes: r.deleted.nodes(asked)}
		} else if entry := r.entries[answer.Need]; entry != nil && asked.After(entry.asked) {
			pause := r.interval
			if asked.Before(entry.due) && entry.due.Sub(asked) < r.interval {
				pause = entry.due.Sub(asked) // A scan has asked out of turn, and the reads stay spread.
			}
			r.store(entry, answer, asked, pause)
		}
	}
	return answers, err
}

func (r *rotation) store(entry *rotated, answer state.Answer, asked time.Time, pause time.Duration) {
	if answer.Outcome == state.Failed || answer.Outcome == state.Refused {
		pause = min(pause, retryPause)
	}
	if answer.Verb == state.RunningPods && answer.Outcome == state.Complete && r.forced.review(answer, asked) {
		pause = min(pause, retryPause)
	}
	entry.answer, entry.asked, entry.due = answer, asked, asked.Add(pause)
}

// podChanged notes what the API has heard from a pod's kubelet. After a force delete, that kubelet is asked at once.
func (r *rotation) podChanged(pod *state.Pod, deleted bool) {
	node, now := pod.Spec.NodeName, time.Now()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.changed[node] == nil {
		r.changed[node] = map[state.UID]podChange{}
	}
	switch {
	case node == "" || pod.Mirror():
	case deleted && pod.Running():
		r.forced = append(r.forced, forceDelete{pod: pod, at: now})
		r.changed[node][pod.UID] = podChange{at: now.Add(-state.RuntimeLag)}
		for _, verb := range []state.Verb{state.RunningPods, state.DesiredPods} {
			if entry := r.entries[state.Need{Verb: verb, Name: node}]; entry != nil {
				entry.due = now
			}
		}
	case deleted || pod.Finished():
		r.changed[node][pod.UID] = podChange{at: now}
	case pod.Running():
		r.changed[node][pod.UID] = podChange{at: now, running: pod}
	}
}

// listed notes the pods that started too lately for their kubelet's answer. No watch event tells of those.
func (r *rotation) listed(objects []state.Object) {
	now := r.source.Now()
	for _, object := range objects {
		if pod, ok := object.(*state.Pod); ok && pod.Running() && now.Sub(pod.Started()) < r.interval+state.RuntimeLag {
			r.podChanged(pod, false)
		}
	}
}

// updated is a kubelet's answer with the changes that it has reported since.
// Without them, every pod that starts or ends would look like a phantom or a ghost.
func (r *rotation) updated(entry *rotated) state.Answer {
	answer, changes := entry.answer, r.changed[entry.answer.Name]
	if len(changes) == 0 || answer.Outcome != state.Complete || answer.Verb != state.RunningPods && answer.Verb != state.DesiredPods {
		return answer
	}
	answer.Pods = slices.Clone(answer.Pods)
	for uid, change := range changes {
		if entry.asked.Sub(change.at) > state.RuntimeLag {
			continue
		}
		answer.Pods = slices.DeleteFunc(answer.Pods, func(pod *state.Pod) bool { return pod.UID == uid })
		if change.running != nil {
			answer.Pods = append(answer.Pods, change.running)
		}
	}
	return answer
}
