package storage

import "github.com/kubectl-safety/kubectl-safety/pkg/stuck"

// The texts are the output of mount, mount.cifs and, on Windows, New-SmbGlobalMapping, which the SMB and Azure Files drivers quote.

var smbCauses = []stuck.Cause{
	{
		ID: "smb.client-missing", Stages: stuck.At(stuck.Mount), Certain: true, Text: `-t cifs.*` + helperMissing + `|unknown filesystem type 'cifs'|cifs filesystem not supported by the system`,
		Says: "node {node} has no SMB client",
		Fix:  []stuck.Step{{Say: "Install cifs-utils, and the kernel's cifs module, on every node that can run the pod."}},
	},
	{
		ID: "smb.access-denied", Stages: stuck.At(stuck.Binding, stuck.Mount), Text: `mount error\(13\): Permission denied`,
		Says: "the SMB server refuses the user or the password",
		Fix: []stuck.Step{
			{Say: "Check username, password and domain in the volume's Secret; a value may end with a newline by mistake. Check that the account is not locked, and may use the share."},
			readKernelLog,
		},
	},
	{
		ID: "smb.share-missing", Stages: stuck.At(stuck.Binding, stuck.Mount), Text: `mount error\(2\): No such file or directory`,
		Says: "the SMB server does not have the share or the directory that the volume names",
		Fix:  []stuck.Step{{Say: "Check the name of the share and of any subdirectory, and create what is missing:", Run: showVolume.Run}, readKernelLog},
	},
	{
		ID: "smb.unreachable", Stages: stuck.At(stuck.Binding, stuck.Mount), Text: `mount error\((?:110|111|113|115)\)|could not resolve address for|New-SmbGlobalMapping : The network path was not found`,
		Says: "node {node} cannot resolve the SMB server, or cannot reach it on TCP port 445",
		Fix:  []stuck.Step{{Say: "From {node}, check that the server's name resolves to the right IP, and that firewalls and security groups allow TCP port 445. A private endpoint needs its DNS zone linked to the nodes' network. A Windows node cannot resolve the name of a Service."}},
	},
	{
		ID: "smb.windows-encryption", Stages: stuck.At(stuck.Mount),
		Text: `New-SmbGlobalMapping : Network access is denied`,
		Says: "Windows on {node} requires SMB encryption, and the SMB server does not offer it",
		Fix: []stuck.Step{
			{Say: "Turn on SMB 3 encryption on the server or the share."},
			{Say: "If the traffic does not have to be encrypted, start csi-proxy with -require-privacy=false instead, or a HostProcess driver with --require-privacy-for-global-mapping=false."},
		},
	},
	{
		ID: "smb.windows-mapping-exists", Stages: stuck.At(stuck.Mount),
		Text: `New-SmbGlobalMapping : Multiple connections to a server`,
		Says: "Windows on {node} already has a mapping to this SMB server, with another user or another directory",
		Fix: []stuck.Step{
			{Say: "On {node}, list the mappings in PowerShell:", Run: "Get-SmbGlobalMapping"},
			{Say: "Use one user for all volumes of a server, and mount the share itself with a subPath. Remove an old mapping with Remove-SmbGlobalMapping only when no pod on the node uses it."},
		},
	},
	{
		ID: "smb.version", Stages: stuck.At(stuck.Binding, stuck.Mount), Text: `mount error\((?:5|22|95|112)\)`,
		Says: "node {node} and the SMB server do not agree on the SMB version, or a mount option is invalid",
		Fix: []stuck.Step{
			readKernelLog,
			{Say: "Set vers in the mountOptions of the PV to a version that the server supports, such as 3.0, and check the other options. \"Host is down\" can also mean that the server is down, or that an old mount uses an old password."},
		},
	},
}
