package ruletest

import (
	"context"
	"flag"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var seed = flag.Uint64("withhold-seed", 1, "chooses how each withheld read fails")

// checkWithheld takes one kind, kubelet or Node at a time from a case that fails the gate.
// What is left must not pass, and must call none of the findings resolved.
func (c Case) checkWithheld(t *testing.T, whole check.Catalog, runner *scan.Runner, sick *scan.Result) {
	gate := scan.Gate{FailOn: check.Warning}
	if gate.Verdict(sick.Report) != api.Fail || c.Offline {
		return
	}
	c.Objects, c.Later = slices.Concat(c.Objects, c.Later), nil // The findings are those of the last look.
	name := fnv.New64()
	_, _ = name.Write([]byte(t.Name()))
	random := rand.New(rand.NewPCG(*seed, name.Sum64()))
	for _, hole := range holesIn(sick, random) {
		if hole.node != "" && c.Drain != nil {
			continue // A drain in a cluster with fewer nodes is another question.
		}
		again := *runner
		again.PoweredOff = nil // That would answer for the hole.
		again.Source = withheld{Source: c.world(t, runner.Schema), hole: hole}
		if hole.node != "" {
			again.Rules = withAKubeletRule(runner.Rules, whole)
		}
		result, err := scan.Run(t.Context(), &again, scan.Filter{Baseline: &scan.Result{Report: sick.Report}})
		if err != nil {
			t.Fatal(err)
		}
		stillFails := slices.ContainsFunc(result.Findings, func(f check.Finding) bool { return f.Severity.AtLeast(check.Warning) })
		if result.Complete && !stillFails {
			t.Errorf("with -withhold-seed=%d and %s, the scan passes", *seed, hole)
		}
		for _, f := range result.Resolved {
			if f.Severity.AtLeast(check.Warning) {
				t.Errorf("with -withhold-seed=%d and %s, %s %s is called resolved", *seed, hole, f.Rule, f.Subject)
			}
		}
	}
}

// hole is one thing that is withheld. One of kind, kubelet and node is set.
type hole struct {
	kind          *state.Kind
	kubelet, node string
	// read is what the read of a kind or a kubelet gives.
	read state.Read
}

func (h hole) String() string {
	switch {
	case h.kind != nil:
		return fmt.Sprintf("%s %s", h.kind, h.read.Outcome)
	case h.kubelet != "":
		return fmt.Sprintf("the kubelet of %s %s", h.kubelet, h.read.Outcome)
	}
	return "Node " + h.node + " deleted"
}

func holesIn(sick *scan.Result, random *rand.Rand) []hole {
	failures := []state.Read{
		{Outcome: state.Forbidden, Cause: state.CauseForbidden, Reason: "it is withheld"},
		{Outcome: state.NotAsked, Cause: state.CauseNotInFiles, Reason: "it is withheld"},
		{Outcome: state.Failed, Reason: "it is withheld"},
	}
	holes := map[string]hole{}
	for need, read := range sick.First.EachRead() {
		switch {
		case read.Outcome != state.Complete:
		case need.Kind != nil:
			holes[need.Kind.String()] = hole{kind: need.Kind}
		case need.Verb == state.RunningPods:
			holes["kubelet "+need.Name] = hole{kubelet: need.Name}
		}
	}
	for _, record := range sick.First.Objects(state.Nodes.Kind) {
		holes["node "+record.Metadata().Name] = hole{node: record.Metadata().Name}
	}
	var sorted []hole
	for _, key := range slices.Sorted(maps.Keys(holes)) {
		one := holes[key]
		one.read = failures[random.IntN(len(failures))]
		sorted = append(sorted, one)
	}
	return sorted
}

// withAKubeletRule adds a rule that asks kubelets, as a default scan has. It is those that tell of a lost Node.
func withAKubeletRule(rules []*check.Rule, whole check.Catalog) []*check.Rule {
	for _, rule := range whole.Rules() {
		if slices.Contains(rule.Inputs.Verbs, state.RunningPods) && !slices.Contains(rules, rule) {
			return append(slices.Clip(rules), rule)
		}
	}
	return rules
}

// withheld is a source with a hole.
type withheld struct {
	source.Source
	hole hole
}

func (w withheld) Fetch(ctx context.Context, needs []state.Need) ([]state.Answer, error) {
	answers, err := w.Source.Fetch(ctx, needs)
	for i := range answers {
		answer := &answers[i]
		ofKubelet := answer.Verb == state.RunningPods || answer.Verb == state.DesiredPods
		switch {
		case answer.Kind != nil && answer.Kind == w.hole.kind, ofKubelet && answer.Name == w.hole.kubelet:
			answer.Read, answer.Objects = w.hole.read, nil
		case w.hole.node != "":
			w.deleteNode(answer, ofKubelet)
		}
	}
	return answers, err
}

// deleteNode changes an answer as the deletion of a Node does: its Lease goes too, and an event tells of it.
func (w withheld) deleteNode(answer *state.Answer, ofKubelet bool) {
	removal := &state.Event{
		Meta:  state.Meta{Namespace: "default", Name: "removal"},
		About: state.Nodes.Named("", w.hole.node), Reason: "RemovingNode", LastTimestamp: w.Now(),
	}
	switch {
	case ofKubelet && answer.Name == w.hole.node:
		answer.Read = state.Read{Outcome: state.NotServed}
	case answer.Kind == state.Nodes.Kind, answer.Kind == state.NodeLeases.Kind:
		answer.Objects = slices.DeleteFunc(slices.Clone(answer.Objects), func(object state.Object) bool { return object.Metadata().Name == w.hole.node })
	case answer.Kind == state.Events.Kind && answer.Verb == state.List && answer.Contains(removal):
		answer.Objects = append(slices.Clip(answer.Objects), removal)
	}
}
