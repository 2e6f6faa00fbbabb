package watch

import (
	"context"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	// restFactor is how many times longer we rest than the rules took, which bounds our use of the CPU.
	restFactor = 6
	leastRest  = time.Second
)

// restAfter is the pause after a round. Waiting for reads costs no CPU, and must not
// lengthen it: a fault brings new reads, and a brief one would end during the pause.
func restAfter(round, waited time.Duration) time.Duration {
	return max(leastRest, restFactor*(round-waited))
}

// timedSource adds up how long reads were waited for.
type timedSource struct {
	source.Source
	waited time.Duration
}

func (t *timedSource) Fetch(ctx context.Context, needs []state.Need) ([]state.Answer, error) {
	began := time.Now()
	defer func() { t.waited += time.Since(began) }()
	return t.Source.Fetch(ctx, needs)
}
