package replacement

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestUnfinished(t *testing.T) {
	deployment := fx.Workload("Deployment", "web", 1, fx.Pod("web", ""))
	set := fx.Workload("ReplicaSet", "web-abc", 1, fx.Pod("web", "")).Label(steps.HashLabel, "abc").OwnedBy(deployment)
	bare := fx.Pod("web-abc-old00", "node-1").
		With("metadata: {ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: %q}]}", deployment.UID())
	old := bare.Label(steps.DetachedLabel, fmt.Sprint("abc.", time.Now().Add(-time.Minute).Unix()))
	extra := fx.Pod("web-abc-new00", "node-2").Aged(50 * time.Second).OwnedBy(set)
	leaseName := steps.WorkloadLease(state.Ref{Kind: "Deployment", Namespace: "default", UID: deployment.UID()}).Key()
	lease := func(since time.Duration) fx.Object {
		return fx.New("coordination.k8s.io/v1", "Lease", leaseName).With("spec: %s", fx.JSON(fx.Lease("any", since)["spec"]))
	}

	later := fx.Pod("web-abc-new01", "node-2").Aged(10 * time.Second).OwnedBy(set)
	marked := func(pod fx.Object) fx.Object { return pod.Annotate(corev1.PodDeletionCost, "-2147483648") }
	scaledUp := set.With("spec: {replicas: 2}")
	claim := fx.Claim("data", "pv-1").OwnedBy(extra)
	erasing := fx.Volume("pv-1", fx.CSI("vol-1")).Policy("Delete").BoundTo(claim)

	want := []string{"warning replacement.unfinished default/web-abc-old00"}
	putBack, markExtra := "patch Pod default/web-abc-old00", "patch Pod default/web-abc-new00"
	rt.Run(t, Plugin(), map[string]rt.Case{
		"the extra pod runs":                    {Objects: rt.Objects{deployment, set, old, extra, lease(time.Hour)}, Want: want, Steps: []string{markExtra, putBack}, Unattended: true},
		"there is no extra pod":                 {Objects: rt.Objects{deployment, set, old}, Want: want, Steps: []string{putBack}, Writes: `"value":"abc"`},
		"an older sibling is not the extra pod": {Objects: rt.Objects{deployment, set, old, extra.Aged(time.Hour)}, Want: want, Steps: []string{putBack}},
		"scaled up":                             {Objects: rt.Objects{deployment, scaledUp, old, extra}, Want: want, Steps: []string{putBack}},
		"the youngest pod goes": {
			Objects: rt.Objects{deployment, scaledUp, old, extra, later}, Want: want, Steps: []string{"patch Pod default/web-abc-new01", putBack},
		},
		"a pod that is marked already goes": {
			Objects: rt.Objects{deployment, scaledUp, old, marked(extra), later}, Want: want, Steps: []string{markExtra, putBack},
		},
		"an older pod that is marked may go too, with its data": {
			Objects: rt.Objects{deployment, scaledUp, old, marked(extra).Aged(time.Hour).Using("data"), later, claim, erasing}, Want: want, Blocked: "pv-1",
		},
		"an older pod with data stays if it is not marked": {
			Objects: rt.Objects{deployment, scaledUp, old, extra.Aged(time.Hour).Using("data"), later, claim, erasing},
			Want:    want, Steps: []string{"patch Pod default/web-abc-new01", putBack},
		},
		"the run is under way": {
			Objects: rt.Objects{deployment, set, old, lease(0)}, Want: []string{"info replacement.unfinished default/web-abc-old00"}, Steps: []string{putBack},
		},
		"rolled out, and the ReplicaSet is gone": {
			Objects: rt.Objects{deployment.With("status: {availableReplicas: 1}"), old}, Want: want, Steps: []string{"evict Pod default/web-abc-old00"},
		},
		"the ReplicaSet is gone, and it is the only pod that works": {Objects: rt.Objects{deployment, old}, Want: want, Blocked: "replicas Available"},

		"on its way out":        {Objects: rt.Objects{deployment, set, old.Deleted(0), extra}},
		"taken out by a person": {Objects: rt.Objects{deployment, set, bare, extra}},
	})
}
