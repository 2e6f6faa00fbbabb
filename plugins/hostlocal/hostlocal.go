// Package hostlocal compares the store of the host-local IPAM, which is files on each node, with the node's sandboxes.
// flannel, Canal, k3s, kind and GKE all use it.
package hostlocal

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

// Plugin returns the hostlocal rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "hostlocal", Title: "Leaked and conflicting IPs of host-local on each node",
		Words: []string{"host-local", "flannel"},
		Rules: []*check.Rule{orphan, unrecorded}, Annotations: address.Annotations(),
		Provides: []state.Provision{
			store.Provide(), stuck.Causes.Provide(causes...), cni.NodeAllocators.Provide(allocator), address.NodeSupplies.Provide(nodeSupplies),
		},
		Reads: store.Inputs(),
	}
}

var inputs = store.Inputs().With(check.Inputs{OnDemand: []*state.Kind{state.Events.Kind}})

var allocator = cni.NodeAllocator{Name: "host-local", CheckedOn: func(v *state.View, name string) bool {
	node := evidence.Of(v, name)
	return node != nil && !node.Old && slices.ContainsFunc(storesOf(v, node), func(s nodeStore) bool { return s.Primary })
}}

// abandonedAfter is well past the kubelet's 4 minutes for making a sandbox, during which a runtime need not list it.
const abandonedAfter = 10 * time.Minute

func (s nodeStore) leaked(v *state.View, e *entry) bool {
	return !e.Foreign && !s.lists(e.Sandbox) && s.node.Time.Sub(e.Modified) > abandonedAfter && !s.shown(v, e.IP)
}

var orphan = &check.Rule{
	ID: "hostlocal.orphan", Severity: check.Warning, Title: "A leaked host-local IP whose pod sandbox no longer exists",
	Explanation: "host-local records each IP in a file, and frees the IP only when the container runtime deletes the pod sandbox. If the runtime lost its state, or the CNI DEL call failed, the file stays, " +
		"and the node's range fills up. The finding is critical when pods on the node are waiting for an IP. The rule needs node evidence.",
	Silent: "The rule does not report files that are less than 10 minutes old, stopped sandboxes, an IP that a pod or sandbox reports, or the networks of Podman and nerdctl.",
	Advice: "On the node, run `kubectl-safety repair --local`. Do not empty the directory, because host-local would then allocate the IPs of running pods again.",
	Repair: "`repair --local` takes host-local's own lock and removes the file, if the file is unchanged and no interface on the node has the IP. `undo` restores the file.",

	Local: true, Inputs: inputs, Undo: undoRelease,
	Check: func(p *check.Pass) {
		for _, s := range allStores(p) {
			waiting := s.waiting(p.Quietly())
			usage := check.Usage{Pool: s.node.Name + "/" + s.Name, Used: len(s.Entries), Waiting: len(waiting), Capacity: s.capacity(p.View)}
			if subnets := s.subnets(p.View); len(subnets) > 0 {
				usage.Range = subnets[0].String()
			}
			for _, e := range s.Entries {
				if s.leaked(p.View, &e) {
					usage.Leaked++
					p.Report(s.orphanFinding(p, e, waiting))
				}
			}
			p.Measure(usage)
		}
	},
}

// waiting returns the node's pods that host-local has refused an address of this network.
func (s nodeStore) waiting(v *state.View) []*state.Pod {
	var pods []*state.Pod
	for _, failure := range sandbox.Failures(v) {
		if sandbox.HostLocalFull.MatchString(failure.Event.Message) && failure.Pod.Spec.NodeName == s.node.Name && s.inRangeOf(failure.Event.Message) {
			pods = append(pods, failure.Pod)
		}
	}
	return pods
}

var rangeSet = regexp.MustCompile(`([0-9a-f.:]+)-([0-9a-f.:]+)`)

// inRangeOf reports that the store has an address within the range that an error names.
func (s nodeStore) inRangeOf(message string) bool {
	_, ranges, _ := strings.Cut(message, "range set: ")
	for _, m := range rangeSet.FindAllStringSubmatch(ranges, -1) {
		first, _ := netip.ParseAddr(m[1])
		last, _ := netip.ParseAddr(m[2])
		if slices.ContainsFunc(s.Entries, func(e entry) bool { return !e.IP.Less(first) && !last.Less(e.IP) }) {
			return true
		}
	}
	return false
}

func (s nodeStore) orphanFinding(p *check.Pass, e entry, waiting []*state.Pod) check.Finding {
	f := s.finding(p.View, e.IP)
	f.Fingerprint, f.Details["sandbox"], f.Details["interface"] = e.Version, e.Sandbox, e.Interface
	f.Summary = fmt.Sprintf("IP %s is allocated on node %s to a pod sandbox that no longer exists.", e.IP, s.node.Name)
	f.Fold.Summary = "IPs are allocated to pod sandboxes that no longer exist."
	f.Evidence = []string{
		fmt.Sprintf("%s was written at %s, for sandbox %.12s.", s.file(e.IP), e.Modified, cmp.Or(e.Sandbox, "(none)")),
		fmt.Sprintf("At %s the container runtime had no such sandbox. No pod on the node reports this IP.", s.node.Time),
	}
	if len(waiting) > 0 {
		note := fmt.Sprintf(" The node has %s waiting for an IP.", text.Count(len(waiting), "pod"))
		f.Severity, f.Summary, f.Fold.Summary = check.Critical, f.Summary+note, f.Fold.Summary+note
	}
	for _, pod := range waiting {
		f.Objects = append(f.Objects, state.Pods.Ref(pod))
		f.Explains(address.ExhaustedRule, pod.Key())
	}
	if e.OnInterface {
		f.Advice = []check.Advice{check.Say("An interface on the node still has the IP, so freeing it would cause a duplicate IP. Drain the node, reboot it, and collect its node evidence again.")}
	} else {
		f.Plan = func(*check.Pass) *check.Repair { return s.release(e) }
	}
	s.node.Supports(p, &f)
	return f
}

func (s nodeStore) subnets(v *state.View) []netip.Prefix {
	usesPodCIDRs := s.Primary && (s.PodCIDRs || len(s.Subnets) == 0)
	if !usesPodCIDRs {
		return s.Subnets
	}
	node := state.Nodes.Find(v, "", s.node.Name)
	return slices.Concat(s.Subnets, address.ParsePrefixes(append([]string{node.Spec.PodCIDR}, node.Spec.PodCIDRs...)))
}

// lacksRecord reports a sandbox's IP that has no file, although its ADD was over when the store was read.
func (s nodeStore) lacksRecord(holder evidence.Sandbox, ip netip.Addr) bool {
	// A runtime may date a sandbox from before its ADD, but no container runs until that is over.
	settled := len(holder.Containers) > 0 && s.node.Time.Sub(holder.Created) > evidence.ClockSlack
	return holder.Ready && settled && s.entry(ip) == nil
}

var unrecorded = &check.Rule{
	ID: "hostlocal.unrecorded", Severity: check.Critical, Title: "A running pod's IP that host-local records as free",
	Explanation: "The IP has no file in host-local's data directory, for example because someone emptied the directory. host-local will assign the same IP to a second pod. The rule needs node evidence.",
	Silent:      "The rule does not report nodes whose CNI configuration does not use host-local, IPs outside host-local's range, or pod sandboxes that are just starting.",
	Advice:      "On the node, run `kubectl-safety repair --local`.",
	Repair:      "`repair --local` takes host-local's own lock and writes the file that host-local would have written. The pod keeps running.",

	Local: true, Inputs: inputs,
	Check: func(p *check.Pass) {
		for _, s := range allStores(p) {
			if s.Primary {
				s.checkRecords(p)
			}
		}
	},
}

func (s nodeStore) checkRecords(p *check.Pass) {
	subnets := s.subnets(p.View)
	for _, holder := range s.sandboxes {
		for _, ip := range holder.IPs {
			switch {
			case !s.lacksRecord(holder, ip):
			case len(subnets) == 0:
				p.Gap("pods on node %s have IPs that host-local has not recorded, and host-local's range is not known: the CNI configuration names no range, and the Node has no podCIDR", s.node.Name)
				return
			case address.InAny(subnets, ip):
				s.reportUnrecorded(p, holder, ip)
			}
		}
	}
}

func (s nodeStore) reportUnrecorded(p *check.Pass, holder evidence.Sandbox, ip netip.Addr) {
	pod := state.Pods.Find(p.View, holder.Namespace, holder.Name)
	if pod == nil || pod.RuntimeUID().String() != holder.UID || pod.Started() >= s.node.Time {
		return
	}
	f := s.finding(p.View, ip)
	f.Fingerprint, f.Objects = holder.ID, append(f.Objects, state.Pods.Ref(pod))
	f.Summary = fmt.Sprintf("Pod %s uses IP %s, but host-local records that IP as free.", pod.Key(), ip)
	f.Fold.Summary = "IPs are in use, but host-local records them as free."
	f.Evidence = []string{fmt.Sprintf("At %s, sandbox %.12s had the IP, and there was no file %s.", s.node.Time, holder.ID, s.file(ip))}
	f.Plan = func(*check.Pass) *check.Repair { return s.record(holder, ip) }
	s.node.Supports(p, &f)
	p.Report(f)
}
