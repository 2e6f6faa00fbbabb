package plan

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/guard"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// unknown is the block of a repair that met a gap. No permission helps with files.
func (s *Session) unknown(gap state.Gap) *check.Block {
	if !s.FromFiles {
		return guard.Unknown(gap.String())
	}
	block := &check.Block{Reason: "the repair cannot be planned from these files: " + gap.Text, Remedy: "run repair on the cluster, without --from"}
	if gap.Command != "" {
		block.Remedy += "; or save what is missing from the files, and add that with --from"
		block.Command = check.CommandLine(gap.Command)
	}
	return block
}

// notChecked is the warnings of a repair that was planned from files which lack something.
func notChecked(gaps []state.Gap) []string {
	var warnings []string
	for _, gap := range gaps {
		warnings = append(warnings, "a real run may differ or be blocked, because a check could not be made: "+gap.Text)
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}
