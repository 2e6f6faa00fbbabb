package csiaddons_test

import (
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/csiaddons"
	"github.com/kubectl-safety/kubectl-safety/plugins/identity"
)

const apiVersion = "csiaddons.openshift.io/v1alpha1"

var (
	fence = fx.New(apiVersion, "NetworkFence", "rack").
		With("spec: {fenceState: Fenced, cidrs: [192.0.2.0/30]}, status: {result: Succeeded, message: fencing operation successful}")
	lifted = fence.With("spec: {fenceState: Unfenced}, status: {message: unfencing operation successful}")
)

func clientsAt(cidrs string) fx.Object {
	return fx.New(apiVersion, "CSIAddonsNode", "ceph/plugin-1").
		With("spec: {driver: {nodeID: node-1}}, status: {networkFenceClientStatus: [{ClientDetails: [{cidrs: [%s]}]}]}", cidrs)
}

// A NetworkFence stops no container, so the scan stays incomplete.
func TestWhatANetworkFenceShows(t *testing.T) {
	dead := fx.Node("node-1").Readiness("Unknown", time.Hour).With("status: {addresses: [{type: InternalIP, address: 192.0.2.2}]}")
	shows := func(says string, objects ...fx.Object) rt.Case {
		return rt.Case{Objects: append(objects, dead), Want: []string{"info identity.uninspected-node node-1"}, Says: says, Incomplete: true}
	}
	rt.Run(t, identity.Plugin(), map[string]rt.Case{
		"it covers the clients":          shows("The node therefore cannot write to its Ceph volumes", fence, clientsAt("192.0.2.1/32")),
		"it covers one of them":          shows("may still write to Ceph from 198.51.100.1/32", fence, clientsAt("192.0.2.1/32, 198.51.100.1/32")),
		"the clients are not known":      shows("Ceph clients may connect from a different IP", fence),
		"it has failed":                  shows("has not succeeded", fence.With("status: {result: Failed, message: refused}")),
		"it was lifted and is set again": shows("has not succeeded", lifted.With("spec: {fenceState: Fenced}")),
	})
}

func TestAFenceThatIsLeftExplainsAMount(t *testing.T) {
	const failure = `MountVolume.MountDevice failed for volume "pv-1" : rpc error: code = DeadlineExceeded desc = context deadline exceeded`
	mount := func(cause, driver string, objects ...fx.Object) rt.Example {
		return rt.Example{Cause: cause, Stage: stuck.Mount, Driver: driver, Text: failure, Objects: objects, Proved: true}
	}
	const rbd = "rook-ceph.rbd.csi.ceph.com"
	clients := clientsAt("192.0.2.1/32")
	blocklisted := mount("csiaddons.network-fence", rbd, fence, fx.Node("node-1").With("status: {addresses: [{type: InternalIP, address: 192.0.2.2}]}"))
	blocklisted.Text = "rbd: map failed: (108) Cannot send after transport endpoint shutdown"
	rt.Causes(t, csiaddons.Plugin(), []rt.Example{
		mount("csiaddons.network-fence", rbd, fence, clients),
		blocklisted,
		mount("", rbd, lifted, clients),
		mount("", rbd, fence, clientsAt("198.51.100.1/32")),
		mount("", "ebs.csi.aws.com", fence, clients),
	})
}
