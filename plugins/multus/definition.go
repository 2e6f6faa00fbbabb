package multus

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/ruleid"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

var definitionMissing = &check.Rule{
	ID: "multus.definition-missing", Severity: check.Warning, Title: "A NetworkAttachmentDefinition that pods request but that does not exist",
	Explanation: "A pod that requests the network cannot get a pod sandbox. A pod that is already running keeps its interface, but its replacement will not start.",
	Silent:      "The rule does not report finished pods, a NetworkAttachmentDefinition that exists in another namespace that the request names, or one that the manifests include. With `--offline`, the rule cannot be checked.",
	Advice:      "Create the NetworkAttachmentDefinition. The kubelet then retries automatically. Do not evict the pods.",

	Origins: []check.Origin{check.FromCluster, check.FromManifest}, Inputs: inputs,
	Check: func(p *check.Pass) {
		if p.Offline() {
			p.Skip("a NetworkAttachmentDefinition may exist in the cluster, which --offline does not read")
			return
		}
		found := map[string]*check.Finding{}
		for ref, pod := range check.ProposedPods(p) {
			collect(p, found, ref, pod, check.FromManifest)
		}
		for pod := range state.Pods.Each(p.View) {
			if !pod.Finished() && !pod.Terminating() {
				collect(p, found, state.Pods.Ref(pod), pod, check.FromCluster)
			}
		}
		for _, f := range found {
			p.Report(*f)
		}
	},
}

func collect(p *check.Pass, found map[string]*check.Finding, asker state.Ref, pod *state.Pod, origin check.Origin) {
	for _, request := range allRequests(p.View, pod) {
		if pod.Spec.HostNetwork || p.Change != nil && p.Change.Proposed.Find(attach.Definitions.Kind, request.Namespace, request.Name) != nil ||
			!attach.Definitions.Gone(p.View, request.Namespace, request.Name) {
			continue
		}
		f := found[request.Key()]
		if f == nil {
			f = &check.Finding{
				Subject: request.Key(), Origin: origin, Location: pod.Source(), Objects: []state.Ref{attach.Definitions.Named(request.Namespace, request.Name)},
				Summary:  "NetworkAttachmentDefinition " + request.Key() + " does not exist, so pods that request it cannot start.",
				Evidence: []string{asker.String() + " requests this NetworkAttachmentDefinition, which was not found."},
			}
			found[request.Key()] = f
		}
		f.Objects = append(f.Objects, asker)
		if origin == check.FromCluster && sandbox.Waiting(pod) {
			f.Explains(ruleid.SandboxFailing, pod.Key())
			f.Explains(stuck.InspectRule, pod.Key())
		}
	}
}
