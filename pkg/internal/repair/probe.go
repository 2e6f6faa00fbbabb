package repair

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// ProbeOptions says which pod's redirect to test, and how.
type ProbeOptions struct {
	Namespace, Name string
	// Target is the address that the pod dials.
	Target netip.AddrPort
	Image  string
	// Evict lets --yes also confirm the eviction.
	Evict bool
}

// Probe tests a pod's redirect, and offers to evict the pod if it is missing. The result is nil if the test could not be planned.
func (r *Run) Probe(ctx context.Context, options ProbeOptions) (*api.ProbeResult, error) {
	pod, probe, err := r.findProbe(ctx, options)
	if err != nil {
		return nil, err
	}
	result := &api.ProbeResult{
		APIVersion: api.Version, Kind: api.ProbeResultKind, Pod: state.Pods.Ref(pod),
		Rule: probe.Rule.ID, Result: check.Untold, Reason: probe.Obstacle,
	}
	if probe.Obstacle != "" {
		return result, nil
	}

	r.Session.Log("This adds an ephemeral container to pod " + pod.Key() + ". The container cannot be removed afterwards.")
	test, container, err := r.Session.PlanProbe(ctx, pod, probe, options.Image)
	if err != nil {
		return nil, err
	}
	result.Reason = "the test did not finish"
	if err := r.execute(ctx, test, nil); err != nil || !test.Done() {
		return result, err
	}

	var findings []check.Finding
	runner := r.Session.Runner
	_, err = source.Resolve(ctx, runner.Source, runner.NewState(), func(v *state.View) {
		pass := runner.Pass(probe.Rule, v)
		if code, err := plan.ProbeExit(v, pod, container); err == nil {
			result.Result, result.Reason = probe.Judge(pass, code)
			if result.Result == check.Missing {
				pass.Report(probe.Finding(pass))
			}
		}
		findings = pass.Result().Findings
	})
	if err != nil || len(findings) == 0 {
		return result, err
	}
	r.Session.Log("The redirect is missing: " + result.Reason + ".")
	result.Repaired, err = r.offerEviction(ctx, findings[0], options.Evict)
	return result, err
}

func (r *Run) offerEviction(ctx context.Context, f check.Finding, evictFlag bool) (repaired bool, err error) {
	eviction, err := r.Session.PlanOne(ctx, f)
	if err != nil {
		return false, err
	}
	r.Display.EndProgress()
	r.ShowOnly = r.Session.Unattended && !evictFlag
	err = r.execute(ctx, eviction, nil)
	if r.ShowOnly {
		r.Session.Log("Nothing was evicted. To evict the pod with --yes, also add --evict.")
	}
	return eviction.Has(api.Repaired) && eviction.Done(), err
}

func (r *Run) findProbe(ctx context.Context, options ProbeOptions) (pod *state.Pod, probe *check.Probe, err error) {
	runner := r.Session.Runner
	views, err := source.Resolve(ctx, runner.Source, runner.NewState(), func(v *state.View) {
		pod, _ = state.Pods.Get(v, options.Namespace, options.Name)
		probe = nil
		for _, plugin := range r.Session.Catalog {
			if pod != nil && probe == nil && plugin.Probe != nil {
				probe = plugin.Probe(runner.Pass(nil, v), pod, options.Target)
			}
		}
	})
	if err != nil {
		return nil, nil, err
	}
	switch gaps := views[0].Gaps(); {
	case probe == nil && len(gaps) > 0:
		return nil, nil, errors.New(gaps[0].String())
	case pod == nil:
		return nil, nil, fmt.Errorf("there is no pod %s in namespace %s; check the pod's name and -n", options.Name, options.Namespace)
	case probe == nil:
		return nil, nil, fmt.Errorf("pod %s is not in a service mesh that this release supports, so it has no redirect to test", pod.Key())
	case probe.Obstacle == "" && len(gaps) > 0:
		probe.Obstacle = gaps[0].String()
	}
	return pod, probe, nil
}
