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

// surveyNodes asks no kubelet, and goes by the answers that the rules have had.
func (r *Runner) surveyNodes(ctx context.Context, look *state.State) (nodeSurvey, error) {
	if !r.reads(state.Nodes.Kind) {
		return nil, nil
	}
	var survey nodeSurvey
	_, err := source.Resolve(ctx, r.Source, look, func(v *state.View) {
		if survey = nil; !state.Nodes.Whole(v) {
			return
		}
		survey = nodeSurvey{}
		if r.reads(state.Pods.Kind) {
			for _, name := range node.LatelyDeleted(v) {
				survey[name] = node.Of(v, name)
			}
		}
	})
	if survey == nil || err != nil {
		return nil, err
	}
	unresolved := look.View()
	for record := range state.Nodes.Each(unresolved) {
		survey[record.Name] = node.Of(unresolved, record.Name)
	}
	return survey, nil
}

func (r *Runner) reads(kind *state.Kind) bool {
	return slices.ContainsFunc(r.Rules, func(rule *check.Rule) bool { return slices.Contains(rule.Inputs.Kinds(), kind) })
}
