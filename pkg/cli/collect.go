package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/collect/machine"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair"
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
	flags.StringVar(&f.NodeName, "node-name", "", "With --local: this machine's Node (default: as its kubelet names it)")
	flags.StringVar(&f.KubeletRoot, "kubelet-root", "", "The kubelet's root folder on the node (default: found there)")
	flags.StringVar(&f.CNIConfDir, "cni-conf-dir", "", "The folder of the node's CNI configuration (default: found there)")
	flags.StringVar(&f.RuntimeEndpoint, "runtime-endpoint", "", "The socket of the node's container runtime (default: found there)")
}

// attach has a target read this machine, and keeps the rules that are repaired here.
func (f *localFlags) attach(t *target) error {
	if !f.local {
		return nil
	}
	if t.Rules = slices.DeleteFunc(t.Rules, func(rule *check.Rule) bool { return !rule.Local }); len(t.Rules) == 0 {
		return errors.New("none of these rules is repaired on a node; drop --local, or --rules and --skip")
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
		Short: "Read what only a node can show, for --evidence",
		Long: `Prints node evidence: volume mounts, sandboxes and their redirect rules, the CNI
plugins in effect, and host-local's addresses. It changes nothing on the node.

--local reads the machine that it runs on, as root, and needs no cluster.
Otherwise it asks, and then runs a privileged pod on each node: root on that
machine, for whoever made the image. Exits 3 if something could not be read.`,
		Example: `  kubectl safety collect node-3 --image IMAGE > evidence.json
  ssh node-3 sudo kubectl-safety collect --local > evidence.json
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
	f.register(cmd, "Read the machine that this runs on")
	flags := cmd.Flags()
	flags.BoolVar(&f.all, "all", false, "Read every Linux node")
	flags.StringVar(&f.image, "image", "", "An image of kubectl safety, as `make image` builds it")
	flags.BoolVarP(&f.yes, "yes", "y", false, "Confirm without a terminal")
	flags.DurationVar(&f.wait, "wait", time.Minute, "How long each pod may take")
	flags.StringVar(&f.hostRoot, "host-root", "", "In a pod: the node's root directory")
	_ = flags.MarkHidden("host-root")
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
		a.progress.log(fmt.Sprintf("%s: no %s: %s", document.Node, part, document.Failures[part]))
	}
	return exit{code: exitIncomplete}
}

const collectorsAtOnce = 8

func (a *app) collectInPods(cmd *cobra.Command, f *collectFlags, names []string) error {
	ctx := cmd.Context()
	t, err := a.open(cmd, &sourceFlags{chunkSize: defaultChunkSize})
	if err != nil {
		return err
	}
	nodes, err := chooseNodes(ctx, t, names)
	if err != nil {
		return err
	}
	if err := a.confirmPods(ctx, f, t, nodes); err != nil {
		return err
	}
	paths := givenFlags(cmd, func(name string) bool { return slices.Contains(pathFlags, name) })
	collector := &repair.Collector{Config: t.config, Namespace: t.defaultNamespace, Image: f.image, Args: paths, Patience: f.wait}
	documents, failures := make([]*evidence.Document, len(nodes)), make([]error, len(nodes))
	var group errgroup.Group
	group.SetLimit(collectorsAtOnce)
	for i, one := range nodes {
		group.Go(func() error {
			a.progress.show("reading " + one.Name)
			documents[i], failures[i] = collectFrom(ctx, collector, one)
			return nil
		})
	}
	_ = group.Wait()
	var ending error
	for i, one := range nodes {
		if failures[i] == nil {
			ending = cmp.Or(a.printEvidence(documents[i]), ending)
			continue
		}
		overSSH := check.Command(slices.Concat([]string{"ssh", one.Name, "sudo", kube.Name, "collect", "--local", "--node-name=" + one.Name}, paths)...)[2:]
		a.progress.log(fmt.Sprintf("%s was not read: %s", one.Name, text.OneLine(failures[i].Error())))
		a.progress.log("  " + overSSH + " > " + check.Quote(one.Name+".evidence.json"))
		ending = cmp.Or[error](ending, exit{code: exitIncomplete})
	}
	return cmp.Or(context.Cause(ctx), ending)
}

// chooseNodes returns the named nodes, or without names all that can run the pod.
func chooseNodes(ctx context.Context, t *target, names []string) (nodes []*state.Node, problem error) {
	views, err := check.Resolve(ctx, t.Source, t.NewState(), func(v *state.View) {
		nodes, problem = nil, nil
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			if found := state.Nodes.Find(v, "", name); found != nil {
				nodes = append(nodes, found)
			} else {
				problem = fmt.Errorf("there is no node %s; see `kubectl get nodes`", name)
			}
		}
		if len(names) == 0 {
			nodes = slices.DeleteFunc(state.Nodes.All(v), func(n *state.Node) bool { return n.Windows() || n.Virtual() })
		}
	})
	switch {
	case err != nil:
		return nil, err
	case len(views[0].Gaps()) > 0:
		return nil, fmt.Errorf("%s; `kubectl safety rbac --collect` prints the rights needed", views[0].Gaps()[0])
	case len(nodes) == 0 && problem == nil:
		return nil, errors.New("the cluster has no Linux node")
	}
	return nodes, problem
}

func (a *app) confirmPods(ctx context.Context, f *collectFlags, t *target, nodes []*state.Node) error {
	var names []string
	for _, one := range nodes {
		names = append(names, one.Name)
	}
	a.progress.clear()
	fmt.Fprintln(a.ErrOut, text.Paragraph("", fmt.Sprintf(
		"This runs %s as a privileged pod on %s, in namespace %s. Such a pod is root on its node, and can read every Secret that is mounted there. Ours only reads, and is removed afterwards.",
		f.image, text.Some(names, 5), t.defaultNamespace)))
	if f.yes {
		return nil
	}
	if !isTerminal(a.In) || !isTerminal(a.ErrOut) {
		return errors.New("nothing was created, because there is no terminal to ask; add --yes")
	}
	agreed, err := repair.NewTerminal(a.In, a.ErrOut).Agrees(ctx, "Run it on "+t.Source.Cluster().Context+"?")
	if err == nil && !agreed {
		return errors.New("nothing was created")
	}
	return err
}

func collectFrom(ctx context.Context, collector *repair.Collector, one *state.Node) (*evidence.Document, error) {
	// A kubelet that says False is alive, and may well start a pod that needs no CNI plugin.
	if status := one.ReadyCondition().Status; status != "True" && status != "False" {
		return nil, errors.New("its kubelet is silent, and would start no pod")
	}
	output, err := collector.Run(ctx, one.Name)
	if err != nil {
		return nil, err
	}
	documents, err := machine.Load([]string{input.Stdin}, bytes.NewReader(output))
	if err != nil || documents[0].Node != one.Name {
		return nil, fmt.Errorf("the pod printed no evidence of this node, so is --image one of kubectl safety? It printed: %.100s", output)
	}
	return documents[0], nil
}
