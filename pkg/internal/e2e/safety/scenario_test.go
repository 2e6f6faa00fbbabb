//go:build nodes

package safety

import (
	"fmt"
	"strings"
)

// roundSize consecutive seeds share a cluster, what befalls its third node, and its administrator.
// All of that follows from the seed, so one scenario can be replayed without the others.
const roundSize = 40

// stage is what a round's scenarios have in common.
type stage string

const (
	tenants        stage = "healthy nodes, a run for each namespace"
	poweredOff     stage = "a powered-off node"
	wholeCluster   stage = "healthy nodes, one run for all"
	stoppedKubelet stage = "a stopped kubelet"
	deletedNode    stage = "a deleted Node whose machine runs, and is later powered off"
	renumbered     stage = "nodes that got new pod CIDRs, a run for each namespace"
)

func stageOf(seed int) stage {
	stages := []stage{tenants, poweredOff, renumbered, wholeCluster, renumbered, stoppedKubelet, renumbered, deletedNode}
	return stages[seed/roundSize%len(stages)]
}

func (s stage) losesNode() bool { return s == poweredOff || s == stoppedKubelet || s == deletedNode }

// lostNode is the node that a stage's fault befalls.
const lostNode = "node-3"

var healthyNodes = []string{"node-1", "node-2"}

type fault string

const (
	unrecorded  fault = "unrecorded address"
	duplicate   fault = "duplicate address"
	leak        fault = "leaked address"
	staticPod   fault = "static pod without a mirror"
	abandoned   fault = "pod force-deleted from the lost node"
	stranded    fault = "workload on the lost node"
	doubleMount fault = "double mount"
	mismatch    fault = "claim-uid mismatch"
	// misplaced is a fault that only a new pod mends.
	misplaced fault = "address outside the node's range"
)

type kind string

const (
	barePod     kind = "Pod"
	deployment  kind = "Deployment"
	replicaSet  kind = "ReplicaSet"
	statefulSet kind = "StatefulSet"
	daemonSet   kind = "DaemonSet"
	job         kind = "Job"
)

type volume string

const (
	noVolume     volume = ""
	emptyDir     volume = "emptyDir"
	memoryDir    volume = "emptyDir in memory"
	hostPath     volume = "hostPath"
	hostPathPV   volume = "hostPath PV"
	localPV      volume = "local PV"
	sharedFolder volume = "shared-folder PV"
	ephemeral    volume = "ephemeral volume"
	// unusedDir holds nothing, and so must hold up no repair.
	unusedDir        volume = "empty emptyDir"
	readOnlyHostPath volume = "read-only hostPath"
	ownFiles         volume = "files in the container"
)

// holdsData reports that the workload has data, wherever that is.
func (v volume) holdsData() bool { return v != noVolume && v != unusedDir }

// folder is where a container sees it. A Writer logs to /data, so that is only for volumes that it may write.
func (v volume) folder() string {
	switch v {
	case unusedDir:
		return "/scratch"
	case readOnlyHostPath:
		return "/site"
	case ownFiles:
		return "/"
	}
	return "/data"
}

// claimed reports a volume that outlives its pod through a claim.
func (v volume) claimed() bool { return v == hostPathPV || v == localPV || v == sharedFolder }

type ownership string

const (
	ownsNothing      ownership = ""
	ownsMounted      ownership = "owns its claim"
	ownsUnmounted    ownership = "owns a claim that it does not mount"
	ownsIndirectly   ownership = "owns a ConfigMap that owns a claim"
	claimTerminating ownership = "its claim is Terminating"
)

// update is how a new template is kept from the pods.
type update string

const (
	noUpdate    update = ""
	onDelete    update = "new template held by OnDelete"
	partitioned update = "new template held by a partition"
	paused      update = "new template held by a pause"
)

// strategy is a Deployment's.
type strategy string

const (
	surges      strategy = ""
	neverSurges strategy = "maxSurge 0"
	recreates   strategy = "Recreate"
)

type budget string

const (
	noBudget  budget = ""
	allowsOne budget = "budget allows one"
	exhausted budget = "budget allows none"
)

// placement is where a replacement may run.
type placement string

const (
	sameNode  placement = ""
	anyNode   placement = "may move"
	otherNode placement = "must move"
	noNode    placement = "no node fits"
)

// scenario is a workload, a fault and who repairs it. The fault befalls one of the workload's pods, the victim.
type scenario struct {
	seed  int
	stage stage
	fault fault

	kind      kind
	replicas  int
	home      string
	placement placement
	update    update
	budget    budget
	strategy  strategy
	// parallel is a StatefulSet's pod management.
	parallel bool
	// indexed gives a Job completion indexes, and makes backoffLimit a limit for each.
	indexed         bool
	backoffLimit    int
	minReadySeconds int
	unreadyMember   bool
	// allMisplaced means that the victim's fault is that of every member.
	allMisplaced bool
	world        world
	// lingers means that a pod goes on writing for a while after SIGTERM.
	lingers bool

	volume volume
	policy string
	// manyModes means that a PV also lists ReadWriteMany, although its claim is ReadWriteOnce.
	manyModes bool
	ownership ownership

	// reservationLost and bystanderLost say how much of an unrecorded address's pool is gone.
	reservationLost, bystanderLost bool
	// neighbourInvolved puts the other user of the address or disk into a second namespace.
	neighbourInvolved bool

	// tenant runs with -n. If it is nil, the scenario is left to the round's administrator.
	tenant *operator
	habit  habit
	// kill is where the first run ends, if the habit is killedOnce.
	kill killPoint
	// consent is the answer to a repair that is held back.
	consent consent
}

// tag begins the name of all that is the scenario's own.
func (s scenario) tag() string { return fmt.Sprintf("seed%d-", s.seed) }

func (s scenario) namespace() string { return s.tag() + "app" }

func (s scenario) neighbour() string { return s.tag() + "neighbour" }

// prefix is the first three parts of its addresses.
func (s scenario) prefix() string { return fmt.Sprintf("10.120.%d", 100+s.seed%roundSize) }

// named reports whether a text names one of its objects or addresses.
func (s scenario) named(text string) bool {
	return strings.Contains(text, s.tag()) || strings.Contains(text, s.prefix()+".")
}

func (s scenario) String() string {
	parts := []string{fmt.Sprintf("%s: %s of %d on %s", s.fault, s.kind, s.replicas, s.home)}
	add := func(applies bool, text string) {
		if applies && text != "" {
			parts = append(parts, text)
		}
	}
	for _, text := range []string{string(s.volume), string(s.ownership), string(s.update), string(s.budget), string(s.placement), string(s.strategy), string(s.world)} {
		add(true, text)
	}
	add(s.volume.claimed() || s.volume == ephemeral || s.ownership != ownsNothing, s.policy)
	add(s.parallel, "Parallel")
	add(s.manyModes, "PV also ReadWriteMany")
	add(s.indexed, "Indexed")
	add(s.minReadySeconds > 0, fmt.Sprint("minReadySeconds ", s.minReadySeconds))
	add(s.allMisplaced, "every member has the fault")
	add(s.kind == job, fmt.Sprint("backoffLimit ", s.backoffLimit))
	add(s.unreadyMember, "another member unready")
	add(s.lingers, "slow to stop")
	add(s.reservationLost, "reservation lost")
	add(s.bystanderLost, "a lower address is lost too")
	add(s.neighbourInvolved, "shared with another namespace")
	add(true, string(s.habit))
	add(s.habit == killedOnce, s.kill.String())
	add(true, string(s.consent))
	if s.tenant != nil {
		return strings.Join(parts, ", ") + "; tenant " + s.tenant.String()
	}
	return strings.Join(parts, ", ") + "; administrator " + administratorOf(s.seed).String()
}
