package calico

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

// These rules are pkg/address's. What is particular to Calico is in pool.go.

var orphan = allocator.Orphan(check.Rule{
	ID: "calico.orphan", Severity: check.Warning, Title: "A leaked IP whose pod sandbox no longer exists",
	Explanation: "Calico frees an IP when the pod sandbox is deleted, which never happens on a node that has failed. The pod may have been deleted, scheduled to another node, or re-created with another IP. " +
		"The severity is info while Calico's own garbage collector is Ready and the node exists. It is critical once pods are waiting for an IP.",
	Silent: "The rule does not report tunnel, Windows, LoadBalancer or VM IPs, or IPs in cooldown. It skips a pod that has no IP yet, if the pod is on the allocation's node or is not scheduled. It also skips an IP that any running pod reports, and an allocation that changes between the two checks.",
	Advice: "Run `kubectl safety repair`. Calico's own cleanup tools never query a kubelet, so they can also free the IP of a pod that is still running.",
	Repair: "The repair first verifies that no node runs the pod. It then frees the IP with a compare-and-swap of the IPAMBlock, and lowers the count in the IPAMHandle. " +
		"A block that is left empty and belongs to no node is deleted. " +
		"The repair never locks the datastore, and stops if it finds a field that it does not know. `undo` restores the allocation, unless the block has been deleted.",

	Inputs: inputs, Writes: entryRights("patch", "delete"), Undo: restore, Resume: finishRelease,
})

var unrecorded = allocator.Unrecorded(check.Rule{
	ID: "calico.unrecorded", Severity: check.Critical, Title: "A running pod's IP that Calico records as free",
	Explanation: "A running pod has an IP from a pool, but no IPAMBlock has an allocation for that IP, for example because a cleanup tool freed it by mistake. Calico will assign the same IP to a second pod.",
	Silent:      "The rule does not report Canal and policy-only clusters, or nodes that are still being migrated from Canal or flannel. It also skips pods with ipAddrsNoIpam, hostNetwork pods and terminating pods.",
	Advice:      "Run `kubectl safety repair`, or re-create the pod. Until then, you can create an IPReservation to prevent the IP from being allocated again.",
	Repair: "The repair restores the IPAMHandle, and then restores the allocation with a compare-and-swap of the IPAMBlock. The pod keeps running. " +
		"The repair re-creates the pod instead only if the block no longer exists or cannot be written.",

	Inputs: inputs.With(address.LossInputs()), Writes: slices.Concat(entryRights("patch"), steps.EvictRights()),
})

var mismatch = allocator.Mismatch(check.Rule{
	ID: "calico.mismatch", Severity: check.Critical, Title: "A running pod's IP that Calico has allocated to another pod",
	Explanation: "A running pod has the IP, but the IPAMBlock names another pod. Either two pods have the IP now, or the running pod's IP will be freed when the other pod's allocation is released.",
	Silent:      "The rule does not report the pods of one VM, finished pods, or anything that changes between the two checks.",
	Advice:      "Do not free the allocation. Re-create the pod that the block does not name.",
	Repair: "If the pod that the block names no longer exists, the repair verifies that no node runs that pod. It then rewrites the allocation for the pod that has the IP. " +
		"Otherwise the repair re-creates the pod that the block does not name. For a pod without a controller, the finding only gives advice.",

	Inputs: inputs.With(address.LossInputs()), Writes: slices.Concat(entryRights("patch", "delete"), steps.EvictRights()), Resume: finishRelease,
})

var noRoom = allocator.Room(check.Rule{
	ID: "calico.no-room", Severity: check.Warning, Title: "A pool with too few free IPs for the replacements of drained pods",
	Explanation: "A replacement pod requests an IP while the evicted pod still has its own IP. If the pool is full, the replacement waits until the evicted pod has stopped, unless it can get an IP from another pool.",
	Silent:      "The rule does not report disabled pools. It does not count StatefulSet pods, DaemonSet pods or pods without a controller, because no replacement starts before they stop.",
	Advice:      "Before the drain, free the pool's leaked IPs with `kubectl safety repair`, or add a pool.",

	Origins: []check.Origin{check.FromDrain}, Inputs: inputs,
})
