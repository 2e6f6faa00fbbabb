// Command kubectl-safety finds and repairs the problems that Kubernetes hides behind "Running".
package main

import (
	"runtime/debug"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/cli"
	"github.com/kubectl-safety/kubectl-safety/plugins/all"
)

// version is set by the release build.
var version string

func main() {
	paceCollector(time.Now())
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	cli.Program{Catalog: all.Plugins(), Version: version, Demo: demo()}.Main()
}
