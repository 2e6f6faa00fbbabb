package execute

import (
	"context"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// listLifetime is how long rechecks may reuse a list of the cluster's objects.
// The objects that a repair is about are always read again.
const listLifetime = 2 * time.Minute

// subjects are what a repair is about.
type subjects struct {
	nodes map[string]bool
	// objects is by namespace/name.
	objects map[string]bool
	// needs are the reads of the objects, and of the pods on the nodes.
	needs []state.Need
}

func (x *executor) subjectsOf(jobs []*plan.Job) subjects {
	about := subjects{nodes: map[string]bool{}, objects: map[string]bool{}}
	for _, j := range jobs {
		for _, node := range j.Finding.Nodes {
			about.nodes[node] = true
			about.needs = append(about.needs, state.Need{Verb: state.List, Kind: state.Pods.Kind, Scope: state.OnNode(node)})
		}
		for _, ref := range j.Finding.Objects {
			about.objects[ref.Key()] = true
			if kind := x.Runner.Schema.Kind(ref.APIVersion, ref.Kind); kind != nil {
				get := state.Need{Verb: state.Get, Kind: kind, Scope: state.Scope{Namespace: ref.Namespace}, Name: ref.Name}
				about.needs = append(about.needs, get)
			}
		}
	}
	return about
}

// mayReuse reports whether an earlier read may serve the recheck of these subjects.
func (about subjects) mayReuse(need state.Need, read state.Read) bool {
	switch {
	case need == source.WholeList(need.Kind):
		return read.Outcome != state.Failed
	case need.Verb == state.RunningPods:
		return !about.nodes[need.Name]
	case isAboutOnePod(need):
		// What was read to confirm other findings need not be read again for this one.
		return !about.objects[state.Key(need.Namespace, need.Name)]
	}
	return false
}

func isAboutOnePod(need state.Need) bool {
	switch need.Verb {
	case state.PodProxy, state.PodLog:
		return true
	case state.Get:
		return need.Kind == state.Pods.Kind
	}
	return false
}

// refresh gives the executor a state in which all that the jobs are about is read afresh.
func (x *executor) refresh(ctx context.Context, jobs []*plan.Job) error {
	if x.look == nil || time.Since(x.listedAt) > listLifetime {
		x.look = x.Runner.NewState()
		x.listedAt = time.Now()
		return nil
	}
	about := x.subjectsOf(jobs)
	earlier := x.look
	x.look = earlier.Fork(x.Runner.Source.Now(), func(need state.Need) bool {
		read, _ := earlier.Read(need)
		return about.mayReuse(need, read)
	})
	_, err := source.Resolve(ctx, x.Runner.Source, x.look, func(v *state.View) {
		for _, need := range about.needs {
			v.Ask(need)
		}
	})
	return err
}
