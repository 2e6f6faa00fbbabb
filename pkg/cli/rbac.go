package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live"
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
	// name follows ours in the role's name, and is the flag that chooses it. The read-only role has none.
	name string
	// usage is empty for a role that has no flag of its own.
	usage, comment string
	grant          func(*rbac.Rights, *check.Rule)
}

const (
	proxyRole  = "kubelets"
	directRole = "kubelets-direct"
)

// roles takes the value of --kubelet-access.
func roles(access live.KubeletAccess) []role {
	return []role{
		{
			comment: "This read-only role is for scan, preflight, inspect and snapshot. It cannot read Secrets.",
			grant: func(rights *rbac.Rights, rule *check.Rule) {
				rights.Read(rule.Inputs.With(check.Inputs{Lists: take.RecordedKinds()}))
			},
		},
		{
			name: "watch", usage: "Print the role for watch",
			comment: "This is the read-only role, with permission to watch what it can list. It cannot read Secrets.",
			grant: func(rights *rbac.Rights, rule *check.Rule) {
				rights.Watch(rule.Inputs.With(check.Inputs{Lists: take.RecordedKinds()}))
			},
		},
		{
			name: proxyRole, usage: "Print the role that queries kubelets, and reads container logs and the metrics of mesh proxies",
			comment: "Bind this in addition to the read-only role, to find duplicate and ghost pods.\n" +
				"# CAUTION: permission to get nodes/proxy also allows running commands in any container.",
			grant: func(rights *rbac.Rights, rule *check.Rule) { rights.Reach(rule.Inputs) },
		},
		{
			name: directRole,
			comment: "Bind this in addition to the read-only role, to find duplicate and ghost pods with --kubelet-access=direct.\n" +
				"# It does not allow exec. Kubelets honor nodes/pods from Kubernetes 1.33.",
			grant: func(rights *rbac.Rights, rule *check.Rule) { rights.AskKubelets(rule.Inputs) },
		},
		{
			name: "pod-logs", usage: "Print the role that reads container logs. The role of --kubelets includes it",
			comment: "This role lets findings quote the log of a failing CNI or CSI plugin.\n# CAUTION: it allows reading the log of any container.",
			grant:   func(rights *rbac.Rights, rule *check.Rule) { rights.ReachPods(rule.Inputs, "log") },
		},
		{
			name: "pod-proxy", usage: "Print the role that reads the metrics of mesh proxies. The role of --kubelets includes it",
			comment: "This role lets rules read the metrics of a mesh proxy.\n# CAUTION: it allows sending a GET request to any port of any pod.",
			grant:   func(rights *rbac.Rights, rule *check.Rule) { rights.ReachPods(rule.Inputs, "proxy") },
		},
		{
			name: "events", usage: "Print the role that watch --events needs in addition to the role for watch",
			comment: "This role lets `watch --events` create Events on the objects of findings.",
			grant: func(rights *rbac.Rights, _ *check.Rule) {
				rights.Grant(check.Right{Kind: state.Events.Kind, Verbs: []string{"create", "patch"}})
			},
		},
		{
			name: "repair", usage: "Print the role for repair and undo",
			comment: "This role is for repair and undo. Without the --kubelets role, their safety checks rely on node Leases.\n" +
				"# CAUTION: it allows creating and changing pods in every namespace.",
			grant: func(rights *rbac.Rights, rule *check.Rule) {
				rights.Read(rule.Inputs.With(guard.Reads()))
				rights.Grant(rule.Writes...)
				rights.Grant(eviction.Rights()...)
				rights.Grant(execute.EventRight())
				rights.Grant(execute.QuestionRights()...)
				if access == live.Direct {
					rights.AskKubelets(eviction.Reads())
				}
			},
		},
		{
			name: "probe", usage: "Print the role that probe needs in addition to the roles for repair and kubelets",
			comment: "Bind this in addition to the repair and kubelets roles.\n# CAUTION: it allows running a container in any pod.",
			grant: func(rights *rbac.Rights, _ *check.Rule) {
				rights.Grant(plan.ProbeRight(), check.Right{Kind: state.Pods.Kind, Verbs: []string{"get"}})
			},
		},
		{
			name: "collect", usage: "Print the role that collect NODE needs",
			comment: "This role runs the pods of `collect NODE`, in a namespace that allows privileged pods.\n# CAUTION: whoever may create such a pod is root on every node.",
			grant:   func(rights *rbac.Rights, _ *check.Rule) { rights.Grant(execute.CollectorRights()...) },
		},
	}
}

func (a *app) rbacCommand() *cobra.Command {
	var only, skip []string
	var access choice
	flagged := map[string]*bool{}
	cmd := &cobra.Command{
		Use:   "rbac",
		Short: "Print the ClusterRoles with the permissions that commands need",
		Long: `Prints the read-only ClusterRole for scan, inspect, preflight and snapshot.
Each flag prints a different ClusterRole instead, so that you can grant them to
different people. The command needs no cluster.`,
		Example: `  kubectl safety rbac | kubectl apply -f -
  kubectl safety rbac --kubelets --repair
  kubectl safety rbac --watch --events --kubelet-access direct
  kubectl safety rbac --repair --rules whereabouts`,
		Args: arguments(),
		RunE: func(*cobra.Command, []string) error {
			rules, err := a.Catalog.Select(only, skip)
			if err != nil {
				return err
			}
			chosen := chosenRoles(flagged, live.KubeletAccess(access.value))
			// What the plugins provide is in force whichever rules run.
			rules = append(rules, &check.Rule{Inputs: a.Catalog.Reads()})
			var documents []string
			for _, r := range roles(live.KubeletAccess(access.value)) {
				if chosen[r.name] {
					documents = append(documents, r.manifest(rules))
				}
			}
			_, err = fmt.Fprint(a.Out, strings.Join(documents, "---\n"))
			return err
		},
	}
	for _, r := range roles(live.Auto) {
		if r.usage != "" {
			flagged[r.name] = cmd.Flags().Bool(r.name, false, r.usage)
		}
	}
	access.register(cmd, cmd.Flags(), kubeletAccessFlag, "Print the role that queries kubelets through the API server (proxy) or at their own IPs (direct)", kubeletAccesses...)
	a.registerRules(cmd, &only, &skip)
	hideClusterFlags(cmd)
	hide(cmd, "color")
	return cmd
}

// chosenRoles holds the names of the roles to print.
func chosenRoles(flagged map[string]*bool, access live.KubeletAccess) map[string]bool {
	chosen := map[string]bool{}
	for name, given := range flagged {
		if *given {
			chosen[name] = true
		}
	}
	switch access {
	case live.Proxy:
		chosen[proxyRole] = true
	case live.Direct:
		chosen[proxyRole], chosen[directRole] = false, true
	}
	if len(chosen) == 0 {
		chosen[""] = true
	}
	return chosen
}

func (r role) manifest(rules []*check.Rule) string {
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
		r.comment, strings.TrimSuffix(kube.Name+"-"+r.name, "-"), separator, body)
}
