// Package collect gets node evidence from pods on the nodes. What such a pod does there is in machine.
package collect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/collect/machine"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/execute"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const collectorsAtOnce = 8

// Result is one node's evidence, or why there is none.
type Result struct {
	Node     string
	Document *evidence.Document
	Err      error
}

// InPods lets no node's failure end another's collection. The results are in the order of the nodes.
func InPods(ctx context.Context, collector *execute.Collector, nodes []*state.Node, progress func(string)) []Result {
	results := make([]Result, len(nodes))
	var group errgroup.Group
	group.SetLimit(collectorsAtOnce)
	for i, node := range nodes {
		group.Go(func() error {
			progress("reading " + node.Name)
			document, err := collectFrom(ctx, collector, node)
			results[i] = Result{Node: node.Name, Document: document, Err: err}
			return nil
		})
	}
	_ = group.Wait()
	return results
}

func collectFrom(ctx context.Context, collector *execute.Collector, one *state.Node) (*evidence.Document, error) {
	// A kubelet that is not Ready may well start a pod that needs no CNI plugin.
	if !node.Reports(one) {
		return nil, errors.New("the node's kubelet is unreachable, so it would not start the collector pod")
	}
	output, err := collector.Run(ctx, one.Name)
	if err != nil {
		return nil, err
	}
	documents, err := machine.Load([]string{input.Stdin}, bytes.NewReader(output))
	if err != nil || documents[0].Node != one.Name {
		return nil, fmt.Errorf("the pod printed no evidence of this node; check that --image is a kubectl safety image. The pod printed: %.100s", output)
	}
	return documents[0], nil
}

// ChooseNodes returns the named nodes, or without names all that can run the pod.
func ChooseNodes(ctx context.Context, runner *scan.Runner, names []string) (nodes []*state.Node, problem error) {
	views, err := source.Resolve(ctx, runner.Source, runner.NewState(), func(v *state.View) {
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
		return nil, fmt.Errorf("%s; `kubectl safety rbac --collect` prints the permissions that are needed", views[0].Gaps()[0])
	case len(nodes) == 0 && problem == nil:
		return nil, errors.New("the cluster has no Linux node")
	}
	return nodes, problem
}
