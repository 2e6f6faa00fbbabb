package volume

import (
	"fmt"
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// csi is a bound volume of a driver, with more fields of its CSI source.
func csi(driver, fields string) fx.Object {
	return backedBy(fmt.Sprintf("csi: {driver: %s, volumeHandle: vol-1, %s}", driver, fields))
}

func manyNodes(pv fx.Object) fx.Object { return pv.With("spec: {accessModes: [ReadWriteMany]}") }

func TestEvidenceDecidesTheClassBeforeNames(t *testing.T) {
	mounted := func(severity string, pv fx.Object, subject string, more ...fx.Object) rt.Case {
		return rt.Case{Objects: with(append(more, pv, first, second)...), Want: []string{severity + " volume.double-mount " + subject}}
	}
	silent := func(pv fx.Object) rt.Case { return rt.Case{Objects: with(pv, first, second)} }
	driver := func(attaches bool) fx.Object {
		return fx.New("storage.k8s.io/v1", "CSIDriver", "acme").With("spec: {attachRequired: %t}", attaches)
	}
	const portworxName = "pxd.portworx.com:vol-1"
	portworx := func(attributes string) fx.Object {
		return csi("pxd.portworx.com", "fsType: ext4, volumeAttributes: {"+attributes+"}")
	}
	const lun, lunName = "iscsi: {targetPortal: a, iqn: i, lun: 1, fsType: %q}", "iscsi:i:1@a:3260"
	rt.Run(t, Plugin(), map[string]rt.Case{
		"unknown driver":                 mounted("warning", csi("acme", ""), "acme:vol-1", driver(false)),
		"unknown, with a local fsType":   mounted("critical", csi("acme", "fsType: xfs"), "acme:vol-1"),
		"unknown, with a network fsType": mounted("warning", csi("acme", "fsType: nfs4"), "acme:vol-1", driver(true)),
		"unknown, raw":                   mounted("critical", csi("acme", "").With("spec: {volumeMode: Block}"), "acme:vol-1"),
		"unknown, must be attached":      mounted("critical", csi("acme", ""), "acme:vol-1", driver(true)),
		"unknown, seen attached":         mounted("critical", csi("acme", ""), "acme:vol-1", fx.Attachment("pv-1", "node-1")),
		"a share's name, with xfs":       mounted("critical", csi("file.acme.test", "fsType: xfs"), "file.acme.test:vol-1"),
		"a known share, stamped ext4":    mounted("warning", csi("rook-ceph.cephfs.csi.ceph.com", "fsType: ext4"), "rook-ceph.cephfs.csi.ceph.com:vol-1"),
		"in-tree Azure file":             mounted("warning", backedBy("azureFile: {secretName: s, shareName: uploads}"), "pv-1"),
		"in-tree CephFS":                 mounted("warning", backedBy("cephfs: {monitors: [m]}"), "pv-1"),
		"FlexVolume":                     mounted("warning", backedBy("flexVolume: {driver: acme/share}"), "pv-1"),
		"a source that we do not know":   mounted("warning", backedBy("quobyte: {volume: v}"), "pv-1"),

		"Portworx":                         mounted("critical", portworx("sharedv4: 'false', shared: 'false'"), portworxName),
		"Portworx, sharedv4":               mounted("warning", portworx("sharedv4: 'true'"), portworxName),
		"Portworx, shared":                 mounted("warning", portworx("shared: 'true'"), portworxName),
		"Portworx, in-tree":                mounted("warning", backedBy("portworxVolume: {volumeID: vol-1, fsType: ext4}"), portworxName),
		"Portworx, in-tree for many nodes": silent(manyNodes(backedBy("portworxVolume: {volumeID: vol-1, fsType: ext4}"))),
		"another driver's shared":          mounted("critical", csi("rbd.csi.ceph.com", "volumeAttributes: {shared: 'true'}"), "rbd.csi.ceph.com:vol-1"),

		"many nodes, iSCSI with ext4":   mounted("critical", manyNodes(backedBy(fmt.Sprintf(lun, "ext4"))), lunName),
		"many nodes, iSCSI by default":  mounted("critical", manyNodes(backedBy(fmt.Sprintf(lun, ""))), lunName),
		"many nodes, FC with xfs":       mounted("critical", manyNodes(backedBy("fc: {wwids: [aa], fsType: xfs}")), "fc:aa"),
		"many nodes, RBD with ext4":     mounted("critical", manyNodes(csi("rbd.csi.ceph.com", "fsType: ext4")), "rbd.csi.ceph.com:vol-1"),
		"many nodes, unknown with ext4": mounted("warning?", manyNodes(csi("acme", "fsType: ext4")), "acme:vol-1"),
		"also ReadOnlyMany, with ext4":  mounted("critical", pv.With("spec: {accessModes: [ReadWriteOnce, ReadOnlyMany]}"), vol1[1:]),

		"many nodes, a cluster filesystem": silent(manyNodes(backedBy(fmt.Sprintf(lun, "gfs2")))),
		"many nodes, raw":                  silent(manyNodes(pv).With("spec: {volumeMode: Block}")),
		"many nodes, Longhorn":             silent(manyNodes(csi("driver.longhorn.io", "fsType: ext4"))),
		"many nodes, a share's name":       silent(manyNodes(csi("nfs.acme.test", "fsType: ext4"))),
		"many nodes, unknown":              silent(manyNodes(csi("acme", ""))),
		"ReadOnlyMany":                     silent(csi("acme", "fsType: ext4").With("spec: {accessModes: [ReadOnlyMany]}")),
		"declared, and not mounted":        {Objects: with(first, second.With("spec: {containers: [{name: app}]}"))},
	})
}

func TestADiskIsNamedByMoreThanItsHandle(t *testing.T) {
	other := fx.Claim("other", "pv-2")
	pair := func(a, b string, want ...string) rt.Case {
		return rt.Case{Objects: with(backedBy(a), other, fx.Volume("pv-2", b).BoundTo(other), first, second.Using("other")), Want: want}
	}
	lun := func(handle, number string) string {
		return fmt.Sprintf("csi: {driver: iscsi.csi.k8s.io, volumeHandle: %q, volumeAttributes: {targetPortal: a, portals: '[]', iqn: i, lun: %q}}", handle, number)
	}
	share := func(attributes string) string {
		return "csi: {driver: smb.csi.k8s.io, volumeHandle: files, volumeAttributes: {" + attributes + "}}"
	}
	both := func(subject string) []string {
		return []string{"critical volume.double-mount " + subject, "warning volume.duplicate-pv " + subject}
	}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"one LUN under two handles":    pair(lun("x", "3"), lun("y", "3"), both("iscsi.csi.k8s.io:x")...),
		"one LUN, in-tree and CSI":     pair(lun("x", "3"), "iscsi: {targetPortal: 'a:3260', iqn: i, lun: 3}", both("iscsi.csi.k8s.io:x")...),
		"two LUNs under one handle":    pair(lun("x", "1"), lun("x", "2"), "warning volume.duplicate-pv iscsi.csi.k8s.io:x"),
		"two shares under one handle":  pair(share("source: //f/a"), share("source: //f/b"), "warning volume.duplicate-pv smb.csi.k8s.io:files"),
		"an import without attributes": pair(fx.CSI("vol-1"), "csi: {driver: disk.csi.test, volumeHandle: vol-1, volumeAttributes: {pool: p}}", both(vol1[1:])...),

		"two LUNs under two handles": pair(lun("x", "1"), lun("y", "2")),
		"one share, spelt two ways":  pair(share("source: //f/a"), share("source: //f/a/, password: other")),
	})
}

func TestADiskOnASilentNodeMayStillBeWritten(t *testing.T) {
	stillInUse := func(name string) fx.Object { return deadNode.With("status: {volumesInUse: [%q]}", name) }
	silent := stillInUse(attachName)
	rt.Run(t, Plugin(), map[string]rt.Case{
		"detached by force": {Objects: with(first, silent), Want: []string{"critical? volume.double-mount" + vol1}, Says: "detached by force", Blocked: "power off node-2"},

		"no other writer":      {Objects: with(fx.PendingPod("a", "node-1").Using("data"), silent), Incomplete: true},
		"it only waited there": {Objects: with(first, silent, fx.PendingPod("b", "node-2").Using("data")), Incomplete: true},
		"the node is fenced":   {Objects: with(first, silent.With("spec: {taints: [{key: node.kubernetes.io/out-of-service}]}"))},
		"the node is alive":    {Objects: with(first, inUse("node-2")), Want: []string{"warning volume.orphan-mount disk.csi.test:vol-1"}},
		"the driver fences":    {Objects: with(csi("ebs.csi.aws.com", ""), first, stillInUse("kubernetes.io/csi/ebs.csi.aws.com^vol-1")), Incomplete: true},
	})
}

func TestOneCauseGivesOneFindingAtItsWorst(t *testing.T) {
	const reading = "persistentVolumeClaim: {claimName: data, readOnly: true}"
	critical := []string{"critical volume.double-mount" + vol1}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"attached twice, and only read": {
			Objects: with(first.Mounting(reading), second.Mounting(reading), fx.Attachment("pv-1", "node-1"), fx.Attachment("pv-1", "node-2")),
			Want:    critical, Says: "volume.double-attach",
		},
		"a third writer joins": {Objects: with(first, second), Later: rt.Objects{fx.Pod("backup", "node-1").Using("data")}, Want: critical},
	})
}
