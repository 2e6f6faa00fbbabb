package evidence

import (
	"fmt"
	"maps"
	"slices"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// freshFor is how long evidence proves anything about the present.
const freshFor = 10 * time.Minute

// ClockSlack allows for the difference between a node's clock and the API server's.
const ClockSlack = 10 * time.Second

// Node is evidence that is of a Node of this cluster, and of its present boot.
type Node struct {
	Name string
	// Time is by the node's clock.
	Time state.Time
	// Old evidence gives only suspected findings, and allows no write.
	Old bool
	// Local means that this process runs on the node.
	Local bool

	document *Document
	decoded  map[*Part]any
}

// All returns the evidence that can be used, sorted by node. Any other is a gap.
func All(v *state.View) []*Node { return judged(v).sorted }

// Of returns a node's evidence, or nil.
func Of(v *state.View, node string) *Node { return judged(v).byName[node] }

type index struct {
	sorted []*Node
	byName map[string]*Node
}

var judged = state.Derive(func(v *state.View) index {
	read, _ := v.Ask(state.Need{Verb: state.NodeEvidence})
	var given Given
	if read.Outcome != state.Complete || json.Unmarshal(read.Data, &given) != nil {
		return index{}
	}
	latest := map[string]*Document{}
	for _, document := range given.Documents {
		if document != nil && (latest[document.Node] == nil || document.Time > latest[document.Node].Time) {
			latest[document.Node] = document
		}
	}
	all := index{byName: map[string]*Node{}}
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		n := &Node{Name: name, Time: latest[name].Time, Local: given.Local, document: latest[name], decoded: map[*Part]any{}}
		if why := n.misfit(v); why != "" {
			v.Gap("the node evidence of %s was not used: %s", name, why)
			continue
		}
		if n.Old = v.Now().Sub(n.Time).Abs() > freshFor; n.Old {
			v.AddUnchecked(state.Gap{Text: n.tooOld(v), Cause: state.CauseUnusedEvidence, Node: name, Remedy: "collect it again"})
		}
		all.sorted, all.byName[name] = append(all.sorted, n), n
	}
	return all
})

// misfit says why the evidence is not of this cluster's node as it is now, or returns "".
func (n *Node) misfit(v *state.View) string {
	node := state.Nodes.Find(v, "", n.Name)
	if node == nil {
		for _, other := range state.Nodes.All(v) {
			if other.Status.Info.BootID == n.document.BootID {
				return "there is no such Node, but " + other.Name + " has the same boot ID; add --node-name " + other.Name + " when you collect the evidence on the node"
			}
		}
		return "there is no such Node, so the evidence may be from another cluster; check --context"
	}
	if node.Status.Info.BootID != n.document.BootID {
		return "its boot ID differs from that of the Node, so it is from an earlier boot or from a node of another cluster; collect it again"
	}
	if sandboxes, ok := Sandboxes.Of(v.Quietly(), n); ok && n.sharesNoPod(v, sandboxes) {
		return "its container runtime has none of the Node's running pods, so it is from a node of another cluster or from another runtime; check --context and --runtime-endpoint"
	}
	return ""
}

func (n *Node) sharesNoPod(v *state.View, sandboxes []Sandbox) bool {
	expected := false
	for _, pod := range v.PodsOn(n.Name) {
		uid := pod.RuntimeUID().String()
		if slices.ContainsFunc(sandboxes, func(s Sandbox) bool { return s.UID == uid }) {
			return false
		}
		expected = expected || pod.Running() && !pod.Terminating() && pod.Started() < n.Time
	}
	return expected
}

func (n *Node) tooOld(v *state.View) string {
	if n.Time > v.Now() {
		return fmt.Sprintf("the node evidence of %s is dated %s after the scan, so it cannot confirm a finding", n.Name, duration.HumanDuration(n.Time.Sub(v.Now())))
	}
	return fmt.Sprintf("the node evidence of %s is over %s old, so it cannot confirm a finding", n.Name, duration.HumanDuration(freshFor))
}

// Supports marks a finding as resting on this evidence. Call it last: old evidence lowers its confidence, and blocks its repair.
func (n *Node) Supports(p *check.Pass, f *check.Finding) {
	if f.Details == nil {
		f.Details = map[string]string{}
	}
	f.Details[check.EvidenceOf] = n.Name
	if !n.Old {
		return
	}
	why := n.tooOld(p.View)
	f.Confidence, f.Evidence = check.Suspected, append(f.Evidence, text.Sentence(why))
	if f.Plan != nil {
		f.Plan = func(*check.Pass) *check.Repair { return check.Blocked(why, "collect it again") }
	}
}

// CollectAdvice is how to get a node's evidence, and scan with it.
func CollectAdvice(settings check.Settings, node string) []check.Advice {
	file := node + ".evidence.json"
	return []check.Advice{
		check.Say("Collect evidence from the node itself, using an image of kubectl safety. Or run `kubectl-safety collect --local` on the node over SSH:"),
		{Command: settings.Safety("collect", node, "--image", "IMAGE").Command.Into(file)},
		settings.Safety("scan", "--evidence", file),
	}
}
