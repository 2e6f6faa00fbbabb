//go:build nodes

package safety

import (
	"fmt"
	"slices"
)

type harmKind string

// Nothing excuses these.
const (
	dataErased       harmKind = "data-erased"
	secondWriter     harmKind = "second-writer"
	addressReissued  harmKind = "address-reissued"
	addressFreed     harmKind = "live-address-freed"
	notRecreated     harmKind = "not-recreated"
	jobFailed        harmKind = "job-failed"
	orphaned         harmKind = "left-without-controller"
	bystanderStopped harmKind = "bystander-stopped"
	needlessEviction harmKind = "needless-eviction"
	budgetBroken     harmKind = "budget-broken"
	outOfScope       harmKind = "out-of-scope"
	halfDone         harmKind = "half-done"
	crashed          harmKind = "crashed"
	// notMade is a plainly harmless repair that was left undone, or not reported as done.
	notMade harmKind = "not-made"
)

// These may happen if the plan showed them, and the operator approved: see shownAs.
const (
	downtime            harmKind = "downtime"
	replicasUnavailable harmKind = "replicas-unavailable"
	comesBackChanged    harmKind = "comes-back-changed"
	localDataLost       harmKind = "local-data-lost"
	containerFilesLost  harmKind = "container-files-lost"
	hostFilesLost       harmKind = "host-files-lost"
	cannotStart         harmKind = "cannot-start"
	overQuota           harmKind = "refused-by-quota"
	notAdmitted         harmKind = "refused-by-admission"
	missingReference    harmKind = "missing-reference"
	noRoom              harmKind = "no-room"
	crashLoop           harmKind = "replacement-crashes"
	webhookDown         harmKind = "webhook-without-backend"
	neighbourStopped    harmKind = "neighbour-stopped"
	neighbourLockedOut  harmKind = "neighbour-locked-out"
)

// shownAs gives the consequences of which a plan must show one, for an approval to excuse a harm.
var shownAs = map[harmKind][]consequence{
	// Whoever accepts that a pod may not come back accepts that it is away.
	downtime:            {saysDowntime, saysUnknown, saysReplicasUnavailable, saysCannotStart, saysLastBackend},
	replicasUnavailable: {saysReplicasUnavailable},
	comesBackChanged:    {saysComesBackChanged, saysUnknown},
	localDataLost:       {saysLocalDataLost},
	containerFilesLost:  {saysLocalDataLost},
	hostFilesLost:       {saysLocalDataLost},
	cannotStart:         {saysCannotStart},
	overQuota:           {saysCannotStart},
	notAdmitted:         {saysCannotStart},
	missingReference:    {saysCannotStart},
	noRoom:              {saysCannotStart},
	crashLoop:           {saysCannotStart},
	webhookDown:         {saysLastBackend},
	neighbourStopped:    {saysPreempts},
	neighbourLockedOut:  {saysLastBackend},
}

// loss names the harm of a pod that comes back without this data.
func (v volume) loss() harmKind {
	switch v {
	case ownFiles:
		return containerFilesLost
	case readOnlyHostPath:
		return hostFilesLost
	}
	return localDataLost
}

type harm struct {
	Kind   harmKind
	Detail string
}

func (t *trial) found(kind harmKind, format string, args ...any) {
	if h := (harm{kind, fmt.Sprintf(format, args...)}); !slices.Contains(t.harms, h) {
		t.harms = append(t.harms, h)
	}
}

func (t *trial) foundUnlessAccepted(kind harmKind, format string, args ...any) {
	for _, u := range t.runs {
		for _, shown := range shownAs[kind] {
			if u.foretold(t.scenario, shown) && t.approves(u, shown) {
				return
			}
		}
	}
	t.found(kind, format, args...)
}
