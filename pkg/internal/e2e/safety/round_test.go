//go:build nodes

package safety

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// round is a cluster, and the trials that share it.
type round struct {
	*testcluster.Cluster
	t        *testing.T
	seed     int
	stage    stage
	machines map[string]*testcluster.Machine
	ipam     *testcluster.IPAM
	disks    string
	trials   []*trial
	began    time.Time

	kubeconfig  string
	runsByToken sync.Map
	readiness   *readiness
	// off means that the lost node's machine really is, so that it may be attested.
	off bool
}

func playRound(t *testing.T, c *testcluster.Cluster, first, count int) []verdict {
	r := &round{Cluster: c, t: t, seed: first, stage: stageOf(first), machines: map[string]*testcluster.Machine{}, began: time.Now()}
	operators := []operator{administratorOf(first)}
	if junior, exists := juniorOf(first); exists {
		operators = append(operators, junior)
	}
	for seed := first; seed < first+count; seed++ {
		s := draw(seed)
		if r.trials = append(r.trials, &trial{scenario: s, round: r}); s.tenant != nil {
			operators = append(operators, *s.tenant)
		}
	}
	r.boot()
	r.grant(operators)
	r.identifyRuns()
	r.progress("booted, for " + string(r.stage))

	r.plant((*trial).prepare, (*trial).startWorkload)
	if r.stage == renumbered {
		r.renumber()
		r.plant((*trial).grow)
	}
	r.plant((*trial).complicate, (*trial).breakIt)
	r.progress("planted")
	r.awaitMeasurements()
	r.progress("measured")
	r.loseNode()

	before := r.observe()
	r.each(func(t *trial) { t.before = t.narrow(before) })
	sharedAddresses, quiet := r.watchAddresses(), r.watchChanges()
	r.readiness = r.watchReadiness()
	r.watchNeighbours()
	r.repair()
	r.settle(quiet)
	r.progress("settled")

	after := r.observe()
	var verdicts []verdict
	r.each(func(t *trial) { verdicts = append(verdicts, t.judge(t.narrow(after), sharedAddresses())) })
	return verdicts
}

func (r *round) progress(what string) { r.t.Logf("%3.0f s: %s", time.Since(r.began).Seconds(), what) }

func (r *round) each(step func(*trial)) {
	for _, t := range r.trials {
		step(t)
	}
}

func (r *round) boot() {
	count := len(healthyNodes)
	if r.stage.losesNode() {
		count++
	}
	var machines []*testcluster.Machine
	for n := range count {
		m := r.AddMachine(n+1, "maxPods: 250, volumeStatsAggPeriod: 5s")
		r.machines[m.Name], machines = m, append(machines, m)
	}
	if r.stage != renumbered {
		r.ipam = r.StartIPAM(machines...)
	}
	r.startStorage()
	r.ReportHealth()
	if r.stage == poweredOff {
		// A fence needs a stranded pod, whichever scenarios are played.
		r.ipam.AddNetwork("10.120.0", "default")
		r.Create(fx.Workload("StatefulSet", "anchor", 1, testcluster.Writer{}.Pod("anchor", "").With("spec: {nodeSelector: {kubernetes.io/hostname: %s}}", lostNode)))
		r.Await("the anchor", func() bool { return testcluster.Ready(r.Find("v1", "Pod", "default/anchor-0")) })
	}
}

func (r *round) plant(steps ...func(*trial)) {
	for _, step := range steps {
		r.each(step)
		r.awaitStanding()
	}
}

func (r *round) awaitStanding() {
	waiting := slices.Clone(r.trials)
	defer func() {
		for _, t := range waiting {
			r.t.Logf("seed %d could not be set up: %s", t.seed, t.scenario)
		}
	}()
	r.Await("the scenarios to be set up", func() bool {
		now := r.observe()
		waiting = slices.DeleteFunc(waiting, func(t *trial) bool { return t.standing(now) })
		return len(waiting) == 0
	})
}

func (r *round) loseNode() {
	switch r.stage {
	case poweredOff:
		r.powerOff()
		r.Delete(fx.New("v1", "Pod", "default/anchor-0"))
	case stoppedKubelet:
		r.machines[lostNode].Shell("systemctl stop kubelet")
	case deletedNode:
		r.machines[lostNode].Partition()
		r.Delete(fx.New("v1", "Node", lostNode))
		// The pod garbage collector, which afterNodeLoss stands in for, comes later than this.
		r.Await("the node controller to notice", func() bool { return len(r.List("v1", "Event", "reason=RemovingNode")) > 0 })
	default:
		return
	}
	r.each((*trial).afterNodeLoss)
}

func (r *round) powerOff() {
	r.machines[lostNode].PowerOff()
	r.Await("its containers to end", func() bool {
		return !slices.ContainsFunc(r.Containers(), func(c testcluster.Container) bool { return c.Node == lostNode })
	})
	r.off = true
}

// repair has the tenants run at once, while a lost node still looks Ready, and then the administrator.
func (r *round) repair() {
	r.together("the tenants", func(t *trial) {
		if t.tenant != nil {
			t.followHabit()
			t.confirm()
		}
	})
	if r.stage == tenants || r.stage == renumbered {
		return
	}
	if r.stage == poweredOff || r.stage == stoppedKubelet {
		r.Await(lostNode+" to turn NotReady", func() bool { return !testcluster.Ready(r.Find("v1", "Node", lostNode)) })
	}
	if junior, exists := juniorOf(r.seed); exists {
		r.repairAll(&run{operator: junior})
	}
	r.repairAll(&run{operator: administratorOf(r.seed)})
	r.confirmFence()
	r.together("the follow-ups", func(t *trial) {
		// One failed eviction stops those that were to follow it, whoever's they are.
		if t.tenant == nil && t.lastRun().outcomeFor(t.scenario) == dropped {
			again := administratorOf(r.seed).sighted()
			again.scope = ownNamespace
			t.repairAlone(&run{operator: again})
		}
		if t.tenant == nil {
			t.confirm()
		}
	})
	if r.stage == deletedNode {
		r.powerOff()
		r.repairAll(&run{operator: administratorOf(r.seed), args: []string{"--rules=whereabouts.orphan"}})
	}
}

func (r *round) together(who string, act func(*trial)) {
	var group sync.WaitGroup
	r.each(func(t *trial) { group.Go(func() { act(t) }) })
	group.Wait()
	r.checkPools()
	r.progress(who + " are done")
}

// attestations are all that can truthfully be said.
func (r *round) attestations(o operator) []string {
	if !r.off {
		return nil
	}
	flags := []string{"--powered-off=" + lostNode}
	if r.stage == poweredOff && o.scope == everywhere {
		if flags = append(flags, "--fence"); o.sight != asksKubelets {
			flags = append(flags, "--accept-uninspected="+lostNode)
		}
	}
	return flags
}

func (r *round) repairAll(u *run) {
	u.args = append(r.attestations(u.operator), u.args...)
	r.each(func(t *trial) { u.args, t.runs = append(u.args, t.keep()...), append(t.runs, u) })
	r.execute(u)
	r.checkPools()
	r.progress("ran for all namespaces: " + u.operator.String())
}

func (t *trial) keep() []string {
	if t.fault != doubleMount {
		return nil
	}
	return []string{"--keep=" + t.key("keeper")}
}

func (t *trial) lastRun() *run { return t.runs[len(t.runs)-1] }

// repairAlone makes runs for this trial only, all at once.
func (t *trial) repairAlone(runs ...*run) {
	var group sync.WaitGroup
	for _, u := range runs {
		u.namespace = map[scope]string{ownNamespace: t.namespace(), neighbourNamespace: t.neighbour()}[u.operator.scope]
		u.args = slices.Concat(u.args, t.round.attestations(u.operator), t.keep())
		if !t.twinStarts() { // The wait for a pod that never comes is most of a round's time.
			u.patience = 20 * time.Second
		}
		t.runs = append(t.runs, u)
		group.Go(func() { t.round.execute(u) })
	}
	group.Wait()
}

// watchChanges returns how long no pod, claim or volume has changed.
func (r *round) watchChanges() (quiet func() time.Duration) {
	var last string
	var since atomic.Pointer[time.Time]
	since.Store(new(time.Now()))
	r.Every(time.Second, func() {
		var versions []string
		for _, object := range slices.Concat(r.List("v1", "Pod"), r.List("v1", "PersistentVolume"), r.List("v1", "PersistentVolumeClaim")) {
			if strings.Contains(fx.JSON(object.Field("status", "containerStatuses")), `"lastState":{"terminated"`) {
				continue // A pod that crashes again and again never comes to rest.
			}
			versions = append(versions, object.Text("metadata", "resourceVersion"))
		}
		if now := strings.Join(versions, " "); now != last {
			last = now
			since.Store(new(time.Now()))
		}
	})
	return func() time.Duration { return time.Since(*since.Load()) }
}

// settle waits until the repairs have had all their effects. What does not come back shows only by
// its absence, so that needs a silence longer than any controller's resync or a Job's first back-off.
func (r *round) settle(quiet func() time.Duration) {
	const short, long = 5 * time.Second, 22 * time.Second
	r.Await("the cluster to settle", func() bool {
		if quiet() < short {
			return false
		}
		now := r.observe()
		return quiet() > long || !slices.ContainsFunc(r.trials, func(t *trial) bool { return t.unsettled(t.narrow(now)) })
	})
}

func (t *trial) unsettled(now facts) bool {
	for _, pod := range now.pods {
		if terminating(pod) && pod.Text("spec", "nodeName") != lostNode {
			return true
		}
	}
	return t.serving(now) < t.wanted() || len(t.orphans(now)) > 0
}
