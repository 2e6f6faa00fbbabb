package main

import (
	_ "embed"

	"github.com/kubectl-safety/kubectl-safety/pkg/cli"
)

// `make record-demo` records the cluster. The tutorial reads the same files.
var (
	//go:embed demo/cluster.jsonl
	demoCluster []byte
	//go:embed demo/release.yaml
	demoRelease []byte
)

func demo() *cli.Demo {
	return &cli.Demo{
		Snapshot: demoCluster,
		Scenes: []cli.Scene{
			{Title: "Find problems", Command: "scan"},
			{Title: "Plan a repair", Command: "repair --rules whereabouts --dry-run"},
			{Title: "Find out why a pod is stuck", Command: "inspect pod/report-0 -n shop"},
			{
				Title: "Stop a deploy that would delete data", Command: "preflight -f - -n shop",
				PipedFrom: "helm template shop ./chart", Stdin: demoRelease,
			},
		},
	}
}
