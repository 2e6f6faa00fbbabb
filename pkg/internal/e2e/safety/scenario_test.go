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
