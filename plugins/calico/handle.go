package calico

import (
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func (e entry) handleName() string { return strings.ToLower(e.holder.handleID()) }

// forgetHandle lowers the handle's count, and removes an empty one in Calico's two steps.
func (e entry) forgetHandle(v *state.View) []check.Step {
	planned, presence := e.handles.Get(v, "", e.handleName())
	if presence != state.Present {
		return nil
	}
	current := func(v *state.View) *handle {
		if h, presence := e.handles.Get(v, "", planned.Name); presence == state.Present && h.UID == planned.UID {
			return h
		}
		return nil
	}
	return []check.Step{{
		Action: check.Patch, Target: e.handles.Ref(planned), Why: "The IPAMHandle must no longer count the freed IP.",
		Prepare: func(v *state.View) (*check.Write, error) { return e.recount(v, current(v)) },
	}, {
		Action: check.Delete, Target: e.handles.Ref(planned), Why: "An IPAMHandle is no longer needed once it has no IPs.",
		Prepare: func(v *state.View) (*check.Write, error) {
			if h := current(v); h != nil && h.Spec.Deleted {
				return &check.Write{Version: h.ResourceVersion, Replaces: check.JSON(h.Spec)}, nil
			}
			return nil, nil
		},
	}}
}

// recount goes by what the block has now, so that it is right whoever freed the address, and however often it runs.
func (e entry) recount(v *state.View, h *handle) (*check.Write, error) {
	b, presence := e.blocks.Get(v, "", e.block.Name)
	if presence == state.Unknown {
		return nil, check.ErrUnknown
	}
	left := 0
	if presence == state.Present {
		left = b.countOf(e.holder.handleID())
	}
	if h == nil || h.Spec.Blocks[e.cidr] <= left {
		return nil, nil
	}
	counts := maps.Clone(h.Spec.Blocks)
	if counts[e.cidr] = left; left == 0 {
		delete(counts, e.cidr)
	}
	patch := []check.PatchOp{set("block", counts)}
	if len(counts) == 0 {
		patch = append(patch, set("deleted", true))
	}
	return &check.Write{Version: h.ResourceVersion, Patch: patch, Replaces: check.JSON(h.Spec)}, nil
}

// finishRelease takes the steps that are left of a release which was cut off after its entry was freed.
func finishRelease(p *check.Pass, f check.Finding) *check.Repair {
	e, err := entryFrom(p.View, f)
	if err != nil || e.freed(p.View) != nil {
		return nil
	}
	steps := e.forgetHandle(p.View)
	if b, _ := e.blocks.Get(p.View, "", e.block.Name); b != nil && b.Spec.Deleted {
		steps = slices.Insert(steps, 0, e.removeBlock(e.block))
	}
	if !slices.ContainsFunc(steps, func(step check.Step) bool { write, _ := step.Prepare(p.View); return write != nil }) {
		return nil
	}
	return &check.Repair{Title: "Finish an earlier repair: remove Calico's empty blocks and handles", Group: "calico-handles", Steps: steps}
}
