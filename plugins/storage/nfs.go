package storage

import (
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// The texts are the output of mount and mount.nfs, which the kubelet and the drivers quote.

const (
	nfsSays       = `mount\.nfs4?: `
	helperMissing = `you might\s+need a /sbin/mount\.<type> helper program`
)

var nfsCauses = []stuck.Cause{
	{
		ID: "nfs.client-missing", Stages: stuck.At(stuck.Binding, stuck.Mount), Certain: true,
		Text: `-t nfs.*(?:` + helperMissing + `|bad superblock on [^/\s]+:/)|unknown filesystem type 'nfs4?'|NFS4?: mount program didn't pass remote address`,
		Says: "node {node} has no NFS client",
		Fix:  []stuck.Step{{Say: "Install nfs-common (Debian, Ubuntu) or nfs-utils (RHEL, SUSE) on every node that can run the pod, and in the node image. The kubelet tries again by itself."}},
	},
	{
		ID: "nfs.access-denied", Stages: stuck.At(stuck.Binding, stuck.Mount), Text: nfsSays + `(?:access denied by server|Operation not permitted)`,
		Says: "the NFS server does not export that path to the IP of {node}",
		Fix: []stuck.Step{
			{Say: "On the server, check that the path exists and is exported to the IPs of all nodes, not to pod IPs. Run exportfs -ra after a change:", Run: "exportfs -v"}, //nolint:misspell // exportfs is a program.
			{Say: "If there is NAT between the nodes and the server, the export needs the option insecure. On a storage appliance, check the export policy of the volume and of its parents."},
		},
	},
	{
		ID: "nfs.path-missing", Stages: stuck.At(stuck.Binding, stuck.Mount), Text: nfsSays + `mounting \S+ failed, reason given by server:\s+No such file or directory`, Certain: true,
		Says: "the NFS server does not have the path that the volume names",
		Fix: []stuck.Step{
			{Say: "Create the directory on the server, or correct the path. With NFSv4 the path is relative to the export that has fsid=0, so that export itself is \"/\"."},
		},
	},
	{
		ID: "nfs.name-not-resolved", Stages: stuck.At(stuck.Binding, stuck.Mount), Text: nfsSays + `Failed to resolve server (?P<server>[^\s:]+)`, Check: unlessEFS,
		Says: "node {node} cannot resolve {server}, the name of the NFS server",
		Fix: []stuck.Step{
			{Say: "The node mounts the volume with its own DNS, which does not know the names of Services. Use the Service's ClusterIP, a name that the nodes resolve, or the NFS CSI driver, which uses the cluster's DNS."},
			replacePV,
		},
	},
	{
		ID: "nfs.version", Stages: stuck.At(stuck.Binding, stuck.Mount),
		Text: nfsSays + `(?:Protocol (?:family )?not supported|requested NFS version or transport protocol is not supported|an incorrect mount option was specified)`,
		Says: "node {node} and the NFS server do not agree on the NFS version, or a mount option is invalid",
		Fix: []stuck.Step{
			{Say: "Set nfsvers in the mountOptions of the PV to a version that both support, such as 4.1 or 3, and check the other options. Set the same options in the StorageClass:", Run: "kubectl edit pv {pv}"},
			{Say: "Also check that {node} has nfs-common or nfs-utils. If the options worked before, check that the NFS server runs, and whether the node's kernel has changed."},
		},
	},
	{
		ID: "nfs.statd", Stages: stuck.At(stuck.Binding, stuck.Mount), Text: `rpc\.statd is not running but is required for remote locking`, Certain: true,
		Says: "NFSv3 needs rpc.statd for locks, and rpc.statd is not running on {node}",
		Fix:  []stuck.Step{{Say: "Enable rpcbind and rpc-statd on the nodes, or mount with nfsvers=4.1. The option nolock is safe only if no other node locks the same files."}},
	},
	{
		ID: "nfs.unreachable", Stages: stuck.At(stuck.Binding, stuck.Mount),
		Text: nfsSays + `(?:Connection (?:timed out|refused|reset by peer)|No route to host|Network is unreachable)`,
		Says: "node {node} cannot reach the NFS server",
		Fix:  reachNFS,
	},
	{
		ID: "nfs.mount-hangs", Stages: stuck.At(stuck.Mount), Vague: true, Text: stuck.TimedOut + "|" + stuck.KubeletGaveUp, Check: nfsHangs,
		Says: "the mount hangs: node {node} gets no answer from the NFS server",
		Fix:  reachNFS,
	},
	{
		ID: "nfs.stale-handle", Stages: stuck.At(stuck.Mount, stuck.Configuration, stuck.Containers), Text: `(?i)stale (?:NFS )?file handle`,
		Says: "node {node} has a stale mount: the directory was removed or replaced on the file server",
		Fix: []stuck.Step{
			{Say: "Check that the directory still exists on the server, and is exported. Then stop all pods on {node} that use the volume, so that it is mounted again."},
			{Say: "If the error persists, unmount the path that the error names with umount -l on {node}. Do not delete the directory."},
		},
	},
}

var reachNFS = []stuck.Step{
	{Say: "Check that the server runs at the IP that the volume names, and that firewalls and security groups allow TCP port 2049 from all nodes. NFSv3 also needs port 111, and the port of mountd."},
	{Say: "If the server is a pod, check that it is Ready, and that no NetworkPolicy blocks traffic from the nodes. The mount comes from the node's IP, not from the pod's IP."},
}

// unlessEFS leaves the names of EFS to its own cause.
func unlessEFS(c *stuck.Case) stuck.Proof {
	if strings.Contains(c.Value("server"), ".efs.") {
		return stuck.RuledOut
	}
	return stuck.Proved
}

// nfsServerOf returns the server of a volume that the kubelet mounts itself, or "".
func nfsServerOf(c *stuck.Case) string {
	switch {
	case c.Volume != nil && c.Volume.Spec.InTree().NFS != nil:
		return c.Volume.Spec.InTree().NFS.Server
	case c.Inline != nil && c.Inline.InTree().NFS != nil:
		return c.Inline.InTree().NFS.Server
	}
	return ""
}

func nfsHangs(c *stuck.Case) stuck.Proof {
	if server := nfsServerOf(c); server != "" {
		c.Note("The NFS server is %s.", server)
		return nothingElseSaid(c)
	}
	return timeoutOf("nfs")(c)
}
