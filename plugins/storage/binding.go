package storage

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// The texts are from Kubernetes (pkg/controller/volume/persistentvolume) and kubernetes-csi/external-provisioner (pkg/controller).

const (
	noClass       = `no persistent volumes available for this claim and no storage class is set`
	classNotFound = `storageclass\.storage\.k8s\.io "(?P<class>[^"]+)" not found`
	noProvisioner = `no volume plugin matched(?: name: kubernetes\.io/no-provisioner|$)`
)

var listClasses = stuck.Step{Say: "Check which StorageClasses exist:", Run: "kubectl get storageclasses"}

var bindingCauses = []stuck.Cause{
	{
		ID: "binding.being-populated", Stages: stuck.At(stuck.Binding), OnlyCounted: true, Check: beingPopulated,
		Says: "a volume populator is still filling the volume from {source}",
		Fix:  []stuck.Step{{Say: "An import can take hours. Check the progress in {source}, and in the populator's pod. If there is no such pod, check that the populator is installed."}},
	},
	{
		ID: "binding.pv-does-not-fit", Stages: stuck.At(stuck.Binding), Text: noClass + "|" + classNotFound + "|" + noProvisioner, Check: nearMiss,
		Says: "no provisioner creates a volume for the PVC, and the unbound PV {candidate} {misfit}",
		Fix: []stuck.Step{
			{Say: "A PVC binds only to an Available PV with the same storageClassName and volumeMode, all of the PVC's access modes, and enough capacity. Compare the PV with the PVC:", Run: "kubectl get pv {candidate} --output yaml"},
			{Say: "A Released PV still has the data of its last PVC. If this PVC should get that data, check that the reclaim policy is Retain, and remove spec.claimRef from the PV."},
			{Say: "To get a new volume instead, name a StorageClass that has a provisioner, or make such a StorageClass the default."},
		},
	},
	{
		ID: "binding.no-default-class", Stages: stuck.At(stuck.Binding), Text: noClass, Check: noDefaultClass,
		Says: "the PVC names no StorageClass, no default StorageClass applies, and no PV matches the PVC",
		Fix: []stuck.Step{
			listClasses,
			{Say: "Set a StorageClass in the PVC's storageClassName, or make a StorageClass the default with the annotation " + defaultClassAnnotation + "=true."},
			{Say: "If the cluster has no StorageClass, install a storage provisioner, or create a PV that matches the PVC. A cluster from kubeadm has no provisioner."},
		},
	},
	{
		ID: "binding.class-missing", Stages: stuck.At(stuck.Binding), Text: classNotFound, Check: classMissing,
		Says: "StorageClass {class} does not exist",
		Fix:  []stuck.Step{listClasses, {Say: "Create StorageClass {class}, or a PV with that storageClassName. Or create the PVC again with a StorageClass that exists."}},
	},
	{
		ID: "binding.no-provisioner", Stages: stuck.At(stuck.Binding), Text: noProvisioner,
		Check: func(c *stuck.Case) stuck.Proof { return likelyIf(nearMiss(c) == stuck.RuledOut) },
		Says:  "the StorageClass does not provision volumes, and no PV matches the PVC",
		Fix: []stuck.Step{
			{Say: "Create a PV with the same storageClassName, access modes and enough capacity. For local PVs, the StorageClass needs volumeBindingMode: WaitForFirstConsumer."},
		},
	},
	{
		ID: "binding.pv-taken", Stages: stuck.At(stuck.Binding), Certain: true, Text: `volume "(?P<pv>[^"]+)" already bound to a different claim`,
		Says: "PV {pv} is reserved for another PVC, or for an earlier PVC of this name",
		Fix: []stuck.Step{
			{Say: "Check the PV's status and claimRef:", Run: showVolume.Run},
			{Say: "If the PV is Released and this PVC should get its data, check that the reclaim policy is Retain, and then remove spec.claimRef. If the PV is Bound, this PVC needs its own PV."},
		},
	},
	{
		ID: "binding.pv-mismatch", Stages: stuck.At(stuck.Binding), Certain: true,
		Text: `Cannot bind to requested volume "(?P<pv>[^"]+)": (?P<why>[^\n]+)|Cannot bind PersistentVolume "(?P<pv>[^"]+)" .* due to (?P<why>incompatible volumeMode)`,
		Says: "the PV that the PVC names does not match the PVC ({why})",
		Fix: []stuck.Step{
			{Say: "Give the PVC the PV's storageClassName, access modes and volumeMode, and request no more than the PV's capacity:", Run: showVolume.Run},
			{Say: "A PVC without storageClassName gets the default StorageClass. For a PV that has no class, write storageClassName: \"\" in the PVC."},
		},
	},
	{
		ID: "binding.topology", Stages: stuck.At(stuck.Binding),
		Text: `error generating accessibility requirements: .*(?:no topology key found|no available topology found|(?i:csinode).* not found)`,
		Says: "the node plugin of driver {driver} has not reported the zone of the node",
		Fix: []stuck.Step{
			{Say: "Check that the driver's node plugin runs on every node that can run the pod, and tolerates the taints of those nodes. The CSINode of each such node must list the driver, with topologyKeys:", Run: "kubectl describe csinodes"},
			{Say: "If the node plugin runs, read its log. It may be unable to reach the cloud's metadata service, or the node may lack its zone label."},
		},
	},
	{
		ID: "binding.zone-not-allowed", Stages: stuck.At(stuck.Binding), Text: `is not in requisite|is not in allowed topologies`,
		Says: "the chosen node is in a zone that the StorageClass does not allow",
		Fix:  []stuck.Step{{Say: "Compare allowedTopologies of the StorageClass with the labels of the nodes. The keys must be the topologyKeys that the CSINode lists for the driver."}, replaceClaim},
	},
	{
		ID: "binding.source-not-ready", Stages: stuck.At(stuck.Binding), Certain: true,
		Text: `error getting handle for DataSource Type (?P<kind>\w+) by Name (?P<source>[^\s:]+)`,
		Says: "the PVC's data source, {kind} {source}, cannot be used",
		Fix: []stuck.Step{
			{Say: "The source must be in the same namespace, be ready, belong to the same driver, and be no larger than the new PVC:", Run: "kubectl describe {kind} {source} --namespace {namespace}"},
			{Say: "If a VolumeSnapshot has no status at all, check that the snapshot controller is installed and running."},
		},
	},
	{
		ID: "binding.selector", Stages: stuck.At(stuck.Binding), Certain: true, Text: `(?i)claim(?:\.Spec\.| )Selector is not supported`,
		Says: "the PVC has a selector that matches no available PV, and no volume is provisioned for a PVC with a selector",
		Fix:  []stuck.Step{{Say: "Remove spec.selector to get a new volume, or create a PV that has those labels and the same storageClassName."}, replaceClaim},
	},
	{
		ID: "binding.access-mode", Stages: stuck.At(stuck.Binding, stuck.Attach),
		Text: `(?i)volume capabilities.* not supported|multi node access modes are only supported|invalid AccessModes|only supports? ReadWriteOnce|` +
			`MULTI_NODE_\w+.* (?:not supported|unsupported)|(?:unsupported|not support|invalid).* (?:access mode|MULTI_NODE_)|multi writer with mount access type`,
		Says: "driver {driver} does not support the access mode of the PVC",
		Fix: []stuck.Step{
			{Say: "A disk with a filesystem can be used by one node only, so request ReadWriteOnce. For ReadWriteMany, use a StorageClass of a file server, such as NFS, EFS, Azure Files or CephFS."},
			replaceClaim,
		},
	},
	{
		ID: "binding.selflink", Stages: stuck.At(stuck.Binding), Certain: true, Text: `selfLink was empty`,
		Says: "the PVC's provisioner is too old for Kubernetes 1.20 and later",
		Fix:  []stuck.Step{{Say: "Upgrade the provisioner. Replace nfs-client-provisioner with nfs-subdir-external-provisioner 4.0 or later."}},
	},
	{
		ID: "binding.provisioner-silent", Stages: stuck.At(stuck.Binding), Vague: true, Text: stuck.ProvisionerSilent, Check: provisionerNeverTried,
		Says: "provisioner {driver} is not installed, or does not work",
		Fix: []stuck.Step{
			{Say: "Check that the provisioner is installed and running, and that its name is exactly {driver}, as in the StorageClass."},
			{Say: "If the provisioner is running, look in its log for missing RBAC permissions, a lost leader election, or \"selfLink was empty\", which means that the provisioner is too old:", Run: readPluginLog.Run},
		},
	},
}

// provisionerNeverTried rules the cause out once the provisioner has reported anything.
func provisionerNeverTried(c *stuck.Case) stuck.Proof {
	return likelyIf(!slices.ContainsFunc(c.Errors, func(e stuck.Error) bool { return e.Reason == "ProvisioningFailed" }))
}

func classOf(claim *state.Claim) string {
	if claim.Spec.StorageClass == nil {
		return ""
	}
	return *claim.Spec.StorageClass
}

var unboundVolumes = state.Derive(func(v *state.View) []*state.Volume {
	return state.Volumes.Where(v, func(volume *state.Volume) bool { return volume.Status.Phase != "Bound" })
})

// nearMiss finds an unbound PV that was probably meant for the PVC, because it fits in all but one respect.
func nearMiss(c *stuck.Case) stuck.Proof {
	for _, volume := range unboundVolumes(c.View) {
		if reserved := volume.Spec.ClaimRef; reserved != nil && state.Key(reserved.Namespace, reserved.Name) != c.Claim.Key() {
			continue
		}
		// For a PVC that names a class, a spare PV of another class is more likely there by chance.
		if class := classOf(c.Claim); class != "" && class != volume.Spec.StorageClass {
			continue
		}
		if misfits := misfitsOf(volume, c.Claim); len(misfits) == 1 {
			c.Set("candidate", volume.Name)
			c.Set("misfit", misfits[0])
			return stuck.Likely
		}
	}
	return stuck.RuledOut
}

func misfitsOf(volume *state.Volume, claim *state.Claim) []string {
	var misfits []string
	if volume.Status.Phase == "Released" {
		misfits = append(misfits, "is Released")
	}
	if class := volume.Spec.StorageClass; class != classOf(claim) {
		misfits = append(misfits, fmt.Sprintf("has storageClassName %q, not %q", class, classOf(claim)))
	}
	has, wants := volume.Spec.Capacity.Storage, claim.Spec.Resources.Requests.Storage
	if has != nil && wants != nil && has.Cmp(*wants) < 0 {
		misfits = append(misfits, fmt.Sprintf("has only %s of the %s that the PVC requests", has, wants))
	}
	for _, mode := range claim.Spec.AccessModes {
		if !slices.Contains(volume.Spec.AccessModes, mode) {
			misfits = append(misfits, "lacks the access mode "+mode)
		}
	}
	if (volume.Spec.VolumeMode == "Block") != (claim.Spec.VolumeMode == "Block") {
		misfits = append(misfits, "has a different volumeMode")
	}
	return misfits
}

func noDefaultClass(c *stuck.Case) stuck.Proof {
	// The PVC has been given a default since the event.
	if classOf(c.Claim) != "" || nearMiss(c) != stuck.RuledOut {
		return stuck.RuledOut
	}
	if c.Claim.Spec.StorageClass != nil {
		c.Note(`The PVC has storageClassName: "", which turns the default StorageClass off.`)
	}
	noteClasses(c)
	return stuck.Proved
}

func classMissing(c *stuck.Case) stuck.Proof {
	if storageClasses.Find(c.View, "", c.Value("class")) != nil || nearMiss(c) != stuck.RuledOut {
		return stuck.RuledOut
	}
	noteClasses(c)
	return stuck.Proved
}

func noteClasses(c *stuck.Case) {
	var names []string
	for class := range storageClasses.Each(c.View) {
		if class.Annotations.Get(defaultClassAnnotation) == "true" {
			names = slices.Insert(names, 0, class.Name+" (default)")
		} else {
			names = append(names, class.Name)
		}
	}
	if len(names) > 0 {
		c.Note("The cluster has these StorageClasses: %s.", text.Some(names, 6))
	} else if storageClasses.Whole(c.View) {
		c.Note("The cluster has no StorageClass.")
	}
}

// beingPopulated finds a PVC that its provisioner leaves to a populator, and that has no error.
func beingPopulated(c *stuck.Case) stuck.Proof {
	source := c.Claim.Spec.DataSourceRef
	if source == nil || source.Kind == "VolumeSnapshot" || source.Kind == "PersistentVolumeClaim" || slices.ContainsFunc(c.Errors, stuck.Error.TellsSomething) {
		return stuck.RuledOut
	}
	c.Set("source", source.Kind+" "+source.Name)
	return stuck.Proved
}
