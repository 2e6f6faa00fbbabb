package stuck

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// attachments is by PV and node.
var attachments = state.Derive(func(v *state.View) map[[2]string]*state.Attachment {
	index := map[[2]string]*state.Attachment{}
	for attachment := range state.Attachments.Each(v) {
		index[[2]string{attachment.Spec.Source.VolumeName, attachment.Spec.NodeName}] = attachment
	}
	return index
})

// storageOf returns the pod's volumes that a driver mounts. A PVC that could not be found is left out.
func storageOf(v *state.View, pod *state.Pod) []Storage {
	var all []Storage
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		name := pod.ClaimName(volume)
		if name == "" {
			if isMounted(*volume) {
				all = append(all, Storage{Inline: volume})
			}
			continue
		}
		claim := state.Claims.Find(v, pod.Namespace, name)
		if claim == nil {
			continue
		}
		s := Storage{Claim: claim}
		if bound := claim.Spec.VolumeName; bound != "" {
			s.Volume = state.Volumes.Find(v, "", bound)
			s.Attachment = attachments(v)[[2]string{bound, pod.Spec.NodeName}]
		}
		all = append(all, s)
	}
	return all
}

// TiedVolumes returns the pod's PVs that have a node affinity.
func (c *Case) TiedVolumes() []*state.Volume {
	var tied []*state.Volume
	for _, s := range storageOf(c.View, c.Pod) {
		if pv := s.Volume; pv != nil && pv.Spec.NodeAffinity != nil && pv.Spec.NodeAffinity.Required != nil {
			tied = append(tied, pv)
		}
	}
	return tied
}

// only returns the one volume, or nothing if there is a choice.
func only(volumes []Storage) Storage {
	if len(volumes) == 1 {
		return volumes[0]
	}
	return Storage{}
}

// isNamedIn knows a volume by the name that the kubelet quotes: that of the PV, or the pod's own for it.
func (s Storage) isNamedIn(text string) bool {
	switch {
	case s.Inline != nil:
		return strings.Contains(text, strconv.Quote(s.Inline.Name))
	case s.Claim.Spec.VolumeName != "":
		return strings.Contains(text, strconv.Quote(s.Claim.Spec.VolumeName))
	}
	return false
}

func (s Storage) isUnattached() bool { return s.Attachment != nil && !s.Attachment.Status.Attached }

// pickStorage chooses a volume that is not attached, or else that of the latest error which names one. It drops the errors of the pod's other volumes.
func (w *Wait) pickStorage(volumes []Storage) {
	named := slices.IndexFunc(w.Errors, func(e Error) bool { return strings.Contains(e.Text, `for volume "`) })
	switch unattached := slices.IndexFunc(volumes, Storage.isUnattached); {
	case unattached >= 0:
		w.Storage = volumes[unattached]
	case named >= 0:
		// It may be a ConfigMap's or a Secret's, of which there is no record.
		if i := slices.IndexFunc(volumes, func(s Storage) bool { return s.isNamedIn(w.Errors[named].Text) }); i >= 0 {
			w.Storage = volumes[i]
		}
	default:
		w.Storage = only(volumes)
	}
	w.Errors = slices.DeleteFunc(w.Errors, func(e Error) bool {
		return slices.ContainsFunc(volumes, func(other Storage) bool { return other != w.Storage && other.isNamedIn(e.Text) })
	})
	if w.Stage == Attach && w.Attachment != nil {
		w.addErrorsOf(w.Attachment)
	}
}

// addErrorsOf puts the attacher's errors first. The event often says only that it timed out waiting for the attacher.
func (w *Wait) addErrorsOf(attachment *state.Attachment) {
	if failure := attachment.Status.AttachError; failure != nil {
		w.Errors = slices.Insert(w.Errors, 0, Error{Reason: "AttachError", Text: failure.Quote()})
	}
	if failure := attachment.Status.DetachError; failure != nil {
		w.Errors = slices.Insert(w.Errors, 0, Error{Reason: "DetachError", Text: failure.Quote()})
	}
}

// OfAttachment is the wait of an attachment by itself.
func OfAttachment(v *state.View, attachment *state.Attachment) *Wait {
	w := &Wait{Stage: Attach, Since: cmp.Or(attachment.Deleted(), attachment.Created), Node: attachment.Spec.NodeName}
	w.Attachment = attachment
	w.Volume = state.Volumes.Find(v, "", attachment.Spec.Source.VolumeName)
	if w.Volume != nil && w.Volume.Spec.ClaimRef != nil {
		w.Claim = state.Claims.Find(v, w.Volume.Spec.ClaimRef.Namespace, w.Volume.Spec.ClaimRef.Name)
	}
	w.addErrorsOf(attachment)
	return w
}

// OfClaim returns nil for a PVC that is Bound, has its size, and is not being deleted.
func OfClaim(v *state.View, claim *state.Claim) *Wait {
	w := &Wait{Storage: Storage{Claim: claim}}
	switch {
	case claim.Terminating():
		w.Stage, w.Since = Finalizers, claim.Deleted()
		w.said("Finalizers", strings.Join(claim.Finalizers(), ", "))
	case claim.Status.Phase == string(corev1.ClaimPending):
		w.Stage, w.Since = Binding, claim.Created
		w.Errors = errorsOf(v, &claim.Meta, "ProvisioningFailed", "FailedBinding", "VolumeMismatch", "ExternalProvisioning")
	default:
		if w.placeResize(v); w.Stage == "" {
			return nil
		}
	}
	if claim.Spec.VolumeName != "" {
		w.Volume = state.Volumes.Find(v, "", claim.Spec.VolumeName)
	}
	return w
}

// placeResize sets no stage for a PVC that is not being resized, or that is with no error so far.
func (w *Wait) placeResize(v *state.View) {
	w.Since = v.Now()
	for _, condition := range w.Claim.Status.Conditions {
		if condition.Status != "True" || !strings.Contains(condition.Type, "Resiz") {
			continue
		}
		w.Since = min(w.Since, cmp.Or(condition.Since, w.Since))
		if strings.HasSuffix(condition.Type, "Error") || v.Now().Sub(condition.Since) >= After {
			w.said(condition.Type, condition.Message)
		}
	}
	failures := errorsOf(v, &w.Claim.Meta, "VolumeResizeFailed")
	successes := errorsOf(v, &w.Claim.Meta, "VolumeResizeSuccessful", "FileSystemResizeRequired", "FileSystemResizeSuccessful")
	if len(failures) > 0 && (len(successes) == 0 || successes[0].Last < failures[0].Last) {
		w.Since, w.Errors = min(w.Since, failures[0].First), append(failures, w.Errors...)
	}
	if len(w.Errors) > 0 {
		w.Stage = Resize
	}
}

var waitsForAVolume = regexp.MustCompile(`unbound (immediate )?PersistentVolumeClaims|binding volumes|didn't find available persistent volumes`)

// refineUnscheduled moves a pod to Binding if a PVC is what it waits for. A PVC that waits for the pod's node is not.
func (w *Wait) refineUnscheduled(v *state.View) {
	scheduled := w.Pod.Condition(corev1.PodScheduled)
	if scheduled.Message != "" && !waitsForAVolume.MatchString(scheduled.Message) {
		return
	}
	for _, s := range storageOf(v, w.Pod) {
		if s.Claim == nil || s.Claim.Status.Phase != string(corev1.ClaimPending) || s.Claim.Terminating() {
			continue
		}
		// While the scheduler waits for a volume to be made, it says nothing.
		if binding := OfClaim(v, s.Claim); len(binding.Errors) > 0 || scheduled.Message != "" {
			w.Stage, w.Storage = Binding, binding.Storage
			w.Since = max(w.Since, binding.Since)
			w.Errors = append(binding.Errors, w.Errors...)
			return
		}
	}
}
