package scan

import (
	"context"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// nodeSurvey is what a result keeps of the nodes, to tell later whether a pod that has left the API has also stopped.
// It has each Node that is listed or was lately deleted, and is nil if the Nodes were not all listed.
type nodeSurvey map[string]node.Status

// surveyNodes asks for nothing but the Nodes, and goes by what the rules have read besides.
func (r *Runner) surveyNodes(ctx context.Context, look *state.State) (nodeSurvey, error) {
	readsNodes := func(rule *check.Rule) bool { return slices.Contains(rule.Inputs.Kinds(), state.Nodes.Kind) }
	if !slices.ContainsFunc(r.Rules, readsNodes) {
		return nil, nil
	}
	if err := source.ListAll(ctx, r.Source, look, []*state.Kind{state.Nodes.Kind}); err != nil {
		return nil, err
	}
	v := look.View()
	if !state.Nodes.Whole(v) {
		return nil, nil
	}
	survey := nodeSurvey{}
	for _, name := range node.LatelyDeleted(v) {
		survey[name] = node.Of(v, name)
	}
	for record := range state.Nodes.Each(v) {
		survey[record.Name] = node.Of(v, record.Name)
	}
	return survey, nil
}
