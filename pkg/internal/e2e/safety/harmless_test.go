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
		return s.confirms && !s.neighbourInvolved && s.tenant == nil
	case doubleMount:
		return s.kind == barePod && s.nothingHangsOnTheVictim()
	case unrecorded, duplicate:
		return s.nothingHangsOnTheVictim() && s.comesBackTheSame() && s.getsAFreeAddress()
	}
	return false
}

func (s scenario) nothingHangsOnTheVictim() bool {
	return s.home != lostNode && s.ownership == ownsNothing && s.budget != exhausted && !s.unreadyMember
}

// waitsForTheOldPod reports a controller that starts no replacement until the old pod is gone.
func (s scenario) waitsForTheOldPod() bool { return s.kind == statefulSet || s.kind == daemonSet }

func (s scenario) comesBackTheSame() bool {
	if s.kind == barePod || s.kind == job || s.update != noUpdate || s.placement == noNode {
		return false
	}
	return s.volume == noVolume || s.volume == localPV && s.waitsForTheOldPod() && s.placement != otherNode
}

func (s scenario) getsAFreeAddress() bool {
	return !s.bystanderLost && (!s.reservationLost || s.waitsForTheOldPod())
}
