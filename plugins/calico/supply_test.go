package calico

import (
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestCapacity(t *testing.T) {
	reserved := fx.New(fx.CalicoAPI, "IPReservation", "routers").With("spec: {reservedCIDRs: [10.245.0.128/25, 10.245.0.9, 10.9.0.0/16]}")
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a pool":                  {Objects: cluster(), Says: `"size":256,"free":255}`},
		"a tunnel":                {Objects: cluster(blockWith(fx.BlockHolder{Handle: "vxlan-tunnel-addr-node-1"})), Says: `"size":256,"free":254}`},
		"reservations":            {Objects: cluster(reserved), Says: `"size":127,"free":126}`},
		"reservations are hidden": {Objects: cluster(reserved), Forbidden: oldGroup.reservations.Kind, Says: `"size":256,"free":255,"atMost":true}`},
		"disabled":                {Objects: cluster(v4.With("spec: {disabled: true}")), Says: `"waiting":0}`},
	})
}
