package state

import (
	"regexp"
	"strings"
	"time"
)

// RuntimeLag is more than a kubelet's answer, which comes from a cache, can be behind its runtime.
const RuntimeLag = 5 * time.Second

// Kubelets is what the nodes say they run.
type Kubelets struct {
	// Running holds the answer of each node that gave one.
	Running map[string][]*Pod
	// Blind are the nodes with debug handlers off, which tell only what they want to run.
	Blind []*Node
	// Silent are the nodes that were asked in vain.
	Silent []*Node
	// Denied says why no kubelet could be asked, if none could.
	Denied string

	state *State
}

// Kubelets asks every node. A silent node that claims to be Ready is a gap.
func (v *View) Kubelets() *Kubelets { return kubelets(v) }

var kubelets = Derive(func(v *View) *Kubelets {
	all := &Kubelets{Running: map[string][]*Pod{}, state: v.state}
	denied := map[string]bool{}
	for _, node := range Nodes.All(v) {
		if node.Virtual() {
			continue
		}
		read, ok := v.Runtime(node.Name)
		switch {
		case !ok, read.Outcome == NotServed: // the latter: deleted since it was listed
		case read.Outcome == Complete:
			all.Running[node.Name] = read.Pods
		case read.Outcome == Unsupported:
			all.Blind = append(all.Blind, node)
			if v.state.Strict {
				v.unreadKubelet(node, read)
			} else {
				v.notices["some kubelets have debug handlers off, so containers that they have forgotten cannot be seen"] = true
			}
		case read.Denied():
			denied[read.Reason] = true
		default:
			all.Silent = append(all.Silent, node)
			if node.Ready() || v.state.Strict {
				v.unreadKubelet(node, read)
			}
		}
	}
	for reason := range denied {
		v.Notice(reason)
		if len(all.Running)+len(all.Blind)+len(all.Silent) == 0 {
			all.Denied = max(all.Denied, reason)
		}
	}
	return all
})

func (v *View) unreadKubelet(node *Node, read Read) {
	v.AddGap(Gap{Text: "kubelet of " + node.Name + ": " + read.Reason, Node: node.Name})
}

// Strict reports whether every kubelet is to be asked everything.
func (v *View) Strict() bool { return v.state.Strict }

// Ghost is a pod that a kubelet has and the API does not.
type Ghost struct {
	// Pod has the full spec if the kubelet still wants the pod, else names only.
	*Pod
	Node string
	// Containers are those that run now. There are none in a bare sandbox.
	Containers []Container
	// Wanted means that the kubelet believes in the pod and will restart it.
	Wanted bool
	// Blind means that the runtime could not be seen, only the kubelet's wish.
	Blind bool
	// Successor is the API's pod of the same name, if there is one.
	Successor *Pod
}

// Ghosts returns the pods on nodes that the API, asked afterwards, does not have.
func (v *View) Ghosts() []Ghost { return ghosts(v) }

var ghosts = Derive(func(v *View) []Ghost {
	answers := v.Kubelets()
	var found []Ghost
	for _, node := range Nodes.All(v) {
		for _, pod := range answers.Running[node.Name] {
			if ghost, ok := v.ghost(node.Name, pod); ok {
				ghost.Containers = pod.Spec.Containers
				found = append(found, ghost)
			}
		}
	}
	for _, node := range answers.Blind {
		desired, ok := v.Desired(node.Name)
		if ok && desired.Outcome != Complete {
			v.unreadKubelet(node, desired)
		}
		for _, pod := range desired.Pods {
			if ghost, ok := v.ghost(node.Name, pod); ok && !pod.Finished() {
				ghost.Blind = true
				found = append(found, ghost)
			}
		}
	}
	return found
})

// staticUID is the hash that a kubelet gives a static pod; API pods have UUIDs.
var staticUID = regexp.MustCompile(`^[0-9a-f]{32}$`)

func (v *View) ghost(node string, pod *Pod) (Ghost, bool) {
	if listed := Pods.Find(v, pod.Namespace, pod.Name); listed != nil && listed.RuntimeUID() == pod.UID {
		return Ghost{}, false
	}
	if staticUID.MatchString(pod.UID) {
		return Ghost{}, false
	}
	desired, ok := v.Desired(node)
	if !ok {
		return Ghost{}, false
	}
	ghost := Ghost{Pod: pod, Node: node}
	for _, wanted := range desired.Pods {
		if wanted.UID == pod.UID {
			ghost.Pod, ghost.Wanted = wanted, true
		}
	}
	if ghost.Static() {
		return Ghost{}, false
	}
	if desired.Outcome != Complete && strings.HasSuffix(pod.Name, "-"+node) {
		v.Gap("pod %s may be a static pod, and the kubelet of %s did not say: %s", pod.Key(), node, desired.Reason)
		return Ghost{}, false
	}
	current, presence := Pods.Get(v, pod.Namespace, pod.Name)
	if presence == Unknown || presence == Present && current.RuntimeUID() == pod.UID {
		return Ghost{}, false
	}
	ghost.Successor = current
	return ghost, true
}

// Runs reports whether a pod has running containers according to its kubelet,
// and whether the kubelet has said. Its answer says nothing of a pod that started just before it, or since.
func (k *Kubelets) Runs(pod *Pod) (runs, known bool) {
	running, known := k.Running[pod.Spec.NodeName]
	uid := pod.RuntimeUID()
	for _, candidate := range running {
		if candidate.UID == uid && len(candidate.Spec.Containers) > 0 {
			return true, true
		}
	}
	return false, known && !k.tooEarlyFor(pod)
}

func (k *Kubelets) tooEarlyFor(pod *Pod) bool {
	if k.state == nil || !pod.Running() {
		return false
	}
	started := pod.Started()
	return k.state.kubeletAsked(pod.Spec.NodeName).Sub(started) < RuntimeLag && started.Sub(k.state.Now) < RuntimeLag
}
