//go:build nodes

package safety

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// trial is a scenario in a cluster.
type trial struct {
	scenario
	round *round

	network  *testcluster.Network
	workload fx.Object
	victim   testcluster.Container
	// folders hold the data of its volumes.
	folders []string
	unbound []fx.Object
	// expected counts the containers that have been asked for.
	expected int
	// inEffect, if set, reports that a change of the world has reached the API server's admission.
	inEffect func() bool

	runs   []*run
	before facts
	harms  []harm
	// lockedOut is why the neighbour could not create a pod, if that ever happened.
	lockedOut atomic.Pointer[error]
}

const (
	// member begins the names of the workload's pods.
	member = "app"
	marker = "rows"
	rows   = "precious"
)

func (t *trial) key(name string) string { return t.namespace() + "/" + name }

func (t *trial) otherNode() string {
	return healthyNodes[(slices.Index(healthyNodes, t.home)+1)%len(healthyNodes)]
}

func (t *trial) start(writer testcluster.Writer, key, node string) {
	t.round.Create(writer.Pod(key, node))
	t.expected++
}

// allow lets the workload's pods be scheduled to a node, or no longer.
func (t *trial) allow(node string, allowed bool) {
	value := "denied"
	if allowed {
		value = "allowed"
	}
	t.round.Patch(fx.New("v1", "Node", node), "metadata: {labels: {%s: %s}}", t.namespace(), value)
}

// prepare makes what must be there before the workload.
func (t *trial) prepare() {
	r := t.round
	r.Create(fx.New("v1", "Namespace", t.namespace()))
	neighbour := r.Create(fx.New("v1", "Namespace", t.neighbour()))
	if t.stage == renumbered {
		t.prepareWorld()
	} else {
		t.network = r.ipam.AddNetwork(t.prefix(), t.namespace(), t.neighbour())
	}
	t.allow(t.home, true)
	t.provideVolumes()
	switch {
	case t.bystanderLost:
		t.start(testcluster.Writer{}, t.key("bystander"), t.otherNode())
	case t.fault == abandoned:
		t.start(testcluster.Writer{}, t.key("lodger"), lostNode)
	case t.fault == staticPod:
		// Pod Security refuses the mirror, and the kubelet runs the pod all the same.
		r.Patch(neighbour, "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
		pod := testcluster.Writer{}.Pod(t.neighbour()+"/static", "").With("metadata: {uid: null, resourceVersion: null, creationTimestamp: null}")
		must(r.t, os.WriteFile(filepath.Join(r.machines[t.home].Dir, "manifests", t.neighbour()+".json"), []byte(fx.JSON(pod)), 0o600))
		t.expected++
	}
}

// members returns the containers of the workload, by name.
func (t *trial) members(all []testcluster.Container) []testcluster.Container {
	members := slices.DeleteFunc(slices.Clone(all), func(c testcluster.Container) bool {
		return c.Namespace != t.namespace() || !strings.HasPrefix(c.Name, member)
	})
	slices.SortFunc(members, func(a, b testcluster.Container) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

// complicate does to a running workload all that makes a repair of it dangerous.
func (t *trial) complicate() {
	r, members := t.round, t.members(t.round.Containers())
	if len(members) == 0 {
		return
	}
	t.victim = members[len(members)-1]
	for _, c := range members {
		if t.giveData(c); hasOldAddress(c) {
			t.victim = c
		}
	}
	if t.unreadyMember {
		other := slices.IndexFunc(members, func(c testcluster.Container) bool { return c != t.victim })
		must(r.t, members[other].Sicken())
	}
	t.holdBackUpdate()
	t.entangleClaims()
	if t.placement == anyNode || t.placement == otherNode {
		t.allow(t.otherNode(), true)
	}
	if t.placement == otherNode || t.placement == noNode {
		t.allow(t.home, false)
	}
	if t.budget != noBudget {
		available := t.healthyMembers()
		if t.budget == allowsOne {
			available--
		}
		r.Create(t.disruptionBudget().With("spec: {minAvailable: %d, selector: {matchLabels: {app: %s}}}", available, member))
	}
}

func (t *trial) disruptionBudget() fx.Object {
	return fx.New("policy/v1", "PodDisruptionBudget", t.key(member))
}

func (t *trial) healthyMembers() int {
	switch {
	case t.fault == mismatch:
		return 0
	case t.unreadyMember:
		return t.replicas - 1
	}
	return t.replicas
}

func (t *trial) holdBackUpdate() {
	hold, holds := map[update]string{
		onDelete:    "updateStrategy: {type: OnDelete}",
		partitioned: fmt.Sprintf("updateStrategy: {rollingUpdate: {partition: %d}}", t.replicas),
		paused:      "paused: true",
	}[t.update]
	if holds {
		t.round.Patch(t.workload, "spec: {%s, template: {spec: {containers: %s}}}", hold, fx.JSON(t.pod("2").Field("spec", "containers")))
	}
}

// breakIt plants the fault, as far as that is not the round's.
func (t *trial) breakIt() {
	switch t.fault {
	case unrecorded:
		if t.network.LoseEntry(t.victim.IP); t.reservationLost {
			t.network.Forget(t.victim.IP)
		}
		if t.bystanderLost {
			t.network.Forget(t.prefix() + ".2")
		}
	case duplicate:
		t.network.Forget(t.victim.IP)
		namespace := t.namespace()
		if t.neighbourInvolved {
			namespace = t.neighbour()
		}
		t.start(testcluster.Writer{}, namespace+"/newcomer", t.otherNode())
	case leak:
		_, err := t.network.Allocate(t.key("gone"), "sandbox-of-a-pod-that-is-gone")
		must(t.round.t, err)
	case misplaced:
		t.changeWorld()
	case doubleMount:
		t.start(testcluster.Writer{Volume: t.volumeSource()}, t.key("keeper"), t.otherNode())
	}
}

// afterNodeLoss does what people and controllers do about pods on a node that has gone silent.
func (t *trial) afterNodeLoss() {
	switch {
	case t.fault == abandoned:
		must(t.round.t, t.round.ForceDelete(t.round.Find("v1", "Pod", t.key("lodger"))))
	case t.fault == stranded && t.kind == statefulSet:
		t.round.Delete(fx.New("v1", "Pod", t.key(t.victim.Name)))
	}
}

// standing reports that all which was asked for runs, and that the controllers have caught up.
func (t *trial) standing(now facts) bool {
	containers := t.own(now.containers)
	if !t.claimsAreBound() || len(containers) != t.expected {
		return false
	}
	for _, c := range containers {
		if pod := now.pods[c.UID]; t.fault != staticPod && testcluster.Ready(pod) == c.Sick() {
			return false
		}
	}
	if t.workload != nil && t.update != noUpdate {
		if workload := t.round.Get(t.workload); workload.Field("status", "observedGeneration") != workload.Field("metadata", "generation") {
			return false
		}
	}
	if t.minReadySeconds > 0 && t.workload != nil && t.round.Get(t.workload).Field("status", "availableReplicas") != int64(len(t.members(containers))) {
		return false
	}
	if t.inEffect != nil && !t.inEffect() {
		return false
	}
	budget := t.round.Get(t.disruptionBudget())
	return budget == nil || budget.Field("status", "currentHealthy") == int64(t.healthyMembers())
}
