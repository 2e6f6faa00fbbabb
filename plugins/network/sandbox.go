package network

import (
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/ruleid"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

// refill is how long a plugin that fetches IPs on demand may take.
const refill = 2 * time.Minute

var exhausted = &check.Rule{
	ID: address.ExhaustedRule, Severity: check.Warning, Title: "A pod that waits because there is no free IP",
	Explanation: "The CNI plugin reports that its range has no free IP. The range may be too small, or full of leaked IPs that were never freed.",
	Silent:      "The rule ignores the events of pods that have since started or been deleted, and other sandbox errors. If the CNI plugin fetches IPs on demand, the rule does not report a pod in its first 2 minutes.",
	Advice:      "Compare the size of the range with the number of pods that use it. If there are far fewer pods than IPs, IPs have leaked. Each finding has advice for its CNI plugin.",

	TwoLooks: true, Supersedes: []string{sandboxFailing.ID}, Inputs: stuck.Inputs(),
	Check: func(p *check.Pass) {
		// A full range does not mend itself, so these pods need not have waited as long as others.
		for _, failure := range sandbox.Failures(p.View) {
			full, ok := sandbox.Exhaustion(failure.Event.Message)
			if !ok || full.Refills && p.Now().Sub(failure.Pod.Created) <= refill {
				continue
			}
			if w := stuck.Of(p.View, failure.Pod); w != nil && w.Stage == stuck.Sandbox {
				p.Report(stuck.Diagnose(p.View, w).Finding(p.Settings))
			}
		}
	},
}

var sandboxFailing = &check.Rule{
	ID: ruleid.SandboxFailing, Severity: check.Warning, Title: "A pod whose sandbox has failed for 5 minutes",
	Explanation: "The kubelet cannot create the pod sandbox, usually because a CNI plugin returns an error. The finding always quotes the error, and names the cause if the error is a known one.",
	Silent:      "The rule does not report a pod in its first 5 minutes, the events of pods that have since started or been deleted, or an error that another finding explains.",
	Advice:      "Follow the finding's advice. For an unknown error, read the log of the CNI plugin's pod on that node. Re-creating the pod rarely helps. If pods fail on only one node, cordon that node.",

	TwoLooks: true, Inputs: stuck.Inputs(),
	Check: func(p *check.Pass) {
		for _, w := range stuck.PodsAt(p.View, stuck.Sandbox) {
			if len(w.Errors) > 0 {
				p.Report(stuck.Diagnose(p.View, w).Finding(p.Settings))
			}
		}
	},
}
