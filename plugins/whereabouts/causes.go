package whereabouts

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

var causes = []stuck.Cause{
	{
		ID: "whereabouts.range-full", Stages: stuck.At(stuck.Sandbox), Text: sandbox.WhereaboutsFull.String(), Certain: true,
		Says: "Whereabouts has no free IP in the range of the pod's secondary network",
		Fix: []stuck.Step{
			{Say: "Free the IPs that have leaked, such as the IPs of pods on a node that has failed:", Run: "kubectl safety repair"},
			{Say: "If no IP has leaked, widen the range in the NetworkAttachmentDefinition."},
		},
	},
}
