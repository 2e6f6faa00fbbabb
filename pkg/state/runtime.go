package state

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// RuntimeLag is more than a kubelet's answer, which comes from a cache, can be behind its runtime.
const RuntimeLag = 5 * time.Second

// What a role must allow for kubelets to be asked, and for pods.
const (
	KubeletResource       = "nodes/proxy"
	DirectKubeletResource = "nodes/pods"
	PodProxyResource      = "pods/proxy"
)

// KubeletAsked is when a kubelet gave its answer, which may have been kept from an earlier look.
func (v *View) KubeletAsked(node string) Time { return v.state.kubeletAsked(node) }

// Strict reports whether every kubelet is to be asked everything.
func (v *View) Strict() bool { return v.state.Strict }

// SaidOff reports that the user has confirmed that a node's machine is powered off.
func (v *View) SaidOff(node string) bool { return slices.Contains(v.state.PoweredOff, node) }

// staticUID is the hash that a kubelet gives a static pod; API pods have UUIDs.
var staticUID = regexp.MustCompile(`^[0-9a-f]{32}$`)

// HasStaticUID tells a static pod in a kubelet's list of running pods, which has no annotations.
func (p *Pod) HasStaticUID() bool { return p.UID.isOdd() && staticUID.MatchString(p.UID.String()) }

// Runtime asks a node's kubelet what it runs, and records no gap. It returns
// false until the answer is in.
func (v *View) Runtime(node string) (Read, bool) { return v.askKubelet(RunningPods, node) }

// Desired asks a node's kubelet which pods it believes are its own.
func (v *View) Desired(node string) (Read, bool) { return v.askKubelet(DesiredPods, node) }

// askKubelet discards an answer that is about another cluster: it would prove
// ghosts that are not there, and clear a node that has not been seen.
func (v *View) askKubelet(verb Verb, node string) (Read, bool) {
	read, ok := v.Ask(Need{Verb: verb, Name: node})
	if read.Outcome == Complete && v.Quietly().foreign(node, read.Pods) {
		return Read{Outcome: NotAsked, Cause: CauseOtherCluster, Reason: "some kubelets answer for another cluster, which happens with a virtual cluster"}, true
	}
	return read, ok
}

// foreign tells another cluster's kubelet from a stale one. A stale kubelet's
// pods were once this cluster's, so it shares a pod with it, or at least its namespaces.
func (v *View) foreign(node string, reported []*Pod) bool {
	var strangers []*Pod
	for _, pod := range reported {
		if listed := Pods.Find(v, pod.Namespace, pod.Name); listed != nil && listed.RuntimeUID() == pod.UID {
			return false
		}
		if !pod.HasStaticUID() {
			strangers = append(strangers, pod)
		}
	}
	if len(strangers) == 0 || !Pods.Whole(v) {
		return false
	}
	if listed := Nodes.Find(v, "", node); listed != nil && listed.ofVirtualCluster() {
		return true
	}
	desired, _ := v.Ask(Need{Verb: DesiredPods, Name: node})
	if slices.ContainsFunc(desired.Pods, func(pod *Pod) bool { return pod.Spec.NodeName != "" && pod.Spec.NodeName != node }) {
		return true
	}
	hasNamesake := func(pod *Pod) bool { return Pods.Find(v, pod.Namespace, pod.Name) != nil }
	if slices.ContainsFunc(strangers, hasNamesake) {
		return false
	}
	unknown := map[string]bool{}
	for _, pod := range strangers {
		if !populated(v)[pod.Namespace] {
			if _, presence := Namespaces.Get(v, "", pod.Namespace); presence != Present {
				unknown[pod.Namespace] = true
			}
		}
	}
	// One deleted namespace can leave ghosts. It cannot also make a kubelet forget the pods that the API has there.
	missesOurs := slices.ContainsFunc(v.PodsOn(node), (*Pod).Running)
	return len(unknown) > 1 || len(unknown) == 1 && missesOurs
}

func (n *Node) ofVirtualCluster() bool {
	return slices.ContainsFunc(n.Labels().All(), func(label Tag) bool { return strings.HasPrefix(label.Key, "vcluster.loft.sh/") })
}

// populated holds the namespaces that have a pod.
var populated = Derive(func(v *View) map[string]bool {
	namespaces := map[string]bool{}
	for pod := range Pods.Each(v) {
		namespaces[pod.Namespace] = true
	}
	return namespaces
})
