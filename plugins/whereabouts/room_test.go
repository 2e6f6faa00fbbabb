package whereabouts

import (
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestNoRoom(t *testing.T) {
	moving := app.OwnedBy(replicaSet)
	network := func(fields string) fx.Object { return fx.Definition("macvlan", `{"type":"whereabouts",`+fields+`}`) }
	narrow := network(`"range":"10.1.0.5-10.1.0.6/24"`)
	full := leaky.Allocating(6, "neighbour")
	drain, want := []string{"node-1"}, []string{"warning whereabouts.no-room kube-system/10.1.0.0-24"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"full":        {Objects: rt.Objects{full, narrow, moving, replicaSet}, Drain: drain, Want: want, Says: "0 free IPs, but the drain needs 1"},
		"bounds":      {Objects: rt.Objects{full, network(`"range":"10.1.0.0/24","range_start":"10.1.0.5","range_end":"10.1.0.6"`), moving, replicaSet}, Drain: drain, Want: want},
		"excluded":    {Objects: rt.Objects{full, network(`"ipRanges":[{"range":"10.1.0.5-10.1.0.200/24","exclude":["10.1.0.7","10.1.0.8/29","10.1.0.0/24"]}]`), moving, replicaSet}, Drain: drain, Want: want},
		"rival's use": {Objects: rt.Objects{leaky, fx.Pool("10.1.0.0/25").Allocating(6, "neighbour"), narrow, moving, replicaSet}, Drain: drain, Want: want},
		"tiny range":  {Objects: rt.Objects{fx.Pool("10.1.0.4/30").Allocating(1, "app").Allocating(2, "neighbour"), moving, replicaSet}, Drain: drain, Want: []string{"warning whereabouts.no-room kube-system/10.1.0.4-30"}},

		"one is free": {Objects: rt.Objects{leaky, narrow, moving, replicaSet}, Drain: drain},
		"other node":  {Objects: rt.Objects{full, narrow, moving, replicaSet}, Drain: []string{"node-2"}},
		"StatefulSet": {Objects: rt.Objects{full, narrow, app.OwnedBy(fx.Workload("StatefulSet", "app", 1, app))}, Drain: drain},
		"bare pod":    {Objects: rt.Objects{full, narrow, app}, Drain: drain},
		"vast range":  {Objects: rt.Objects{fx.Pool("fd00::/48").Allocating(5, "app"), moving, replicaSet}, Drain: drain},
	})
}
