package network

import (
	"fmt"
	"regexp"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/ruleid"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

const (
	// refill is how long a plugin that fetches addresses on demand may take.
	refill = 2 * time.Minute
	// stuckAfter is well past a node's start, and the rollout of its CNI daemon.
	stuckAfter = 5 * time.Minute
)

var sandboxInputs = check.Inputs{Lists: []*state.Kind{state.Pods.Kind}, OnDemand: []*state.Kind{state.Events.Kind}}

var exhausted = &check.Rule{
	ID: address.ExhaustedRule, Severity: check.Warning, Title: "A pod that waits because there is no free address",
	Explanation: "The CNI plugin says that its range is used up. The range may be too small, or full of addresses that were never given back.",
	Silent:      "Events of pods that have since started or gone, other sandbox errors, and the first 2 minutes with a plugin that fetches addresses on demand.",
	Advice:      "Compare the range's size with the pods that use it. If they are far fewer, addresses have leaked. Each finding has advice for its plugin.",

	TwoLooks: true, Supersedes: []string{sandboxFailing.ID}, Inputs: sandboxInputs,
	Check: func(p *check.Pass) {
		for _, failure := range sandbox.Failures(p.View) {
			full, ok := sandbox.Exhaustion(failure.Event.Message)
			if pod := failure.Pod; ok && (!full.Refills || p.Now().Sub(pod.Created) > refill) {
				f := cni.PodFinding(pod, fmt.Sprintf("The pod cannot start on %s, because %s has no free address.", pod.Spec.NodeName, full.System),
					"pods cannot start there, because there is no free address.")
				f.Evidence = []string{failure.Quote()}
				f.Advice = []check.Advice{check.Say(full.Advice)}
				p.Report(f)
			}
		}
	},
}

var sandboxFailing = &check.Rule{
	ID: ruleid.SandboxFailing, Severity: check.Warning, Title: "A pod whose sandbox has failed for 5 minutes",
	Explanation: "The kubelet cannot set up the pod's sandbox, most often because a CNI plugin refuses. It is reported whatever the error says, and the error is quoted.",
	Silent:      "The first 5 minutes, events of pods that have since started or gone, and an error that another finding explains.",
	Advice:      "Read the quoted error, and the log of the node's daemon for the plugin that it names. Re-creating the pod seldom helps. If only one node fails, cordon it.",

	TwoLooks: true, Inputs: sandboxInputs,
	Check: func(p *check.Pass) {
		for _, failure := range sandbox.Failures(p.View) {
			if pod := failure.Pod; p.Now().Sub(max(failure.Since, pod.Created)) >= stuckAfter {
				cause := causeOf(failure)
				f := cni.PodFinding(pod, fmt.Sprintf("The pod's sandbox on %s fails: %s", pod.Spec.NodeName, cause), "pods cannot start there: "+cause)
				f.Fold.Subject += " (" + check.FindingID(pod.Spec.NodeName, cause)[:4] + ")"
				f.Evidence = []string{failure.Quote(), fmt.Sprintf("It has failed since %s.", failure.Since)}
				p.Report(f)
			}
		}
	},
}

var (
	// preamble is what the kubelet and the runtime put before the plugin's own words.
	preamble = regexp.MustCompile(`^(\(combined from similar events\): )?Failed to create pod sandbox: (rpc error: code = \w+ desc = )?(failed to setup network for sandbox "\w+": )?`)
	// particular differs from pod to pod, for one cause.
	particular = regexp.MustCompile(`[0-9a-f]{8}(-?[0-9a-f]{4,})+`)
)

func causeOf(failure sandbox.Failure) string {
	const longest = 200
	cause := preamble.ReplaceAllString(failure.Event.Quote(), "")
	cause = particular.ReplaceAllString(cause, "ID")
	cause = regexp.MustCompile(`\b`+regexp.QuoteMeta(failure.Pod.Name)+`\b`).ReplaceAllString(cause, "POD")
	if letters := []rune(cause); len(letters) > longest {
		return "..." + string(letters[len(letters)-longest:]) // The cause of a wrapped error is at its end.
	}
	return cause
}
