package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/collect"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/collect/machine"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/execute"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// localFlags are shared by the commands that can run on a node.
type localFlags struct {
	local bool
	machine.Options
}

var pathFlags = []string{"kubelet-root", "cni-conf-dir", "runtime-endpoint"}

func (f *localFlags) register(cmd *cobra.Command, usage string) {
	flags := cmd.Flags()
	flags.BoolVar(&f.local, "local", false, usage)
	flags.StringVar(&f.NodeName, "node-name", "", "For --local, the name of this machine's node. The default is the name that its kubelet uses")
	flags.StringVar(&f.KubeletRoot, "kubelet-root", "", "The kubelet's root directory on the node. It is detected by default")
	flags.StringVar(&f.CNIConfDir, "cni-conf-dir", "", "The directory of the node's CNI configuration. It is detected by default")
	flags.StringVar(&f.RuntimeEndpoint, "runtime-endpoint", "", "The socket of the node's container runtime. It is detected by default")
}

// attach has a target read this machine, and keeps the rules that are repaired here.
func (f *localFlags) attach(t *target) error {
	if !f.local {
		return nil
	}
	if t.Rules = slices.DeleteFunc(t.Rules, func(rule *check.Rule) bool { return !rule.Local }); len(t.Rules) == 0 {
		return errors.New("none of these rules is repaired on a node; remove --local, or choose other rules")
	}
	t.Source, t.local = machine.WithThisMachine(t.Source, f.Options, t.Schema, t.Rules), true
	return nil
}

func (f *localFlags) validate() error {
	if f.local {
		return machine.Usable()
	}
	return nil
}

type collectFlags struct {
	localFlags
	all, yes        bool
	image, hostRoot string
	wait            time.Duration
}

func (a *app) collectCommand() *cobra.Command {
	var f collectFlags
	cmd := &cobra.Command{
		Use:   "collect (NODE... | --all | --local)",
		Short: "Collect evidence from nodes, for use with --evidence",
		Long: `Prints what only a node can show: its volume mounts, its pod sandboxes and their
iptables redirects, its CNI configuration, and the IPs that host-local has
allocated. It changes nothing on the node.

With --local, it reads the machine that it runs on. That needs root, and no
cluster. Otherwise it asks for confirmation, and then runs a privileged pod on
each node. That pod is root on its node, so use an image that you trust.

It exits with 3 if something could not be read.`,
		Example: `  # Collect over SSH
  ssh node-3 sudo kubectl-safety collect --local > evidence.json

  # Collect with a privileged pod
  kubectl safety collect node-3 --image IMAGE > evidence.json

  # Use the evidence
  kubectl safety scan --evidence evidence.json`,
		ValidArgsFunction: a.completeNodes,
		RunE: func(cmd *cobra.Command, nodes []string) error {
			if err := f.validate(nodes); err != nil {
				return err
			}
			if f.local {
				return a.collectHere(cmd.Context(), &f)
			}
			return a.collectInPods(cmd, &f, nodes)
		},
	}
	f.register(cmd, "Collect from the machine that this command runs on")
	flags := cmd.Flags()
	flags.BoolVar(&f.all, "all", false, "Collect from every Linux node")
	flags.StringVar(&f.image, "image", "", "The image of kubectl safety that the pods run. `make image` builds one")
	flags.BoolVarP(&f.yes, "yes", "y", false, yesUsage)
	flags.DurationVar(&f.wait, "wait", time.Minute, "How long each pod may take")
	flags.StringVar(&f.hostRoot, "host-root", "", "Where the node's root directory is mounted in the collecting pod")
	showFirst(cmd, "local", "image", "all", "yes", "wait")
	hide(cmd, "host-root", "color")
	return cmd
}

func (f *collectFlags) validate(nodes []string) error {
	switch named := len(nodes) > 0; {
	case !named && !f.all && !f.local, named && f.all, f.local && (named || f.all):
		return errors.New("give one of: the nodes' names, --all, or --local on the node itself")
	case !f.local && f.image == "":
		return errors.New("--image is missing: the pod is root on the node, so name an image that you built (`make image`); or run `kubectl-safety collect --local` there over SSH")
	case f.wait < time.Second:
		return errors.New("--wait must be at least 1s")
	}
	return f.localFlags.validate()
}

func (a *app) collectHere(ctx context.Context, f *collectFlags) error {
	inPod := f.hostRoot != ""
	if inPod {
		if err := machine.Enter(f.hostRoot); err != nil {
			return err
		}
	}
	document, err := machine.Collect(ctx, f.Options, a.Catalog.Schema(), nil)
	if err != nil {
		return err
	}
	if inPod { // A log mixes stderr into the evidence, so its reader reports the failures.
		return report.WriteEvidence(a.Out, document)
	}
	return a.printEvidence(document)
}

// printEvidence ends with exit 3 if a part is missing.
func (a *app) printEvidence(document *evidence.Document) error {
	a.progress.clear()
	if err := report.WriteEvidence(a.Out, document); err != nil || len(document.Failures) == 0 {
		return err
	}
	for _, part := range slices.Sorted(maps.Keys(document.Failures)) {
		a.progress.log(fmt.Sprintf("the %s of node %s could not be read: %s", part, document.Node, document.Failures[part]))
	}
	return exit{code: exitIncomplete}
}

func (a *app) collectInPods(cmd *cobra.Command, f *collectFlags, names []string) error {
	ctx := cmd.Context()
	t, err := a.open(cmd, &sourceFlags{chunkSize: defaultChunkSize})
	if err != nil {
		return err
	}
	nodes, err := collect.ChooseNodes(ctx, t.Runner, names)
	if err != nil {
		return err
	}
	if err := a.confirmPods(ctx, f, t, nodes); err != nil {
		return err
	}
	paths := givenFlags(cmd, only(pathFlags...))
	collector := &execute.Collector{Config: t.config, Namespace: t.defaultNamespace, Image: f.image, Args: paths, Patience: f.wait}
	var ending error
	for _, result := range collect.InPods(ctx, collector, nodes, a.progress.show) {
		if result.Err == nil {
			ending = cmp.Or(a.printEvidence(result.Document), ending)
			continue
		}
		overSSH := check.Shell(slices.Concat([]string{"ssh", result.Node, "sudo", kube.Name, "collect", "--local", "--node-name=" + result.Node}, paths)...)
		a.progress.log(fmt.Sprintf("node %s was not read: %s", result.Node, text.OneLine(result.Err.Error())))
		a.progress.log("  " + string(overSSH.Into(result.Node+".evidence.json")))
		ending = cmp.Or[error](ending, exit{code: exitIncomplete})
	}
	return cmp.Or(context.Cause(ctx), ending)
}

func (a *app) confirmPods(ctx context.Context, f *collectFlags, t *target, nodes []*state.Node) error {
	var names []string
	for _, one := range nodes {
		names = append(names, one.Name)
	}
	a.progress.clear()
	fmt.Fprintln(a.ErrOut, text.Paragraph("", fmt.Sprintf(
		"This runs %s as a privileged pod on %s, in namespace %s. Such a pod is root on its node, and can read every Secret that is mounted there. This pod only reads, and is deleted afterwards.",
		f.image, text.Some(names, 5), t.defaultNamespace)))
	if f.yes {
		return nil
	}
	person := a.person()
	if person == nil {
		return errors.New("nothing was created, because there is no terminal to ask for confirmation; add --yes")
	}
	agreed, err := person.Agrees(ctx, "Run it on "+t.Source.Cluster().Context+"?")
	if err == nil && !agreed {
		return errors.New("nothing was created")
	}
	return err
}
