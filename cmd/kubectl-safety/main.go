// Command kubectl-safety finds and repairs the faults that Kubernetes hides behind "Running".
package main

import (
	_ "embed"
	"runtime/debug"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/cli"
	"github.com/kubectl-safety/kubectl-safety/plugins/all"
)

// version is set by the release build.
var version string

//go:embed demo.jsonl
var demo []byte

func main() {
	paceCollector(time.Now())
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	cli.Program{Catalog: all.Plugins(), Version: version, Demo: demo}.Main()
}
