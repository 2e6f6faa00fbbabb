// Package storage knows why volumes are not provisioned, attached or mounted: the errors of the kubelet's mount code, and of drivers.
package storage

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// Plugin returns the causes, which the rules of the volume plugin report, and the rule on read-only volumes.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "storage", Title: "Failing storage, such as volumes that became read-only",
		Rules:       []*check.Rule{readOnly},
		Annotations: []string{defaultClassAnnotation},
		ArgsOf:      registrars,
		Words:       slices.Concat(daemonWords(), []string{microK8sLabel, "k0s", "var", "lib", "kubelet", "plugins", "ro"}),
		Provides:    []state.Provision{stuck.Causes.Provide(causes()...), stuck.Daemons.Provide(daemonOf), disk.Mounts.Provide()},
		Reads:       check.Inputs{OnDemand: []*state.Kind{csiNodes.Kind, storageClasses.Kind, longhornVolumes.Kind}},
	}
}

// causes puts those of one driver before those that many drivers share, because of two that fit the earlier wins.
func causes() []stuck.Cause {
	return slices.Concat(
		ebsCauses, efsCauses, azureCauses, gceCauses, vsphereCauses, cinderCauses,
		cephCauses, longhornCauses, openEBSCauses, tridentCauses, linstorCauses, localPathCauses, secretsStoreCauses,
		cloudCauses, nfsCauses, smbCauses, iscsiCauses, resizeCauses,
		bindingCauses, attachCauses, kubeletCauses, filesystemCauses, csiCauses,
	)
}
