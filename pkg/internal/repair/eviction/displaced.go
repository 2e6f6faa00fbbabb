package eviction

import (
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// CheckDisplaced says what is lost with a pod that its ReplicaSet removes because it has one too many.
// Nothing has to come back for it, so only what goes with it counts.
func CheckDisplaced(v *state.View, displaced Case) Result {
	c := newChecker(v, displaced)
	outcome := forecast.Of(v, forecast.Change{Evict: []*state.Pod{c.Pod}, StartFirst: true})
	c.Consequences = filter.Keep(outcome.Consequences, func(one api.Consequence) bool {
		takesAnotherPod := one.Kind == api.NotRecreated && len(one.Objects) > 1
		return takesAnotherPod || one.Kind == api.DataErased
	})

	// A creation time is cut to whole seconds.
	c.onTrial = c.MeasuredSince != 0 && c.Pod.Created.Add(time.Second) > c.MeasuredSince
	if c.onTrial {
		c.v = v.Quietly() // It must also be taken back from a node that does not answer.
	}
	running, _ := c.detailsOf(c.Pod)
	if c.onTrial && running.NeverReady {
		return c.Result // It has served nobody, so its files are of its own making.
	}
	c.checkFiles()
	return c.Result
}
