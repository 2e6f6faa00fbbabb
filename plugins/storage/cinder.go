package storage

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// The texts are from kubernetes/cloud-provider-openstack (pkg/csi/cinder), with the errors of Cinder and Nova that it passes on.

var cinderCauses = []stuck.Cause{
	{
		ID: "cinder.zone-without-nodes", Stages: stuck.At(stuck.Scheduling), Check: inAZoneOfItsOwn,
		Text: `volume node affinity conflict|didn't match PersistentVolume's node affinity|had no available volume zone`,
		Says: "PV {pv} is tied to the Cinder zone {zone}, and no node is in a compute zone of that name",
		Fix: []stuck.Step{
			{Say: "If your cloud attaches volumes across zones, set ignore-volume-az=true under [BlockStorage] in the driver's cloud.conf. The setting applies to new volumes only."},
			{Say: "A PV's node affinity cannot be edited. To keep this volume, set the reclaim policy of its PV to Retain, and create a new PV and PVC for the volume without that affinity."},
		},
	},
	{
		ID: "cinder.zone-invalid", Stages: stuck.At(stuck.Binding), Driver: `cinder`, Certain: true, Text: `Availability zone \S+ is invalid`,
		Says: "Cinder has no availability zone with the name of the node's zone",
		Fix: []stuck.Step{
			{Say: "List Cinder's availability zones:", Run: "openstack availability zone list --volume"},
			{Say: "Set one of these zones in the StorageClass parameter availability. If Nova's zones have other names, also set ignore-volume-az = true under [BlockStorage] in the driver's cloud.conf."},
		},
	},
	{
		ID: "cinder.volume-state", Stages: stuck.At(stuck.Attach), Driver: `cinder`, Vague: true,
		Text: `Invalid volume: .*status must be|failed to be attached within the allo\w+ time|can not (?:detach|get device path of) volume .*its status is`,
		Says: "the Cinder volume is still attached elsewhere, or is stuck in a state such as reserved, attaching or error",
		Fix: []stuck.Step{
			{Say: "Look at the volume's status and attachments with openstack volume show. The PV's volumeHandle is its ID:", Run: showVolume.Run},
			{Say: "If the volume is attached to another server, check that it is not mounted there, and then detach it. If it is not attached to any server, ask the cloud's administrator to clear the old attachment and reset the state."},
		},
	},
	{
		ID: "cinder.login-failed", Stages: stuck.At(stuck.Binding, stuck.Attach), Driver: `cinder`, Text: `Authentication failed|Unable to re-authenticate|The request you have made requires authentication`, Check: onlyFor("cinder"),
		Says: "OpenStack refuses the driver's credentials",
		Fix:  []stuck.Step{{Say: "Renew the password or the application credential in the driver's cloud.conf Secret. Then restart the driver's pods."}},
	},
}

// inAZoneOfItsOwn finds a Cinder volume of the pod in Cinder's default zone, where the nodes are all in others.
func inAZoneOfItsOwn(c *stuck.Case) stuck.Proof {
	const defaultZone = "nova"
	for _, pv := range c.TiedVolumes() {
		for _, term := range pv.Spec.NodeAffinity.Required.NodeSelectorTerms {
			for _, wanted := range term.MatchExpressions {
				isThere := func(node *state.Node) bool { return node.Labels().Get(wanted.Key) == defaultZone }
				if slices.Equal(wanted.Values, []string{defaultZone}) && !state.Nodes.Any(c.View, isThere) {
					c.Set("pv", pv.Name)
					c.Set("zone", defaultZone)
					return stuck.Proved
				}
			}
		}
	}
	return stuck.RuledOut
}
