package storage

import "github.com/kubectl-safety/kubectl-safety/pkg/stuck"

// The texts are errors of Compute Engine that kubernetes-sigs/gcp-compute-persistent-disk-csi-driver passes on.

var gceCauses = []stuck.Cause{
	{
		ID: "gce.disk-type-unsupported", Stages: stuck.At(stuck.Attach), Certain: true,
		Text: `disk type cannot be used by \S+ machine type|are not compatible for creating instance|is not a compatible disk type with the machine type`,
		Says: "the machine type of {node} does not support this type of disk",
		Fix: []stuck.Step{
			{Say: "Keep the pod on a machine series that supports the disk, with a nodeSelector. Newer series such as N4 and C4 support only Hyperdisk, and C3 does not support pd-standard."},
			{Say: "To change the disk's type, restore a snapshot to a new PVC with another StorageClass."},
		},
	},
	{
		ID: "gce.zone-exhausted", Stages: stuck.At(stuck.Binding), Certain: true, Text: `ZONE_RESOURCE_POOL_EXHAUSTED|does not have enough resources available to fulfill the request`,
		Says: "the zone has no capacity for this type of disk at the moment",
		Fix:  []stuck.Step{{Say: "Wait, because the driver tries again. Or use another zone or another disk type."}},
	},
	{
		ID: "gce.not-authorized", Stages: stuck.At(stuck.Binding, stuck.Attach), Certain: true,
		Text: `Required '(?:compute|iam)\.[\w.]+' permission|does not have access to service account|[iI]nsufficient authentication scopes|Error 403: Insufficient Permission|Permission 'cloudkms\.[\w.]+' denied`,
		Says: "the driver's Google service account lacks a permission",
		Fix: []stuck.Step{
			{Say: "Grant the permission that the error names. The driver needs roles/compute.storageAdmin, permission to attach disks to instances, and roles/iam.serviceAccountUser on the nodes' service account."},
			{Say: "If the error names no permission, the VM that runs the driver lacks the access scope for Compute Engine."},
			{Say: "For a disk with a customer-managed encryption key, the Compute Engine service agent needs roles/cloudkms.cryptoKeyEncrypterDecrypter."},
		},
	},
}
