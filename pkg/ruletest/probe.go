package ruletest

import (
	"net/netip"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// Probe is a test of one pod's redirect, for a rule that only `probe` can decide.
type Probe struct {
	Pod fixture.Object
	// ExitCode is that of the container which dials out.
	ExitCode int32
	Want     check.Answer
}

func (c Case) probe(t *testing.T, runner *scan.Runner, plugin check.Plugin) {
	var probe *check.Probe
	var answer check.Answer
	var findings []check.Finding
	_, err := source.Resolve(t.Context(), runner.Source, runner.NewState(), func(v *state.View) {
		pod := state.Pods.Find(v, c.Probe.Pod.Namespace(), c.Probe.Pod.Name())
		if pod == nil {
			return
		}
		if probe, answer = plugin.Probe(runner.Pass(nil, v), pod, netip.MustParseAddrPort("192.0.2.2:20000")), check.Untold; probe.Obstacle != "" {
			return
		}
		pass := runner.Pass(probe.Rule, v)
		if answer, _ = probe.Judge(pass, c.Probe.ExitCode); answer == check.Missing {
			pass.Report(probe.Finding(pass))
		}
		findings = pass.Result().Findings
	})
	if err != nil || answer != c.Probe.Want {
		t.Fatalf("the probe says %q, want %q: %v", answer, c.Probe.Want, err)
	}
	report := &api.Report{Complete: true, Findings: findings}
	if answer != check.Untold {
		report.Coverage = []api.Coverage{{Rule: probe.Rule.ID, Status: check.Ran}}
	}
	c.checkReport(t, report)
	seen.record(report)
}
