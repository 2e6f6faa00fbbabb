package forecast_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func names[T state.Object](objects []T) string {
	var all []string
	for _, object := range objects {
		all = append(all, object.Metadata().Name)
	}
	return strings.Join(all, " ")
}

func manifests(t *testing.T, objects ...fx.Object) *state.State {
	t.Helper()
	proposed, _, err := dump.ReadManifests(dump.ManifestOptions{Paths: []string{"-"}, Stdin: strings.NewReader(fx.JSON(objects)), Schema: state.NewSchema()})
	if err != nil {
		t.Fatal(err)
	}
	return proposed.State
}

// describe lists the pods by node, the PVCs and the PVs.
func describe(v *state.View) string {
	var parts []string
	for _, node := range []string{"", "node-1", "node-2"} {
		for _, pod := range v.PodsOn(node) {
			parts = append(parts, fmt.Sprintf("%s@%s:%s", pod.Name, node, pod.Spec.Containers[0].Image))
		}
	}
	for _, claim := range state.Claims.All(v) {
		parts = append(parts, claim.Name)
	}
	for _, volume := range state.Volumes.All(v) {
		parts = append(parts, fmt.Sprintf("%s:%s:%s", volume.Name, volume.Spec.ReclaimPolicy, volume.Status.Phase))
	}
	return strings.ReplaceAll(strings.Join(parts, " "), ":"+fx.Image, "")
}

func TestTheNextState(t *testing.T) {
	data := fx.Claim("data-db-1", "pv")
	volume := attached.BoundTo(data)
	set := fx.Workload("StatefulSet", "db", 2, app).
		With("spec: {volumeClaimTemplates: [{metadata: {name: data}}], persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}")
	cluster := []fx.Object{set, fx.Pod("db-0", "node-1").OwnedBy(set), fx.Pod("db-1", "node-2").Using("data-db-1").OwnedBy(set), data, volume}
	smaller := set.With("spec: {replicas: 1}")
	upgraded := set.With("spec: {template: {spec: {containers: [{name: app, image: new}]}}}")
	pinned := set.With("spec: {template: {spec: {nodeSelector: {kubernetes.io/hostname: node-1}}}}")
	const storage = " data-db-1 pv:Retain:Bound"
	const before = "db-0@node-1 db-1@node-2" + storage
	first := []string{"node-1"}
	for name, c := range map[string]struct {
		change forecast.Change
		want   string
	}{
		"applied again":     {forecast.Change{Apply: manifests(t, set, data, volume.Policy("null"))}, before},
		"a new PVC":         {forecast.Change{Apply: manifests(t, claim)}, "db-0@node-1 db-1@node-2 data" + storage},
		"a scale-down":      {forecast.Change{Apply: manifests(t, smaller)}, "db-0@node-1 pv:Retain:Released"},
		"that sets Delete":  {forecast.Change{Apply: manifests(t, smaller, volume.Policy("Delete"))}, "db-0@node-1"},
		"a rollout":         {forecast.Change{Apply: manifests(t, upgraded)}, "db-0@node-1:new db-1@node-2:new" + storage},
		"with a partition":  {forecast.Change{Apply: manifests(t, upgraded.With("spec: {updateStrategy: {rollingUpdate: {partition: 1}}}"))}, "db-0@node-1 db-1@node-2:new" + storage},
		"a drain":           {forecast.Change{Drain: first}, "db-0@node-2 db-1@node-2" + storage},
		"a fence":           {forecast.Change{Fence: first}, "db-0@node-2 db-1@node-2" + storage},
		"pinned, and drain": {forecast.Change{Apply: manifests(t, pinned), Drain: first}, "db-0@ db-1@" + storage},
	} {
		var now, next string
		read(t, cluster, func(v *state.View) {
			next = describe(v.Through(forecast.Of(v, c.change).State))
			now = describe(v)
		})
		if next != c.want || now != before {
			t.Errorf("%s:\n got %s\nwant %s\nfrom %s", name, next, c.want, now)
		}
	}
}

func TestAForecastCanStartFromAnother(t *testing.T) {
	var got string
	read(t, under("StatefulSet", "", app), func(v *state.View) {
		for _, node := range []string{"node-1", "node-2"} {
			v = v.Through(forecast.Of(v, forecast.Change{Drain: []string{node}}).State)
		}
		got = describe(v)
	})
	if got != "app-0@" {
		t.Errorf("with both nodes drained in turn, got %s", got)
	}
}
