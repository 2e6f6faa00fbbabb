package hostlocal

import (
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestCauses(t *testing.T) {
	rt.Causes(t, Plugin(), []rt.Example{
		{
			Cause: "hostlocal.range-full", Stage: stuck.Sandbox, Proved: true, Says: "their own IP is 1.",
			Text:    fx.AddFailed("flannel", `failed to allocate for range 0: no IP addresses available in range set: 10.42.0.1-10.42.0.254`),
			Objects: rt.Objects{fx.Pod("other", "node-1").IP("10.42.0.2")},
		},
		{
			Cause: "hostlocal.ip-taken", Stage: stuck.Sandbox, Proved: true, Says: "inspect 10.42.0.9",
			Text: fx.AddFailed("bridge", `failed to allocate for range 0: requested IP address 10.42.0.9 is not available in range set 10.42.0.1-10.42.0.254`),
		},
	})
}
