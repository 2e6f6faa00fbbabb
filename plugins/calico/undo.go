package calico

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// entryFrom rebuilds an entry from the finding in a journal, in the API group that Calico uses now. Its block may be gone.
func entryFrom(v *state.View, f check.Finding) (entry, error) {
	ip, ipErr := netip.ParseAddr(f.Details["ip"])
	sequence, sequenceErr := strconv.ParseUint(f.Details["sequence"], 10, 64)
	namespace, pod, _ := strings.Cut(f.Details["podref"], "/")
	fields := map[string]string{"namespace": namespace, "node": f.Details["node"], "pod": pod, "timestamp": f.Details["timestamp"]}
	maps.DeleteFunc(fields, func(_, value string) bool { return value == "" })
	e := entry{ip: ip, sequence: sequence, holder: newAttribute(f.Details["handle"], fields)}
	i := slices.IndexFunc(f.Objects, func(ref state.Ref) bool { return oldGroup.blocks.Is(ref) || newGroup.blocks.Is(ref) })
	if errors.Join(ipErr, sequenceErr) != nil || i < 0 || !e.holder.isPods() {
		return e, errors.New("the journal entry cannot be used")
	}
	live := locate(v)
	if live.group == nil {
		return e, errors.New(cmp.Or(live.doubt, "the Calico settings could not be read"))
	}
	e.group, e.block = live.group, live.group.blocks.Named("", f.Objects[i].Name)
	for cidr := range strings.FieldsSeq(f.Details["handleBlocks"]) {
		if parseBlock(cidr).Contains(ip) {
			e.cidr = cidr
		}
	}
	if b, _ := e.blocks.Get(v, "", e.block.Name); b != nil && b.prefix().Contains(ip) {
		e.block, e.cidr = e.blocks.Ref(b), b.Spec.CIDR
	}
	return e, nil
}

// restore puts a released address back. As in Calico's ADD, the handle goes first.
func restore(p *check.Pass, f check.Finding) *check.Repair {
	e, err := entryFrom(p.View, f)
	if err != nil {
		return check.Blocked(err.Error(), "fix that problem, and run undo again")
	}
	if err := e.inService(p.View); err != nil {
		return check.Blocked(err.Error(), "run undo again once Calico is allocating IPs again")
	}
	// A block that we made could overlap one that a node is claiming.
	if b, presence := e.blocks.Get(p.View, "", e.block.Name); presence == state.Absent || b != nil && b.Spec.Deleted {
		return check.Blocked(fmt.Sprintf("block %s has been deleted, and only Calico can create a block", e.block.Name),
			fmt.Sprintf("if something still uses %s, create an IPReservation for it", e.ip))
	}
	write, err := e.allocate(p.View)
	if err != nil {
		return check.Blocked(err.Error(), "do nothing, because the allocation can be restored only while the IP is free")
	}
	if write == nil {
		return nil
	}
	return &check.Repair{Title: "Restore the allocation of " + e.ip.String() + " in block " + e.block.Name, Steps: append(e.raiseHandle(p.View, strings.Fields(f.Details["handleBlocks"])), check.Step{
		Action: check.Patch, Target: e.block, Item: e.ip.String(), Why: "This restores the allocation as it was before the repair.", Risk: "The IP will no longer be free.", Prepare: e.allocate,
	})}
}

func (e entry) allocate(v *state.View) (*check.Write, error) {
	b, err := e.writable(v, e.block)
	if err != nil {
		return nil, err
	}
	if holder, taken := b.holderAt(b.ordinalOf(e.ip)); taken && holder.handle() == e.holder.handle() {
		return nil, nil
	} else if taken {
		return nil, givenAway(e.ip, holder)
	}
	return e.writeTo(b), nil
}

func givenAway(ip netip.Addr, to attribute) error {
	return fmt.Errorf("IP %s has since been allocated to %s", ip, cmp.Or(to.Pod, to.handle()))
}

// writeTo gives the address to the entry's holder, in place of any other.
func (e entry) writeTo(b *block) *check.Write {
	ordinal := b.ordinalOf(e.ip)
	replaced, _ := b.holderAt(ordinal)
	allocations, attributes := b.Spec.Allocations.unpack(), slices.Clone(b.Spec.Attributes)
	earlier := allocations[ordinal]
	allocations[ordinal] = nil
	if earlier != nil && !slices.ContainsFunc(allocations, func(other *int) bool { return other != nil && *other == *earlier }) {
		allocations[ordinal], attributes[*earlier] = earlier, e.holder
	} else {
		allocations[ordinal], attributes = new(len(attributes)), append(attributes, e.holder)
	}
	patch := []check.PatchOp{
		set("allocations", allocations), set("attributes", attributes),
		set("unallocated", slices.DeleteFunc(slices.Clone(b.Spec.Unallocated), func(queued int) bool { return queued == ordinal })),
	}
	if e.sequence != 0 {
		numbers := b.Spec.Sequences.unpack()
		numbers[strconv.Itoa(ordinal)] = e.sequence
		patch = append(patch, set("sequenceNumberForAllocation", numbers))
	}
	return b.write(patch, replaced)
}

// raiseHandle makes the handle count the address. A new handle also counts the sandbox's
// other blocks, so that the repair of a dual-stack pod's second address need not write it again.
func (e entry) raiseHandle(v *state.View, otherBlocks []string) []check.Step {
	const why = "Calico needs the IPAMHandle to find the IP when the pod sandbox is deleted (CNI DEL)."
	planned, presence := e.handles.Get(v, "", e.handleName())
	if presence == state.Present && planned.Spec.Blocks[e.cidr] > 0 {
		return nil
	}
	if presence == state.Present {
		return []check.Step{{
			Action: check.Patch, Target: e.handles.Ref(planned), Why: why,
			Prepare: func(v *state.View) (*check.Write, error) {
				h, presence := e.handles.Get(v, "", planned.Name)
				if presence != state.Present || h.Spec.Blocks[e.cidr] > 0 {
					return nil, nil
				}
				counts := map[string]int{e.cidr: 1}
				maps.Copy(counts, h.Spec.Blocks)
				return &check.Write{Version: h.ResourceVersion, Patch: []check.PatchOp{set("block", counts), set("deleted", false)}}, nil
			},
		}}
	}
	counts := map[string]int{e.cidr: 1}
	for _, cidr := range otherBlocks {
		counts[cidr] = 1
	}
	object := check.JSON(struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		handle
	}{e.handles.APIVersion(), e.handles.Name, handle{state.Meta{Name: e.handleName()}, handleSpec{ID: e.holder.handleID(), Blocks: counts}}})
	return []check.Step{{
		Action: check.Create, Target: e.handles.Named("", e.handleName()), Why: why,
		Prepare: func(v *state.View) (*check.Write, error) {
			if _, presence := e.handles.Get(v, "", e.handleName()); presence != state.Absent {
				return nil, nil
			}
			return &check.Write{Object: object}, nil
		},
	}}
}
