package volume

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

var notMounted = &check.Rule{
	ID: "volume.not-mounted", Severity: check.Warning, Title: "A pod that has waited 5 minutes for a volume to attach or mount",
	Explanation: "The rule reports the pod for any error, and also if there is no error, as when a mount hangs. " +
		"The finding names the cause if it is known, and otherwise quotes the error.",
	Silent: "The rule does not report a wait of less than 5 minutes, a pod that is pulling its image, a disk whose previous pod is still stopping, or a wait that " +
		"another finding explains. A missing ConfigMap or Secret is only counted. Run `inspect` to see it explained.",
	Advice: "Follow the advice in the finding, which depends on the cause.",

	NotInGate: true, TwoLooks: true, Inputs: inputs.With(stuck.Inputs()),
	Check: func(p *check.Pass) {
		for _, w := range stuck.PodsAt(p.View, stuck.Attach, stuck.Mount) {
			if diagnosis := stuck.Diagnose(p.View, w); !diagnosis.OnlyCounted() && !waitsForAHandOver(p.View, w) {
				p.Report(diagnosis.Finding(p.Settings))
			}
		}
	},
}

func waitsForAHandOver(v *state.View, w *stuck.Wait) bool {
	if w.Volume == nil || w.Attachment != nil || w.Stage != stuck.Attach {
		return false
	}
	disks := disk.All(v)
	source := disks.Volume(w.Volume.Name)
	return source != nil && handingOver(v, disks.DiskOf(source))
}

var notProvisioned = &check.Rule{
	ID: "volume.not-provisioned", Severity: check.Warning, Title: "A pod whose PVC has not been bound for 5 minutes",
	Explanation: "The provisioner fails or does not respond, or no PV matches the PVC. The finding names the cause if it is known, and otherwise quotes the error.",
	Silent:      "The rule does not report a wait of less than 5 minutes, a PVC that no pod uses, or a PVC that waits for a pod which cannot be scheduled for another reason.",
	Advice:      "Follow the advice in the finding, which depends on the cause.",

	NotInGate: true, TwoLooks: true, Inputs: stuck.Inputs(),
	Check: func(p *check.Pass) {
		for _, w := range stuck.PodsAt(p.View, stuck.Binding) {
			if diagnosis := stuck.Diagnose(p.View, w); !diagnosis.OnlyCounted() {
				p.Report(diagnosis.Finding(p.Settings))
			}
		}
	},
}

// explainsTheWait makes a finding stand for those that only say that a pod waits.
func explainsTheWait(f *check.Finding, pod *state.Pod) {
	f.Explains(notMounted.ID, pod.Key())
	f.Explains(stuck.InspectRule, pod.Key())
}

// addCause gives a finding the advice for the pod's wait, if its cause is known.
func addCause(p *check.Pass, f *check.Finding, pod *state.Pod) {
	if w := stuck.Of(p.Quietly(), pod); w != nil {
		if diagnosis := stuck.Diagnose(p.View, w); diagnosis.Cause != nil {
			diagnosis.Explain(p.Settings, f)
		}
	}
}
