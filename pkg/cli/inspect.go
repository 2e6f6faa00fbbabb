package cli

import (
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/inspect"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func (a *app) inspectCommand() *cobra.Command {
	var f scanFlags
	cmd := &cobra.Command{
		Use:   "inspect (pod|pvc|pv|node|WORKLOAD)/NAME | IP",
		Short: "Explain why a pod, PVC, node or workload is stuck",
		Long: `Explains why a pod, PVC, node or workload is stuck, and what to do about it.
Then it shows the related objects and a timeline. It never changes anything.

WORKLOAD is deployment, statefulset, daemonset, replicaset, job or cronjob.`,
		Example: `  # Find out why a pod does not start or stop
  kubectl safety inspect pod/db-0 -n shop

  # Find out why a rollout does not finish
  kubectl safety inspect deployment/web -n shop

  # Find out which pod has an IP
  kubectl safety inspect 10.1.0.5`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 {
				return nil // KIND NAME, as kubectl takes it.
			}
			return arguments("the object to inspect")(cmd, args)
		},
		ValidArgsFunction: a.completeSubjects,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.inspect(cmd, &f, strings.Join(args, "/")) },
	}
	f.register(a, cmd)
	showFirst(cmd, "output", "from", "kubelets")
	hide(cmd, "all-namespaces")
	return cmd
}

var offeredKinds = map[string]*state.Kind{
	"pod/": state.Pods.Kind, "pvc/": state.Claims.Kind, "pv/": state.Volumes.Kind, "node/": state.Nodes.Kind,
	"deployment/": state.Deployments.Kind, "statefulset/": state.StatefulSets.Kind, "daemonset/": state.DaemonSets.Kind, "job/": state.Jobs.Kind,
}

func (a *app) completeSubjects(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	word, _, _ := strings.Cut(typed, "/")
	if kind := offeredKinds[typed[:min(len(typed), len(word)+1)]]; kind != nil {
		return starting(a.names(cmd.Context(), kind, word+"/"), typed)
	}
	kinds, directive := starting(slices.Sorted(maps.Keys(offeredKinds)), typed)
	return kinds, directive | cobra.ShellCompDirectiveNoSpace
}

func (a *app) inspect(cmd *cobra.Command, f *scanFlags, name string) error {
	_, err := inspect.Parse(name, "")
	if err := errors.Join(err, f.load(a, cmd)); err != nil {
		return err
	}
	t, err := a.open(cmd, &f.source)
	if err != nil {
		return err
	}
	t.namespace = "" // -n only says where the name is.
	subject, _ := inspect.Parse(name, t.defaultNamespace)
	result, err := inspect.Run(cmd.Context(), t.Runner, f.gate.filter(a, t), a.Catalog, subject)
	if err != nil {
		return err
	}
	err = a.write(&f.output, a.reportOptions(cmd), func(w io.Writer, format string, options report.Options) error {
		return report.WriteInspection(w, format, result, options)
	})
	if err != nil {
		return err
	}
	return exitFor(f.gate.thresholds(a).InspectionVerdict(result))
}
