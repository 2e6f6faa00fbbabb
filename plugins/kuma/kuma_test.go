package kuma

import (
	"slices"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestValidationFailed(t *testing.T) {
	recreated := []string{"wait Node node-1", "evict Pod default/web"}
	owner := fx.Workload("ReplicaSet", "web", 1, fx.Pod("web", ""))
	web := fx.PendingPod("web", "node-1").OwnedBy(owner).Meshed("kuma-sidecar", "kuma-validation")
	daemon := fx.Installer("kuma-cni", "node-1").Label("app", "kuma-cni")
	controlPlane := fx.Pod("kuma-system/control-plane", "node-2").Label("app", "kuma-control-plane")
	with := func(objects ...fx.Object) rt.Objects {
		return slices.Concat(rt.Objects{owner, daemon, controlPlane}, objects)
	}
	failing, want := web.FailingInit("kuma-validation", 1), []string{"warning kuma.validation-failed default/web"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"no redirect":      {Objects: with(failing), Want: want, Steps: recreated},
		"daemon is down":   {Objects: with(failing, daemon.Readiness("False", 0)), Want: want, Blocked: "the CNI DaemonSet is the cause"},
		"injector is down": {Objects: with(failing, controlPlane.Readiness("False", 0)), Want: want, Refused: "no Kuma control plane is Ready", Steps: recreated},
		"a renamed chart":  {Objects: rt.Objects{owner, daemon, failing}, Want: want, Writes: "GraceSeconds", Steps: recreated},

		"it passed":       {Objects: with(web.PassedInit("kuma-validation", time.Hour))},
		"it was killed":   {Objects: with(web.FailingInit("kuma-validation", 137))},
		"kuma-init fails": {Objects: with(web.Meshed("kuma-sidecar", "kuma-init").FailingInit("kuma-init", 1))},
	})
}
