package azure

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

const (
	// corruption differs from real exhaustion by the comma right after "available".
	corruption = "not enough IPs available, waiting on Azure CNS to allocate more"
	lostNC     = `Failed to get NC Configuration for NcId: ([\w-]+)`
	// lasting is longer than a new node takes to get its addresses.
	lasting = 5 * time.Minute
)

var cnsInputs = inputs.With(check.Inputs{OnDemand: []*state.Kind{state.Events.Kind}, Verbs: []state.Verb{state.PodLog}})

var cnsCorrupt = &check.Rule{
	ID: "azure.cns-corrupt", Severity: check.Critical, Title: "Azure CNS with IPs from a network container that no longer exists",
	Explanation: "Azure CNS loaded the NodeNetworkConfig of an earlier node, and kept those IPs when the new NodeNetworkConfig arrived. The API objects now look healthy, " +
		"but no pod on the node gets an IP. The log of CNS confirms the problem. Without that log, the finding is only suspected.",
	Silent: "The rule does not report real IP exhaustion (whose error names the network container), dynamic allocation mode, or a nearly full prefix. It also skips pods that have waited less than 5 minutes, and the events of pods that have been deleted or have recovered.",
	Advice: "Run `kubectl safety repair`, which restarts the node's CNS pod once.",
	Repair: "The repair evicts the node's CNS pod, and waits for the pods to get IPs. If CNS started after the NodeNetworkConfig was created, and its log does not confirm the problem, the finding only gives advice.",

	Supersedes: []string{cnsPredatesNode.ID}, Inputs: cnsInputs, Writes: rights(),
	Check: func(p *check.Pass) {
		for c := range served(p.View) {
			if c.cns == nil || !slices.ContainsFunc(c.Status.Containers, func(nc networkContainer) bool { return nc.static() }) {
				continue
			}
			victims := slices.DeleteFunc(failing(p.View, c.Name), func(f sandbox.Failure) bool {
				return !strings.Contains(f.Event.Message, corruption) || p.Now().Sub(f.Pod.Created) < lasting || f.Event.Last() <= max(c.Created, cnsStarted(c.cns))
			})
			if len(victims) > 0 && roomy(c.config, p.PodsOn(c.Name)) {
				p.Report(corruptFinding(p, c, victims))
			}
		}
	},
}

// working is a config with the node that it serves, and that node's CNS if there is one.
type working struct {
	*config
	node *state.Node
	cns  *state.Pod
}

func served(v *state.View) func(yield func(working) bool) {
	return func(yield func(working) bool) {
		for _, c := range configs.All(v) {
			if node := state.Nodes.Find(v, "", c.Name); c.serves(node) && !yield(working{c, node, cnsAmong(v.PodsOn(c.Name))}) {
				return
			}
		}
	}
}

var failuresByNode = state.Derive(func(v *state.View) map[string][]sandbox.Failure {
	byNode := map[string][]sandbox.Failure{}
	for _, failure := range sandbox.Failures(v) {
		if strings.Contains(failure.Event.Message, "AllocateIPConfig failed") {
			byNode[failure.Pod.Spec.NodeName] = append(byNode[failure.Pod.Spec.NodeName], failure)
		}
	}
	return byNode
})

func failing(v *state.View, node string) []sandbox.Failure {
	return slices.Clone(failuresByNode(v)[node])
}

// roomy reports that live pods use well under all of the node's IPv4 addresses.
func roomy(c *config, pods []*state.Pod) bool {
	size, used := 0, 0
	for _, prefix := range c.ranges() {
		if prefix.Addr().Is4() {
			size += 1 << min(32-prefix.Bits(), 20)
		}
	}
	for _, use := range addressed(pods) {
		if use.IP.Is4() {
			used++
		}
	}
	return used*4 < size*3
}

func (c working) finding(summary string, evidence ...string) check.Finding {
	f := check.Finding{
		Subject: c.Name, Nodes: []string{c.Name}, Objects: []state.Ref{configs.Ref(c.config), state.Nodes.Ref(c.node)}, Summary: summary, Evidence: evidence,
	}
	if c.cns != nil {
		f.Objects = append(f.Objects, state.Pods.Ref(c.cns))
	}
	f.Fingerprint = fmt.Sprint(f.Objects) // Victims come and go.
	return f
}

func corruptFinding(p *check.Pass, c working, victims []sandbox.Failure) check.Finding {
	f := c.finding("Azure CNS on node "+c.Name+" allocates no IPs, although the node has many free IPs.",
		fmt.Sprintf("For more than %s, the node has had %s waiting with the event %q.", lasting, text.Count(len(victims), "pod"), corruption),
		fmt.Sprintf("CNS started at %s. The NodeNetworkConfig was created at %s.", cnsStarted(c.cns), c.Created))
	f.Confidence = check.Suspected
	log, _ := p.Lines(state.PodLog, c.cns, state.Page{Container: cnsContainer, Match: lostNC})
	for _, m := range regexp.MustCompile(lostNC).FindAllStringSubmatch(strings.Join(log.Lines, "\n"), -1) {
		if !slices.ContainsFunc(c.Status.Containers, func(nc networkContainer) bool { return nc.ID == m[1] }) {
			f.Confidence, f.Evidence = check.Confirmed, append(f.Evidence, "The log of CNS shows a request for network container "+m[1]+", which the NodeNetworkConfig does not have.")
			break
		}
	}
	sandbox.Explain(p.View, &f, func(failure sandbox.Failure) bool {
		return failure.Pod.Spec.NodeName == c.Name && strings.Contains(failure.Event.Message, corruption)
	})
	if f.Confidence == check.Confirmed || mayHaveLoadedOld(c.cns, c.config) {
		c.offerRestart(&f, victims)
	} else {
		f.Advice = []check.Advice{check.Say("CNS started after this NodeNetworkConfig was created, so a restart is unlikely to help."), check.Say(support)}
	}
	return f
}

func (c working) offerRestart(f *check.Finding, victims []sandbox.Failure) {
	for _, victim := range victims {
		f.Objects = append(f.Objects, state.Pods.Ref(victim.Pod))
	}
	f.Plan = func(p *check.Pass) *check.Repair {
		for _, err := range []error{distinctAddresses(p.PodsOn(c.Name)), sameMachine(c.config, c.node)} {
			if err != nil {
				return check.Blocked(err.Error(), supportRemedy)
			}
		}
		return &check.Repair{Title: "Restart CNS on " + c.Name, NodeWide: true, Series: "azure", Steps: []check.Step{restartCNS(c.cns, c.node, true), {
			Action: check.Wait, Target: state.Nodes.Ref(c.node), Why: "until a waiting pod gets an IP",
			Done: func(v *state.View) error {
				var waiting error
				for _, victim := range victims {
					pod, _ := state.Pods.Get(v, victim.Pod.Namespace, victim.Pod.Name)
					if pod != nil && len(pod.IPs()) > 0 {
						return nil
					} else if pod != nil && sandbox.Waiting(pod) {
						waiting = fmt.Errorf("the pods on node %s still have no IP", c.Name)
					}
				}
				return waiting
			},
		}}}
	}
}

var cnsPredatesNode = &check.Rule{
	ID: "azure.cns-predates-node", Severity: check.Warning, Title: "Azure CNS that started before its Node was created",
	Explanation: "Azure CNS reads the UID of its Node only once. If the Node object is re-created while CNS is running, CNS ignores the new NodeNetworkConfig until it restarts.",
	Silent:      "The rule does not report an old CNS pod whose container has restarted since the Node was created, or a difference of less than 2 minutes.",
	Advice:      "Restart the node's CNS pod before the node needs more IPs.",
	Repair:      "The repair evicts the node's CNS pod, but only while pods on the node are failing to get an IP.",

	Inputs: cnsInputs, Writes: rights(),
	Check: func(p *check.Pass) {
		for c := range served(p.View) {
			if c.cns == nil || cnsStarted(c.cns) == 0 || c.node.Created.Sub(cnsStarted(c.cns)) <= 2*time.Minute || !c.node.Ready() {
				continue
			}
			f := c.finding("Azure CNS on node "+c.Name+" started before the Node object was created, so CNS ignores the node's NodeNetworkConfig.",
				fmt.Sprintf("CNS started at %s. The Node was created at %s.", cnsStarted(c.cns), c.node.Created))
			if victims := failing(p.View, c.Name); len(victims) > 0 {
				c.offerRestart(&f, victims)
			}
			p.Report(f)
		}
	},
}

var cnsUnfixed = &check.Rule{
	ID: "azure.cns-unfixed", Severity: check.Info, Title: "An Azure CNS release that can load the NodeNetworkConfig of an earlier node",
	Explanation: "Before v1.7.14 and v1.8.3, Azure CNS fetches its NodeNetworkConfig at startup by name only. A node that reuses the name of an earlier node can then be unable to start pods.",
	Silent:      "The rule does not report fixed releases, image tags that are not a version, or nodes without a NodeNetworkConfig.",
	Advice:      "Upgrade the cluster to a version with a fixed CNS. Until then, run a scan after nodes are replaced.",

	Inputs: inputs,
	Check: func(p *check.Pass) {
		byTag := map[string][]*state.Pod{}
		for c := range served(p.View) {
			if c.cns != nil && c.cns.Spec.Container(cnsContainer) != nil {
				image, _, _ := strings.Cut(c.cns.Spec.Container(cnsContainer).Image, "@")
				if tag := image[strings.LastIndex(image, ":")+1:]; unfixed(tag) {
					byTag[tag] = append(byTag[tag], c.cns)
				}
			}
		}
		for tag, pods := range byTag {
			p.Report(check.Finding{
				Subject: "azure-cns:" + tag, Objects: []state.Ref{state.Pods.Ref(pods[0])}, Summary: "Azure CNS " + tag + " can corrupt its IP state when a node name is reused.",
				Evidence: []string{"This release runs on " + text.Count(len(pods), "node") + "."},
			})
		}
	},
}

// unfixed cannot be a plain comparison: the fix was backported, and v1.16.15 to v1.16.17 are stray old tags.
func unfixed(tag string) bool {
	v, err := utilversion.ParseGeneric(tag)
	if err != nil || v.Major() != 1 || len(v.Components()) < 3 {
		return false
	}
	minor, patch := v.Minor(), v.Patch()
	return minor < 7 || minor == 7 && patch < 14 || minor == 8 && patch < 3 || minor == 16 && patch >= 15 && patch <= 17
}
