package volume

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

const keepRepair = "The repair evicts the pods that write to the disk, except the pod that `--keep` names. " +
	"It only gives advice if a controller would re-create an evicted pod, or if one of the pods is a ghost pod (deleted from the API, but still running)."

func keepRights() []check.Right {
	return append(steps.EvictRights(), check.Right{Kind: state.NodeLeases.Kind, Verbs: []string{"get", "create"}})
}

// clash says whether two writers cannot both stay.
type clash func(survivor, other disk.User) bool

func (c clash) victims(survivor disk.User, writers []disk.User) []disk.User {
	return slices.DeleteFunc(slices.Clone(writers), func(w disk.User) bool { return w.Pod == survivor.Pod || !c(survivor, w) })
}

// obstacle returns a writer that clashes with the survivor, out of those that an eviction does not stop.
func (c clash) obstacle(survivor disk.User, unstoppable []disk.User) *disk.User {
	if i := slices.IndexFunc(unstoppable, func(w disk.User) bool { return w.Pod != survivor.Pod && c(survivor, w) }); i >= 0 {
		return &unstoppable[i]
	}
	return nil
}

// whyNotKept is empty for a writer that can be the survivor.
func (c clash) whyNotKept(w disk.User, unstoppable []disk.User) string {
	if w.Ghost || w.Pod.Terminating() {
		return "the pod has been deleted"
	}
	switch other := c.obstacle(w, unstoppable); {
	case other == nil:
		return ""
	case other.Ghost:
		return "the pod on " + other.Node + " is a ghost pod, which an eviction cannot stop"
	default:
		return fmt.Sprintf("the %s of %s would re-create that pod", other.Pod.Controller().Kind, other.Pod.Key())
	}
}

// withPods leaves out the writers that only a node's status shows.
func withPods(writers []disk.User) []disk.User {
	return slices.DeleteFunc(slices.Clone(writers), func(w disk.User) bool { return w.Pod == nil })
}

// unstoppable returns the writers whose part in the clash an eviction does not end.
func unstoppable(writers []disk.User) []disk.User {
	return slices.DeleteFunc(slices.Clone(writers), func(w disk.User) bool {
		return !w.Ghost && (w.Pod.Controller() == nil || w.Pod.Terminating())
	})
}

// offerKeep gives a finding its advice and, where an eviction would help, its repair.
func offerKeep(p *check.Pass, f *check.Finding, d *disk.Disk, writers []disk.User, clashes clash) {
	staying := unstoppable(writers)
	choices := slices.DeleteFunc(slices.Clone(writers), func(w disk.User) bool { return clashes.whyNotKept(w, staying) != "" })
	f.Advice = append(stopWriters(p, f, writers, choices), afterwards(p, d)...)
	if len(choices) > 0 {
		f.Plan = func(p *check.Pass) *check.Repair { return planKeep(p, d, writers, choices, clashes) }
	}
}

// afterwards is what to do once one writer is left.
func afterwards(p *check.Pass, d *disk.Disk) []check.Advice {
	switch d.Class(p.View) {
	case disk.SharedFilesystem:
		return []check.Advice{check.Say("Then take a snapshot of the volume, and check the application's data. If the volume is meant to be shared, make it ReadWriteMany.")}
	case disk.NodeDirectory:
		return []check.Advice{check.Say("Then compare the data on the nodes, and add a nodeAffinity to the PV.")}
	}
	return []check.Advice{
		check.Say("Then take a snapshot of the disk, before anything repairs it or mounts it again."),
		check.Say("Then stop the last pod too, and check the filesystem (fsck or xfs_repair -n) and the application's own data."),
	}
}

func stopWriters(p *check.Pass, f *check.Finding, writers, choices []disk.User) []check.Advice {
	if len(choices) > 0 {
		advice := []check.Advice{check.Say("First stop all but one of the pods that write to the disk. Keep the pod whose data you trust:")}
		for _, w := range choices {
			advice = append(advice, p.Safety("repair", "--only", p.ID(f.Subject), check.FlagKeep, w.Pod.Key()))
		}
		return advice
	}
	var advice []check.Advice
	given := map[check.Advice]bool{}
	for _, w := range writers {
		if entries := changeOwner(p, w); len(entries) > 0 && !given[entries[0]] {
			given[entries[0]] = true
			advice = append(advice, entries...)
		}
	}
	if slices.ContainsFunc(writers, func(w disk.User) bool { return w.Ghost }) || len(advice) == 0 {
		return []check.Advice{check.Say("First stop the pod that should not be writing to the disk. Stop it on its node, or power off the machine. " +
			"An eviction cannot stop a ghost pod (deleted from the API, but still running). This command prints the steps:"),
			p.Safety("scan", "--rules", "identity", "--output", "wide")}
	}
	return append([]check.Advice{check.Say("First stop all but one of the pods that write to the disk. " +
		"An eviction is not enough, because a controller would re-create the pod.")}, advice...)
}

func changeOwner(p *check.Pass, w disk.User) []check.Advice {
	if w.Ghost || w.Pod.Controller() == nil {
		return nil
	}
	kind, name := w.Pod.WorkloadByName()
	switch kind {
	case "Deployment":
		return []check.Advice{check.Say(fmt.Sprintf("Deployment %s must have one replica and strategy Recreate. "+
			"If you need more replicas, use a StatefulSet with one PVC for each pod. To change the Deployment:", name)),
			p.Kubectl("patch", "deployment", name, "--namespace", w.Pod.Namespace, "--type", "merge", "--patch", `{"spec":{"replicas":1,"strategy":{"type":"Recreate","rollingUpdate":null}}}`)}
	case "ReplicaSet", "StatefulSet", "ReplicationController":
		return []check.Advice{check.Say(fmt.Sprintf("Scale %s %s down until only one pod uses the disk, or give each pod its own PVC.", kind, name))}
	}
	return []check.Advice{check.Say(fmt.Sprintf("Change %s %s so that it does not use this disk on another node.", kind, name))}
}

func planKeep(p *check.Pass, d *disk.Disk, writers, choices []disk.User, clashes clash) *check.Repair {
	kept := slices.DeleteFunc(withPods(writers), func(w disk.User) bool { return !slices.Contains(p.Keep, w.Pod.Key()) })
	if len(kept) == 0 {
		return askForSurvivor(d, writers, clashes)
	}
	survivor := kept[0]
	victims := clashes.victims(survivor, writers)
	switch {
	case slices.ContainsFunc(victims, func(w disk.User) bool { return slices.Contains(p.Keep, w.Pod.Key()) }):
		return check.Blocked("--keep names pods that conflict with each other", "keep only one of them")
	case survivor.Pod.Terminating():
		return check.Blocked(fmt.Sprintf("pod %s cannot be kept: it is already being deleted", survivor.Pod.Key()), "wait until the pod is gone, and scan again")
	case !slices.Contains(choices, survivor):
		return check.Blocked(fmt.Sprintf("keeping %s would evict a pod that its controller re-creates", survivor.Pod.Key()),
			"keep "+choices[0].Pod.Key()+" instead, or change that controller")
	}
	var evicted []string
	for _, victim := range victims {
		evicted = append(evicted, victim.Pod.Key())
	}
	repair := &check.Repair{Title: fmt.Sprintf("Evict %s; keep %s", text.Some(evicted, 3), survivor.Pod.Key())}
	var evictions []check.Step
	for _, victim := range victims {
		c := choice{survivor.Pod, victim.Pod}
		if blocked := c.opposed(p); blocked != nil {
			return blocked
		}
		repair.Steps, evictions = append(repair.Steps, c.record()), append(evictions, evictVictim(c))
	}
	// Every choice is recorded first, so that a run which loses one evicts no one.
	repair.Steps = append(repair.Steps, evictions...)
	return repair
}

func askForSurvivor(d *disk.Disk, writers []disk.User, clashes clash) *check.Repair {
	ask := check.RequiredFlag{Flag: check.FlagKeep, Question: "Which pod should keep " + d.Name() + "?", Hints: map[string]string{}}
	reasons := []string{"only you can decide which pod has the data to keep"}
	staying := unstoppable(writers)
	for _, w := range withPods(writers) {
		age := "started " + w.Pod.Started().String()
		if w.Pod.Restarting() {
			age = "in a crash loop"
		}
		hint := fmt.Sprintf("(%s on %s, %s)", w.Holder().State, w.Node, age)
		if why := clashes.whyNotKept(w, staying); why == "" {
			ask.Choices = append(ask.Choices, w.Pod.Key())
		} else {
			hint += " cannot be chosen: " + why
			reasons = append(reasons, w.Pod.Key()+" cannot be kept: "+why)
		}
		ask.Hints[w.Pod.Key()] = hint
	}
	return check.Blocked(strings.Join(reasons, "; "), "name the pod to keep", ask)
}

func evictVictim(c choice) check.Step {
	step := steps.Evict(c.victim, "You chose with --keep to keep pod "+c.survivor.Key(), func(_ *state.View, pod *state.Pod) (bool, error) {
		if pod.Controller() != nil {
			return false, fmt.Errorf("pod %s has been adopted by a controller", pod.Key())
		}
		return true, nil
	})
	step.Effect = check.Spares(state.Pods.Ref(c.survivor))
	return step
}
