package whereabouts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/holder"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
)

// unknownSandbox starts the id of an entry whose sandbox is not known. No DEL matches it.
const unknownSandbox = "kubectl-safety-"

func writeBackRights() []check.Right {
	return append(releaseRights(), check.Right{Kind: reservations.Kind, Verbs: []string{"patch"}})
}

// lostEntry is the entry that a live pod should have.
type lostEntry struct {
	entry
	loss address.Loss
	// stale is the entry that it replaces, or nil.
	stale *entry
	// reserved is the IP's reservation as it was planned with, or nil.
	reserved *reservation
}

// writeBack writes the reservation first. That already keeps the IP from being issued,
// and the finding lasts until the entry is there too, so the next run finishes one that was killed.
func writeBack(v *state.View, loss address.Loss) *check.Repair {
	r, _ := loss.Pool.Records.(records)
	lost := lostEntry{loss: loss}
	if loss.Stale != nil {
		lost.stale = new(entryOf(*loss.Stale))
	}
	name := r.reservationFor(v, loss.Use)
	if name != "" {
		lost.reserved, _ = reservations.Get(v, r.Namespace, name)
	}
	lost.entry = r.entry(r.Key(loss.IP), allocation{ID: lost.sandbox(v, r.pool), PodRef: loss.Pod.Key(), IfName: lost.interfaceName()})
	if lost.problem != nil || lost.reservedForAnother(v) {
		return nil
	}

	repair := &check.Repair{Title: "Restore the lost allocations of pool " + r.pool.Key(), Group: "lost/" + r.pool.Key()}
	entryStep := check.Step{
		Action: check.Patch, Target: pools.Ref(r.ipPool), Item: loss.IP.String(), Locks: locks(r.Namespace, r.overlapping),
		Why: "The IPs must be recorded for the pods that have them. The pods keep running.", Prepare: lost.writeEntry, Done: lost.entryWritten,
	}
	if strings.HasPrefix(lost.ID, unknownSandbox) {
		repair.Title += ", without sandbox ids"
		repair.Group += "/without-ids"
		entryStep.Risk = "The sandbox ids of the pods are not known, so Whereabouts will not free these IPs when the pods are deleted (CNI DEL). " +
			"Each IP is then reported as whereabouts.orphan, and a repair can free it. To avoid this, allow kubelets to be queried, or add --evidence from `kubectl safety collect`."
	}
	repair.Steps = append(lost.reservationSteps(name), entryStep)
	return repair
}

// reservationFor returns the name under which a pod's IP is to be reserved, or "" if the network keeps no reservations.
// There, no DEL would remove one.
func (r records) reservationFor(v *state.View, use address.Use) string {
	names := r.reservationNames(use.IP)
	if i := slices.IndexFunc(names, func(name string) bool { return reservations.Find(v, r.Namespace, name) != nil }); i >= 0 {
		return names[i]
	}
	ipam := attach.ConfigOf(v, use).IPAM
	switch {
	case r.Len() > 0 && !r.anyReserved(v):
		return ""
	case ipam.Whereabouts() && ipam.CheckOverlap != nil && !*ipam.CheckOverlap:
		return ""
	case ipam.Whereabouts() && slices.Contains(r.networks, ipam.Network):
		return reservationName(ipam.Network, use.IP)
	case len(names) == 1:
		return names[0]
	}
	return ""
}

// anyReserved reports whether some entry of the pool has a reservation.
func (p *pool) anyReserved(v *state.View) bool {
	for index := range p.Len() {
		if e := p.entryAt(index); e.problem == nil && e.reservation(v) != nil {
			return true
		}
	}
	return false
}

// sandbox never guesses: with the id of an earlier sandbox, a late DEL of that one would free the IP again.
func (l lostEntry) sandbox(v *state.View, p *pool) string {
	pod := l.loss.Pod
	if id := l.loss.Sandbox(v); id != "" {
		return id
	}
	// All the interfaces of a pod are in one sandbox.
	ledger := l.loss.Ledger
	for _, sibling := range ledger.OfPod(pod.Key()) {
		shown := ledger.Uses(sibling).Any(func(use address.Use) bool { return use.Pod.UID == pod.UID })
		id := sibling.Sandbox()
		known := id != "" && !strings.HasPrefix(id, unknownSandbox)
		if shown && known && sibling.Pool.Object.Namespace == p.Namespace {
			return id
		}
	}
	// A namesake adopts a reservation without writing to it, so an older one has an earlier pod's id.
	if l.reservedForPod() && l.reserved.Created >= pod.Created && l.reserved.Spec.ContainerID != "" {
		return l.reserved.Spec.ContainerID
	}
	return unknownSandbox + pod.UID.String()
}

// interfaceName is the other half of what a DEL matches.
func (l lostEntry) interfaceName() string {
	for _, use := range address.Of(l.loss.Pod) {
		if use.IP == l.loss.IP && use.Interface != nil && use.Interface.Name != "" {
			return use.Interface.Name
		}
	}
	var reserved string
	if l.reservedForPod() {
		reserved = l.reserved.Spec.IfName
	}
	if l.loss.Primary() {
		return cmp.Or(reserved, "eth0")
	}
	return cmp.Or(reserved, "net1")
}

func (l lostEntry) reservedForPod() bool {
	return l.reserved != nil && l.reserved.Spec.PodRef == l.loss.Pod.Key()
}

// reservedForAnother reports a reservation that may not be taken over: its pod is the IP's rightful holder, or may be.
func (l lostEntry) reservedForAnother(v *state.View) bool {
	if l.reserved == nil || l.reservedForPod() {
		return false
	}
	pod, err := parsePodRef(l.reserved.Spec.PodRef)
	if err != nil || !pod.absent(v) || holder.Outlives(&check.Pass{View: v}, pod.namespace, pod.name) != nil {
		return true
	}
	// The guards look for one earlier holder.
	return l.stale != nil && l.stale.PodRef != l.reserved.Spec.PodRef
}

// reservationSteps make the reservation name the pod. If it named another, the ADD of the pod's next sandbox would never succeed.
func (l lostEntry) reservationSteps(name string) []check.Step {
	spec := reservationSpec{PodRef: l.PodRef, IfName: l.IfName}
	switch {
	case name == "", l.reservedForPod():
		return nil
	case l.reserved == nil:
		reserved := &reservation{Meta: state.Meta{Namespace: l.pool.Namespace, Name: name}, Spec: spec}
		return []check.Step{reserve(reserved, l.pool.overlapping, l.stillLost)}
	}
	return []check.Step{{
		Action: check.Patch, Target: reservations.Ref(l.reserved), Locks: locks(l.pool.Namespace, l.pool.overlapping),
		Why:    "The IP is reserved for a pod that no longer exists, and must be reserved for the pod that has it.",
		Effect: check.Releases(check.Release{Address: true, Holder: l.reserved.Spec.PodRef}),
		Prepare: func(v *state.View) (*check.Write, error) {
			current, _ := reservations.Get(v, l.pool.Namespace, name)
			if err := l.stillLost(v); err != nil || current == nil || current.Spec.PodRef == l.PodRef {
				return nil, err
			}
			return &check.Write{Version: current.ResourceVersion, Replaces: check.JSON(current.Spec), Patch: []check.PatchOp{
				{Op: "add", Path: check.Pointer("spec", "podref"), Value: check.JSON(spec.PodRef)},
				{Op: "add", Path: check.Pointer("spec", "ifname"), Value: check.JSON(spec.IfName)},
			}}, nil
		},
	}}
}

// stillLost says, from fresh reads, why the IP may no longer be recorded for the pod.
func (l lostEntry) stillLost(v *state.View) error {
	var refusal error
	for _, other := range l.pool.overlapping {
		current, presence := pools.Get(v, other.Namespace, other.Name)
		if presence != state.Present {
			continue // If it could not be read, the gap stops the write.
		}
		given, held := other.holder(current, l.loss.IP)
		if other == l.pool && l.stale != nil && given == l.stale.allocation {
			refusal = cmp.Or(refusal, l.stale.pod.stillAbsent(v))
		} else if held && given.PodRef != l.PodRef {
			refusal = cmp.Or(refusal, fmt.Errorf("IP %s has since been allocated to pod %s", l.loss.IP, given.PodRef))
		}
	}
	for _, name := range l.pool.reservationNames(l.loss.IP) {
		current, _ := reservations.Get(v, l.pool.Namespace, name)
		if current == nil || current.Spec.PodRef == l.PodRef {
			continue
		}
		if l.reserved != nil && current.UID == l.reserved.UID && current.Spec == l.reserved.Spec {
			earlier, _ := parsePodRef(current.Spec.PodRef)
			refusal = cmp.Or(refusal, earlier.stillAbsent(v))
		} else {
			refusal = cmp.Or(refusal, fmt.Errorf("IP %s has since been reserved for pod %s", l.loss.IP, current.Spec.PodRef))
		}
	}
	return cmp.Or(l.loss.StillInUse(v), refusal)
}

// writeEntry tests what the key holds: a bare add would overwrite a live entry.
func (l lostEntry) writeEntry(v *state.View) (*check.Write, error) {
	current, presence := pools.Get(v, l.pool.Namespace, l.pool.Name)
	if err := l.stillLost(v); err != nil {
		return nil, err
	}
	switch {
	case presence == state.Unknown:
		return nil, check.ErrUnknown
	case presence == state.Absent, current.UID != l.pool.UID:
		return nil, fmt.Errorf("pool %s has been replaced", l.pool.Key())
	}
	write := &check.Write{Version: current.ResourceVersion}
	path := check.Pointer("spec", "allocations", l.key)
	switch now, taken := current.Spec.Allocations.get(l.key); {
	case now.PodRef == l.PodRef:
		return nil, nil
	case taken:
		write.Replaces = check.JSON(now)
		write.Patch = []check.PatchOp{{Op: "test", Path: path + "/id", Value: check.JSON(now.ID)}}
	default:
		write.Patch = []check.PatchOp{{Op: "test", Path: path, Value: json.RawMessage("null")}}
	}
	write.Patch = append(write.Patch, check.PatchOp{Op: "add", Path: path, Value: check.JSON(l.allocation)})
	return write, nil
}

func (l lostEntry) entryWritten(v *state.View) error {
	if podRef, _ := (records{l.pool}).Holder(v, l.loss.IP); podRef != l.PodRef {
		return fmt.Errorf("pool %s has not allocated %s to pod %s", l.pool.Key(), l.loss.IP, l.PodRef)
	}
	return nil
}
