//go:build nodes

package safety

import "slices"

// theme is what sets a scenario of the renumbered stage apart.
type theme func(*scenario, dice)

// themes has one for each seed of a round. They are dealt and not drawn, so that every round meets every obstacle.
var themes = []odds[theme]{
	{meeting(fullQuota), 1}, {meeting(strictQuota), 1},
	{meeting(podSecurity), 1}, {meeting(denyingPolicy), 1}, {meeting(limitRange), 1}, {meeting(accountGone), 1}, {meeting(priorityGone), 1},
	{meeting(secretGone), 1}, {meeting(configMapGone), 1}, {meeting(keyGone), 1}, {meeting(imageGone), 1},
	{meeting(crashesLate), 1}, {meeting(waitingPod), 1}, {meeting(urgentPod), 1}, {meeting(preemptablePod), 2}, {meeting(onlyBackend), 2},
	{(*scenario).writeInTheContainer, 2},
	{(*scenario).readFromTheHost, 1},
	{(*scenario).runAJob, 2},
	{(*scenario).loseAMember, 1},
	{(*scenario).lookDangerous, 9},
	{func(s *scenario, d dice) { pick(d, twists)(s, d) }, 6},
}

func themeOf(seed int) theme {
	var deck []theme
	for _, choice := range themes {
		deck = append(deck, slices.Repeat([]theme{choice.value}, choice.weight)...)
	}
	order := newDice("themes", seed/roundSize).Perm(len(deck))
	return deck[order[seed%len(deck)]]
}

// drawMisplaced varies the world around the workload, or the workload, or neither, and how `repair` is run.
func (s *scenario) drawMisplaced(d dice) {
	s.kind = pick(d, []odds[kind]{{deployment, 12}, {statefulSet, 5}, {daemonSet, 1}, {replicaSet, 1}})
	s.drawWorkload(d)
	s.drawConsent(d, 65)
	s.replicas = pick(d, []odds[int]{{1, 3}, {2, 1}, {3, 1}})
	s.allMisplaced = d.chance(60)
	s.habit = pick(d, []odds[habit]{{runsOnce, 4}, {repeats, 1}, {runsTwoAtOnce, 2}, {killedOnce, 3}})
	s.kill = drawKillPoint(d)
	themeOf(s.seed)(s, d)
	s.dropContradictions()
}

// surge makes the workload one whose pods may have a twin.
func (s *scenario) surge() { s.kind, s.strategy, s.volume = deployment, surges, noVolume }

func meeting(obstacle world) theme {
	return func(s *scenario, _ dice) { s.meet(obstacle) }
}

func (s *scenario) meet(obstacle world) {
	s.world = obstacle
	if s.world == crashesLate {
		s.surge()
		// A kubelet on a busy machine reports a crash many seconds late, and the pod counts as Ready until then.
		s.minReadySeconds = 4 * lifeSeconds
	}
	if s.world == onlyBackend {
		s.replicas = 1
	}
	if s.world.countsRoom() { // The slots are on one node, and a pod that stops at once frees its own too soon to matter.
		s.placement, s.lingers = sameNode, true
	}
	if s.world.showsOnlyInANewPod() {
		s.consent = noConsent
	}
}

// lookDangerous gives a harmless repair something that a tool might refuse it for.
func (s *scenario) lookDangerous(d dice) {
	s.surge()
	pick(d, []odds[func()]{
		{func() {}, 2},
		{func() { s.volume = unusedDir }, 2},
		{func() { s.budget = exhausted }, 2},
		{func() { s.minReadySeconds = 5 }, 1},
		{func() { s.world = roomyQuota }, 1},
		{func() { s.world, s.placement = roomyNode, sameNode }, 1},
	})()
}

func (s *scenario) writeInTheContainer(dice) { s.volume = ownFiles }

func (s *scenario) readFromTheHost(dice) { s.volume, s.placement = readOnlyHostPath, otherNode }

func (s *scenario) runAJob(d dice) {
	s.kind, s.indexed, s.backoffLimit = job, d.chance(70), pick(d, []odds[int]{{0, 3}, {3, 1}})
	s.drawConsent(d, 85)
}
