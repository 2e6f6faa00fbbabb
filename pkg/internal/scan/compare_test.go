package scan

import (
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// cleanScan has no findings, and ran one rule.
func cleanScan(rule string, nodes nodeSurvey) *Result {
	return &Result{
		Report: &api.Report{Coverage: []api.Coverage{{Rule: rule, Status: check.Ran}}},
		nodes:  nodes, judged: map[check.Origin]bool{check.FromCluster: true},
	}
}

func TestAFindingResolvesOnlyIfItsNodesAreAccountedFor(t *testing.T) {
	held := check.Finding{Rule: "a.r", Severity: check.Warning, Origin: check.FromCluster, Holders: []check.Holder{{Node: "node-1"}}}
	merelyOn := check.Finding{Rule: "a.r", Severity: check.Warning, Origin: check.FromCluster, Nodes: []string{"node-1"}}
	suspectedCopy := merelyOn
	suspectedCopy.Harm = check.RunsTwice
	is := func(condition node.Condition) nodeSurvey { return nodeSurvey{"node-1": {Condition: condition}} }
	retired := nodeSurvey{"node-1": {Condition: node.Deleted, Retired: true}}
	for name, test := range map[string]struct {
		finding      check.Finding
		now          nodeSurvey
		silentBefore bool
		after        time.Duration
		resolved     bool
	}{
		"a holder's kubelet answers":       {finding: held, now: is(node.Reporting), resolved: true},
		"a holder's machine is off":        {finding: held, now: is(node.Off), resolved: true},
		"a holder's node is cut off":       {finding: held, now: is(node.Unreachable)},
		"and it was so before":             {finding: held, now: is(node.Unreachable), silentBefore: true, after: 2 * node.Remembered},
		"a holder's kubelet is stopped":    {finding: held, now: is(node.MachineUp)},
		"a holder's Node is deleted":       {finding: held, now: is(node.Deleted)},
		"a drain does not stop a ghost":    {finding: held, now: retired},
		"its Node is gone without a trace": {finding: held, now: nodeSurvey{}},
		"and that was long ago":            {finding: held, now: nodeSurvey{}, after: node.Remembered, resolved: true},
		"Nodes can no longer be listed":    {finding: held},
		"its node has fallen silent":       {finding: merelyOn, now: is(node.Unreachable)},
		"it was found on a silent node":    {finding: merelyOn, now: is(node.Unreachable), silentBefore: true, resolved: true},
		"a copy's signs have expired":      {finding: suspectedCopy, now: is(node.Unreachable), silentBefore: true},
		"a copy's machine is off":          {finding: suspectedCopy, now: is(node.Off), silentBefore: true, resolved: true},
		"its silent node is deleted":       {finding: merelyOn, now: is(node.Deleted), silentBefore: true},
		"its node was scaled down":         {finding: merelyOn, now: retired, resolved: true},
	} {
		earlier := &api.Report{Examined: map[string]int{"nodes": 2}}
		if test.silentBefore {
			earlier.Uninspected = []string{"node-1"}
		}
		now := cleanScan("a.r", test.now)
		now.Time = now.Time.Add(test.after)
		if got := now.Resolves(&test.finding, &Result{Report: earlier}); got != test.resolved {
			t.Errorf("%s: resolved is %v", name, got)
		}
	}
}

func TestARollingBaselineCarriesAFindingForAsLongAsItsNodeIsRemembered(t *testing.T) {
	ghost := check.Finding{ID: "1", Rule: "a.ghost", Severity: check.Critical, Origin: check.FromCluster, Holders: []check.Holder{{Node: "node-1"}}}
	saved := &api.Report{Findings: []check.Finding{ghost}}
	deleted := nodeSurvey{"node-1": {Condition: node.Deleted}}
	for i, nodes := range []nodeSurvey{deleted, deleted, {}} {
		now := cleanScan(ghost.Rule, nodes)
		now.compare(&Result{Report: saved})
		if wantResolved := 1 - len(nodes); len(now.Resolved) != wantResolved || len(now.Unchecked) != 1-wantResolved {
			t.Fatalf("scan %d: %d resolved, %d not checked", i, len(now.Resolved), len(now.Unchecked))
		}
		saved = &api.Report{Coverage: now.Coverage, Unchecked: now.Unchecked}
	}
}

func TestABaselineExcusesOnlyWhatItSaw(t *testing.T) {
	heldBy := func(holders ...check.Holder) check.Finding {
		return check.Finding{Severity: check.Critical, Holders: holders}
	}
	on := func(objects ...state.Ref) check.Finding {
		return check.Finding{Severity: check.Warning, Objects: objects}
	}
	running := func(pod, uid string) check.Holder {
		return check.Holder{Pod: pod, UID: uid, Node: "node-" + uid, State: "running"}
	}
	ghost := func(uid string) check.Holder {
		return check.Holder{Pod: "shop/db-0", UID: uid, State: check.GhostState}
	}
	live := func(namespace, name string) state.Ref {
		ref := state.Pods.Named(namespace, name)
		ref.UID = name
		return ref
	}
	p, q := running("shop/p", "1"), running("shop/q", "2")
	for name, test := range map[string]struct {
		accepted, now check.Finding
		excused       bool
	}{
		"the same pods":           {heldBy(p, q), heldBy(q, p), true},
		"they have restarted":     {heldBy(p, q), heldBy(running("shop/p", "3"), q), true},
		"one of three has left":   {heldBy(p, q, running("shop/r", "3")), heldBy(p, q), true},
		"two other pods":          {heldBy(p, q), heldBy(running("bank/p", "3"), running("bank/q", "4")), false},
		"a third has joined":      {heldBy(p, q), heldBy(p, q, running("shop/r", "3")), false},
		"the same ghost":          {heldBy(ghost("1")), heldBy(ghost("1")), true},
		"another ghost":           {heldBy(ghost("1")), heldBy(ghost("2")), false},
		"attached to another":     {heldBy(check.Holder{Node: "a"}, check.Holder{Node: "b"}), heldBy(check.Holder{Node: "a"}, check.Holder{Node: "c"}), false},
		"it has grown worse":      {on(), heldBy(), false},
		"a rollout renamed a pod": {on(live("shop", "web-5d78c9869d-x2k4p")), on(live("shop", "web-7f9b6c4d8-qz7tn")), true},
		"another workload":        {on(live("shop", "web-5d78c9869d-x2k4p")), on(live("shop", "api-5d78c9869d-x2k4p")), false},
		"leaked by another pod":   {on(state.Pods.Named("shop", "db-0")), on(state.Pods.Named("shop", "db-1")), false},
	} {
		if got := excuses(&test.accepted, &test.now); got != test.excused {
			t.Errorf("%s: excused is %v", name, got)
		}
	}
}

func TestWithoutThePermissionForKubeletsAReadyNodeResolvesNoHolder(t *testing.T) {
	mount := check.Finding{ID: "1", Rule: "a.r", Origin: check.FromCluster, Holders: []check.Holder{{Pod: "shop/p", Node: "node-1"}}}
	for _, forbidden := range []bool{true, false} {
		now := cleanScan(mount.Rule, nodeSurvey{"node-1": {Condition: node.Reporting, Unasked: true}})
		if forbidden {
			now.addToEveryRule(state.Gap{Cause: state.CauseForbidden, Resource: state.KubeletResource})
		}
		now.compare(&Result{Report: &api.Report{Findings: []check.Finding{mount}}})
		if resolved := len(now.Resolved) == 1; resolved == forbidden {
			t.Errorf("forbidden %v: resolved is %v", forbidden, resolved)
		}
	}
}

func TestAFindingResolvesOnlyIfTheBaselineHadTheSameBlindSpots(t *testing.T) {
	finding := check.Finding{Rule: "a.r", Origin: check.FromCluster}
	forbidden := func(text string) []state.Gap {
		return []state.Gap{{Text: text, Cause: state.CauseForbidden, Resource: "pods"}}
	}
	outside, everywhere := forbidden("forbidden to list pods outside namespace shop"), forbidden("forbidden to list pods")
	for name, test := range map[string]struct {
		gapsThen, gapsNow       []state.Gap
		noticesThen, noticesNow []string
		resolved                bool
	}{
		"the same gap":             {gapsThen: outside, gapsNow: outside, resolved: true},
		"a wider gap of one cause": {gapsThen: outside, gapsNow: everywhere},
		"the same notice":          {noticesThen: []string{"a"}, noticesNow: []string{"a"}, resolved: true},
		"another notice":           {noticesThen: []string{"a"}, noticesNow: []string{"b"}},
		"a reworded notice about kubelets that were never queried": {
			noticesThen: []string{"old words"}, noticesNow: []string{node.DuplicatesUnchecked + "new words"}, resolved: true,
		},
	} {
		earlier := cleanScan(finding.Rule, nil)
		earlier.Coverage[0].Causes, earlier.Notices = test.gapsThen, test.noticesThen
		now := cleanScan(finding.Rule, nil)
		now.Coverage[0].Causes, now.noticesOf = test.gapsNow, map[string][]string{finding.Rule: test.noticesNow}
		if got := now.Resolves(&finding, earlier); got != test.resolved {
			t.Errorf("%s: resolved is %v", name, got)
		}
	}
}
