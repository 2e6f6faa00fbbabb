package volume

import (
	"regexp"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// knownDrivers only sharpens what a volume's own fields show. A driver that is
// missing here is judged by those, and is of unknown class if they show nothing.
var knownDrivers = []disk.Driver{
	{Name: named(`pd.csi.storage.gke.io`), Class: disk.Block, Fences: true, Identify: gceDisk},
	{Name: named(`disk.csi.azure.com`), Class: disk.Block, Fences: true, Identify: azureDisk},
	{Name: named(`ebs.csi.aws.com`, `ebs.csi.eks.amazonaws.com`), Class: disk.Block, Fences: true, Identify: ebsVolume},
	// The hypervisor detaches these too.
	{Name: named(`cinder.csi.openstack.org`, `csi.hetzner.cloud`, `dobs.csi.digitalocean.com`), Class: disk.Block, Fences: true},
	{Name: named(`csi.vsphere.vmware.com`), Class: disk.Block, Fences: true, SharesManyNodeVolumes: true},
	{Name: named(`rbd.csi.ceph.com`), Class: disk.Block, Identify: rbdImage, Attributes: []string{"imageName", "staticVolume"}},
	{Name: named(`iscsi.csi.k8s.io`, `topolvm.io`), Class: disk.Block},
	{Name: named(`driver.longhorn.io`, `pxd.portworx.com`, `linstor.csi.linbit.com`), Class: disk.Block, SharesManyNodeVolumes: true},
	{Name: named(`pxd.portworx.com`), SharedIf: []string{"sharedv4", "shared"}},
	{Name: named(`csi.trident.netapp.io`, `csi.hpe.com`, `csi.nutanix.com`, `csi-powerstore.dellemc.com`), SharesManyNodeVolumes: true},
	{
		Name: named(`nfs.csi.k8s.io`, `smb.csi.k8s.io`, `cephfs.csi.ceph.com`, `nfs.csi.ceph.com`, `manila.csi.openstack.org`, `csi.juicefs.com`,
			`efs.csi.aws.com`, `fsx.csi.aws.com`, `s3.csi.aws.com`, `file.csi.azure.com`, `blob.csi.azure.com`,
			`filestore.csi.storage.gke.io`, `gcsfuse.csi.storage.gke.io`, `csi-isilon.dellemc.com`, `spectrumscale.csi.ibm.com`),
		Class: disk.SharedFilesystem,
	},
	{
		Name: hasWord(`efs|nfs|smb|cifs|cephfs|file|filestore|blob|s3|gcs|gcsfuse|fuse|juicefs|fsx|lustre|azurelustre|` +
			`parallelstore|gluster|glusterfs|manila|nas|nasplugin|oss|ossplugin|weka|beegfs|quobyte|seaweedfs|rclone|fss|cfs|isilon|spectrumscale`),
		Likely: disk.SharedFilesystem,
	},
	{Name: hasWord(`disk|diskplugin|block|blockvolume|rbd|iscsi|fc|san|nvme|nvmeof|lvm|ebs`), Likely: disk.Block},
	{
		// Drivers without a controller take any handle, and find the storage by attributes such as these.
		Name: regexp.MustCompile(``), Identify: iscsiTarget,
		Attributes: []string{
			"iqn", "lun", "targetPortal", "portal", "portals", "server", "share", "source", "subDir", "subdir", "path", "rootPath",
			"bucketName", "containerName", "shareName", "storageAccount", "clusterID", "pool", "fsName",
		},
	},
}

// named also matches a prefix, which operators such as Rook add.
func named(drivers ...string) *regexp.Regexp {
	return regexp.MustCompile(`(^|\.)(` + strings.ReplaceAll(strings.Join(drivers, "|"), ".", `\.`) + `)$`)
}

func hasWord(words string) *regexp.Regexp {
	return regexp.MustCompile(`(^|[.-])(` + words + `)([.-]|$)`)
}

// gceDisk reads projects/PROJECT/zones/ZONE/disks/NAME. A migrated volume may leave the first two open.
func gceDisk(handle string, _ state.Tags) (disk.Identity, bool) {
	parts := strings.Split(handle, "/")
	if len(parts) != 6 {
		return disk.Identity{}, false
	}
	place := state.TagsOf(state.Tag{Key: "project", Value: parts[1]}, state.Tag{Key: "zone", Value: parts[3]})
	place = place.Only(func(key string) bool { return place.Get(key) != "UNSPECIFIED" })
	return disk.Identity{Aliases: []string{"gce:" + parts[5]}, Qualifiers: place}, true
}

// azureDisk ignores case, as Azure does.
func azureDisk(handle string, _ state.Tags) (disk.Identity, bool) {
	return disk.Identity{Aliases: []string{"azure:" + strings.ToLower(handle)}}, true
}

// ebsVolume is the same under EKS Auto Mode's driver, to which volumes are moved by making a second PV.
func ebsVolume(handle string, _ state.Tags) (disk.Identity, bool) {
	return disk.Identity{Aliases: []string{"ebs:" + handle}}, true
}

// rbdImage joins a provisioned volume with a static one, whose handle is the image's name.
func rbdImage(handle string, attributes state.Tags) (disk.Identity, bool) {
	identity := disk.Identity{Aliases: []string{"ceph-csi:" + handle}}
	for _, attribute := range attributes.All() {
		switch {
		case attribute.Value == "":
		case attribute.Key == "imageName" && attributes.Get("staticVolume") == "":
			identity.Aliases = append(identity.Aliases, "ceph-csi:"+attribute.Value)
		case attribute.Key == "clusterID", attribute.Key == "pool":
			identity.Qualifiers = identity.Qualifiers.With(attribute.Key, attribute.Value)
		}
	}
	return identity, true
}

// iscsiTarget names a LUN as an in-tree volume would, whatever the handle.
func iscsiTarget(_ string, attributes state.Tags) (disk.Identity, bool) {
	if attributes.Get("iqn") == "" {
		return disk.Identity{}, false
	}
	// Some drivers list more portals with commas, and some as a JSON array.
	listed := attributes.Get("targetPortal") + "," + attributes.Get("portal") + ","
	var more []string
	if json.Unmarshal([]byte(attributes.Get("portals")), &more) != nil {
		listed += attributes.Get("portals")
	}
	portals := append(strings.FieldsFunc(listed, func(r rune) bool { return r == ',' || r == ' ' }), more...)
	lun, err := strconv.Atoi(attributes.Get("lun"))
	if err != nil || len(portals) == 0 {
		return disk.Identity{}, false
	}
	return disk.ISCSI(attributes.Get("iqn"), strconv.Itoa(lun), portals), true
}

// storageSystems names the drivers and in-tree sources of the cluster's volumes.
func storageSystems(v *state.View) []check.System {
	unknown := map[string]bool{}
	for _, d := range disk.All(v).Disks {
		for _, source := range d.Sources {
			unknown[source.Type] = unknown[source.Type] || source.Class(v) == disk.Unknown && !source.ReadOnly
		}
	}
	var systems []check.System
	for name, inDoubt := range unknown {
		system := check.System{Area: check.Storage, Name: name}
		if inDoubt {
			system.Unchecked = "Whether a second writer would corrupt a volume of " + name + " was not checked: nothing shows whether its volumes are block devices."
		}
		systems = append(systems, system)
	}
	return systems
}
