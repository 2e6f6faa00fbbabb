package e2e

import (
	"fmt"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestRangesOverlapOnlyWithinAnEnvironment(t *testing.T) {
	network := func(name, cidr string) string {
		return fx.JSON(fx.Definition(name, fmt.Sprintf(`{"type": "whereabouts", "network_name": %q, "range": %q}`, name, cidr)).OnLink("eth1"))
	}
	red, blue := network("red", "192.0.2.0/24"), network("blue", "192.0.2.0/24")
	settings, namespace := fx.JSON(fx.New("v1", "ConfigMap", "default/settings")), fx.JSON(fx.New("v1", "Namespace", "default"))
	for name, repository := range map[string]struct {
		files map[string]string
		want  check.Severity
	}{
		"one folder":      {map[string]string{"prod-net.json": red, "test-net.json": blue}, check.Critical},
		"one environment": {map[string]string{"east/red.json": red, "east/blue.json": blue, "west/red.json": red}, check.Critical},
		"two teams":       {map[string]string{"a/red.json": red, "a/ns.json": namespace, "b/blue.json": blue, "b/ns.json": namespace}, check.Warning},

		"the same definition twice": {files: map[string]string{"east/red.json": red, "west/red.json": red}},
		"swapped ranges": {files: map[string]string{
			"east/red.json": red, "east/blue.json": network("blue", "10.0.0.0/24"), "west/red.json": network("red", "10.0.0.0/24"), "west/blue.json": blue,
		}},
		"another object twice":  {files: map[string]string{"east/red.json": red, "east/cm.json": settings, "west/blue.json": blue, "west/cm.json": settings}},
		"named as environments": {files: map[string]string{"prod/red.json": red, "staging/blue.json": blue}},
		"a folder of clusters":  {files: map[string]string{"clusters/east/red.json": red, "clusters/west/blue.json": blue}},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			for file, content := range repository.files {
				u.write("deploy/"+file, content)
			}
			gate := u.try("preflight", "--offline", "-f", "deploy", "-o", "json")
			if repository.want == "" {
				gate.exits(0).finds()
			} else if f := gate.exits(1).finds("multus.range-overlap default/blue,default/red").Findings[0]; f.Severity != repository.want {
				t.Errorf("it is %s:\n%s", f.Severity, gate)
			}
		})
	}
}
