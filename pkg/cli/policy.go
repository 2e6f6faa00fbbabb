package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/rbac/policy"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
)

func (a *app) policyCommand() *cobra.Command {
	var action choice
	var options policy.Options
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Print admission policies that guard against data loss",
		Long: `Prints ValidatingAdmissionPolicies for Kubernetes 1.30 and later. With them, the
API server warns about or denies these requests, from any client:

  - deleting a PVC or namespace, if that deletes the data of a PV
  - editing a PV in a way that deletes its data
  - removing the finalizer of a PVC that is in use
  - force-deleting a running pod of a StatefulSet

They also warn when you scale down or delete a StatefulSet that deletes its
PVCs. Each message names the annotation that allows the request. The command
needs no cluster, and changes nothing.`,
		Example: `  kubectl safety policy | kubectl apply -f -
  kubectl safety policy --action deny | kubectl apply -f -
  kubectl safety policy --action deny --exempt-namespace 'ci-*' \
    --exempt-user system:serviceaccount:velero:velero | kubectl apply -f -`,
		Args: arguments(),
		RunE: func(*cobra.Command, []string) error {
			if err := checkExemptions(options); err != nil {
				return err
			}
			options.Deny = action.value == "deny"
			options.FailoverAccounts = node.FailoverAccounts.In(a.Catalog.Schema())
			return policy.Write(a.Out, options)
		},
	}
	flags := cmd.Flags()
	action.register(cmd, flags, "action", "What the API server does with such a request", "warn", "deny")
	flags.StringSliceVar(&options.ExemptUsers, "exempt-user", nil,
		"Always allow the requests of these users, such as system:serviceaccount:NAMESPACE:NAME. A * matches any text. You can repeat this flag")
	flags.StringSliceVar(&options.ExemptNamespaces, "exempt-namespace", nil,
		"Always allow requests for these namespaces and their PVs. A * matches any text. You can repeat this flag")
	hideClusterFlags(cmd)
	hide(cmd, "color")
	return cmd
}

var namespacePattern = regexp.MustCompile(`^[a-z0-9*-]+$`)

// checkExemptions refuses what could never match, because the user would learn of it only from a denial.
func checkExemptions(options policy.Options) error {
	if slices.Contains(options.ExemptUsers, "") {
		return errors.New("--exempt-user has an empty name")
	}
	for _, pattern := range options.ExemptNamespaces {
		if !namespacePattern.MatchString(pattern) {
			return fmt.Errorf("--exempt-namespace %q is not a namespace: use lower-case letters, digits, - and *", pattern)
		}
	}
	return nil
}
