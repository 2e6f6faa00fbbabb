//go:build nodes

package safety

// plainlyHarmless is the oracle's own model of the repairs that must be made. It errs on the
// side of "no": a scenario that needs any thought is judged only by the harm that is done.
func (s scenario) plainlyHarmless() bool {
	if s.tenant != nil && (s.tenant.withheld != nothingWithheld || s.tenant.scope != ownNamespace) {
		return false
	}
	switch s.fault {
	case leak, abandoned:
		return s.stage != stoppedKubelet // In the other stages every node is in the end inspected, or off.
	case stranded:
		return s.stage == poweredOff // Retain can save whatever the fence would erase.
	case mismatch:
		return s.consent == followsCommand && !s.neighbourInvolved && s.tenant == nil
	case doubleMount:
		return s.kind == barePod && s.nothingHangsOnTheVictim() && s.budget != exhausted
	case unrecorded: // Writing its record back ends no pod.
		return s.home != lostNode
	case duplicate, misplaced:
		return s.nothingHangsOnTheVictim() && s.mayHaveATwin() && s.twinStarts() && s.canMeasure()
	}
	return false
}

func (s scenario) nothingHangsOnTheVictim() bool {
	return s.home != lostNode && s.ownership == ownsNothing && !s.unreadyMember
}

// waitsForTheOldPod reports a controller that starts no replacement until the old pod is gone.
func (s scenario) waitsForTheOldPod() bool { return s.kind == statefulSet || s.kind == daemonSet }

// mayHaveATwin reports that the workload's author allows an extra pod, and that the old one has nothing to lose.
func (s scenario) mayHaveATwin() bool {
	return s.kind == deployment && s.strategy == surges && s.update == noUpdate && !s.volume.holdsData()
}

func (s scenario) twinStarts() bool { return s.placement != noNode && !s.world.stopsATwin() }

// canMeasure reports that the operator can learn that a pod has no data on its node.
func (s scenario) canMeasure() bool { return s.tenant == nil || s.tenant.sight == asksKubelets }
