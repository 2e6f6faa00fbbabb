package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/rbac"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/eviction"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/execute"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/guard"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/snapshot/take"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// role is a ClusterRole that `rbac` can print.
type role struct {
	// flag chooses the role, and ends its name. The read-only role has none.
	flag, usage, comment string
	grant                func(*rbac.Rights, *check.Rule)
	chosen               bool
}

func roles() []*role {
	return []*role{
		{
			comment: "Read-only: scan, preflight, inspect and snapshot. It reads no Secret.",
			grant: func(rights *rbac.Rights, rule *check.Rule) {
				rights.Read(rule.Inputs.With(check.Inputs{Lists: take.RecordedKinds()}))
			},
		},
		{
			flag: "watch", usage: "Print the role for watch",
			comment: "The read-only role, and the right to watch what it may list. It reads no Secret.",
			grant: func(rights *rbac.Rights, rule *check.Rule) {
				rights.Watch(rule.Inputs.With(check.Inputs{Lists: take.RecordedKinds()}))
			},
		},
		{
			flag: "kubelets", usage: "Print the role that asks kubelets, and reads proxy metrics and logs",
			comment: "Bind this besides the read-only role, to prove duplicate and ghost pods.\n" +
				"# CAUTION: get on nodes/proxy also lets its holder run commands in any container.",
			grant: func(rights *rbac.Rights, rule *check.Rule) { rights.Reach(rule.Inputs) },
		},
		{
			flag: "repair", usage: "Print the role for repair and undo",
			comment: "Repair and undo. Without the --kubelets role, guards rely on node Leases.\n" +
				"# CAUTION: its holder may create and change pods in every namespace.",
			grant: func(rights *rbac.Rights, rule *check.Rule) {
				rights.Read(rule.Inputs.With(guard.Reads()))
				rights.Grant(rule.Writes...)
				rights.Grant(eviction.Rights()...)
				rights.Grant(execute.EventRight())
				rights.Grant(execute.QuestionRights()...)
			},
		},
		{
			flag: "probe", usage: "Print the role that probe needs besides those for repair and kubelets",
			comment: "Bind this besides the repair and kubelets roles.\n# CAUTION: it lets its holder run a container in any pod.",
			grant: func(rights *rbac.Rights, _ *check.Rule) {
				rights.Grant(plan.ProbeRight(), check.Right{Kind: state.Pods.Kind, Verbs: []string{"get"}})
			},
		},
		{
			flag: "collect", usage: "Print the role that collect NODE needs",
			comment: "Runs the pods of `collect NODE`, in a namespace that allows privileged pods.\n# CAUTION: whoever may create such a pod is root on every node.",
			grant:   func(rights *rbac.Rights, _ *check.Rule) { rights.Grant(execute.CollectorRights()...) },
		},
	}
}

func (a *app) rbacCommand() *cobra.Command {
	var only, skip []string
	all := roles()
	cmd := &cobra.Command{
		Use:   "rbac",
		Short: "Print the least ClusterRole that a command needs",
		Long: `Prints the read-only ClusterRole, derived from what the rules read. Each flag
prints a separate role instead, so that you can grant them to different people.`,
		Example: `  kubectl safety rbac | kubectl apply -f -
  kubectl safety rbac --kubelets --repair
  kubectl safety rbac --repair --rules whereabouts`,
		Args: arguments(),
		RunE: func(*cobra.Command, []string) error {
			rules, err := a.Catalog.Select(only, skip)
			if err != nil {
				return err
			}
			all[0].chosen = !slices.ContainsFunc(all, func(r *role) bool { return r.chosen })
			// What the plugins provide is in force whichever rules run.
			rules = append(rules, &check.Rule{Inputs: a.Catalog.Reads()})
			var documents []string
			for _, r := range all {
				if r.chosen {
					documents = append(documents, r.manifest(rules))
				}
			}
			_, err = fmt.Fprint(a.Out, strings.Join(documents, "---\n"))
			return err
		},
	}
	for _, r := range all[1:] {
		cmd.Flags().BoolVar(&r.chosen, r.flag, false, r.usage)
	}
	a.registerRules(cmd, &only, &skip)
	return cmd
}

func (r *role) manifest(rules []*check.Rule) string {
	rights := rbac.New()
	for _, rule := range rules {
		r.grant(rights, rule)
	}
	policy := rights.Rules()
	body, _ := yaml.JSONToYAML(check.JSON(policy))
	separator := "\n"
	if len(policy) == 0 {
		separator = " "
	}
	return fmt.Sprintf("# %s\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: %s\nrules:%s%s",
		r.comment, strings.TrimSuffix(kube.Name+"-"+r.flag, "-"), separator, body)
}
