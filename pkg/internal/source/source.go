// Package source says what a cluster, a dump and a snapshot have in common, and meets the needs of pure functions from one.
package source

import (
	"context"
	"errors"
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
func Resolve(ctx context.Context, from Source, s *state.State, runs ...func(*state.View)) ([]*state.View, error) {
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
					view.Gap("the cluster kept changing while it was read; run the command again")
				}
			}
			return views, nil
		}
		if err := Fill(ctx, from, s, needs); err != nil {
			return nil, err
		}
	}
}

// Fill adds to a state the reads that it does not have yet.
func Fill(ctx context.Context, from Source, s *state.State, wanted map[state.Need]bool) error {
	needs := make([]state.Need, 0, len(wanted))
	for need := range wanted {
		if _, met := s.Read(need); !met {
			needs = append(needs, need)
		}
	}
	answers, err := from.Fetch(ctx, needs)
	if err != nil {
		return err
	}
	if len(answers) != len(needs) {
		return errors.New("the source returned no result for a read")
	}
	s.Apply(answers...)
	return nil
}

// ListAll adds whole kinds to a state.
func ListAll(ctx context.Context, from Source, s *state.State, kinds []*state.Kind) error {
	_, err := Resolve(ctx, from, s, func(v *state.View) {
		for _, kind := range kinds {
			v.Ask(state.Need{Verb: state.List, Kind: kind})
		}
	})
	return err
}
