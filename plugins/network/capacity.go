package network

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

var lowCapacity = &check.Rule{
	ID: address.LowCapacityRule, Severity: check.Warning, Title: "An IP pool or a node's range that is about to run out of IPs",
	Explanation: "Few IPs are free, and more will be requested: by a rolling update, by a HorizontalPodAutoscaler, or by the further pods that the nodes' maxPods allows. " +
		"The scheduler does not count IPs, so it schedules those pods, and they stay in ContainerCreating. The rule also warns when few ranges are left for new nodes.",
	Silent: "The rule does not report a pool that is sized to fit its workloads, a range that its node's maxPods cannot use up, or IPAM plugins that fetch IPs on demand. " +
		"It also skips a pool that pods are already waiting for (network.exhausted reports that), and a shortage that the findings about leaked IPs explain.",
	Advice: "Widen the range or add a pool. You can also reduce the demand for IPs: lower maxSurge, maxReplicas or the kubelet's maxPods.",

	TwoLooks: true, NotInGate: true,
	Inputs: check.Inputs{
		Lists:    []*state.Kind{state.Nodes.Kind, state.Pods.Kind},
		OnDemand: []*state.Kind{state.Events.Kind, state.Deployments.Kind, state.StatefulSets.Kind, state.DaemonSets.Kind, state.Autoscalers.Kind},
	},
	Check: func(p *check.Pass) {
		v := p.View
		// One shortage is reported once, at the widest level that shows it.
		reported := map[string]bool{}
		for _, supply := range address.Supplies(v) {
			reported[supply.Name] = judgeSupply(p, supply)
		}
		for _, find := range address.RangeSupplies.All(v) {
			for _, supply := range find(v) {
				if !reported[supply.Name] && isCrowded(supply.Size, supply.Free) {
					reported[supply.Name] = true
					p.Report(fewRangesFinding(supply))
				}
			}
		}
		for _, r := range measureNodes(v) {
			p.MeasureNode(r.usage)
			if !reported[r.Source] {
				judgeNode(p, r)
			}
		}
	},
}

// handful is as good as none in a small range, of which a tenth would be less than one IP.
const handful = 2

// isTight reports a supply whose workloads are worth reading. Others cost no request.
func isTight(size, free int64) bool { return free < size && free <= max(size/4, handful) }

func isNearlyFull(size, free int64) bool { return free < size && free <= max(size/10, handful) }

// isCrowded is for a demand that nothing declares. A small range that is full was most likely cut to fit.
func isCrowded(size, free int64) bool {
	const smallestShared = 32
	return size >= smallestShared && isNearlyFull(size, free)
}

// judgeSupply reports whether the supply is short, also where another rule says so.
func judgeSupply(p *check.Pass, supply address.Supply) bool {
	v := p.View
	capacity := supply.Capacity()
	if !isTight(capacity.Size, capacity.Free) {
		return false
	}
	if slices.ContainsFunc(supply.Pools, func(pool *address.Pool) bool { return len(pool.Records.Waiting(v.Quietly())) > 0 }) {
		return true
	}
	holders := supply.Holders(v)
	demandAt := demandOn(v, supply, holders.Uses)
	exceeds := func(free int64) bool { return isTight(capacity.Size, free) && demandAt(capacity.Size, free).ips > free }
	f := supplyFinding(supply, capacity)
	switch {
	case exceeds(capacity.Free + holders.Leaked):
		d := demandAt(capacity.Size, capacity.Free)
		f.Summary += ", and " + d.summary + "."
		f.Evidence, f.Objects = append(f.Evidence, d.evidence...), append(f.Objects, d.workloads...)
		f.Details["needed"] = strconv.FormatInt(d.ips, 10)
		f.Advice = []check.Advice{check.Say(d.advice)}
	case holders.Leaked > 0 && (exceeds(capacity.Free) || isNearlyFull(capacity.Size, capacity.Free)):
		f.Subject = supply.LeakSubject()
		f.Summary += fmt.Sprintf(", because of %s.", text.Count(int(holders.Leaked), "leaked IP"))
		f.Advice = []check.Advice{check.Say("Release the leaked IPs with `kubectl safety repair`.")}
	default:
		return false
	}
	p.Report(f)
	return true
}

// supplyFinding leaves its summary for the caller to end.
func supplyFinding(supply address.Supply, capacity check.Capacity) check.Finding {
	f := check.Finding{Subject: supply.Name, Summary: fmt.Sprintf("Pool %s has %s", supply.Name, capacity.Phrase()), Details: detailsOf(capacity.Size, capacity.Free)}
	for _, pool := range supply.Pools {
		f.Objects = append(f.Objects, pool.Object)
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s has the range %s and %s.", pool.Object, pool.Range, text.Count(pool.Entries.Len(), "allocation")))
	}
	return f
}

func fewRangesFinding(supply address.RangeSupply) check.Finding {
	return check.Finding{
		Subject: supply.Name + "/node-ranges", Objects: []state.Ref{supply.Object}, Details: detailsOf(supply.Size, supply.Free),
		Summary:  fmt.Sprintf("Pool %s has %d of %d ranges left for nodes. Pods on a node without a range get no IP.", supply.Name, supply.Free, supply.Size),
		Evidence: []string{fmt.Sprintf("%s is divided into %d ranges, and %d of them are assigned to nodes.", supply.Object, supply.Size, supply.Size-supply.Free)},
		Advice:   []check.Advice{check.Say(supply.Advice)},
	}
}

func detailsOf(size, free int64) map[string]string {
	return map[string]string{"size": strconv.FormatInt(size, 10), "free": strconv.FormatInt(free, 10)}
}
