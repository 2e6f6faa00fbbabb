// Package volume finds the ways in which a persistent volume is corrupted or lost.
package volume

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Plugin returns the volume rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "volume", Title: "Disks with two writers, data loss and stuck volumes",
		Words: []string{"UNSPECIFIED", "vol-", "NodeWithImpairedVolumes", metav1.FinalizerDeleteDependents},
		Rules: []*check.Rule{
			doubleMount, rwopShared, doubleAttach, duplicatePV, claimUIDMismatch, terminatingInUse, heldByDeadNode, outOfServiceLive,
			orphanMount, blocked, stuckAttachment, lostClaim, unprotectedClaim, impairedNode, oldKubelet, unmountable, unenforcedRWO, fsGroupWalk, emptyDirIO, sameNodeWriters,
			deadOwner, notMounted, notProvisioned,
			unsafeImport, changeLosesData, startsEmpty, rwoReplicas, sharedClaim, manyNodeFilesystem, sourceInUse, drainLosesData,
		},
		Annotations: []string{bindCompleted, wokenFor}, Trace: trace,
		Provides: []state.Provision{disk.Provide(knownDrivers...), disk.Mounts.Provide(), check.Systems.Provide(storageSystems)},
	}
}

const (
	readWriteOnce    = string(corev1.ReadWriteOnce)
	readWriteOncePod = string(corev1.ReadWriteOncePod)
)

var (
	inputs       = disk.Inputs()
	writerInputs = disk.UserInputs().With(check.Inputs{OnDemand: []*state.Kind{state.NodeLeases.Kind}})
)
