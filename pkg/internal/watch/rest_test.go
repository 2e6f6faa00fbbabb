package watch

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

type slowSource struct{ source.Source }

func (slowSource) Fetch(context.Context, []state.Need) ([]state.Answer, error) {
	time.Sleep(5 * time.Second)
	return nil, nil
}

func TestASlowReadDoesNotLengthenTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, source := time.Now(), &timedSource{Source: slowSource{}}
		for range 2 {
			_, _ = source.Fetch(t.Context(), nil)
		}
		if rest := restAfter(time.Since(began), source.waited); rest != leastRest {
			t.Errorf("after only reading: %s", rest)
		}
		time.Sleep(2 * time.Second)
		if rest := restAfter(time.Since(began), source.waited); rest != 12*time.Second {
			t.Errorf("after 2s of rules: %s", rest)
		}
	})
}
