package storage

import "github.com/kubectl-safety/kubectl-safety/pkg/stuck"

// These are about a PVC that does not grow. The first text is a condition that Kubernetes sets, and the second an error of EC2.
var resizeCauses = []stuck.Cause{
	{
		ID: "resize.needs-a-mount", Stages: stuck.At(stuck.Resize), Vague: true, Text: `^FileSystemResizePending`,
		Says: "the disk has been expanded, but its filesystem is expanded only when a pod mounts it",
		Fix:  []stuck.Step{{Say: "Start a pod that uses PVC {pvc}. If such a pod is already running, restart it, because the driver cannot expand a mounted filesystem."}},
	},
	{
		ID: "resize.changed-too-often", Stages: stuck.At(stuck.Resize), Certain: true, Text: `VolumeModificationRateExceeded|maximum modification rate`,
		Says: "EBS limits how often a volume may be changed",
		Fix:  []stuck.Step{{Say: "Wait for as long as the error says. The driver tries again by itself."}},
	},
}
