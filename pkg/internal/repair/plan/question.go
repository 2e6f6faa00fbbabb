package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Question is one IP to be asked for on one link, before a job releases it.
type Question struct {
	IP   netip.Addr
	Link check.Link
	// Namespace and Image are those of the pod that asks.
	Namespace, Image string
	// Nodes are those to ask from, the likeliest to have the link first.
	Nodes []string
	// MoreNodes means that there are others, which are not tried.
	MoreNodes bool
}

// maxAskingNodes bounds the pods that are started in search of two nodes with the link.
const maxAskingNodes = 6

// planQuestion decides how the network is asked about the IP that a job releases.
func (s *Session) planQuestion(v *state.View, j *Job) {
	j.Questions = nil
	i := slices.IndexFunc(j.Repair.Steps, func(step check.Step) bool {
		return step.Effect.Release() != nil && step.Effect.Release().Question != nil
	})
	if i < 0 {
		return
	}
	wanted := j.Repair.Steps[i].Effect.Release().Question
	for _, link := range wanted.Links {
		q := Question{IP: wanted.IP, Link: link, Namespace: cmp.Or(s.Namespace, wanted.Namespace), Image: cmp.Or(s.Image, wanted.Image)}
		q.Nodes, q.MoreNodes = askingNodes(v, link)
		switch obstacle := q.obstacle(); {
		case obstacle == "":
			j.Questions = append(j.Questions, q)
		case !link.Implied && !j.Foresaw(api.UnverifiedIP):
			j.Consequences = append(j.Consequences, api.Consequence{
				Kind: api.UnverifiedIP, Objects: []state.Ref{j.Repair.Steps[i].Target, link.Definition}, Item: q.IP.String(),
				Summary: fmt.Sprintf("a host outside this cluster may have %s, and the network cannot be queried on %s: %s", q.IP, link, obstacle),
			})
		}
	}
}

// interfaceName is narrower than what Linux allows, so that a name is neither an option nor a path, and has nothing that Kubernetes expands.
var interfaceName = regexp.MustCompile(`^(\w[\w.+-]{0,14})?$`)

// obstacle says why the question cannot be put, or returns "".
func (q Question) obstacle() string {
	switch {
	case q.Link.Obstacle != "":
		return q.Link.Obstacle
	case !interfaceName.MatchString(q.Link.Interface):
		return "that is not the name of a network interface"
	case len(q.Nodes) == 0:
		return "no Linux node is Ready"
	case q.Image == "":
		return "the IP allocator's image was not found; choose an image that has busybox with --image"
	}
	return ""
}

func askingNodes(v *state.View, link check.Link) (nodes []string, more bool) {
	able := nodesAbleToAsk(v)
	for _, candidates := range [][]string{link.Nodes, able} {
		for _, name := range candidates {
			if len(nodes) == maxAskingNodes {
				break
			}
			if _, isAble := slices.BinarySearch(able, name); isAble && !slices.Contains(nodes, name) {
				nodes = append(nodes, name)
			}
		}
	}
	return nodes, len(able) > len(nodes)
}

// nodesAbleToAsk is sorted.
var nodesAbleToAsk = state.Derive(func(v *state.View) []string {
	var names []string
	for _, node := range state.Nodes.All(v) {
		if node.Ready() && !node.Fenced() && !node.Virtual() && !node.Windows() {
			names = append(names, node.Name)
		}
	}
	return names
})

// step is the question as a plan shows it.
func (q Question) step() api.Step {
	protocol, risk := "ARP", ""
	if q.IP.Is6() {
		protocol, risk = "NDP", ", and adds a route to each IP on the node during the query"
	}
	from := "up to two nodes that have that interface"
	if len(q.Nodes) == 1 {
		from = q.Nodes[0]
	}
	return api.Step{
		Action: api.Ask, Target: q.Link.Definition,
		Why:  fmt.Sprintf("An %s query on %s, from %s, checks whether any host has these IPs. An IP that answers is not freed.", protocol, q.Link, from),
		Risk: fmt.Sprintf("A pod with image %s runs for a few seconds in namespace %s, on the host network%s.", q.Image, q.Namespace, risk),
	}
}
