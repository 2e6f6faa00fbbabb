package dump

import (
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Nothing is a source that knows nothing, for judging manifests alone.
func Nothing(schema *state.Schema) source.Source {
	l := newLoader(Options{Paths: []string{"manifests only"}, Schema: schema})
	l.newest = state.At(time.Now())
	return &objects{loader: l, lists: source.NewWholeLists()}
}
