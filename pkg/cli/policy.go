package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/rbac/policy"
)

func (a *app) policyCommand() *cobra.Command {
	var action choice
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Print admission policies against what no scan can catch in time",
		Long: `Prints ValidatingAdmissionPolicies, for Kubernetes 1.30 and later. For every
client, they catch the edits of a PersistentVolume that erase its disk within a
second, and the force delete of a running StatefulSet pod. Each message names
the annotation that overrides it. It needs no cluster, and changes nothing.`,
		Example: `  kubectl safety policy | kubectl apply -f -
  kubectl safety policy --action deny | kubectl apply -f -`,
		Args: arguments(),
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprint(a.Out, policy.Manifests(action.value == "deny"))
			return err
		},
	}
	action.register(cmd, cmd.Flags(), "action", "What the API server does with such a request", "warn", "deny")
	return cmd
}
