package medik8s_test

import (
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/identity"
	"github.com/kubectl-safety/kubectl-safety/plugins/volume"
)

const (
	selfTaint    = "{key: remediation.medik8s.io/self-node-remediation, effect: NoSchedule}"
	agentTaint   = "{key: remediation.medik8s.io/fence-agents-remediation, effect: NoSchedule}"
	outOfService = "{key: node.kubernetes.io/out-of-service, value: nodeshutdown, effect: NoExecute}"
)

var (
	set      = fx.Workload("StatefulSet", "db", 1, fx.Pod("db", ""))
	db       = fx.Pod("db-0", "node-1").OwnedBy(set)
	confirms = rt.Attestations{PoweredOff: []string{"node-1"}, Fence: true, Rebooted: []string{"node-1"}}
)

func dead(taints string) fx.Object {
	return fx.Node("node-1").Readiness("Unknown", 10*time.Minute).With("spec: {taints: [%s]}", taints)
}

func agentRun(status, reason string, since time.Duration) fx.Object {
	return fx.New("fence-agents-remediation.medik8s.io/v1alpha1", "FenceAgentsRemediation", "operators/node-1").Aged(since).
		With("status: {conditions: [{type: FenceAgentActionSucceeded, status: %q, reason: %s, lastTransitionTime: %q}]}", status, reason, fx.Ago(since))
}

func selfRun(phase string) fx.Object {
	return fx.New("self-node-remediation.medik8s.io/v1alpha1", "SelfNodeRemediation", "operators/node-1-x7k2p").Aged(5*time.Minute).
		Annotate("remediation.medik8s.io/node-name", "node-1").With("status: {phase: %s, timeAssumedRebooted: %q}", phase, fx.Ago(time.Minute))
}

func TestOurFenceIsNotOfferedBesideTheirs(t *testing.T) {
	stranded := func(says string, objects ...fx.Object) rt.Case {
		return rt.Case{
			Objects: append(objects, set, db), Rules: []string{"identity.stranded"}, Attest: confirms,
			Want: []string{"warning identity.stranded default/db-0"}, Says: says,
		}
	}
	lookAlike := stranded("", dead("{key: remediation.example.test/self-node-remediation, effect: NoSchedule}"))
	lookAlike.Steps = []string{"patch Node node-1", "wait Node node-1"}
	rt.Run(t, identity.Plugin(), map[string]rt.Case{
		"self node remediation":    stranded("Self Node Remediation is fencing the node", dead(selfTaint)),
		"taking over":              stranded("nhc-timed-out=true, and delete it", dead(selfTaint)),
		"fence agents":             stranded("Fence Agents Remediation is fencing the node", dead(agentTaint)),
		"an older key":             stranded("Fence Agents Remediation", dead("{key: medik8s.io/fence-agents-remediation, effect: NoSchedule}")),
		"the oldest key":           stranded("Self Node Remediation", dead("{key: medik8s.io/remediation, value: self-node-remediation, effect: NoExecute}")),
		"the agent has succeeded":  stranded("so it may be powered on again", dead(agentTaint), agentRun("True", "FenceAgentSucceeded", time.Minute)),
		"the agent has failed":     stranded("did not succeed (FenceAgentTimedOut)", dead(agentTaint), agentRun("False", "FenceAgentTimedOut", time.Minute)),
		"the agent runs":           stranded("has not finished yet", dead(agentTaint), agentRun("Unknown", "RemediationStarted", time.Minute)),
		"an earlier outage":        stranded("may have run pods since then", dead(agentTaint), agentRun("True", "FenceAgentSucceeded", time.Hour)),
		"the timer has run out":    stranded("Nothing has confirmed the reboot", dead(selfTaint), selfRun("Reboot-Completed")),
		"the timer is running":     stranded("is waiting until", dead(selfTaint), selfRun("Pre-Reboot-Completed")),
		"another operator's taint": lookAlike,
	})

	claim := fx.Claim("data", "pv-1")
	held := rt.Objects{claim, fx.Volume("pv-1", fx.CSI("vol-1")).BoundTo(claim), fx.Attachment("pv-1", "node-1"), db.Using("data").Deleted(time.Minute), dead(selfTaint)}
	rt.Run(t, volume.Plugin(), map[string]rt.Case{"a disk waits": {
		Objects: held, Rules: []string{"volume.held-by-dead-node"}, Attest: confirms,
		Want: []string{"warning volume.held-by-dead-node disk.csi.test:vol-1"}, Says: "Self Node Remediation is fencing the node",
	}})
}

func TestTheirFenceIsNotOursToRemove(t *testing.T) {
	back := func(since time.Duration) fx.Object {
		return dead(agentTaint+", "+outOfService).Readiness("True", since)
	}
	rules, info := []string{"volume.out-of-service-live"}, []string{"info volume.out-of-service-live node-1"}
	rebooted := rt.Attestations{Rebooted: []string{"node-1"}}
	rt.Run(t, volume.Plugin(), map[string]rt.Case{
		"it has just come back": {Objects: rt.Objects{back(40 * time.Second)}, Rules: rules, Attest: rebooted, Want: info, Says: "will remove the out-of-service taint automatically"},
		"it is about to report": {Objects: rt.Objects{back(0).Readiness("Unknown", time.Hour), fx.Lease("node-1", 0)}, Rules: rules, Attest: rebooted, Want: info},
		"the operator is stuck": {
			Objects: rt.Objects{back(time.Hour)}, Rules: rules, Attest: rebooted,
			Want: []string{"critical volume.out-of-service-live node-1"}, Says: "has not removed the taint",
		},
	})
}

func TestTheirForceDeleteIsNoAlarmOnceTheFenceHasWorked(t *testing.T) {
	successor := fx.Pod("db-0", "node-2").OwnedBy(set).Reborn("later").Aged(2 * time.Minute)
	started := fx.Event(db, "Started", "Started container app").With("lastTimestamp: %q", fx.Ago(20*time.Minute))
	after := func(more ...fx.Object) rt.Objects { return append(more, set, successor, started, dead(agentTaint)) }
	rules := []string{"identity.suspected-ghost", "identity.force-deleted"}
	alarms := []string{"warning identity.force-deleted default/db-0", "warning? identity.suspected-ghost default/db-0"}
	rt.Run(t, identity.Plugin(), map[string]rt.Case{
		"the agent has succeeded": {Objects: after(agentRun("True", "FenceAgentSucceeded", 2*time.Minute)), Forced: rt.Objects{db}, Rules: rules},
		"only its event says so":  {Objects: after(fx.NodeEvent("node-1", "NodeRemediationCompleted", 2*time.Minute)), Forced: rt.Objects{db}, Rules: rules},
		"the agent has failed":    {Objects: after(agentRun("False", "FenceAgentFailed", 2*time.Minute)), Forced: rt.Objects{db}, Rules: rules, Want: alarms},
		"the success is old":      {Objects: after(agentRun("True", "FenceAgentSucceeded", time.Hour)), Forced: rt.Objects{db}, Rules: rules, Want: alarms},
	})
}
