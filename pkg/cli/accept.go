package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
)

// acceptFlag is --accept.
type acceptFlag struct{ kinds []api.ConsequenceKind }

// acceptable leaves out the kinds that always block a repair.
func acceptable() []string {
	var names []string
	for _, kind := range api.ConsequenceKinds() {
		if kind != api.DataErased && kind != api.SecondWriter && kind != api.AddressReissued {
			names = append(names, string(kind))
		}
	}
	return names
}

func (f *acceptFlag) register(cmd *cobra.Command) {
	cmd.Flags().Var(f, "accept", "Allow --yes to make a repair that has this consequence, such as local-data-lost. The plan names each consequence. You can repeat this flag")
	complete(cmd, "accept", cobra.FixedCompletions(acceptable(), cobra.ShellCompDirectiveNoFileComp))
}

func (f *acceptFlag) Set(value string) error {
	for name := range strings.SplitSeq(value, ",") {
		if !slices.Contains(acceptable(), name) {
			return fmt.Errorf("give a consequence that can be accepted: %s", strings.Join(acceptable(), ", "))
		}
		f.kinds = append(f.kinds, api.ConsequenceKind(name))
	}
	return nil
}

func (f *acceptFlag) String() string {
	var names []string
	for _, kind := range f.kinds {
		names = append(names, string(kind))
	}
	return strings.Join(names, ",")
}

func (*acceptFlag) Type() string { return "kind" }
