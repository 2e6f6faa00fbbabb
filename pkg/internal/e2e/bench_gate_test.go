//go:build bench

package e2e

import (
	"fmt"
	"testing"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// BenchmarkWorkloadsOnOneClaim gates 1,000 Deployments that all name one PVC.
func BenchmarkWorkloadsOnOneClaim(b *testing.B) {
	const following = `affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
		{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web-0}}}]}}`
	for _, placement := range []struct {
		name, spec string
		code       int
	}{{"anywhere", "", 1}, {"on one node", "nodeSelector: {kubernetes.io/hostname: node-1}", 0}, {"following one pod", following, 0}} {
		b.Run(placement.name, func(b *testing.B) {
			u := newUser(b)
			objects := []fx.Object{fx.Claim("data", "")}
			for i := range 1000 {
				pod := fx.Pod("web", "").Using("data").With("spec: {%s}", placement.spec)
				objects = append(objects, fx.Workload("Deployment", fmt.Sprint("web-", i), 1, pod).With("spec: {strategy: {type: Recreate}}"))
			}
			path := u.write("all.yaml", manifest(objects...))
			for b.Loop() {
				cmd := u.command("preflight", "--offline", "-f", path)
				u.finish(cmd).exits(placement.code)
				b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), "CPU-s")
			}
		})
	}
}
