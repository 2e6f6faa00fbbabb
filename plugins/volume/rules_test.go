package volume

import (
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

const (
	attachName = "kubernetes.io/csi/disk.csi.test^vol-1"
	retained   = "patch PersistentVolume pv-1"
)

var noAttach = fx.New("storage.k8s.io/v1", "CSIDriver", "disk.csi.test").With("spec: {attachRequired: false}")

func inUse(node string) fx.Object {
	return fx.Node(node).With("status: {volumesInUse: [%q]}", attachName)
}

func TestSharing(t *testing.T) {
	onePod := data.With("spec: {accessModes: [ReadWriteOncePod]}")
	neighbour := fx.Pod("b", "node-1").Using("data")
	const iscsi = "iscsi: {targetPortal: 192.0.2.1, iqn: iqn.a, lun: 1}"
	rwop, unenforced := []string{"critical volume.rwop-shared" + vol1}, []string{"info volume.unenforced-rwo" + vol1}
	optIn := []string{"volume.same-node-writers"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"one pod, one node":  {Objects: with(onePod, first, neighbour), Keep: []string{"default/a"}, Want: rwop, Steps: evictsSecond},
		"one pod, two nodes": {Objects: with(onePod, first, second), Want: rwop},
		"Pending successor":  {Objects: with(onePod, first, fx.PendingPod("b", "").Using("data"))},

		"same node, opted in": {Objects: with(first, neighbour), Rules: optIn, Want: []string{"info volume.same-node-writers" + vol1}},
		"a writer, a reader":  {Objects: with(first, neighbour.Mounting("persistentVolumeClaim: {claimName: data, readOnly: true}")), Rules: optIn},

		"no attach step":    {Objects: with(noAttach), Want: unenforced},
		"also ReadOnlyMany": {Objects: with(pv.With("spec: {accessModes: [ReadWriteOnce, ReadOnlyMany], volumeMode: Block}"), first, second), Want: []string{"warning volume.unenforced-rwo" + vol1}},
		"inline iSCSI":      {Objects: rt.Objects{first.Mounting(iscsi), second.Mounting(iscsi)}, Want: []string{"critical volume.double-mount iscsi:iqn.a:1@192.0.2.1:3260"}},
		"explains a mount":  {Objects: with(noAttach, first, second), Want: []string{"critical volume.double-mount" + vol1}, Says: "attachRequired: false"},
		"no CSIDriver":      {Objects: with(first)},
		"pinned":            {Objects: with(noAttach, pv.With("spec: {%s}", pinnedTo("node-1")))},
		"shared filesystem": {Objects: with(noAttach.With("metadata: {name: efs.csi.aws.com}"), backedBy("csi: {driver: efs.csi.aws.com, volumeHandle: fs-1}"))},

		"manifest, live driver": {Objects: rt.Objects{noAttach}, Manifests: rt.Objects{fx.Volume("pv-1", fx.CSI("vol-1"))}, Want: unenforced},
		"manifest, inline":      {Manifests: rt.Objects{fx.Workload("StatefulSet", "db", 2, first.Mounting(iscsi))}, Offline: true, Want: []string{"warning volume.unenforced-rwo iscsi:iqn.a:1@192.0.2.1:3260"}},
	})
}

func TestAttachments(t *testing.T) {
	one, two := fx.Attachment("pv-1", "node-1"), fx.Attachment("pv-1", "node-2")
	twice, stuck := []string{"critical volume.double-attach" + vol1}, []string{"warning volume.stuck-attachment pv-1-on-node-2"}
	listing := func(node string) fx.Object {
		return fx.Node(node).With("status: {volumesAttached: [{name: %q}]}", attachName)
	}
	unattached := two.With("status: {attached: false, attachError: {message: timed out}}")
	rt.Run(t, Plugin(), map[string]rt.Case{
		"surplus":             {Objects: with(one, two, first), Want: twice, Steps: []string{"delete VolumeAttachment pv-1-on-node-2"}},
		"only in node status": {Objects: with(listing("node-1"), listing("node-2")), Want: twice, Blocked: "no API call"},
		"in use there":        {Objects: with(one, two, first, inUse("node-2")), Want: twice, Blocked: "node-2 has the disk in use"},
		"a pod waits there":   {Objects: with(one, two, first, fx.PendingPod("b", "node-2").Using("data")), Want: twice, Blocked: "pod default/b on node-2 uses the disk"},
		"that node is dead":   {Objects: with(one, two, first, deadNode), Want: twice, Blocked: "is not Ready or does not renew its Lease"},
		"a ghost is there":    {Objects: with(one, two, first), Ghosts: rt.Objects{fx.Pod("unknown", "node-2")}, Want: twice, Blocked: "still on node node-2"},
		"its kubelet is down": {Objects: with(one, two, first), Kubelets: map[string]state.Outcome{"node-2": state.Refused}, Want: twice, Blocked: "could not be inspected", Incomplete: true},
		"two PVs, one handle": {
			Objects: with(one, fx.Attachment("pv-2", "node-2"), fx.Volume("pv-2", fx.CSI("vol-1"))), Want: append([]string{"warning volume.duplicate-pv" + vol1}, twice...), Steps: []string{"delete VolumeAttachment pv-1-on-node-1"},
		},
		"hand-over":        {Objects: with(one, inUse("node-1"), inUse("node-2"), first.Deleted(0), fx.PendingPod("b", "node-2").Using("data"))},
		"detach is done":   {Objects: with(one, two.Deleted(0).With("metadata: {finalizers: null}"))},
		"still attaching":  {Objects: with(one, unattached.Aged(time.Minute))},
		"many-node volume": {Objects: with(one, two, pv.With("spec: {accessModes: [ReadWriteMany]}"))},

		"never attaches": {Objects: with(unattached), Want: stuck, Says: "timed out"},
		"never detaches": {Objects: with(two.Deleted(time.Hour)), Want: stuck},
		"node is gone":   {Objects: with(two.With("spec: {nodeName: node-9}")), Want: stuck},
		"PV is gone":     {Objects: rt.Objects{two}, Want: stuck},
		"detaching":      {Objects: with(two.Deleted(time.Minute))},
	})
}

func TestDeadAndFencedNodes(t *testing.T) {
	attached, want := fx.Attachment("pv-1", "node-2"), []string{"warning volume.held-by-dead-node" + vol1}
	fenced := fx.Node("node-1").With("spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute, timeAdded: '2026-01-01T00:00:00Z'}]}")
	live, lifted := []string{"critical volume.out-of-service-live node-1"}, []string{"patch Node node-1"}
	rebooted := rt.Attestations{Rebooted: []string{"node-1"}}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"terminating there": {Objects: with(attached, deadNode, second.Deleted(time.Minute)), Want: want, Blocked: "--powered-off node-2 --fence"},
		"waiting elsewhere": {
			Objects: with(attached, deadNode, fx.PendingPod("a", "node-1").Using("data")), Attest: rt.Attestations{PoweredOff: []string{"node-2"}, Fence: true},
			Want: want, Steps: []string{"patch Node node-2", "wait Node node-2"},
		},
		"a forced detach is coming": {
			Objects: with(attached, deadNode.Readiness("Unknown", time.Minute).With("status: {volumesInUse: ['kubernetes.io/csi/disk.csi.test^vol-1']}"), fx.PendingPod("a", "node-1").Using("data")),
			Want:    want, Says: "detach it by force",
		},
		"only just NotReady": {Objects: with(attached, deadNode.Readiness("Unknown", time.Minute), second.Deleted(0)), Incomplete: true},
		"fresh Lease":        {Objects: with(attached, deadNode, fx.Lease("node-2", 0), second.Deleted(0))},
		"no one waits":       {Objects: with(attached, deadNode, second), Incomplete: true},

		"fenced by hand":     {Objects: rt.Objects{fenced}, Want: live, Blocked: "--rebooted node-1"},
		"reboot attested":    {Objects: rt.Objects{fenced}, Attest: rebooted, Want: live, Steps: lifted},
		"reboot proved":      {Objects: rt.Objects{fenced.Label(state.FencedBoot, "boot-0.1767225600")}, Want: []string{"warning volume.out-of-service-live node-1"}, Steps: lifted},
		"same boot":          {Objects: rt.Objects{fenced.Label(state.FencedBoot, "boot-1.1767225600")}, Want: live, Blocked: "--rebooted"},
		"an earlier fence's": {Objects: rt.Objects{fenced.Label(state.FencedBoot, "boot-0.1700000000")}, Want: live, Blocked: "--rebooted"},
		"holds a ghost":      {Objects: rt.Objects{fenced}, Ghosts: rt.Objects{fx.Pod("old", "node-1")}, Attest: rebooted, Want: live, Blocked: "still on node"},
		"uses a moved disk": {
			Objects: rt.Objects{fenced.With("status: {volumesInUse: [d]}"), fx.Node("node-2").With("status: {volumesAttached: [{name: d}]}")},
			Attest:  rebooted, Want: live, Blocked: "now attached to node-2",
		},
		"still down": {Objects: rt.Objects{fenced.Readiness("Unknown", time.Hour)}},
	})
}

func TestOneDiskUnderTwoNames(t *testing.T) {
	pair := func(a, b string, subject ...string) rt.Case {
		c := rt.Case{Objects: rt.Objects{fx.Volume("pv-1", a), fx.Volume("pv-2", b)}}
		for _, name := range subject {
			c.Want = append(c.Want, "warning volume.duplicate-pv "+name)
		}
		return c
	}
	const (
		gce   = "csi: {driver: pd.csi.storage.gke.io, volumeHandle: projects/p/zones/a/disks/d}"
		nfs   = "nfs: {server: filer, path: /a}"
		local = "local: {path: /mnt/ssd}, "
		azure = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/disks/d"
	)
	twin := fx.Volume("pv-2", fx.CSI("vol-1"))
	rt.Run(t, Plugin(), map[string]rt.Case{
		"CSI":     pair(fx.CSI("vol-1"), fx.CSI("vol-1"), vol1[1:]),
		"EBS":     pair("awsElasticBlockStore: {volumeID: 'aws://a/vol-0abc'}", "csi: {driver: ebs.csi.aws.com, volumeHandle: vol-0abc}", "ebs.csi.aws.com:vol-0abc"),
		"GCE":     pair(gce, "gcePersistentDisk: {pdName: d}", "pd.csi.storage.gke.io:projects/UNSPECIFIED/zones/UNSPECIFIED/disks/d"),
		"Azure":   pair("azureDisk: {diskName: d, diskURI: "+azure+"}", "csi: {driver: disk.csi.azure.com, volumeHandle: /subscriptions/s/resourcegroups/g/providers/Microsoft.Compute/disks/d}", "disk.csi.azure.com:"+azure),
		"Cinder":  pair("cinder: {volumeID: c}", "csi: {driver: cinder.csi.openstack.org, volumeHandle: c}", "cinder.csi.openstack.org:c"),
		"vSphere": pair("vsphereVolume: {volumePath: v}", "csi: {driver: csi.vsphere.vmware.com, volumeHandle: v}", "csi.vsphere.vmware.com:v"),
		"iSCSI":   pair("iscsi: {targetPortal: a, iqn: i, lun: 1}", "iscsi: {targetPortal: b, portals: ['a:3260'], iqn: i, lun: 1}", "iscsi:i:1@a:3260"),
		"FC":      pair("fc: {targetWWNs: [AA, bb], lun: 1}", "fc: {targetWWNs: [BB], lun: 1}", "fc:aa:1"),
		"RBD":     pair("rbd: {monitors: [m1, m2], image: i}", "rbd: {monitors: ['m2:6789'], pool: rbd, image: i}", "rbd:rbd:i@m1:6789"),
		"local":   pair(local+pinnedTo("node-1"), "hostPath: {path: /mnt/ssd/}, "+pinnedTo("node-1"), "path:/mnt/ssd@node-1"),
		"NFS under Recycle": {
			Objects: rt.Objects{fx.Volume("pv-1", nfs).Policy("Recycle"), fx.Volume("pv-2", nfs)}, Want: []string{"warning volume.duplicate-pv nfs:filer:/a"}, Steps: []string{retained},
		},
		"a leftover under Delete": {Objects: with(twin.Policy("Delete").With("status: {phase: Released}")), Want: []string{"warning volume.duplicate-pv" + vol1}, Steps: []string{"patch PersistentVolume pv-2"}},
		"a manifest's twin":       {Objects: with(), Manifests: rt.Objects{twin}, Want: []string{"warning volume.duplicate-pv" + vol1}, Says: `"origin":"manifest"`},

		"the same PV applied again": {Objects: with(), Manifests: rt.Objects{fx.Volume("pv-1", fx.CSI("vol-1"))}},
		"a Retain leftover":         {Objects: with(twin.With("status: {phase: Released}"))},
		"all ReadWriteMany":         {Objects: with(pv.With("spec: {accessModes: [ReadWriteMany]}"), twin.With("spec: {accessModes: [ReadWriteMany]}"))},
		"all read-only":             pair("gcePersistentDisk: {pdName: d, readOnly: true}", "gcePersistentDisk: {pdName: d, readOnly: true}"),
		"NFS":                       pair(nfs, nfs),
		"EFS":                       pair("csi: {driver: efs.csi.aws.com, volumeHandle: fs}", "csi: {driver: efs.csi.aws.com, volumeHandle: fs}"),
		"one path on two nodes":     pair(local+pinnedTo("node-1"), local+pinnedTo("node-2")),
		"hostPath without pods":     pair("hostPath: {path: /a}", "hostPath: {path: /a}"),
		"node-local driver":         pair(fx.CSI("lv")+", "+pinnedTo("node-1"), fx.CSI("lv")+", "+pinnedTo("node-2")),
		"GCE, other zone":           pair(gce, "csi: {driver: pd.csi.storage.gke.io, volumeHandle: projects/p/zones/b/disks/d}"),
		"disjoint portals":          pair("iscsi: {targetPortal: a, iqn: i, lun: 1}", "iscsi: {targetPortal: b, iqn: i, lun: 1}"),
		"other LUN":                 pair("fc: {targetWWNs: [aa], lun: 1}", "fc: {targetWWNs: [aa], lun: 2}"),
		"other Ceph cluster":        pair("rbd: {monitors: [m1], image: i}", "rbd: {monitors: [m2], image: i}"),
	})
}

func TestBindingsAndDeletions(t *testing.T) {
	released := []string{retained}
	imported := data.Reborn("new").With("status: {phase: Lost}")
	reserved := pv.With("spec: {claimRef: {uid: null}}")
	doomed, inDanger := data.Deleted(time.Hour), []string{"critical volume.terminating-in-use default/data"}
	evicted := func(ago time.Duration) fx.Object {
		return first.Deleted(ago).With("status: {conditions: [{type: DisruptionTarget, status: 'True', reason: DeletionByTaintManager, lastTransitionTime: %q}]}", fx.Ago(ago))
	}
	misbound, unprotected := []string{"warning volume.claim-uid-mismatch pv-1"}, []string{"warning volume.unprotected-claim default/data"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"old uid, Delete":  {Objects: with(imported, pv.Policy("Delete")), Want: []string{"critical volume.claim-uid-mismatch pv-1"}, Steps: []string{retained, retained}},
		"old uid, Retain":  {Objects: with(imported), Want: misbound, Steps: released},
		"no uid, Lost":     {Objects: with(imported, reserved), Want: misbound, Steps: released},
		"PV is going":      {Objects: with(imported, pv.Deleted(0).With("status: {phase: Released}")), Want: misbound, Blocked: "sanitize"},
		"reserved":         {Objects: with(data.With("status: {phase: Pending}"), reserved)},
		"bound elsewhere":  {Objects: with(data.Reborn("new").With("spec: {volumeName: pv-2}"))},
		"ordinary release": {Objects: rt.Objects{pv.Policy("Delete")}},
		"lost":             {Objects: rt.Objects{imported}, Want: []string{"warning volume.lost-claim default/data"}},
		"pending":          {Objects: rt.Objects{data.With("status: {phase: Pending}")}},

		"deleted claim":      {Objects: with(doomed, pv.Policy("Delete"), first), Want: inDanger, Steps: released},
		"under Retain":       {Objects: with(doomed, first), Want: []string{"warning volume.terminating-in-use default/data"}, Blocked: "empty volume"},
		"deleted volume":     {Objects: with(pv.Policy("Delete").Deleted(time.Hour)), Want: []string{"critical volume.terminating-in-use pv-1"}, Steps: released},
		"volume unreadable":  {Objects: with(doomed, first), Forbidden: state.Volumes.Kind, Want: inDanger, Incomplete: true},
		"pod evicted since":  {Objects: with(doomed, pv.Policy("Delete"), evicted(time.Minute)), Want: inDanger, Steps: released},
		"pod evicted before": {Objects: with(doomed, pv.Policy("Delete"), evicted(2*time.Hour))},
		"pod is going too":   {Objects: with(doomed, first.Deleted(0))},
		"uninstall":          {Objects: with(doomed.Deleted(time.Second), first), Later: rt.Objects{first.Deleted(0)}},
		"namespace too":      {Objects: with(doomed, first, fx.New("v1", "Namespace", "default").Deleted(0))},
		"ephemeral":          {Objects: with(doomed.OwnedBy(first), first)},

		"finalizer stripped": {Objects: with(data.With("metadata: {finalizers: null}"), first), Want: unprotected},
		"claim is gone":      {Objects: rt.Objects{first}, Want: unprotected},
		"not made yet":       {Objects: rt.Objects{fx.PendingPod("a", "").Using("data")}},
	})
}

func TestNodesAndMounts(t *testing.T) {
	version := func(v string) fx.Object { return fx.Node("node-1").With("status: {nodeInfo: {kubeletVersion: %q}}", v) }
	subPath := first.With("spec: {containers: [{name: app, volumeMounts: [{name: data, subPath: a}]}]}")
	waiting := fx.PendingPod("a", "node-1").Using("data")
	damaged := fx.Event(waiting, "FailedMount", "mount: wrong fs type, bad option, bad superblock on /dev/xvdba")
	damagedBefore := fx.Event(waiting, "FailedMount", "'fsck' found errors on device").With("metadata: {name: a.earlier}, lastTimestamp: %q", fx.Ago(5*time.Minute))
	group := func(pod fx.Object) fx.Object { return pod.With("spec: {securityContext: {fsGroup: 1000}}") }
	large := pv.With("spec: {capacity: {storage: 1Ti}}")
	scratch, optIn := fx.Pod("build", "node-1").Mounting("emptyDir: {}"), []string{"volume.emptydir-io"}
	cases := map[string]rt.Case{
		"impaired":       {Objects: rt.Objects{fx.Node("node-1").With("spec: {taints: [{key: NodeWithImpairedVolumes}]}")}, Want: []string{"warning volume.impaired-node node-1"}},
		"old":            {Objects: rt.Objects{version("v1.21.4")}, Want: []string{"warning volume.old-kubelet node-1"}},
		"older, subPath": {Objects: with(version("v1.12.4"), subPath), Want: []string{"critical volume.old-kubelet node-1"}, Says: "wipe a local volume"},
		"old, vendor's":  {Objects: rt.Objects{version("v1.20.7-eks-135321")}, Want: []string{"warning? volume.old-kubelet node-1"}},

		"bad superblock":   {Objects: with(waiting, damaged), Want: []string{"warning volume.unmountable default/a"}},
		"the latest error": {Objects: with(waiting, damagedBefore, damaged), Want: []string{"warning volume.unmountable default/a"}, Says: "bad superblock"},
		"an earlier pod's": {Objects: with(waiting.Reborn("new"), damaged)},
		"has started":      {Objects: with(first, damaged)},
		"a missing Secret": {Objects: with(waiting, fx.Event(waiting, "FailedMount", `secret "x" not found`))},

		"walked":          {Objects: with(large, group(first)), Want: []string{"info volume.fsgroup-walk default/data"}},
		"being walked":    {Objects: with(group(waiting), fx.Event(waiting, "VolumePermissionChangeInProgress", "")), Want: []string{"warning volume.fsgroup-walk default/data"}},
		"small":           {Objects: with(group(first))},
		"OnRootMismatch":  {Objects: with(large, group(first).With("spec: {securityContext: {fsGroupChangePolicy: OnRootMismatch}}"))},
		"raw block":       {Objects: with(large.With("spec: {volumeMode: Block}"), group(first))},
		"read-only":       {Objects: with(large, group(first).Mounting("persistentVolumeClaim: {claimName: data, readOnly: true}"))},
		"driver opts out": {Objects: with(large, group(first), noAttach.With("spec: {attachRequired: true, fsGroupPolicy: None}"))},

		"emptyDir":       {Objects: with(first, scratch), Rules: optIn, Want: []string{"info volume.emptydir-io default/build"}},
		"not opted in":   {Objects: with(first, scratch)},
		"in memory":      {Objects: with(first, scratch.Mounting("emptyDir: {medium: Memory}")), Rules: optIn},
		"stateless node": {Objects: rt.Objects{scratch}, Rules: optIn},
	}
	for _, v := range []string{"v1.21.5-eks-bc4871b", "v1.22.2-gke.1901", "v1.19.15+k3s1", "v1.23.0", "unknown", ""} {
		cases["kubelet "+v] = rt.Case{Objects: rt.Objects{version(v)}}
	}
	rt.Run(t, Plugin(), cases)
}
