package snapshot

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"iter"
	"regexp"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// mask keeps credentials out of one snapshot.
type mask struct {
	placeholders secret.Placeholders
	// hashes leads from a hash of a handle with a credential to that of the masked handle. Kubernetes names
	// mount points and VolumeAttachments by such hashes, against which a guess of the password could be tested.
	hashes map[string]string
}

func newMask(first *heldLook) *mask {
	m := &mask{placeholders: secret.Placeholders{}, hashes: map[string]string{}}
	// These hold only the handles that masking changes.
	masked, byVolume := map[string]string{}, map[string]string{}
	learn := func(csi *state.CSISource) bool {
		if csi == nil {
			return false
		}
		saved := m.savedHandle(csi.Handle)
		if saved == csi.Handle {
			return false
		}
		masked[csi.Handle], m.hashes[hashOf(csi.Handle)] = saved, hashOf(saved)
		return true
	}
	for pv := range recorded[*state.Volume](first) {
		if learn(pv.Spec.CSI) {
			byVolume[pv.Name] = pv.Spec.CSI.Handle
		}
	}
	for attachment := range recorded[*state.Attachment](first) {
		handle, found := byVolume[attachment.Spec.Source.VolumeName]
		if inline := attachment.Spec.Source.Inline; inline != nil && learn(inline.CSI) {
			handle, found = inline.CSI.Handle, true
		}
		if place := attachment.Spec.Attacher + attachment.Spec.NodeName; found {
			m.hashes[hashOf(handle+place)] = hashOf(masked[handle] + place)
		}
	}
	return m
}

// recorded yields the objects of one type, from every look.
func recorded[T state.Object](first *heldLook) iter.Seq[T] {
	return func(yield func(T) bool) {
		for look := first; look != nil; look = look.next {
			for _, answer := range look.answers {
				for _, object := range answer.Objects {
					if record, ok := object.(T); ok && !yield(record) {
						return
					}
				}
			}
		}
	}
}

// savedHandle is a handle as object writes it.
func (m *mask) savedHandle(handle string) string {
	saved := m.placeholders.InHandle(handle)
	_ = json.Unmarshal(m.placeholders.InJSON(check.JSON(saved)), &saved) // It is our own JSON.
	return saved
}

func hashOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

var hashPattern = regexp.MustCompile(`[0-9a-f]{64}`)

func (m *mask) rehash(data []byte) []byte {
	if len(m.hashes) == 0 {
		return data
	}
	return hashPattern.ReplaceAllFunc(data, func(hash []byte) []byte { return []byte(cmp.Or(m.hashes[string(hash)], string(hash))) })
}

// object returns a record's JSON as a snapshot may hold it.
func (m *mask) object(object state.Object) []byte {
	return m.rehash(m.placeholders.InJSON(check.JSON(m.withoutCredentials(object))))
}

// withoutCredentials copies what it changes, because rules may still read the record.
func (m *mask) withoutCredentials(object state.Object) state.Object {
	switch o := object.(type) {
	case *state.Volume:
		pv := *o
		pv.Spec.CSI = m.csi(o.Spec.CSI)
		return &pv
	case *state.Pod:
		pod := *o
		status := o.Status.Unpack()
		status.Message = secret.FromProse(status.Message)
		status.Conditions = quotedConditions(status.Conditions)
		status.InitContainers = quotedStatuses(status.InitContainers)
		status.Containers = quotedStatuses(status.Containers)
		status.Ephemeral = quotedStatuses(status.Ephemeral)
		pod.Status = status.Pack()
		return &pod
	case *state.Claim:
		claim := *o
		claim.Status.Conditions = quotedConditions(o.Status.Conditions)
		return &claim
	case *state.Workload:
		workload := *o
		workload.Status.Conditions = quotedConditions(o.Status.Conditions)
		return &workload
	case *state.Node:
		node := *o
		status := &node.Status
		status.Conditions = quotedConditions(status.Conditions)
		status.VolumesInUse, status.VolumesAttached = slices.Clone(status.VolumesInUse), slices.Clone(status.VolumesAttached)
		for i, name := range status.VolumesInUse {
			status.VolumesInUse[i] = m.placeholders.InHandle(name)
		}
		for i, attached := range status.VolumesAttached {
			status.VolumesAttached[i].Name = m.placeholders.InHandle(attached.Name)
		}
		return &node
	case *state.Event:
		event := *o
		event.Message = secret.FromEvent(o.Reason, o.Message)
		return &event
	case *state.Attachment:
		attachment := *o
		for _, failure := range []**state.AttachError{&attachment.Status.AttachError, &attachment.Status.DetachError} {
			if *failure != nil {
				*failure = new(**failure)
				(*failure).Message = (*failure).Quote()
			}
		}
		if inline := o.Spec.Source.Inline; inline != nil {
			attachment.Spec.Source.Inline = new(*inline)
			attachment.Spec.Source.Inline.CSI = m.csi(inline.CSI)
		}
		return &attachment
	}
	return object
}

func quotedConditions(conditions []state.Condition) []state.Condition {
	conditions = slices.Clone(conditions)
	for i := range conditions {
		conditions[i].Message = conditions[i].Quote()
	}
	return conditions
}

func quotedStatuses(statuses []state.ContainerStatus) []state.ContainerStatus {
	statuses = slices.Clone(statuses)
	for i := range statuses {
		statuses[i].State, statuses[i].Last = storedState(statuses[i].State), storedState(statuses[i].Last)
	}
	return statuses
}

// storedState keeps a container's last words only if the runtime wrote them.
func storedState(s state.ContainerState) state.ContainerState {
	s = s.WithoutCredentials()
	if ended := s.Terminated; ended != nil && ended.Reason != "StartError" && ended.Reason != "ContainerCannotRun" {
		ended.Message = ""
	}
	return s
}

func (m *mask) csi(source *state.CSISource) *state.CSISource {
	if source == nil {
		return nil
	}
	masked := *source
	masked.Handle = m.placeholders.InHandle(source.Handle)
	for _, attribute := range source.Attributes.All() {
		masked.Attributes = masked.Attributes.With(attribute.Key, m.placeholders.InHandle(attribute.Value))
	}
	return &masked
}

func (m *mask) read(read state.Read) *state.Read {
	read.Reason, read.Lines = secret.FromProse(read.Reason), slices.Clone(read.Lines)
	for i, line := range read.Lines {
		read.Lines[i] = secret.FromProse(line)
	}
	read.Pods, read.Nodes = each(m, read.Pods), each(m, read.Nodes)
	return &read
}

// each masks the records that a read holds itself, such as the pods of a kubelet.
func each[T state.Object](m *mask, records []T) []T {
	records = slices.Clone(records)
	for i, record := range records {
		records[i], _ = m.withoutCredentials(record).(T)
	}
	return records
}
