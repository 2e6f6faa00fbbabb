//go:build nodes

package safety

import (
	"fmt"
	"math/rand/v2"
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
)

func stageOf(seed int) stage {
	stages := []stage{tenants, poweredOff, wholeCluster, stoppedKubelet, deletedNode}
	return stages[seed/roundSize%len(stages)]
}

func (s stage) losesNode() bool { return s != tenants && s != wholeCluster }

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
)

type kind string

const (
	barePod     kind = "Pod"
	deployment  kind = "Deployment"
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
)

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

// scenario is a workload, a fault and who repairs it. The fault befalls the workload's last pod, the victim.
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
	// parallel is a StatefulSet's pod management, recreate a Deployment's strategy.
	parallel, recreate bool
	backoffLimit       int
	unreadyMember      bool
	// lingers means that a pod goes on writing for a while after SIGTERM.
	lingers bool

	volume    volume
	policy    string
	ownership ownership

	// reservationLost and bystanderLost say how much of an unrecorded address's pool is gone.
	reservationLost, bystanderLost bool
	// neighbourInvolved puts the other user of the address or disk into a second namespace.
	neighbourInvolved bool

	// tenant runs with -n. If it is nil, the scenario is left to the round's administrator.
	tenant *operator
	// confirms means that a repair which is held back is then named with --only.
	confirms bool
}

type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

// odds is one choice, and how often it is drawn relative to the others.
type odds[T any] struct {
	value  T
	weight int
}

func pick[T any](d dice, choices []odds[T]) T {
	total := 0
	for _, choice := range choices {
		total += choice.weight
	}
	roll := d.IntN(total)
	for _, choice := range choices {
		if roll -= choice.weight; roll < 0 {
			return choice.value
		}
	}
	panic("unreachable")
}

var faultOdds = map[stage][]odds[fault]{
	tenants:        {{unrecorded, 9}, {duplicate, 4}, {leak, 2}, {staticPod, 2}, {doubleMount, 2}, {mismatch, 2}},
	wholeCluster:   {{unrecorded, 9}, {duplicate, 3}, {leak, 2}, {staticPod, 1}, {doubleMount, 3}, {mismatch, 3}},
	poweredOff:     {{stranded, 12}, {abandoned, 3}, {unrecorded, 2}, {leak, 1}, {staticPod, 1}},
	stoppedKubelet: {{unrecorded, 8}, {abandoned, 4}, {stranded, 1}, {duplicate, 2}, {leak, 1}, {doubleMount, 2}},
	deletedNode:    {{abandoned, 6}, {leak, 2}, {unrecorded, 5}, {duplicate, 2}, {staticPod, 1}, {doubleMount, 2}, {mismatch, 2}},
}

func draw(seed int) scenario {
	d := dice{rand.New(rand.NewPCG(uint64(seed), 1))}
	s := scenario{seed: seed, stage: stageOf(seed), replicas: 1, home: healthyNodes[d.IntN(2)], confirms: d.chance(35)}
	s.fault = pick(d, faultOdds[s.stage])
	s.kind = pick(d, []odds[kind]{{barePod, 1}, {deployment, 4}, {statefulSet, 6}, {daemonSet, 2}, {job, 1}})
	s.policy = pick(d, []odds[string]{{"Delete", 2}, {"Retain", 1}})
	if s.fault != leak && s.fault != staticPod && s.fault != abandoned { // There the workload only stands by.
		s.drawFault(d)
		s.drawStorage(d)
		s.drawWorkload(d)
	}
	if s.stage == tenants || s.stage == stoppedKubelet && d.chance(50) {
		s.tenant = drawTenant(d, s)
	}
	return s
}

func (s *scenario) drawFault(d dice) {
	switch s.fault {
	case unrecorded:
		s.reservationLost = d.chance(40)
		s.bystanderLost = s.reservationLost && d.chance(60)
	case duplicate:
		s.neighbourInvolved = d.chance(60)
	case doubleMount:
		if s.volume = sharedFolder; d.chance(75) {
			s.kind = barePod
		}
	case mismatch:
		s.volume, s.neighbourInvolved, s.confirms = localPV, d.chance(50), d.chance(80)
	case stranded:
		s.home = lostNode
	}
	if s.stage == stoppedKubelet && d.chance(50) {
		s.home = lostNode
	}
}

func (s *scenario) drawStorage(d dice) {
	if s.fault == mismatch {
		return
	}
	if s.volume == noVolume {
		s.volume = pick(d, []odds[volume]{{noVolume, 8}, {emptyDir, 1}, {memoryDir, 1}, {hostPath, 1}, {hostPathPV, 2}, {localPV, 4}, {sharedFolder, 3}, {ephemeral, 1}})
	}
	s.ownership = pick(d, []odds[ownership]{{ownsNothing, 14}, {ownsMounted, 1}, {ownsUnmounted, 2}, {ownsIndirectly, 2}, {claimTerminating, 2}})
	if !s.volume.claimed() && (s.ownership == ownsMounted || s.ownership == claimTerminating) {
		s.ownership = ownsNothing
	}
}

func (s *scenario) drawWorkload(d dice) {
	if s.fault == mismatch {
		return
	}
	s.lingers = d.chance(60)
	s.budget = pick(d, []odds[budget]{{noBudget, 12}, {allowsOne, 4}, {exhausted, 1}})
	if s.kind != daemonSet { // A DaemonSet's pod belongs to its node.
		s.placement = pick(d, []odds[placement]{{sameNode, 6}, {anyNode, 8}, {otherNode, 5}, {noNode, 1}})
	}
	switch s.kind {
	case statefulSet:
		s.parallel = d.chance(35)
		s.update = pick(d, []odds[update]{{noUpdate, 7}, {onDelete, 2}, {partitioned, 1}})
		if s.volume != hostPath && s.fault != doubleMount {
			s.replicas = pick(d, []odds[int]{{1, 5}, {2, 4}, {3, 1}})
		}
		s.unreadyMember = s.replicas > 1 && d.chance(50)
	case deployment:
		s.recreate = d.chance(50)
		s.update = pick(d, []odds[update]{{noUpdate, 8}, {paused, 1}})
		if s.volume == noVolume && d.chance(30) {
			s.replicas = 2
		}
	case daemonSet:
		s.update = pick(d, []odds[update]{{noUpdate, 3}, {onDelete, 1}})
	case job:
		s.backoffLimit = 3 * d.IntN(2)
	}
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
	for _, text := range []string{string(s.volume), string(s.ownership), string(s.update), string(s.budget), string(s.placement)} {
		add(true, text)
	}
	add(s.volume.claimed() || s.volume == ephemeral || s.ownership != ownsNothing, s.policy)
	add(s.parallel, "Parallel")
	add(s.recreate, "Recreate")
	add(s.kind == job, fmt.Sprint("backoffLimit ", s.backoffLimit))
	add(s.unreadyMember, "first member unready")
	add(s.lingers, "slow to stop")
	add(s.reservationLost, "reservation lost")
	add(s.bystanderLost, "a lower address is lost too")
	add(s.neighbourInvolved, "shared with another namespace")
	add(s.confirms, "confirms")
	if s.tenant != nil {
		return strings.Join(parts, ", ") + "; tenant " + s.tenant.String()
	}
	return strings.Join(parts, ", ") + "; administrator " + administratorOf(s.seed).String()
}
