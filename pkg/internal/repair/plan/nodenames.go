package plan

import (
	"context"
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/guard"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// checkNodeNames catches a mistyped attestation, which would otherwise just not apply.
func (s *Session) checkNodeNames(ctx context.Context, look *state.State) error {
	if read, _ := look.Read(state.Need{Verb: state.List, Kind: state.Nodes.Kind}); read.Outcome != state.Complete {
		return nil
	}
	for flag, nodes := range map[string][]string{
		guard.FlagPoweredOff: s.Attest.PoweredOff, guard.FlagRebooted: s.Attest.Rebooted, guard.FlagUninspected: s.Attest.Uninspected,
	} {
		for _, name := range nodes {
			known := flag == guard.FlagUninspected && name == guard.AllNodes || look.Find(state.Nodes.Kind, "", name) != nil
			if known {
				continue
			}
			_, err := source.Resolve(ctx, s.Runner.Source, look, func(v *state.View) { known = node.LeftATrace(v, name) })
			if err != nil {
				return err
			}
			if !known {
				return fmt.Errorf("%s %s: there is no such node; see `kubectl get nodes`", flag, name)
			}
		}
	}
	return nil
}
