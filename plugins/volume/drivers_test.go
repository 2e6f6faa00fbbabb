package volume

import (
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestOneDiskUnderOtherNames(t *testing.T) {
	volumes := func(sources ...string) rt.Objects {
		var objects rt.Objects
		for i, source := range sources {
			objects = append(objects, fx.Volume("pv-"+string(rune('a'+i)), source).Policy("Delete"))
		}
		return objects
	}
	csi := func(driver, handle, attributes string) string {
		return "csi: {driver: " + driver + ", volumeHandle: '" + handle + "', volumeAttributes: {" + attributes + "}}"
	}
	gce := func(project, zone string) string {
		return csi("pd.csi.storage.gke.io", "projects/"+project+"/zones/"+zone+"/disks/data", "")
	}
	rbd := func(handle, attributes string) string {
		return csi("rbd.csi.ceph.com", handle, "clusterID: east, "+attributes)
	}
	provisioned, cinder := rbd("0001-4d3c", "pool: fast, imageName: image-4d3c"), csi("cinder.csi.openstack.org", "vol-1", "")
	cases := map[string]rt.Case{}
	for name, test := range map[string]struct {
		sources []string
		disk    string
	}{
		"EKS Auto Mode":         {[]string{csi("ebs.csi.aws.com", "vol-1", ""), csi("ebs.csi.eks.amazonaws.com", "vol-1", "")}, "ebs.csi.aws.com:vol-1"},
		"a static RBD image":    {[]string{provisioned, rbd("image-4d3c", "pool: fast")}, "rbd.csi.ceph.com:0001-4d3c"},
		"a copy of an RBD PV":   {[]string{provisioned, rbd("0001-4d3c", "")}, "rbd.csi.ceph.com:0001-4d3c"},
		"a cloud disk, pinned":  {[]string{cinder, cinder + ", " + pinnedTo("node-1")}, "cinder.csi.openstack.org:vol-1"},
		"three that can be one": {[]string{gce("shop", "a"), gce("UNSPECIFIED", "a"), gce("UNSPECIFIED", "UNSPECIFIED")}, "pd.csi.storage.gke.io:projects/UNSPECIFIED/zones/UNSPECIFIED/disks/data"},

		"another RBD pool":                 {sources: []string{provisioned, rbd("image-4d3c", "pool: slow")}},
		"a static copy, for another image": {sources: []string{provisioned, rbd("other", "pool: fast, imageName: image-4d3c, staticVolume: 'true'")}},
		"either of two":                    {sources: []string{gce("shop", "a"), gce("shop", "b"), gce("UNSPECIFIED", "UNSPECIFIED")}},
	} {
		c := rt.Case{Objects: volumes(test.sources...), Rules: []string{"volume.duplicate-pv"}}
		if test.disk != "" {
			c.Want = []string{"warning volume.duplicate-pv " + test.disk}
			for _, volume := range c.Objects {
				c.Steps = append(c.Steps, "patch PersistentVolume "+volume.Name())
			}
		}
		cases[name] = c
	}
	rt.Run(t, Plugin(), cases)
}
