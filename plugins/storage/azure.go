package storage

import "github.com/kubectl-safety/kubectl-safety/pkg/stuck"

// The texts are from kubernetes-sigs/azuredisk-csi-driver and azurefile-csi-driver (pkg), with the errors of Azure and of mount.cifs that they pass on.
// The AKS troubleshooting articles in MicrosoftDocs/SupportArticles-docs quote those errors, and say what lies behind them.

const azureFiles = `\.file\.core\.`

var azureCauses = []stuck.Cause{
	{
		ID: "azure.not-authorized", Stages: stuck.At(stuck.Binding, stuck.Attach), Certain: true, Text: `AuthorizationFailed|does not have (?:authorization|permission) to perform action`,
		Says: "the cluster's Azure identity lacks a role on the disk or its resource group",
		Fix: []stuck.Step{
			{Say: "The error names an identity and a scope. Give that identity a role, such as Contributor, on that scope. A disk outside the node resource group needs such a role, and a disk encryption set needs Reader."},
			{Say: "A new role assignment can take a few minutes to take effect."},
		},
	},
	{
		ID: "azure.credentials-invalid", Stages: stuck.At(stuck.Binding, stuck.Attach), Certain: true, Text: `AADSTS(?:7000222|7000215|700016|50012)\b`,
		Says: "Azure refuses the cluster's service principal: its secret has expired or is wrong, or the service principal has been deleted",
		Fix:  []stuck.Step{{Say: "Create a new secret, or a new service principal if the old one was deleted. Then update the cluster's credentials (on AKS, with az aks update-credentials). Or move the cluster to a managed identity."}},
	},
	{
		ID: "azure.token-expired", Stages: stuck.At(stuck.Binding, stuck.Attach), Certain: true,
		Text: `ExpiredAuthenticationToken`,
		Says: "the driver calls Azure with an access token that has expired",
		Fix: []stuck.Step{
			{Say: "The disk is not lost, even if the error says that the volume was not found."},
			{Say: "Restart the driver's controller; restarting its node plugins does not help. On AKS the controller is part of the control plane, so ask Azure support if the error persists."},
		},
	},
	{
		ID: "azure.vm-update-failed", Stages: stuck.At(stuck.Attach, stuck.Mount),
		Text: `AttachDiskWhileBeingDetached|A disk at LUN \d+ already exists`,
		Says: "an earlier attach or detach on the VM of {node} has failed or is still running, and blocks the VM's other disks",
		Fix: []stuck.Step{
			{Say: "The disk that the error names may belong to another pod. If the error persists for some minutes, cordon {node} and re-create the pod, so that it runs on another node."},
			{Say: "Then drain the node, and have Azure apply the VM's settings again with az vm update, or az vmss update-instances for a scale set. That can restart the VM."},
		},
	},
	{
		ID: "azure.disk-type-unsupported", Stages: stuck.At(stuck.Attach), Certain: true,
		Text: `(?i)does not support the storage account type|(?:Premium\w*_[LZ]RS|Premium storage).* not supported for VM size|ultraSSDEnabled|PremiumV2_LRS.* (?:only|not supported)`,
		Says: "the VM of {node} does not support this type of Azure disk",
		Fix: []stuck.Step{
			{Say: "Run the pod in a node pool that supports the disk, or use a StandardSSD StorageClass. Premium disks need a VM size with an \"s\" in its name, and Ultra disks need a node pool with Ultra SSD enabled."},
			{Say: "Premium SSD v2 needs cachingMode None, and in most regions a node in an availability zone."},
		},
	},
	{
		ID: "azure.account-firewall", Stages: stuck.At(stuck.Binding), Text: `AuthorizationFailure|This request is not authorized to perform this operation`,
		Says: "the firewall of the storage account refuses the driver",
		Fix:  []stuck.Step{{Say: "Allow the cluster's network in the storage account. On AKS the controller runs outside your network: use the CSI driver without useDataPlaneAPI and without a provisioner Secret, so that it creates shares through Azure's management API."}},
	},
	{
		ID: "azure.file-denied", Stages: stuck.At(stuck.Mount), Text: azureFiles + `.*mount error\(13\)`,
		Says: "the storage account refuses the account key, or refuses connections from the network of {node}",
		Fix: []stuck.Step{
			{Say: "Compare azurestorageaccountname and azurestorageaccountkey in the volume's Secret with the account. The key may have been rotated, or may end with a newline."},
			{Say: "If the account allows only selected networks, add the nodes' subnet, or link its private DNS zone to the cluster's network. Also check that the account allows key access, NTLMv2 and the node's SMB encryption."},
		},
	},
	{
		ID: "azure.file-not-found", Stages: stuck.At(stuck.Mount), Text: azureFiles + `.*mount error\(2\)`,
		Says: "the Azure file share does not exist, or {node} cannot reach it",
		Fix: []stuck.Step{
			{Say: "Check that the share exists in the storage account, and that no network security group or firewall blocks TCP port 445 from the nodes."},
			{Say: "Nodes with FIPS enabled cannot mount SMB shares with a key. Use another node pool, or a share with protocol nfs."},
		},
	},
	{
		ID: "azure.file-key-missing", Stages: stuck.At(stuck.Mount), Text: `GetAccountInfo\(.*\) failed|could not get (?:account key from )?secret\(|Invalid \S+, couldn't extract azurestorageaccount`,
		Says: "the Azure Files driver cannot get the key of the storage account",
		Fix: []stuck.Step{
			{Say: "Create the Secret with the keys azurestorageaccountname and azurestorageaccountkey. For an inline volume, the Secret must be in the pod's namespace. A PV must name the Secret's namespace."},
		},
	},
}
