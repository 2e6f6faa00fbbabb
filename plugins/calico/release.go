package calico

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// release writes the block first. A handle that counts too many is harmless, and one that counts too few makes a DEL miss the block.
func (e entry) release(v *state.View) []check.Step {
	mayRemove := e.mayBeEmptied(v)
	steps := []check.Step{{
		Action: check.Patch, Target: e.block, Item: e.ip.String(), Why: "The IPs are allocated to pod sandboxes that no longer exist.",
		Risk:    "The IPs will be reused. Make sure that nothing outside this cluster uses this pool.",
		Prepare: func(v *state.View) (*check.Write, error) { return e.free(v, mayRemove) }, Done: e.freed,
	}}
	if mayRemove {
		steps = append(steps, e.removeBlock(e.block))
	}
	return append(steps, e.forgetHandle(v)...)
}

// refusal says why the entry must not be freed now, or returns its block. The pod is read after the block.
func (e entry) refusal(v *state.View) (*block, error) {
	b, err := e.writable(v, e.block)
	pod, presence := state.Pods.Get(v, e.holder.Namespace, e.holder.Pod)
	unknown := e.holder.unknownToAPod()
	switch {
	case err != nil:
		return nil, err
	case presence == state.Unknown:
		return nil, check.ErrUnknown
	case len(unknown) > 0:
		return nil, fmt.Errorf("the allocation of %s has fields that this version of kubectl safety does not know: %s", e.ip, strings.Join(unknown, ", "))
	case presence == state.Present && !e.supersededIn(pod):
		return nil, fmt.Errorf("pod %s may be using %s", pod.Key(), e.ip)
	}
	// A sandbox that still has one of its addresses is not gone.
	for _, held := range addressesOf(v, e.holder.handleID()) {
		if uses := address.Live(v).On(held.ip); uses.Len() > 0 {
			return nil, fmt.Errorf("pod %s is using %s, which has the same handle", uses.At(0).Pod.Key(), held.ip)
		}
	}
	return b, nil
}

// free is Calico's own release. Its writers coordinate only by the block's resourceVersion.
// mayRemove says that the plan goes on to delete the block.
func (e entry) free(v *state.View, mayRemove bool) (*check.Write, error) {
	b, err := e.refusal(v)
	if err != nil && !errors.Is(err, check.ErrUnknown) && e.freed(v) == nil {
		return nil, nil
	}
	if err != nil || !e.isIn(b) {
		return nil, err
	}
	ordinal := b.ordinalOf(e.ip)
	allocations := b.Spec.Allocations.unpack()
	index := *allocations[ordinal]
	allocations[ordinal] = nil
	emptied := b.isEmpty(allocations)
	patch := []check.PatchOp{set("unallocated", append(slices.Clone(b.Spec.Unallocated), ordinal))}
	if !slices.ContainsFunc(allocations, func(other *int) bool { return other != nil && *other == index }) {
		patch = append(patch, check.PatchOp{Op: "remove", Path: check.Pointer("spec", "attributes", strconv.Itoa(index))})
		for i, other := range allocations {
			if other != nil && *other > index {
				allocations[i] = new(*other - 1)
			}
		}
	}
	patch = append(patch, set("allocations", allocations))
	if _, numbered := b.Spec.Sequences.at(ordinal); numbered {
		patch = append(patch, check.PatchOp{Op: "remove", Path: check.Pointer("spec", "sequenceNumberForAllocation", strconv.Itoa(ordinal))})
	}
	if b.Spec.Affinity == "" && emptied {
		if !mayRemove {
			return nil, fmt.Errorf("block %s would now have to be deleted, which the plan does not cover", b.Name)
		}
		patch = append(patch, set("deleted", true))
	}
	return b.write(patch, e.holder), nil
}

func set[T any](field string, value T) check.PatchOp {
	return check.PatchOp{Op: "add", Path: check.Pointer("spec", field), Value: check.JSON(value)}
}

// write counts the change in the block's sequence number, as every writer does.
func (b *block) write(patch []check.PatchOp, replaced attribute) *check.Write {
	if b.Spec.Sequence != nil {
		patch = append(patch, set("sequenceNumber", *b.Spec.Sequence+1))
	}
	return &check.Write{Version: b.ResourceVersion, Patch: patch, Replaces: check.JSON(replaced)}
}

// isIn reports that a block still has this very allocation.
func (e entry) isIn(b *block) bool {
	if b.UID.String() != e.block.UID || !b.prefix().Contains(e.ip) {
		return false
	}
	now := entryIn(e.group, b, e.ip)
	return now.holder.handle() == e.holder.handle() && now.sequence == e.sequence
}

func (e entry) freed(v *state.View) error {
	if b, presence := e.blocks.Get(v, "", e.block.Name); presence == state.Unknown || presence == state.Present && e.isIn(b) {
		return fmt.Errorf("block %s still has the allocation of %s", e.block.Name, e.ip)
	}
	return nil
}
