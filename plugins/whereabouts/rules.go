package whereabouts

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

// These rules are pkg/address's. What is particular to Whereabouts is in allocator.go.

var orphan = allocator.Orphan(check.Rule{
	ID: "whereabouts.orphan", Severity: check.Warning, Title: "A leaked IP whose pod no longer exists",
	Explanation: "Whereabouts frees an IP when the pod sandbox is deleted, which never happens on a node that has failed. " +
		"Such leaked IPs fill the pool. The finding is critical once pods are waiting for an IP from that pool. " +
		"With node slices, an IP has also leaked once a pod of the same name is scheduled to another node.",
	Silent: "The rule does not report a pod that exists, in any phase and with or without an annotation, unless the pod has moved away from the node of its slice. It skips an IP that any running pod reports, " +
		"and an allocation that changes between the two checks. It reports nothing if some pods cannot be listed.",
	Advice: "Run `kubectl safety repair`. Do not edit the pool by hand: a re-created pod of the same name reuses its allocation, and only the allocation's id field shows that.",
	Repair: "The repair verifies that no node runs the pod, and that nothing responds for the IP on the link that the NetworkAttachmentDefinition names. " +
		"It locks the Whereabouts Lease, and removes the allocation and its reservation. All leaked IPs of a pool are freed in one repair. `undo` restores them.",

	Supersedes: []string{unconfirmed.ID, held.ID}, Inputs: inputs, Writes: releaseRights(), Undo: restore,
})

const readdress = "The repair re-creates the pod that the pool does not name, so that the new pod gets its own IP. For a pod without a controller, the finding only gives advice."

var duplicate = allocator.Duplicate(check.Rule{
	ID: "whereabouts.duplicate", Severity: check.Critical, Title: "Two running pods with the same IP from a pool",
	Explanation: "An IP was freed while its pod was still running, and was then allocated again. Whereabouts' own reconciler has been known to do this. Traffic for the IP can reach either pod.",
	Silent:      "The rule does not report the same IP under two network names, or with enable_overlapping_ranges turned off. It also skips the pods of one VM, hostNetwork pods, and a terminating pod on a Ready node.",
	Advice:      "Re-create the pod that the pool does not name.",
	Repair:      readdress,

	Supersedes: []string{mismatch.ID, unrecorded.ID}, Inputs: inputs, Writes: steps.EvictRights(),
})

var unrecorded = allocator.Unrecorded(check.Rule{
	ID: "whereabouts.unrecorded", Severity: check.Critical, Title: "A running pod's IP that Whereabouts records as free",
	Explanation: "A running pod reports an IP from a network that uses this pool, but no pool has an allocation for that IP. " +
		"Whereabouts allocates the lowest free IP, so a second pod will soon get the same IP. " +
		"The finding is only suspected if the sole link between the pod and the pool is that another pod on the same node has its primary IP from the pool.",
	Silent: "The rule does not report terminating pods, other IPAM plugins that use the same range, static IPs, or an IP that is allocated in another pool of the same network or in an overlapping pool.",
	Advice: "Run `kubectl safety repair`, or re-create the pod.",
	Repair: "The repair locks the Whereabouts Lease, and restores the allocation and its reservation. The pod keeps running. " +
		"The repair re-creates the pod instead only if the IP is reserved for another pod that exists.",

	Inputs: inputs.With(address.LossInputs()), Writes: slices.Concat(writeBackRights(), steps.EvictRights()),
})

var mismatch = withForeignReservations(allocator.Mismatch(check.Rule{
	ID: "whereabouts.mismatch", Severity: check.Warning, Title: "An IP that is allocated to one pod and used by another",
	Explanation: "The pool has allocated the IP to one pod, but another running pod reports the IP, or the IP's reservation names another pod. The allocation is wrong, but it is the only thing that prevents the IP from being allocated again.",
	Silent:      "The rule does not report IPs under other network names, the old annotations of finished pods, a reservation that is only missing, or anything that changes between the two checks.",
	Advice:      "Do not free the allocation. Re-create the pod that uses the IP. The remaining allocation is then reported as whereabouts.orphan.",
	Repair: "If the pod that the allocation names no longer exists, the repair verifies that no node runs that pod. " +
		"It then rewrites the allocation and its reservation for the pod that uses the IP. No pod is stopped.",

	Inputs: inputs.With(address.LossInputs()), Writes: writeBackRights(),
}))

var noRoom = allocator.Room(check.Rule{
	ID: "whereabouts.no-room", Severity: check.Warning, Title: "A pool with too few free IPs for the replacements of drained pods",
	Explanation: "A replacement pod requests an IP while the evicted pod still has its own IP. If the pool is full, the replacement waits until the evicted pod has stopped. " +
		"It waits indefinitely if the node goes down before the IP is released.",
	Silent: "The rule does not report pools that use node slices. It does not count StatefulSet pods, DaemonSet pods or pods without a controller, because no replacement starts before they stop.",
	Advice: "Before the drain, free the pool's leaked IPs with `kubectl safety repair`, or widen the pool's range.",

	Origins: []check.Origin{check.FromDrain}, Inputs: inputs,
})
