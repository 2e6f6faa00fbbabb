package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

type k9sPlugin struct {
	ShortCut, Description, Command string
	Scopes, Args                   []string
}

func TestTheK9sPluginsRunAndOnlyRead(t *testing.T) {
	w := simulated(t)
	w.plantDoubleMount()
	var file struct{ Plugins map[string]k9sPlugin }
	must(t, yaml.UnmarshalStrict([]byte(read(t, inRepository(t, "docs/examples/k9s.yaml"))), &file))
	// The machine that runs the tests may have no pager.
	must(t, os.Chmod(w.write("bin/less", "#!/bin/sh\nexec cat\n"), 0o700))

	// press does what k9s does on a selected row.
	press := func(resource, name string) result {
		t.Helper()
		variables := strings.NewReplacer("$RESOURCE_NAME", resource, "$NAMESPACE", "default", "$NAME", name, "$CONTEXT", "test", "$KUBECONFIG", w.kubeconfig)
		for _, plugin := range file.Plugins {
			if !slices.Contains(plugin.Scopes, resource) {
				continue
			}
			args := []string{"-c", `unset KUBECONFIG; PATH="$HOME/bin:$PATH" exec "$@"`, "sh", plugin.Command}
			for _, arg := range plugin.Args {
				args = append(args, variables.Replace(arg))
			}
			return w.finish(w.program("sh", append(args, "--settle=0")...)).exits(0)
		}
		t.Fatalf("no plugin is for %s", resource)
		return result{}
	}
	for resource, name := range map[string]string{
		"pods": "db", "persistentvolumeclaims": "data", "persistentvolumes": "pv-1", "nodes": "node-1", "namespaces": "default",
	} {
		press(resource, name).says("volume.double-mount")
	}
	for resource, kind := range map[string]string{"deployments": "Deployment", "statefulsets": "StatefulSet", "daemonsets": "DaemonSet"} {
		w.Create(fx.Workload(kind, "web", 0, fx.Pod("web", "")))
		press(resource, "web").says(kind, "default/web").neverSays("error")
	}
	press("pods", "a;touch touched")
	if _, err := os.Stat(w.path("touched")); err == nil {
		t.Error("the shell has run a part of a name")
	}
	w.wroteNothing()
}
