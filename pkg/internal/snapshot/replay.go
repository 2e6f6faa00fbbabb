package snapshot

import (
	"context"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

type recordedLook struct {
	time    state.Time
	answers map[state.Need]*state.Answer
	// order is the position of each answer, so that a later read still wins.
	order map[state.Need]int
	// lists holds the whole lists that a read has fallen back on.
	lists source.WholeLists
}

// replay answers as the cluster did.
type replay struct {
	*Reader
	noKubelets bool
	look       int
}

func (r *replay) Cluster() state.Cluster { return *r.header.Cluster }

func (r *replay) Now() state.Time { return r.looks[r.look].time }

func (r *replay) Settle(context.Context, time.Duration) (bool, error) {
	if r.look+1 == len(r.looks) {
		return false, nil
	}
	r.look++
	return true, nil
}

func (r *replay) Fetch(_ context.Context, needs []state.Need) ([]state.Answer, error) {
	order := r.looks[r.look].order
	needs = slices.Clone(needs)
	slices.SortFunc(needs, func(a, b state.Need) int { return order[a] - order[b] })
	answers := make([]state.Answer, len(needs))
	for i, need := range needs {
		answers[i] = r.answer(need)
	}
	return answers, nil
}

// answer falls back on a whole list for a read that was not made, so that a
// later release can ask an old snapshot new questions.
func (r *replay) answer(need state.Need) state.Answer {
	if r.noKubelets && (need.Verb == state.RunningPods || need.Verb == state.DesiredPods) {
		return state.Answer{Need: need, Read: source.KubeletsOff}
	}
	// This look, then the earlier ones; then the later, for planning's reads.
	for i := range r.looks {
		look := r.looks[(r.look-i+len(r.looks))%len(r.looks)]
		if answer := look.answers[need]; answer != nil {
			return *answer
		}
		if list := look.answers[source.WholeList(need.Kind)]; list != nil && need.Kind != nil {
			return look.fromList(need, list)
		}
	}
	return state.Answer{Need: need, Read: r.lacking(need)}
}

func (look recordedLook) fromList(need state.Need, list *state.Answer) state.Answer {
	if only := need.Kind.Only; only != "" && need.Namespace != only {
		return state.Answer{Need: need, Read: source.NotRecorded(need)}
	}
	if _, indexed := look.lists.Read(list.Need); !indexed {
		look.lists.Apply(*list)
	}
	answer, _ := look.lists.Answer(need)
	return answer
}
