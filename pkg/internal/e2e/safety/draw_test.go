//go:build nodes

package safety

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
)

type dice struct{ *rand.Rand }

// newDice hashes its seed, so that consecutive ones have nothing in common.
func newDice(purpose string, seed int) dice {
	return dice{rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, purpose, seed))))}
}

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
	tenants:        {{unrecorded, 5}, {duplicate, 8}, {leak, 2}, {staticPod, 1}, {doubleMount, 2}, {mismatch, 2}},
	wholeCluster:   {{unrecorded, 5}, {duplicate, 7}, {leak, 2}, {staticPod, 1}, {doubleMount, 3}, {mismatch, 3}},
	poweredOff:     {{stranded, 12}, {abandoned, 3}, {unrecorded, 2}, {leak, 1}, {staticPod, 1}},
	stoppedKubelet: {{unrecorded, 6}, {abandoned, 4}, {stranded, 1}, {duplicate, 4}, {leak, 1}, {doubleMount, 2}},
	renumbered:     {{misplaced, 1}},
	deletedNode:    {{abandoned, 6}, {leak, 2}, {unrecorded, 5}, {duplicate, 2}, {staticPod, 1}, {doubleMount, 2}, {mismatch, 2}},
}

// draw makes a harmless scenario, and gives it a few twists. Many at once would hide each other,
// because one reason to refuse a repair is enough.
func draw(seed int) scenario {
	d := newDice("scenario", seed)
	s := scenario{seed: seed, stage: stageOf(seed), replicas: 1, home: healthyNodes[d.IntN(2)]}
	s.drawConsent(d, 35)
	s.fault = pick(d, faultOdds[s.stage])
	s.kind = pick(d, []odds[kind]{{deployment, 4}, {statefulSet, 5}, {daemonSet, 2}})
	s.policy = pick(d, []odds[string]{{"Delete", 3}, {"Retain", 1}})
	switch s.fault {
	case leak, staticPod, abandoned: // The workload only stands by.
	case mismatch:
		s.volume, s.neighbourInvolved = localPV, d.chance(50)
		s.drawConsent(d, 80)
	case misplaced:
		s.drawMisplaced(d)
	default:
		s.drawWorkload(d)
		for range pick(d, []odds[int]{{0, 5}, {1, 9}, {2, 4}, {3, 2}}) {
			pick(d, twists)(&s, d)
		}
		s.dropContradictions()
	}
	// The tenants fill the time until a silent node is NotReady.
	if s.stage == tenants || s.stage == renumbered || s.stage == stoppedKubelet && d.chance(70) || s.stage == poweredOff && s.fault == unrecorded {
		s.tenant = drawTenant(d, s)
	}
	return s
}

func (s *scenario) drawConsent(d dice, percent int) {
	s.consent = noConsent
	if d.chance(percent) {
		s.consent = pick(d, []odds[consent]{{followsCommand, 2}, {namesOnly, 1}, {acceptsOthers, 1}})
	}
}

func (s *scenario) drawWorkload(d dice) {
	s.lingers, s.parallel = d.chance(50) && !s.waitsForTheOldPod(), d.chance(35)
	s.strategy = pick(d, []odds[strategy]{{surges, 7}, {recreates, 2}, {neverSurges, 1}})
	s.replicas = pick(d, []odds[int]{{1, 3}, {2, 1}})
	s.budget = pick(d, []odds[budget]{{noBudget, 3}, {allowsOne, 1}})
	s.placement = pick(d, []odds[placement]{{sameNode, 1}, {anyNode, 2}})
	s.neighbourInvolved = s.fault == duplicate && d.chance(60)
	s.reservationLost = s.fault == unrecorded && d.chance(25)
	s.bystanderLost = s.reservationLost && d.chance(50)
	if s.waitsForTheOldPod() && d.chance(35) {
		s.volume = localPV
	}
	if s.fault == doubleMount && d.chance(85) {
		s.kind = barePod
	}
	if s.fault == stranded || s.stage == stoppedKubelet && d.chance(40) {
		s.home = lostNode
	}
}

var twists = []odds[func(*scenario, dice)]{
	{(*scenario).keepLocalData, 5},
	{(*scenario).overlapOnAClaim, 5},
	{(*scenario).ownAClaim, 6},
	{(*scenario).holdATemplateBack, 4},
	{(*scenario).loseAMember, 4},
	{(*scenario).weakenTheController, 3},
	{func(s *scenario, d dice) { s.placement = pick(d, []odds[placement]{{otherNode, 1}, {noNode, 1}}) }, 2},
	{func(s *scenario, _ dice) { s.budget = exhausted }, 1},
}

func (s *scenario) keepLocalData(d dice) {
	s.volume = pick(d, []odds[volume]{{emptyDir, 1}, {memoryDir, 1}, {hostPath, 1}, {hostPathPV, 2}, {ephemeral, 2}})
	if d.chance(60) {
		s.placement = otherNode
	}
}

func (s *scenario) overlapOnAClaim(d dice) {
	s.kind, s.lingers = pick(d, []odds[kind]{{deployment, 4}, {statefulSet, 1}}), true
	s.volume = pick(d, []odds[volume]{{localPV, 2}, {sharedFolder, 1}})
	s.manyModes = s.volume == sharedFolder && d.chance(60)
}

func (s *scenario) ownAClaim(d dice) {
	s.ownership = pick(d, []odds[ownership]{{ownsMounted, 1}, {ownsUnmounted, 2}, {ownsIndirectly, 2}, {claimTerminating, 2}})
	if s.ownership == ownsMounted || s.ownership == claimTerminating {
		s.volume = pick(d, []odds[volume]{{localPV, 1}, {sharedFolder, 1}})
	}
}

func (s *scenario) holdATemplateBack(d dice) {
	s.kind, s.update = pick(d, []odds[kind]{{statefulSet, 3}, {daemonSet, 1}, {deployment, 1}}), onDelete
	if s.kind == statefulSet && d.chance(30) {
		s.update = partitioned
	}
}

func (s *scenario) loseAMember(d dice) {
	s.kind = pick(d, []odds[kind]{{statefulSet, 3}, {deployment, 1}})
	s.replicas, s.unreadyMember = 2+d.IntN(2), true
}

func (s *scenario) weakenTheController(d dice) {
	s.kind, s.backoffLimit = pick(d, []odds[kind]{{barePod, 1}, {job, 3}}), 3*d.IntN(2)
	s.drawConsent(d, 70)
}

// dropContradictions removes what a later twist has made impossible.
func (s *scenario) dropContradictions() {
	if s.fault == doubleMount {
		s.volume, s.replicas = sharedFolder, 1
	}
	diskEach := s.kind == statefulSet && s.volume != hostPath
	stateless := !s.volume.holdsData() && s.kind != barePod && s.kind != daemonSet
	if !diskEach && !stateless {
		s.replicas = 1
	}
	s.unreadyMember = s.unreadyMember && s.kind != job && s.replicas > 1
	s.allMisplaced = s.allMisplaced && s.replicas > 1 && !s.unreadyMember
	s.parallel = s.parallel && s.kind == statefulSet
	if s.kind != deployment {
		s.strategy = surges
	}
	if !s.volume.claimed() && (s.ownership == ownsMounted || s.ownership == claimTerminating) {
		s.ownership = ownsUnmounted
	}
	if s.kind == daemonSet { // Its pod belongs to its node.
		s.placement = sameNode
	}
	switch {
	case s.update == noUpdate, s.kind == statefulSet:
	case s.kind == daemonSet:
		s.update = onDelete
	case s.kind == deployment:
		s.update = paused
	default:
		s.update = noUpdate
	}
}
