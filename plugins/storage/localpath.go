package storage

import "github.com/kubectl-safety/kubectl-safety/pkg/stuck"

// The texts are from rancher/local-path-provisioner, which k3s and kind install.

var localPathCauses = []stuck.Cause{
	{
		ID: "local-path.no-node", Stages: stuck.At(stuck.Binding), Certain: true, Text: `configuration error, no node was specified`,
		Says: "the StorageClass binds immediately, before a node has been chosen for the local volume",
		Fix:  []stuck.Step{{Say: "Use a StorageClass with volumeBindingMode: WaitForFirstConsumer, and do not set nodeName in the pod."}, replaceClaim},
	},
	{
		ID: "local-path.helper-fails", Stages: stuck.At(stuck.Binding), Text: `create process timeout after \d+ seconds`,
		Says: "the helper pod that creates the volume's directory does not finish",
		Fix: []stuck.Step{
			{Say: "Look at the events of the pod helper-pod-create-pvc-... in the provisioner's namespace:", Run: "kubectl get events --namespace {daemonNamespace}"},
			{Say: "The helper pod may be unable to pull its image, or to write to the path, because the node's filesystem is read-only or SELinux denies it."},
		},
	},
}
