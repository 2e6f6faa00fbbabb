package check

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Source fills states: a live cluster, a dump or a snapshot.
type Source interface {
	Cluster() state.Cluster
	Now() state.Time
	// Fetch answers every need. A read that fails is an answer, not an error.
	Fetch(ctx context.Context, needs []state.Need) ([]state.Answer, error)
	// Settle moves on to the second look, and reports whether there is one.
	Settle(ctx context.Context, wait time.Duration) (bool, error)
}

// maxRounds bounds follow-up reads, which a changing cluster could prolong for ever.
const maxRounds = 12

// Resolve runs pure functions over a state, fetching what they ask for, until
// none asks for more. It returns the view of each one's last run; needs that
// stay unmet are gaps in it.
func Resolve(ctx context.Context, source Source, s *state.State, runs ...func(*state.View)) ([]*state.View, error) {
	views := make([]*state.View, len(runs))
	for round := 1; ; round++ {
		var needs map[state.Need]bool
		// Runs that wait for reads go first, so that the others are repeated only once.
		for _, due := range []func(*state.View) bool{(*state.View).Waiting, (*state.View).Outdated} {
			var repeated []*state.View
			for i, run := range runs {
				if views[i] == nil || due(views[i]) {
					views[i] = s.View()
					run(views[i])
					repeated = append(repeated, views[i])
				}
			}
			if needs = state.PendingIn(repeated...); len(needs) > 0 {
				break
			}
		}
		if len(needs) == 0 {
			return views, nil
		}
		if round > maxRounds {
			for _, view := range views {
				if view.Outdated() {
					view.Gap("the cluster kept changing while it was read; run again")
				}
			}
			return views, nil
		}
		if err := fetch(ctx, source, s, needs); err != nil {
			return nil, err
		}
	}
}

func fetch(ctx context.Context, source Source, s *state.State, wanted map[state.Need]bool) error {
	needs := make([]state.Need, 0, len(wanted))
	for need := range wanted {
		if _, met := s.Read(need); !met {
			needs = append(needs, need)
		}
	}
	answers, err := source.Fetch(ctx, needs)
	if err != nil {
		return err
	}
	if len(answers) != len(needs) {
		return errors.New("the source left a read unanswered")
	}
	s.Apply(answers...)
	return nil
}

// Look runs rules once over a state, and returns each one's final pass.
func (r *Runner) Look(ctx context.Context, s *state.State, rules []*Rule) ([]*Pass, error) {
	if err := r.prefetch(ctx, s, rules); err != nil {
		return nil, err
	}
	passes := make([]*Pass, len(rules))
	runs := make([]func(*state.View), len(rules))
	for i, rule := range rules {
		runs[i] = func(v *state.View) {
			passes[i] = r.Pass(rule, v)
			if kind := rule.Inputs.Requires; kind != nil {
				if read, _ := v.Ask(state.Need{Verb: state.List, Kind: kind}); read.Outcome == state.NotServed {
					passes[i].NotApplicable("the cluster has no " + kind.String())
					return
				} else if kind.Optional && read.Denied() {
					v.Unread(kind, read)
					passes[i].Skip(read.Reason)
					return
				}
			}
			rule.Check(passes[i])
		}
	}
	_, err := Resolve(ctx, r.Source, s, runs...)
	return passes, err
}

// Pass prepares a run of one of a rule's functions.
func (r *Runner) Pass(rule *Rule, v *state.View) *Pass {
	return &Pass{View: v, Settings: r.Settings, rule: rule, status: Ran}
}

// Findings returns what the pass reported. Of two findings with one ID, it has the worse.
func (p *Pass) Findings() []Finding { return worstOfEach(p.findings) }

// prefetch reads node evidence and the kinds that decide which rules apply, then
// the lists of the rules that do.
func (r *Runner) prefetch(ctx context.Context, s *state.State, rules []*Rule) error {
	needs := map[state.Need]bool{}
	for _, rule := range rules {
		if kind := rule.Inputs.Requires; kind != nil {
			needs[state.Need{Verb: state.List, Kind: kind}] = true
		}
		if slices.Contains(rule.Inputs.Verbs, state.NodeEvidence) {
			needs[state.Need{Verb: state.NodeEvidence}] = true
		}
	}
	if err := fetch(ctx, r.Source, s, needs); err != nil {
		return err
	}
	for _, rule := range rules {
		if read, _ := s.Read(state.Need{Verb: state.List, Kind: rule.Inputs.Requires}); read.Outcome != state.NotServed {
			for _, kind := range rule.Inputs.Lists {
				needs[state.Need{Verb: state.List, Kind: kind}] = true
			}
		}
	}
	return fetch(ctx, r.Source, s, needs)
}
